"""The monitor: it looks at the swarm between ticks, and decides when to halt.

Every engine runs this loop, and then has `ending.result_of` make the result:

    while not monitor.reason:
        until = monitor.next_stop(swarm)
        monitor.look(swarm, let_time_pass(until))  # which may stop short of `until`

The monitor only says what comes when. `Sampler` counts, `Judge` applies the halting rule, `Agenda`
has what is scheduled, and each `Observer` adds work of its own, such as verification.
"""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sds_actors.agents.messages import NONE
from sds_actors.assembly import Setup
from sds_actors.assembly.placements import Placement
from sds_actors.core.clusters import Census
from sds_actors.core.randomness import streams
from sds_actors.log.schema import Record
from sds_actors.monitor.agenda import Agenda, Change, Entry
from sds_actors.monitor.engine_view import Swarm
from sds_actors.monitor.history import Ints
from sds_actors.monitor.judge import Judge
from sds_actors.monitor.observer import Observer
from sds_actors.monitor.sampler import OnSample, Sampler
from sds_actors.result import Sample
from sds_actors.scenario.swarm_settings import Reseed

if TYPE_CHECKING:
    from sds_actors.log.log_writer import Log

_MOST_QUIET = 4096  # samples that an engine may take by itself in one go


class Quiet(NamedTuple):
    """A stretch in which the monitor only keeps counts, so that an engine may take them for it."""

    ticks: Ints  # at which to count. The monitor looks at the last
    size: int  # the stretch ends sooner, and with no count, once a cluster has this many agents


