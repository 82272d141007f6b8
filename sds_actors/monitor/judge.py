"""Applying the halting rule: from when, at which looks, and until when."""

from sds_actors.assembly import Setup
from sds_actors.core.clusters import Census
from sds_actors.halting import rule_of
from sds_actors.halting.equilibrium_test import EquilibriumTest
from sds_actors.halting.rule import Rule, TimeRule
from sds_actors.monitor.engine_view import Swarm
from sds_actors.monitor.history import History

SETTLING_TIME = 300  # after halt.after: what a run is given to settle, however short its own limit


class Judge:
    """With `halts` false, nothing converges. With `settles`, it also tests for equilibrium."""

    def __init__(self, setup: Setup, history: History, *, halts: bool, settles: bool) -> None:
        self._setup, self._history, self.halts = setup, history, halts
        self.rule: Rule = (rule_of(setup.scenario) if halts else TimeRule)(setup, history)
        self.test = self.rule.test or (EquilibriumTest(setup, history) if settles else None)
        self.last_tick = setup.last_tick
        self._after = setup.timing.tick(setup.scenario.halt.after or 0)
        self._is_settling = False

    @property
    def open_test(self) -> EquilibriumTest | None:
        """The test for equilibrium, unless there is none or it has been met."""
        return self.test if self.test and not self.test.found else None

    def may_converge(self, now: int) -> bool:
        """A sample at `halt.after` itself is taken before a change at that time."""
        return self.halts and (now > self._after or not self._after)

    def wants_count(self, now: int) -> bool:
        """Does it look at this tick, even if that has no sample?"""
        test = self.open_test
        return test is not None and now == test.next_look(now - 1)

    def is_met(self, swarm: Swarm, census: Census, is_sample: bool) -> bool:
        """Given each count in turn: is the run to halt as converged?"""
        if (test := self.open_test) and census.tick == test.due:
            test.judge(swarm)
        if self._is_settling:
            return self.open_test is None
        is_judged = is_sample or self.rule.test is not None
        return is_judged and self.may_converge(census.tick) and self.rule.converged(census)

    def settle(self, now: int) -> bool:
        """After the halt, wait only for equilibrium. False if the run need not or cannot go on."""
        if self.open_test is None or self.rule.test:
            return False
        if getattr(self._setup.scenario.network.topology, "at_end", None) != "halt":
            settled_by = self._after + self._setup.timing.tick(SETTLING_TIME)
            self.last_tick = max(self.last_tick, settled_by)
        self.rule, self._is_settling = TimeRule(self._setup, self._history), True
        return now < self.last_tick
