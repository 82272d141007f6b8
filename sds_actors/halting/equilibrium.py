"""The default halting rule. `equilibrium_test.py` has the test that it applies."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sds_actors.core.clusters import Census
from sds_actors.halting.equilibrium_test import REACHED, EquilibriumTest
from sds_actors.halting.rule import Outlook, Rule, usual_threshold

if TYPE_CHECKING:
    from sds_actors.assembly import Setup
    from sds_actors.monitor.history import History
    from sds_actors.result import Trace
    from sds_actors.scenario import Scenario

# Equilibrium shows only once it has lasted for half of the run, so it gets this many times as long.
_WATCHING, _WATCHING_A_GRAPH = 3, 6  # along a graph a cluster may creep


class EquilibriumRule(Rule):
    """The swarm has stopped changing."""

    name = "equilibrium"
    met = "the swarm had reached equilibrium, with one cluster steady and clear of chance"
    began_when = f"when the winner reached {REACHED:.0%} of its level"
    test: EquilibriumTest

    @classmethod
    def defaults(cls, scenario: Scenario, outlook: Outlook) -> dict[str, float]:
        return {"threshold": usual_threshold(outlook.honest)}

    @classmethod
    def time_needed(cls, scenario: Scenario, to_settle: float) -> float:
        is_complete = scenario.network.topology.kind == "complete"
        return to_settle * (_WATCHING if is_complete else _WATCHING_A_GRAPH)

    @classmethod
    def expected_cycles(cls, setup: Setup) -> float:
        return 6 * setup.problem.size + setup.agents * 70

    def __init__(self, setup: Setup, history: History) -> None:
        super().__init__(setup, history)
        self.test, self.least = EquilibriumTest(setup, history), history.smallest

    def needs_to_see(self) -> int:
        return self.setup.population.honest + 1  # the test reads the history

    def converged(self, census: Census) -> bool:
        return self.test.found is not None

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

    def why_not(self, time: float) -> str:
        return self.test.why_not

    def earliest(self, trace: Trace, leader: int | None) -> float:
        """The leader will settle at its late share or above, so it cannot have got there sooner."""
        end = float(trace.time[-1])
        if leader is None or self.test.is_hopeless:
            return end
        shares = trace.share(leader)
        level = max(shares[trace.time >= 0.9 * end].mean(), self.threshold)
        is_counted = trace.time >= (self.setup.scenario.halt.after or 0)
        times = trace.time[(shares >= REACHED * level) & is_counted]
        return float(times[0]) if len(times) else end

    def winner(self, census: Census, least: int) -> int | None:
        return self.test.found.mapping if self.test.found else super().winner(census, least)

    def settled_share(self) -> float | None:
        return self.test.found.level if self.test.found else None