class Monitor:
    """Others may read its attributes, but only its own methods set them.

    `watched` are the sorted mappings whose discovery is timed. `settles` is for `go_on`.
    """

    def __init__(
        self,
        setup: Setup,
        log: "Log | None",
        on_sample: OnSample | None,
        observers: Sequence[Observer],
        watched: Ints,
        *,
        settles: bool = False,
    ) -> None:
        self.setup, self.log, self.observers = setup, log, observers
        self.reason: str | None = None
        self.interrupted = False
        self.now = NONE  # the last tick that the swarm has finished
        self.sampler = Sampler(setup, log, on_sample)
        self.judge = Judge(setup, self.sampler.history, halts=True, settles=settles)
        self._agenda = Agenda(setup, since=0)
        self._space = setup.problem.space
        self._watched, self._changed_at, self._was_known = watched, 0, False

    @property
    def time(self) -> float:
        return max(self.now, 0) / self.setup.timing.per_unit

    @property
    def may_converge(self) -> bool:
        return self.judge.may_converge(self.now)

    def interrupt(self) -> None:
        """Have the run halt at the next look. A signal handler may call this."""
        self.interrupted = True

    # The loop

    def next_stop(self, swarm: Swarm) -> int:
        """Make what is scheduled hold from the next tick, and give the tick of the next look."""
        for entry in self._agenda.take(self.now):
            self._apply(entry, swarm)
        if self.setup.problem.space is not self._space:
            self._space = self.setup.problem.space
            swarm.use(self._space)
        tick = self._agenda.first_by(min(self._next_sample(), self.judge.last_tick))
        return min(tick, test.next_look(self.now)) if (test := self.judge.open_test) else tick

    def reach(self, swarm: Swarm, now: int) -> None:
        """The swarm has got to this tick. Write what its agents have noted."""
        self.now = now
        self.write_rows(swarm)

    def look(self, swarm: Swarm, now: int) -> None:
        """Do what is due, now that the swarm has finished the tick `now`."""
        self.reach(swarm, now)
        is_sample = now % self.setup.sample_every == 0 or now == self.judge.last_tick
        if is_sample or self.judge.wants_count(now):
            history = self.sampler.history
            census = history.latest() if history.last_tick == now else self._count(swarm)
            if is_sample and self.sampler.report(swarm, census):
                self.reason = "stopped"
            if self.judge.is_met(swarm, census, is_sample):
                self.reason = "converged"
            for observer in self.observers if is_sample else ():
                self.reason = observer.sampled(self, swarm, census) or self.reason
        if not self.reason and now == self.judge.last_tick:
            self.reason = "time-limit"
        if not self.reason and self.interrupted:
            self.reason = "interrupted"

    def quiet(self) -> Quiet | None:
        """The stretch from here on in which nothing happens but counting, if there is one.

        In a small swarm a look from Python costs more than the cycles before it.
        """
        if self.sampler.has_audience or any(each.needs_samples for each in self.observers):
            return None
        size = self.judge.rule.needs_to_see()
        if size is None or not self.setup.problem.has_fixed_mappings:
            return None
        every, test = self.setup.sample_every, self.judge.open_test
        last = min(self.judge.last_tick, self._next_sample() + _MOST_QUIET * every)
        last = self._agenda.first_by(min(last, test.due) if test else last)
        ticks = np.arange(self._next_sample(), last + every, every)
        ticks[-1:] = last
        if test and test.step % every:  # some of its looks fall between samples
            ticks = np.union1d(ticks, np.minimum(test.looks(self.now), last))
        return Quiet(ticks, size) if len(ticks) > 1 else None

    def _next_sample(self) -> int:
        every = self.setup.sample_every
        return (self.now // every + 1) * every

    def _count(self, swarm: Swarm) -> Census:
        rule = self.judge.rule
        rule.inspect(swarm)
        least = min([rule.least, *(each.least for each in self.observers)])
        return self.sampler.record(self.now, swarm, least)

    def _apply(self, entry: Entry, swarm: Swarm) -> None:
        match entry:
            case Change():
                for observer in self.observers:
                    observer.changing(self, swarm)
                self.setup.problem.change()
                self.write({"event": "change", "time": self.time})
                swarm.forget_discovery()
                self._changed_at = self.now
                self._was_known = bool(np.isin(swarm.survey()[1], self._watched).any())
            case Reseed():
                purpose = f"agents from {self.now} with {entry.seed}"
                swarm.reseed(streams(self.setup.seed, purpose, self.setup.agents))
                self.write({"event": "reseed", "time": self.time, "seed": entry.seed})
            case Placement():
                swarm.place(self.now, entry.agents, entry.mapping)

    # For observers

    def census(self, swarm: Swarm, least: int) -> Census:
        """The clusters of `least` agents or more."""
        return self.sampler.census(max(self.now, 0), swarm, least)

    def write(self, record: Record) -> None:
        if self.log:
            self.log.write(record)

    def write_rows(self, swarm: Swarm) -> None:
        """Write what the agents have noted. A log that fails ends the run."""
        if self.log:
            self.log.write_rows(swarm.take_rows(), self.now, swarm.points)
            self.interrupted |= self.log.failure is not None

    # For a live swarm, between two looks

    def present(self, swarm: Swarm) -> Sample:
        """The swarm as it is, at any tick. It goes into neither the trace nor the log."""
        # A box numbers its clusters as it counts them, so a copy must do that.
        aside = Sampler(replace(self.setup, problem=copy(self.setup.problem)), None, None)
        return aside.sample(swarm, aside.census(max(self.now, 0), swarm, aside.reported))

    def amend(self, setup: Setup, observers: Sequence[Observer]) -> None:
        """Go on with this set-up, which differs only in what is yet to happen."""
        self.setup, self.observers, self._agenda = setup, observers, Agenda(setup, self.now)
        if self.log:
            self.log.replan(setup)

    def switch_halting(self, swarm: Swarm, is_on: bool) -> None:
        """The rule begins anew, and sees the present as it would in a run with this set-up."""
        self.judge = Judge(self.setup, self.sampler.history, halts=is_on, settles=False)
        if self.now == NONE or self.reason:
            return
        is_sample = self.now == self.sampler.last_sample
        is_seen = (is_sample and self.may_converge) or self.judge.wants_count(self.now)
        if is_seen and self.judge.is_met(swarm, self._count(swarm), is_sample):
            self.reason = "converged"

    # At the halt

    def stop(self, swarm: Swarm, may_score: bool) -> None:
        """Halt here, unless it has halted already, and give the last tick its sample."""
        self.reach(swarm, max(self.now, 0))
        if self.sampler.last_sample != self.now:
            self.sampler.report(swarm, census := self._count(swarm))
            for observer in self.observers if may_score else ():
                observer.sampled(self, swarm, census)
        self.reason = self.reason or ("interrupted" if self.interrupted else "stopped")

    def discovery(self, tick: int) -> float | None:
        """The time from the last change until the tick at which a watched mapping was found."""
        if self._was_known:
            return 0.0
        return None if tick == NONE else (tick - self._changed_at) / self.setup.timing.per_unit

    def go_on(self) -> bool:
        """Once the result is made: halt again only at equilibrium. False if it does not go on."""
        if self.interrupted or not self.judge.settle(self.now):
            return False
        self.reason, self.observers = None, ()
        return True
