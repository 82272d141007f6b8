"""The halting rules whose condition must hold for `halt.hold`."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterable
from typing import TYPE_CHECKING, ClassVar, cast

import numpy as np

from sds_actors.core.clusters import Census, cluster_size
from sds_actors.errors import InputError
from sds_actors.halting.rule import HOLD, Outlook, Rule, usual_threshold

if TYPE_CHECKING:
    from sds_actors.assembly import Setup
    from sds_actors.monitor.history import History
    from sds_actors.problems.custom import Custom
    from sds_actors.result import Result, Trace
    from sds_actors.scenario import Scenario

_TINY_HOLD = 25.0  # two or three agents can share a mapping for ten beats by chance
_FADED = 5  # by the end of the hold, a worthless cluster is this many times below the threshold
_CLIMB = 20  # a summit's hold, in usual holds


class Streaks:
    """Since when each mapping has met some condition at every sample."""

    def __init__(self, hold: int) -> None:
        self.hold = hold
        self.since: dict[int, int] = {}

    def held(self, tick: int, meeting: Iterable[int]) -> list[int]:
        """Those of `meeting` that have met it for the whole of the hold."""
        self.since = {mapping: self.since.get(mapping, tick) for mapping in meeting}
        return [mapping for mapping, since in self.since.items() if tick - since >= self.hold]


class HeldRule(Rule):
    """What it `watches` must be at `halt.threshold` or above, at every sample of the hold."""

    failure: ClassVar[str]  # what never happened, with places for the threshold and the hold

    def __init__(self, setup: Setup, history: History) -> None:
        super().__init__(setup, history)
        self.streaks = Streaks(self.hold)

    def why_not(self, time: float) -> str:
        halt = self.setup.scenario.halt
        if (halt.after or 0) + halt.hold > time:
            return (
                f"There was no time to converge: a hold of {halt.hold:g} (halt.hold) must come "
                f"after time {halt.after:g} (halt.after). Raise halt.max_time."
            )
        return self.failure.format(threshold=f"{100 * self.threshold:.3g}%", hold=f"{halt.hold:g}")

    def earliest(self, trace: Trace, leader: int | None) -> float:
        watched = trace.activation if self.watches == "activation" else trace.largest_cluster
        is_holding = watched[-1] >= self.threshold
        return super().earliest(trace, leader) if is_holding else float(trace.time[-1])

    @classmethod
    def level(cls, result: Result) -> float | None:
        return result.scenario.halt.threshold


class ActivationRule(HeldRule):
    """Enough agents are active, on whatever mappings."""

    name, watches = "activation", "activation"
    met = "activation stayed at or above {threshold} for {hold} units of time"
    began_when = "when activation reached {threshold}"
    failure = "Activation never stayed at {threshold} or more for {hold} units of time."

    @classmethod
    def defaults(cls, scenario: Scenario, outlook: Outlook) -> dict[str, float]:
        return super().defaults(scenario, outlook) | {"threshold": 0.5}

    def converged(self, census: Census) -> bool:
        # The few who survive a mass crash are not the swarm, however many of them are active.
        churn = self.setup.scenario.network.churn
        quorum = self.setup.population.honest * (churn.up if churn else 1) / 2
        is_met = census.active / max(census.up, quorum, 1) >= self.threshold
        return bool(self.streaks.held(census.tick, [0] if is_met else []))

    def began(self, winner: int | None) -> int:
        return self.streaks.since[0]


class ClusterRule(HeldRule):
    """One and the same mapping has enough agents."""

    name, watches = "cluster", "cluster"
    met = "one mapping held {size} for {hold} units of time"
    began_when = "from when the winner held {size}"
    failure = "No cluster held {threshold} of the swarm for {hold} units of time."

    @classmethod
    def defaults(cls, scenario: Scenario, outlook: Outlook) -> dict[str, float]:
        """The hold gives agents the time to test a cluster, even one from a start or a change."""
        halt, agents = scenario.halt, outlook.agents
        stated = halt.threshold if "threshold" in halt.model_fields_set else None
        excess = _FADED * outlook.untested / max(2, (stated or usual_threshold(agents)) * agents)
        fading = math.ceil(math.log(max(excess, 1)) / outlook.leaving)
        threshold = usual_threshold(outlook.honest) if stated is None else stated
        return {
            "hold": max((_TINY_HOLD if agents < 10 else HOLD) * round(outlook.beat), fading),
            "threshold": threshold,
            "min_cluster": min(halt.min_cluster, threshold),  # so that the winner is reported
        }

    def __init__(self, setup: Setup, history: History) -> None:
        super().__init__(setup, history)
        self.least = cluster_size(self.threshold, setup.population.honest)
        self.holding: list[int] = []  # the mappings that met the rule at the last sample

    def lasting(self, census: Census) -> list[int]:
        large = [mapping for mapping, size in census.clusters.items() if size >= self.least]
        return self.streaks.held(census.tick, large)

    def converged(self, census: Census) -> bool:
        self.holding = self.lasting(census)
        return bool(self.holding)

    def began(self, winner: int | None) -> int:
        assert winner is not None
        return self.streaks.since[winner]

    def winner(self, census: Census, least: int) -> int | None:
        return self.largest(census, self.holding) if self.holding else super().winner(census, least)

    def needs_to_see(self) -> int | None:
        return None if self.streaks.since else self.least


class StableRule(ClusterRule):
    """Such a cluster also stays within `halt.band`."""

    name = "stable"
    met = ClusterRule.met + ", within a steady band"
    failure = "No cluster of {threshold} or more stayed within halt.band for {hold} units of time."

    @classmethod
    def defaults(cls, scenario: Scenario, outlook: Outlook) -> dict[str, float]:
        # A steady cluster's share wanders by about this much, so the band shrinks with the swarm.
        band = round(min(max(2.5 / math.sqrt(outlook.honest), 0.02), 0.5), 3)
        return super().defaults(scenario, outlook) | {"band": band}

    def __init__(self, setup: Setup, history: History) -> None:
        super().__init__(setup, history)
        self.band = (setup.scenario.halt.band or 0.0) * setup.population.honest
        self.recent: deque[Census] = deque(maxlen=math.ceil(self.hold / setup.sample_every) + 1)

    def lasting(self, census: Census) -> list[int]:
        self.recent.append(census)
        return list(filter(self._is_steady, super().lasting(census)))

    def began(self, winner: int | None) -> int:
        return max(self.recent[0].tick, super().began(winner))

    def _is_steady(self, mapping: int) -> bool:
        least = most = self.recent[-1].clusters[mapping]
        for census in reversed(self.recent):  # newest first, since a long hold mostly fails early
            size = census.clusters.get(mapping, 0)
            least, most = min(least, size), max(most, size)
            if most - least > self.band:
                return False
        return True


class SummitRule(ClusterRule):
    """Where a cluster climbs, its size says nothing. It is done when its merit rises no more."""

    name = "summit"
    met = "the largest cluster had not improved for {hold} units of time"
    began_when = "when the largest cluster last improved"
    failure = "No cluster that beats chance went {hold} units of time without improving."

    @classmethod
    def defaults(cls, scenario: Scenario, outlook: Outlook) -> dict[str, float]:
        if scenario.problem.kind != "custom":
            raise InputError(
                'halt.rule is "summit", which is for your own problems. Use "cluster".'
            )
        hold = _CLIMB * HOLD * round(outlook.cycle)
        return {"hold": hold, "threshold": usual_threshold(outlook.honest)}

    def __init__(self, setup: Setup, history: History) -> None:
        super().__init__(setup, history)
        self.problem = cast("Custom", setup.problem)
        self.record, self.since = -math.inf, 0
        self.recent: deque[float] = deque(maxlen=self.hold // setup.sample_every + 1)
        self.merits: dict[int, float] = {}  # of hypotheses, which do not move as points do

    def lasting(self, census: Census) -> list[int]:
        largest = self.largest(census, [key for key, _ in census.leading(self.least)])
        if largest is None:
            self.record = -math.inf
            return []
        if not self.problem.has_fixed_mappings or largest not in self.merits:
            self.merits = {largest: self.problem.merit(largest)}
        merit = self.merits[largest]
        self.recent.append(merit)
        if merit > self.record:
            self.record, self.since = merit, census.tick
        # A cluster wanders round its summit, so wait until it is as high as it has lately been.
        is_level = census.tick - self.since >= self.hold and merit == max(self.recent)
        return [largest] if is_level and self._beats_drift(merit) else []

    def began(self, winner: int | None) -> int:
        return self.since

    def needs_to_see(self) -> None:
        return None

    @classmethod
    def level(cls, result: Result) -> None:
        return None

    def _beats_drift(self, merit: float) -> bool:
        usual = self.problem.usual_merits
        return bool(merit >= np.quantile(usual, 0.95) and (merit > min(usual) or len(usual) == 1))
