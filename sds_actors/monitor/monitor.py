"""The monitor: it samples the swarm, keeps the log, and decides when to halt.

An engine lets time pass up to `Monitor.next_tick`, or less far, and then calls `Monitor.look`.
That goes on until the monitor has a `reason` to halt. `Monitor.finish` then gives the result.
"""

from bisect import insort
from collections import deque
from collections.abc import Callable, Sequence
from inspect import isawaitable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sds_actors.agents.messages import DROP_REASONS, NONE
from sds_actors.assembly import Setup
from sds_actors.assembly.placements import Placement
from sds_actors.errors import InputError
from sds_actors.log.schema import Record
from sds_actors.monitor.census import Census, cluster_size
from sds_actors.monitor.decisions import Votes
from sds_actors.monitor.engine_view import Swarm
from sds_actors.monitor.equilibrium import EquilibriumTest
from sds_actors.monitor.findings import Findings
from sds_actors.monitor.halting import RULES, EquilibriumRule
from sds_actors.monitor.history import History, Ints
from sds_actors.monitor.observer import Observer
from sds_actors.network import connectivity
from sds_actors.result import Columns, Messages, Result, Sample, Trace
from sds_actors.scenario.network_settings import Recording

if TYPE_CHECKING:
    from sds_actors.log.log_writer import Log

LEADERS = 5  # clusters that a sample names
SETTLING_TIME = 300  # after halt.after: what a run is given to settle, however short its own limit
_MOST_QUIET = 4096  # samples that an engine may take by itself in one go

OnSample = Callable[[Sample], object]


class Quiet(NamedTuple):
    """A stretch in which the monitor only keeps counts, so that an engine may take them for it."""

    ticks: Ints  # at which to count. The monitor looks at the last
    size: int  # the stretch ends sooner, and with no count, once a cluster has this many agents


