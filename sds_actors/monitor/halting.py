"""The halting rules.

To add one, subclass `Rule`, list it in `RULES`, and add its name to `scenario.swarm.HALTING_RULES`.
Describe it in docs/model.md and docs/scenario.md. These edits are optional:

- `view/outcome.py` has each rule's sentences. Without its own, a rule is only said to be met.
- `assembly/defaults.py` has the defaults of `[halt]`. A new rule gets the usual threshold and hold.
- In `study/measures.py`, `_level` lists the rules whose threshold is a study's `level`. `_earliest`
  bounds the time of a run that was cut off, and treats a new rule as it does `cluster`.
"""

import math
from collections import deque
from collections.abc import Iterable

import numpy as np

from sds_actors.assembly import Setup
from sds_actors.log.schema import Record
from sds_actors.monitor.census import Census, by_lot, cluster_size, clustered, count
from sds_actors.monitor.decisions import Votes
from sds_actors.monitor.engine_view import Swarm
from sds_actors.monitor.equilibrium import EquilibriumTest
from sds_actors.monitor.history import History
from sds_actors.problems.custom import Custom
from sds_actors.scenario.swarm_settings import REACHED


class Streaks:
    """Since when each mapping has met some condition at every sample."""

    def __init__(self, hold: int) -> None:
        self.hold = hold
        self.since: dict[int, int] = {}

    def held(self, tick: int, meeting: Iterable[int]) -> list[int]:
        """Those of `meeting` that have met it for the whole of the hold."""
        self.since = {mapping: self.since.get(mapping, tick) for mapping in meeting}
        return [mapping for mapping, since in self.since.items() if tick - since >= self.hold]


class Rule:
    """Decides when a run has converged. A new rule needs `converged` and `why_not`.

    Nothing applies `threshold` or `hold` for it. `hold` is in ticks, and `Streaks` can time it.
    A census may leave out clusters smaller than `least`, so lower that to read `census.clusters`.
    """

    def __init__(self, setup: Setup, history: History) -> None:
        self.setup, self.history = setup, history
        self.threshold = setup.scenario.halt.threshold or 0.0
        self.hold = setup.timing.tick(setup.scenario.halt.hold)
        self.least = setup.population.honest + 1  # the smallest cluster that it needs in a census

    def converged(self, census: Census) -> bool:
        """Called with each sample after `halt.after`. True halts the run."""
        raise NotImplementedError

    def why_not(self, time: float) -> str | None:
        """Why a run that reached its time limit did not converge, as a sentence for its result."""
        raise NotImplementedError

    def began(self, winner: int | None) -> int:
        """The tick of the sample from which the rule was met. By default, that of the halt."""
        return self.history.last_tick

    def winner(self, census: Census, least: int) -> int | None:
        """The swarm's own answer at the halt: by default its largest cluster of `least` or more."""
        return self.largest(census, [mapping for mapping, _ in census.leading(least)])

    def facts(self) -> Record:
        """What it adds to the log's `halt` record, once it has been met."""
        return {}

    def needs_to_see(self) -> int | None:
        """It may be spared the samples with no cluster of this size. None: it needs them all."""
        return None

    def census(self, now: int, swarm: Swarm, least: int) -> Census:
        up, held = swarm.survey()
        return count(now, up, clustered(held, swarm, self.setup), least)

    def largest(self, census: Census, mappings: list[int]) -> int | None:
        """The one of these mappings that has the most agents, if there is any."""
        most = max((census.clusters[mapping] for mapping in mappings), default=0)
        tied = [mapping for mapping in mappings if census.clusters[mapping] == most]
        return by_lot(tied, self.setup.seed) if tied else None


class TimeRule(Rule):
    """Never converges, so the run goes on to its time limit."""

    def converged(self, census: Census) -> bool:
        return False

    def why_not(self, time: float) -> None:
        return None

    def needs_to_see(self) -> int:
        return self.least


