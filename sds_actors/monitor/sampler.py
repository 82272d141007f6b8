"""Counting the swarm, and telling the log and the caller what was counted."""

from collections.abc import Callable
from inspect import isawaitable
from typing import TYPE_CHECKING

from sds_actors.agents.messages import NONE
from sds_actors.assembly import Setup
from sds_actors.core.clusters import Census, cluster_size, count
from sds_actors.errors import InputError
from sds_actors.monitor.engine_view import Swarm, Tally
from sds_actors.monitor.history import History
from sds_actors.result import Messages, Sample, Trace

if TYPE_CHECKING:
    from sds_actors.log.log_writer import Log

LEADERS = 5  # clusters that a sample names

OnSample = Callable[[Sample], object]


class Sampler:
    """It owns the run's `history`."""

    def __init__(self, setup: Setup, log: "Log | None", on_sample: OnSample | None) -> None:
        self._setup, self._log, self._on_sample = setup, log, on_sample
        self.history = History(setup.population.honest, setup.keeps_all)
        # The smallest cluster that a sample or a result names.
        self.reported = cluster_size(setup.scenario.halt.min_cluster, setup.population.honest)
        self.last_sample = NONE  # its tick

    @property
    def has_audience(self) -> bool:
        return bool(self._log or self._on_sample)

    def census(self, now: int, swarm: Swarm, least: int) -> Census:
        """The clusters of `least` agents or more."""
        up, held = swarm.survey()
        clusters = self._setup.problem.clustered(held, swarm.points, self._setup.rules.radius)
        return count(now, up, clusters, least)

    def record(self, now: int, swarm: Swarm, least: int) -> Census:
        """As `census`, with all that the history and a sample need, and kept in the history."""
        census = self.census(now, swarm, min(least, self.history.smallest, self.reported))
        self.history.add(census, swarm.tally().sent)
        return census

    def report(self, swarm: Swarm, census: Census) -> bool:
        """Make a sample of this census. True if the caller wants the run to stop."""
        self.last_sample = census.tick
        if not self.has_audience:
            return False
        sample = self.sample(swarm, census)
        if self._log:
            for record in sample.records():
                if record["event"] == "leader":
                    record |= self._setup.problem.label(record["mapping"])
                self._log.write(record)
        return bool(self._on_sample and wants_to_stop(self._on_sample(sample), "on_sample"))

    def sample(self, swarm: Swarm, census: Census) -> Sample:
        agents, tally = self._setup.population.honest, swarm.tally()
        leaders = census.leading(self.reported)[:LEADERS]
        return Sample(
            time=census.tick / self._setup.timing.per_unit,
            activation=census.active / max(census.up, 1),
            largest_cluster=census.largest / agents,
            up=census.up,
            cycles=tally.cycles,
            leaders={mapping: size / agents for mapping, size in leaders},
            messages=messages_of(tally, swarm.dropped()),
        )

    def trace(self) -> Trace:
        """The samples so far."""
        return self.history.trace(self._setup.sample_every, self._setup.timing.per_unit)


def messages_of(tally: Tally, drops: list[int]) -> Messages:
    dropped = sum(drops)
    return Messages(tally.sent, tally.delivered, dropped, tally.sent - tally.delivered - dropped)


def wants_to_stop(answer: object, callback: str) -> bool:
    """An async function's answer is always true, and would halt the run at its first sample."""
    if isawaitable(answer):
        getattr(answer, "close", bool)()  # or Python warns that it was never awaited
        raise InputError(f"{callback} is async, but the run does not wait for it. Use a plain def.")
    return bool(answer)
