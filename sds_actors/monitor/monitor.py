"""The monitor: it samples the swarm, keeps the log, and decides when to halt."""

from array import array
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING

from sds_actors.assembly import Setup
from sds_actors.core.fates import FATES
from sds_actors.core.letters import NONE
from sds_actors.events.schema import Record
from sds_actors.monitor.census import Census, cluster_size, count
from sds_actors.monitor.findings import best_matches, placed, score_all
from sds_actors.monitor.halting import RULES
from sds_actors.monitor.swarm import Swarm
from sds_actors.monitor.verification import Scored, Verifier
from sds_actors.result import Messages, Result, Sample, Trace

if TYPE_CHECKING:
    from sds_actors.events.writer import Log

LEADERS = 5  # clusters that a sample names
TRACKED = 10  # clusters that are scored at the end of a frame

OnSample = Callable[[Sample], object]


class Monitor:
    """An engine advances the swarm to `next_tick`, or less far, and then calls `look`."""

    def __init__(self, setup: Setup, log: "Log | None", on_sample: OnSample | None) -> None:
        scenario = setup.scenario
        self.setup, self.log, self.on_sample = setup, log, on_sample
        self.reason: str | None = None
        self.interrupted = False
        self.next_tick = self._next_sample = 0
        self._rule = RULES[scenario.halt.rule or "time"](setup)
        self._verifier = Verifier(setup, scenario.verify) if scenario.verify else None
        self._reported = cluster_size(scenario.halt.min_cluster, setup.agents)
        self._least = min(
            self._rule.least,
            self._reported if log or on_sample else setup.agents,
            scenario.verify.agents if scenario.verify else setup.agents,
        )
        self._changes = deque(map(setup.timing.tick, setup.problem.change_times))
        self._space = setup.problem.space
        self._trace = array("d"), array("d"), array("d")
        self._track: list[Record] = []
        self._was_seen = False  # has the best of any frame beaten chance?
        self._now = NONE
        self._sampled = NONE

    def look(self, swarm: Swarm, now: int) -> None:
        """`now` is the last tick that the swarm has finished."""
        self._now = now
        if self.log:
            self.log.write_rows(swarm.take_rows(), now)
            self.interrupted |= self.log.failure is not None
        if now == self._next_sample:
            self._judge(swarm, self._sample(swarm))
            self._next_sample = min(now + self.setup.sample_every, self.setup.last_tick)
        if self.interrupted and not self.reason:
            self.reason = "interrupted"
        while self._changes and self._changes[0] == now and not self.reason:
            self._change(swarm)
        if self.setup.problem.space is not self._space:
            self._space = self.setup.problem.space
            swarm.use(self._space)
        self.next_tick = self._next_sample
        if self._changes:
            self.next_tick = min(self.next_tick, self._changes[0])

    def interrupt(self) -> None:
        self.interrupted = True

    @property
    def _time(self) -> float:
        return self._now / self.setup.timing.per_unit

    def _write(self, record: Record) -> None:
        if self.log:
            self.log.write(record)

    def _sample(self, swarm: Swarm) -> Census:
        up, held = swarm.survey()
        census = count(self._now, up, held, self._least)
        time, agents = self._time, self.setup.agents
        activation, largest = census.active / max(up, 1), census.largest / agents
        times, activations, largests = self._trace
        times.append(time)
        activations.append(activation)
        largests.append(largest)
        self._sampled = self._now
        if self.log or self.on_sample:
            leaders = census.leading(self._reported)[:LEADERS]
            tally, dropped = swarm.tally(), sum(swarm.dropped())
            in_flight = tally.sent - tally.delivered - dropped
            sample = Sample(
                time,
                activation,
                largest,
                up,
                tally.cycles,
                {mapping: size / agents for mapping, size in leaders},
                Messages(tally.sent, tally.delivered, dropped, in_flight),
            )
            for record in sample.records() if self.log else ():
                self._write(record)
            if self.on_sample and self.on_sample(sample):
                self.reason = self.reason or "stopped"
        return census

    def _judge(self, swarm: Swarm, census: Census) -> None:
        if self._rule.converged(census):
            self.reason = "converged"
        if self._verifier:
            self._verify(swarm, census, self._verifier)
        if self._now == self.setup.last_tick:
            self.reason = self.reason or "time-limit"

    def _verify(self, swarm: Swarm, census: Census, verifier: Verifier) -> None:
        ripe, new = verifier.review(census)
        for mapping, size, score in new:
            found = {"mapping": mapping, "share": size / self.setup.agents, "score": score}
            self._write({"event": "verify", "time": self._time, **found})
        if verifier.is_done:
            self.reason = "verified"
        elif not verifier.is_patient(swarm.tally().draws):
            self.reason = self.reason or "better-unlikely"
        if not self.reason and (released := verifier.release(ripe, census)):
            for mapping in released:
                swarm.release(self._now, mapping)
            if self.log:
                self.log.write_rows(swarm.take_rows(), self._now)

    def _change(self, swarm: Swarm) -> None:
        self._end_frame(swarm)
        self._changes.popleft()
        self.setup.problem.change()
        self._write({"event": "change", "time": self._time})
        if self._verifier:
            self._verifier.forget()

    def _end_frame(self, swarm: Swarm) -> None:
        """Add the best of the leading clusters to the track."""
        if not (self.setup.problem.change_times or self.setup.scenario.problem.kind == "video"):
            return
        leaders = count(self._now, *swarm.survey(), 2).leading(2)[:TRACKED]
        record = {"event": "frame", "time": self._time, "frame": len(self._track)}
        if candidates := [*score_all(leaders, self.setup), *self._verified()]:
            best = max(candidates, key=lambda scored: scored.score)
            record |= placed("frame", self._time, best, self.setup)
            if self._verifier and self._verifier.is_tracking:
                self._was_seen |= self.setup.problem.is_match(best.mapping, best.score)
        self._track.append(record)
        self._write(record)

    def _verified(self) -> list[Scored]:
        return list(self._verifier.verified.values()) if self._verifier else []

    def finish(self, swarm: Swarm, engine: str) -> Result:
        setup, time = self.setup, self._time
        if self._sampled != self._now:
            self._sample(swarm)
        self._end_frame(swarm)
        census = count(self._now, *swarm.survey(), self._reported)
        clusters = score_all(census.leading(self._reported), setup)
        matches = best_matches([*self._verified(), *clusters], setup)
        tally, dropped = swarm.tally(), swarm.dropped()
        halt = {
            "event": "halt",
            "time": time,
            "reason": self.reason,
            "activation": self._trace[1][-1],
            "cycles": tally.cycles,
            "sent": tally.sent,
            "delivered": tally.delivered,
            "dropped": sum(dropped),
            "in_flight": swarm.in_flight(),
            "fingerprint": f"{swarm.fingerprint():016x}",
        }
        if self._verifier:
            halt["scorings"] = self._verifier.scorings
            halt["significant"] = self._was_seen or (
                bool(matches) and setup.problem.is_match(matches[0].mapping, matches[0].score)
            )
        if self.reason == "time-limit" and setup.scenario.halt.rule != "time":
            from sds_actors.theory import explain

            if note := explain(setup, matches[0].score if matches else None):
                halt["note"] = note
        ending = [
            *(placed("cluster", time, scored, setup) for scored in clusters),
            *(placed("match", time, scored, setup) for scored in matches),
            *(
                {"event": "drops", "time": time, "reason": fate, "dropped": number}
                for fate, number in zip(FATES, dropped, strict=True)
                if number
            ),
            halt,
        ]
        for record in ending:
            self._write(record)
        discovery = None if tally.discovery == NONE else tally.discovery / setup.timing.per_unit
        records = [*self._track, *ending]
        return Result.of(setup.scenario, Trace.of(*self._trace), records, engine, discovery)