class Monitor:
    """`watched` are the sorted mappings whose discovery is timed.

    With `settles`, it also tests for equilibrium under another halting rule, for `go_on`.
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
        self.setup, self.log, self.on_sample, self.observers = setup, log, on_sample, observers
        self.reason: str | None = None
        self.interrupted = False
        self.now = NONE  # the last tick that the swarm has finished
        self.next_tick = 0
        self.history = History(setup.population.honest)
        self._settles, self._last_tick = settles, setup.last_tick
        self._start_rule()
        self._reported = cluster_size(setup.scenario.halt.min_cluster, setup.population.honest)
        self._changes = deque(map(setup.timing.tick, setup.problem.change_times))
        self._placements = deque(each for each in setup.placements if each.tick)
        self._space = setup.problem.space
        self._sampled = NONE  # the tick of the last sample
        self._watched, self._changed_at, self._was_known = watched, 0, False

    @property
    def time(self) -> float:
        return self.now / self.setup.timing.per_unit

    @property
    def may_converge(self) -> bool:
        """A sample at `halt.after` itself is taken before a change at that time."""
        return self.now > self._after or not self._after

    def interrupt(self) -> None:
        """Have the run halt at the next look. A signal handler may call this."""
        self.interrupted = True

    # While the run goes on

    def look(self, swarm: Swarm, now: int) -> None:
        """Do what is due, now that the swarm has finished the tick `now`."""
        self.now = now
        self.write_rows(swarm)
        if now == self.next_tick:
            self._count_and_judge(swarm)
        if self.interrupted and not self.reason:
            self.reason = "interrupted"
        self._act(swarm)

    def quiet(self) -> Quiet | None:
        """The stretch from `next_tick` on in which nothing happens but counting, if there is one.

        In a small swarm a look from Python costs more than the cycles before it.
        """
        if self.log or self.on_sample or self.observers or self._changes or self._placements:
            return None
        size = self._rule.needs_to_see()
        if size is None or self.setup.problem.axes:
            return None
        every, test = self.setup.sample_every, self._open_test()
        last = min(self._last_tick, self._next_sample() + _MOST_QUIET * every)
        if test:
            last = min(last, test.due)
        ticks = np.arange(self._next_sample(), last + every, every)
        ticks[-1:] = last
        if test and test.step % every:  # some of its looks fall between samples
            ticks = np.union1d(ticks, np.minimum(test.looks(self.now), last))
        return Quiet(ticks, size) if len(ticks) > 1 else None

    def add_counts(self, counts: Ints, clusters: Ints, now: int) -> None:
        """Take what an engine counted on its way to `now`, in the form that `History` keeps."""
        if len(counts):
            self.history.extend(counts, clusters)
            self.now = min(self.history.last_tick, now - 1)  # `look` does what is due at `now`
            self._plan()

    def census(self, swarm: Swarm, least: int) -> Census:
        """The clusters of `least` agents or more, as the halting rule tells them apart."""
        return self._rule.census(self.now, swarm, least)

    def write(self, record: Record) -> None:
        if self.log:
            self.log.write(record)

    def write_rows(self, swarm: Swarm) -> None:
        """Write what the agents have noted. A log that fails ends the run."""
        if self.log:
            self.log.write_rows(swarm.take_rows(), self.now, swarm.points)
            self.interrupted |= self.log.failure is not None

    def _start_rule(self) -> None:
        setup, halt = self.setup, self.setup.scenario.halt
        self._rule = RULES[halt.rule or "time"](setup, self.history)
        self._after = setup.timing.tick(halt.after or 0)
        self.equilibrium: EquilibriumTest | None = None
        if isinstance(self._rule, EquilibriumRule):
            self.equilibrium = self._rule.test
        elif self._settles:
            self.equilibrium = EquilibriumTest(setup, self.history)

    def _act(self, swarm: Swarm) -> None:
        """Make what is scheduled hold from the next tick, and plan the next look."""
        while self._changes and self._changes[0] == self.now and not self.reason:
            self._change(swarm)
        while self._placements and self._placements[0].tick == self.now + 1 and not self.reason:
            placement = self._placements.popleft()
            swarm.place(self.now, placement.agents, placement.mapping)
        if self.setup.problem.space is not self._space:
            self._space = self.setup.problem.space
            swarm.use(self._space)
        self._plan()

    def _open_test(self) -> EquilibriumTest | None:
        """The test for equilibrium, unless there is none or it has been met."""
        return self.equilibrium if self.equilibrium and not self.equilibrium.found else None

    def _next_sample(self) -> int:
        every = self.setup.sample_every
        return (self.now // every + 1) * every

    def _plan(self) -> None:
        self.next_tick = min(self._next_sample(), self._last_tick)
        if test := self._open_test():
            self.next_tick = min(self.next_tick, test.next_look(self.now))
        if self._changes:
            self.next_tick = min(self.next_tick, self._changes[0])
        if self._placements:
            self.next_tick = min(self.next_tick, self._placements[0].tick - 1)

    def _count_and_judge(self, swarm: Swarm) -> None:
        now, test = self.now, self._open_test()
        is_sample = now % self.setup.sample_every == 0 or now == self._last_tick
        if not (is_sample or (test and now == test.next_look(now - 1))):
            return
        census = self.history.latest() if self.history.last_tick == now else self._count(swarm)
        if is_sample:
            self._report(swarm, census)
        if test and now == test.due:
            test.judge(swarm)
        # The equilibrium rule has looks of its own. The others see only samples.
        is_judged = is_sample or isinstance(self._rule, EquilibriumRule)
        if is_judged and self.may_converge and self._rule.converged(census):
            self.reason = "converged"
        if is_sample:
            for observer in self.observers:
                observer.sampled(self, swarm, census)
        if now == self._last_tick:
            self.reason = self.reason or "time-limit"

    def _count(self, swarm: Swarm) -> Census:
        wanted = (self.history.smallest, self._rule.least, self._reported)
        census = self.census(swarm, min(*wanted, *(each.least for each in self.observers)))
        self.history.add(census, swarm.tally().sent)
        return census

    def _report(self, swarm: Swarm, census: Census) -> None:
        self._sampled = self.now
        if not (self.log or self.on_sample):
            return
        sample = self._sample(swarm, census)
        if self.log:
            for record in sample.records():
                if record["event"] == "leader":
                    record |= self.setup.problem.label(record["mapping"])
                self.write(record)
        if self.on_sample and wants_to_stop(self.on_sample(sample), "on_sample"):
            self.reason = self.reason or "stopped"

    def _sample(self, swarm: Swarm, census: Census) -> Sample:
        agents, tally, dropped = self.setup.population.honest, swarm.tally(), sum(swarm.dropped())
        leaders = census.leading(self._reported)[:LEADERS]
        return Sample(
            time=self.time,
            activation=census.active / max(census.up, 1),
            largest_cluster=census.largest / agents,
            up=census.up,
            cycles=tally.cycles,
            leaders={mapping: size / agents for mapping, size in leaders},
            messages=Messages(
                tally.sent, tally.delivered, dropped, tally.sent - tally.delivered - dropped
            ),
        )

    def _change(self, swarm: Swarm) -> None:
        for observer in self.observers:
            observer.changing(self, swarm)
        self._changes.popleft()
        self.setup.problem.change()
        self.write({"event": "change", "time": self.time})
        swarm.forget_discovery()
        self._changed_at = self.now
        self._was_known = bool(np.isin(swarm.survey()[1], self._watched).any())

    # For a live swarm, whose `setup` changes between two looks. The look at time 0 comes only
    # with its first wait, and does whatever has been added by then.

    def add_change(self, swarm: Swarm) -> None:
        """The problem has a new change, which is due now."""
        insort(self._changes, self.now)
        if self._sampled != NONE:
            self._act(swarm)

    def add_placement(self, swarm: Swarm, placement: Placement) -> None:
        insort(self._placements, placement, key=lambda each: each.tick)
        if self._sampled != NONE:
            self._act(swarm)

    def restart_rule(self, swarm: Swarm) -> None:
        """`halt.after` has moved. Go on as a run that had it from the start would."""
        self._start_rule()
        if self._sampled != NONE:
            if (test := self._open_test()) and test.due == self.now:
                self._count(swarm)
                test.judge(swarm)
            self._plan()

    def present(self, swarm: Swarm) -> Sample:
        """The swarm as it is, at any tick. It goes into neither the trace nor the log."""
        return self._sample(swarm, self.census(swarm, self._reported))

    # At the halt

    def finish(self, swarm: Swarm, engine: str) -> Result:
        """Write the end of the log, and give the result."""
        setup, time = self.setup, self.time
        if self._sampled != self.now:
            self._report(swarm, self._count(swarm))
        trace, findings = self.trace(), self._findings(swarm)
        tally, dropped = swarm.tally(), swarm.dropped()
        ending = [
            *findings.records(time),
            *([Votes.of(swarm, setup).record(setup, time)] if setup.population.decides else []),
            *connectivity.records(setup.wiring, setup.timing, self.now, bool(self.log)),
            *(
                {"event": "drops", "time": time, "reason": reason, "dropped": number}
                for reason, number in zip(DROP_REASONS, dropped, strict=True)
                if number
            ),
            {
                "event": "halt",
                "time": time,
                "reason": self.reason,
                "activation": float(trace.activation[-1]),
                "cycles": tally.cycles,
                "sent": tally.sent,
                "delivered": tally.delivered,
                "dropped": sum(dropped),
                "in_flight": tally.sent - tally.delivered - sum(dropped),
                "fingerprint": f"{swarm.fingerprint():016x}",
                **findings.facts,
            },
        ]
        for record in ending:
            self.write(record)
        return Result.of(
            setup.scenario,
            trace,
            [*findings.track, *ending],
            engine,
            self._discovery(tally.discovery),
            setup.read,
            self.columns(swarm),
            faulty=setup.agents - setup.population.honest,
        )

    def go_on(self) -> bool:
        """After `finish`: halt again only at equilibrium. False if the run need not or cannot."""
        test, setup = self._open_test(), self.setup
        if test is None or self.interrupted or isinstance(self._rule, EquilibriumRule):
            return False
        if getattr(setup.scenario.network.topology, "at_end", None) != "halt":
            settled_by = self._after + setup.timing.tick(SETTLING_TIME)
            self._last_tick = max(self._last_tick, settled_by)
        if self.now >= self._last_tick:
            return False
        self._rule = EquilibriumRule(setup, self.history, test)
        self.reason, self.observers = None, ()
        self._plan()
        return True

    def trace(self) -> Trace:
        """The samples so far."""
        return self.history.trace(self.setup.sample_every, self.setup.timing.per_unit)

    def columns(self, swarm: Swarm) -> Columns:
        """Every agent's state."""
        columns = self.setup.population.columns(swarm.column)
        if self.setup.labels:
            columns.setdefault("label", (np.array(self.setup.labels), None))
        if self.setup.problem.axes:
            columns["point"] = swarm.points(columns["mapping"][0]), None
        return columns

    def _discovery(self, tick: int) -> float | None:
        if self._was_known:
            return 0.0
        return None if tick == NONE else (tick - self._changed_at) / self.setup.timing.per_unit

    def _findings(self, swarm: Swarm) -> Findings:
        census = self.census(swarm, min(self._reported, self._rule.least))
        winner = self._rule.winner(census, self._reported)
        clusters = dict(census.leading(self._reported))
        if winner is not None:  # it is reported, however small
            clusters[winner] = census.clusters.get(winner, 0)
        findings = Findings(clusters.items(), self.setup)
        for observer in self.observers:
            observer.halted(self, swarm, findings)
        if winner is not None and not self.setup.scenario.verify:
            findings.facts["mapping"] = winner
        if self.reason == "converged":
            findings.facts |= self._convergence(self._rule.began(winner)) | self._rule.facts()
        elif self.reason in ("verified", "better-unlikely"):
            findings.facts |= self._convergence(self.now)
        elif self.reason == "time-limit" and (note := self._why_not(findings)):
            findings.facts["note"] = note
        return findings

    def _convergence(self, tick: int) -> Record:
        return {
            "converged_at": tick / self.setup.timing.per_unit,
            "messages_to_converge": int(self.history.counts(since=tick).sent[0]),
        }

    def _why_not(self, findings: Findings) -> str | None:
        """What the rule saw, and then what theory can add."""
        from sds_actors.theory import explain

        seen = self._rule.why_not(self.time)
        if seen is None:
            return None
        predicted = explain(self.setup, findings.best.score if findings.best else None)
        sentences = [seen, predicted] if predicted else [seen]
        topology = self.setup.scenario.network.topology
        can_end = isinstance(topology, Recording) and topology.at_end == "halt"
        if can_end and self.now >= self.setup.wiring.duration:
            sentences.append(
                "The recording ends here, so a longer run needs another network.topology.at_end."
            )
        return " ".join(sentences)


def wants_to_stop(answer: object, callback: str) -> bool:
    """An async function's answer is always true, and would halt the run at its first sample."""
    if isawaitable(answer):
        getattr(answer, "close", bool)()  # or Python warns that it was never awaited
        raise InputError(f"{callback} is async, but the run does not wait for it. Use a plain def.")
    return bool(answer)