class EquilibriumRule(Rule):
    """The swarm has stopped changing. `equilibrium.py` has the test."""

    def __init__(self, setup: Setup, history: History, test: EquilibriumTest | None = None) -> None:
        super().__init__(setup, history)
        self.test = test or EquilibriumTest(setup, history)
        self.least = history.smallest

    def converged(self, census: Census) -> bool:
        return self.test.found is not None

    def why_not(self, time: float) -> str:
        return self.test.why_not

    def began(self, winner: int | None) -> int:
        """The first sample, from `halt.after` on, at which the winner had nearly its level."""
        assert self.test.found is not None
        setup, reached = self.setup, REACHED * self.test.found.level
        after = setup.timing.tick(setup.scenario.halt.after or 0)
        for tick, mapping, size in self.history.each_cluster(since=after):
            is_reached = mapping == winner and size / setup.population.honest >= reached
            if is_reached and tick % setup.sample_every == 0:
                return tick
        return self.history.last_tick

    def winner(self, census: Census, least: int) -> int | None:
        return self.test.found.mapping if self.test.found else super().winner(census, least)

    def facts(self) -> Record:
        return {"settled_share": self.test.found.level} if self.test.found else {}

    def needs_to_see(self) -> int:
        return self.setup.population.honest + 1  # the test reads the history


class HeldRule(Rule):
    """A rule whose condition must hold for `halt.hold`."""

    failure = ""  # what never happened, with places for the threshold and the hold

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


class ActivationRule(HeldRule):
    """Enough agents are active, on whatever mappings."""

    failure = "Activation never stayed at {threshold} or more for {hold} units of time."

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

    failure = "No cluster held {threshold} of the swarm for {hold} units of time."

    def __init__(self, setup: Setup, history: History) -> None:
        super().__init__(setup, history)
        self.least = cluster_size(self.threshold, setup.population.honest)
        self.met: list[int] = []  # the mappings that met the rule at the last sample

    def lasting(self, census: Census) -> list[int]:
        large = [mapping for mapping, size in census.clusters.items() if size >= self.least]
        return self.streaks.held(census.tick, large)

    def converged(self, census: Census) -> bool:
        self.met = self.lasting(census)
        return bool(self.met)

    def began(self, winner: int | None) -> int:
        assert winner is not None
        return self.streaks.since[winner]

    def winner(self, census: Census, least: int) -> int | None:
        return self.largest(census, self.met) if self.met else super().winner(census, least)

    def needs_to_see(self) -> int | None:
        return None if self.streaks.since else self.least


class StableRule(ClusterRule):
    """Such a cluster also stays within `halt.band`."""

    failure = "No cluster of {threshold} or more stayed within halt.band for {hold} units of time."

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

    failure = "No cluster that beats chance went {hold} units of time without improving."

    def __init__(self, setup: Setup, history: History) -> None:
        super().__init__(setup, history)
        assert isinstance(setup.problem, Custom)
        self.problem = setup.problem
        self.record, self.since = -math.inf, 0
        self.recent: deque[float] = deque(maxlen=self.hold // setup.sample_every + 1)
        self.merits: dict[int, float] = {}  # of hypotheses, which do not move as points do

    def lasting(self, census: Census) -> list[int]:
        largest = self.largest(census, [key for key, _ in census.leading(self.least)])
        if largest is None:
            self.record = -math.inf
            return []
        if self.problem.axes or largest not in self.merits:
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

    def _beats_drift(self, merit: float) -> bool:
        usual = self.problem.usual_merits
        return bool(merit >= np.quantile(usual, 0.95) and (merit > min(usual) or len(usual) == 1))


class DecidedRule(Rule):
    """Enough agents have decided by themselves. The winner is what most of them decided on."""

    def census(self, now: int, swarm: Swarm, least: int) -> Census:
        self.votes = Votes.of(swarm, self.setup)
        return super().census(now, swarm, min(least, 1) if len(self.votes.times) else least)

    def converged(self, census: Census) -> bool:
        return len(self.votes.times) >= max(self.threshold * self.votes.up - 1e-9, 1)

    def why_not(self, time: float) -> str:
        seen = f"Only {len(self.votes.times):,} of {self.votes.up:,} agents decided in time."
        population = self.setup.population
        if population.deciders >= self.threshold * population.honest - 1e-9:
            return seen
        return (
            f"{seen} Just {population.deciders:,} have a variant that decides, which is too few "
            "for halt.threshold. Lower it."
        )

    def winner(self, census: Census, least: int) -> int | None:
        sizes = self.votes.sizes()
        return self.largest(census._replace(clusters=sizes), sorted(sizes))


RULES: dict[str, type[Rule]] = {
    "equilibrium": EquilibriumRule,
    "activation": ActivationRule,
    "cluster": ClusterRule,
    "decided": DecidedRule,
    "summit": SummitRule,
    "stable": StableRule,
    "time": TimeRule,
}
