"""The halting rule for agents that decide by themselves. It only counts their decisions."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sds_actors.core.clusters import Census
from sds_actors.errors import InputError
from sds_actors.halting.rule import Outlook, Rule

if TYPE_CHECKING:
    from sds_actors.assembly import Setup
    from sds_actors.log.schema import Record
    from sds_actors.monitor.engine_view import Swarm
    from sds_actors.result import Result, Trace
    from sds_actors.scenario import Scenario


class Votes(NamedTuple):
    up: int  # honest agents
    times: NDArray[np.float64]  # of the decisions of those who are up
    mappings: NDArray[np.int64]

    @classmethod
    def of(cls, swarm: Swarm, setup: Setup) -> Votes:
        counted = ~(swarm.column("down") | setup.population.faulty)
        decided = counted & swarm.column("has_decided")
        times, mappings = (swarm.column(name)[decided] for name in ("decided_at", "mapping"))
        clusters = setup.problem.clustered(mappings, swarm.points, setup.rules.radius)
        return cls(int(np.count_nonzero(counted)), times, clusters)

    def sizes(self) -> Counter[int]:
        return Counter(self.mappings.tolist())

    def record(self, setup: Setup, time: float, may_score: bool) -> Record:
        """The log's `decisions` event."""
        count, sizes, up = len(self.times), self.sizes(), max(self.up, 1)
        record = {"event": "decisions", "time": time, "decided": count / up}
        is_judged = may_score and setup.problem.has_fixed_mappings
        if is_judged and (best := setup.problem.cheap_truth()) is not None:
            right = np.isin(self.mappings, best.mappings)
            record["decided_rightly"] = int(np.count_nonzero(right)) / up
        if count:
            record |= {
                "agreement": max(sizes.values()) / count,
                "first_decision": float(self.times.min()),
                "median_decision": round(float(np.median(self.times)), 9),
                "last_decision": float(self.times.max()),
            }
        return record


class DecidedRule(Rule):
    """Enough agents have decided by themselves. The winner is what most of them decided on."""

    name = "decided"
    met = "the share of agents that had decided reached {threshold}"
    began_when = "when {threshold} of the agents had decided"

    @classmethod
    def defaults(cls, scenario: Scenario, outlook: Outlook) -> dict[str, float]:
        if outlook.deciders is None:
            raise InputError(
                'halt.rule is "decided", but no variant decides. Add one, such as quorum.'
            )
        everyone = outlook.deciders / outlook.honest or 1.0
        return super().defaults(scenario, outlook) | {"threshold": everyone}

    def inspect(self, swarm: Swarm) -> None:
        self.votes = Votes.of(swarm, self.setup)
        if len(self.votes.times):
            self.least = 1

    def converged(self, census: Census) -> bool:
        return len(self.votes.times) >= max(self.threshold * self.votes.up - 1e-9, 1)

    def began(self, winner: int | None) -> int:
        return self.history.last_tick

    def earliest(self, trace: Trace, leader: int | None) -> float:
        return float(trace.time[-1])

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

    @classmethod
    def level(cls, result: Result) -> float | None:
        return result.scenario.halt.threshold

    @classmethod
    def leader_title(cls, result: Result) -> str:
        has_decision = result.decisions and result.decisions.decided
        return "commonest decision at the halt" if has_decision else super().leader_title(result)
