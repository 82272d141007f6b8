"""The points of a box, by mapping, in compiled code.

On the actors a mapping carries its point, and Python frees both. Here a mapping is a plain number,
so points lie in a hash table. When that has grown enough, a sweep keeps the points whose mappings
occur in some agent's fields or in some message, and drops the rest.
"""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from sds_actors.core.fields import Counts, Int64s, allocating, noinline
from sds_actors.engines.compiled.memory import Words, floats_at, readonly
from sds_actors.problems.own_spaces import FIRST_KEY

KEY, NEXT, IS_HELD, POINT = range(4)  # the words of a row; NEXT is the row before in its bucket
_SPARE = 2**15  # rows that are added between two sweeps, at least


@dataclass
class NoPoints:
    """For a space whose mappings are all there is to them."""

    def is_full(self) -> bool:
        return False

    def sweep(self, agents: Counts, messages: Counts) -> None:
        pass

    def copy_out(self, mappings: Int64s, out: Counts) -> None:
        pass


@dataclass
class PointTable:
    """The `Points` that a box asks for. A point is valid until the next is added."""

    axes: int
    buckets: Counts  # a power of two; each has the place of its newest row, or 0
    rows: Words = field(default_factory=lambda: Words(used=1))
    limit: int = 0  # of `rows.used`, before the next sweep

    def add(self, key: int, axes: int) -> int:
        at = self.rows.claim(POINT + axes)
        self.rows.items[at + KEY] = key
        self.link(at)
        return key

    def link(self, at: int) -> None:
        """Put a row at the head of its bucket."""
        rows = self.rows.items
        bucket = rows[at + KEY] & (len(self.buckets) - 1)
        rows[at + NEXT], rows[at + IS_HELD] = self.buckets[bucket], 0
        self.buckets[bucket] = at

    def find(self, key: int) -> int:
        """Where the key's row is, or 0."""
        at: int = self.buckets[key & (len(self.buckets) - 1)]
        while at and self.rows.items[at + KEY] != key:
            at = self.rows.items[at + NEXT]
        return at

    def has(self, mapping: int) -> bool:
        return self.find(mapping) != 0

    @allocating
    def blank(self, mapping: int) -> NDArray[np.float64]:
        return floats_at(self.rows.items, self.find(mapping) + POINT, self.axes)

    @allocating
    def of(self, mapping: int) -> NDArray[np.float64]:
        return readonly(self.blank(mapping))

    def is_full(self) -> bool:
        """Is a sweep due?"""
        return self.rows.used > self.limit

    @noinline
    def sweep(self, agents: Counts, messages: Counts) -> None:
        """Drop the points whose mappings are among none of these words, and close the gaps."""
        # A variant can keep a mapping in any field or message, so every word counts as one.
        rows, size, kept = self.rows.items, POINT + self.axes, 1
        self.mark(agents)
        self.mark(messages)
        for bucket in range(len(self.buckets)):
            self.buckets[bucket] = 0
        for at in range(1, self.rows.used, size):
            if rows[at + IS_HELD]:
                for word in range(size):
                    rows[kept + word] = rows[at + word]
                self.link(kept)
                kept += size
        self.rows.used, self.limit = kept, 2 * kept + _SPARE * size

    def mark(self, words: Counts) -> None:
        for index in range(len(words)):
            at = self.find(words[index]) if FIRST_KEY <= words[index] < 2 * FIRST_KEY else 0
            if at:
                self.rows.items[at + IS_HELD] = 1

    def copy_out(self, mappings: Int64s, out: Counts) -> None:
        """Write the mappings' points to `out`, one after another, as the bits of their floats."""
        for row in range(len(mappings)):
            at = self.find(mappings[row]) + POINT
            for axis in range(self.axes):
                out[row * self.axes + axis] = self.rows.items[at + axis]


def buckets_for(agents: int) -> int:
    return 1 << (2 * agents + _SPARE).bit_length()
