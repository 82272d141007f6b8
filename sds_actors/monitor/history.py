"""Every count of the swarm that the monitor has taken, kept as two tables of whole numbers."""

from array import array
from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sds_actors.agents.messages import NONE
from sds_actors.core.clusters import Census, cluster_size
from sds_actors.result import Shares, Trace

Ints = NDArray[np.int64]


class Counts(NamedTuple):
    """One entry for each census. Only honest agents count."""

    tick: Ints
    up: Ints
    active: Ints
    largest: Ints  # the size of the largest cluster
    sent: Ints  # messages so far


class Clusters(NamedTuple):
    """One entry for each cluster of each census."""

    tick: Ints
    mapping: Ints
    size: Ints


def smallest_kept(agents: int, keeps_all: bool) -> int:
    """Clusters of under 0.5% of the swarm are usually too many to keep."""
    return 1 if keeps_all else cluster_size(0.005, agents)


class History:
    """Entries are in the order of their ticks, and no tick is counted twice."""

    def __init__(self, agents: int, keeps_all: bool = False) -> None:
        self._agents = agents
        self.smallest = smallest_kept(agents, keeps_all)
        self._counts, self._clusters = array("q"), array("q")

    @property
    def last_tick(self) -> int:
        return self._counts[-len(Counts._fields)] if self._counts else NONE

    def add(self, census: Census, sent: int) -> None:
        tick = census.tick
        if self.last_tick == tick:
            return
        self._counts.extend((tick, census.up, census.active, census.largest, sent))
        for mapping, size in census.clusters.items():
            if size >= self.smallest:
                self._clusters.extend((tick, mapping, size))

    def extend(self, counts: Ints, clusters: Ints) -> None:
        """Add what an engine counted by itself: whole entries, one after another."""
        self._counts.frombytes(counts.tobytes())
        self._clusters.frombytes(clusters.tobytes())

    def latest(self) -> Census:
        """The last census, with the clusters that were kept."""
        tick, up, active, largest, _ = self._counts[-len(Counts._fields) :]
        clusters = {mapping: size for _, mapping, size in self.each_cluster(since=tick)}
        return Census(tick, up, active, largest, clusters)

    def each_cluster(self, since: int) -> Iterator[tuple[int, int, int]]:
        """As `clusters`, entry by entry. For a few entries that is quicker than arrays."""
        entries = _tail(self._clusters, len(Clusters._fields), since)
        return zip(entries[::3], entries[1::3], entries[2::3], strict=True)

    def counts(self, since: int = 0) -> Counts:
        return Counts(*_columns(self._counts, len(Counts._fields), since))

    def clusters(self, since: int = 0) -> Clusters:
        return Clusters(*_columns(self._clusters, len(Clusters._fields), since))

    def trace(self, sample_every: int, per_unit: int) -> Trace:
        """The samples among the counts. The latest count is one, as that of a halt always is."""
        counts, clusters = self.counts(), self.clusters()
        if (len(counts.tick) - 1) * sample_every != self.last_tick:  # some are not samples
            is_sample = counts.tick % sample_every == 0
            is_sample[-1] = True
            counts = Counts(*(column[is_sample] for column in counts))
        return Trace(
            time=counts.tick / per_unit,
            activation=counts.active / np.maximum(counts.up, 1),
            largest_cluster=counts.largest / self._agents,
            sent=counts.sent,
            _shares=Shares(
                clusters.tick / per_unit, clusters.mapping, clusters.size / self._agents
            ),
        )


def _tail(table: "array[int]", width: int, since: int) -> "array[int]":
    """A copy of the entries from the tick `since` on. Each entry begins with its tick."""
    first = since and bisect_left(range(0, len(table), width), since, key=table.__getitem__)
    return table[first * width :]


def _columns(table: "array[int]", width: int, since: int) -> list[Ints]:
    entries = np.frombuffer(_tail(table, width, since), np.int64)
    return [entries[column::width] for column in range(width)]
