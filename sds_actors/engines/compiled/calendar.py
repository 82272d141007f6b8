"""Letters by arrival tick: a wheel of slots, each with one lane for each kind of letter.

A lane is a ring of chunks from one pool, and keeps its letters in the order they were sent. One
that is due more than a turn of the wheel ahead is put back each time its slot comes round.
"""

from dataclasses import dataclass, field
from typing import Annotated, Any

import numpy as np

from sds_actors.core.fields import Counts, Many
from sds_actors.core.letters import OWN, Letter
from sds_actors.engines.compiled.memory import Words, put, words_at

CHUNK_BITS = 5
CHUNK = 1 << CHUNK_BITS  # letters
LANES = OWN + 1  # all of the variants' own kinds share the last
HEAD = 3  # a letter's words before its content
_LOW = 0xFFFFFFFF


def write(items: Any, at: int, letter: Letter) -> None:
    rest = letter.number & _LOW | letter.fate << 32 | letter.mark << 36 | letter.kind << 40
    put(items, at, (letter.tick, letter.to | letter.sender << 32, rest))
    put(items, at + HEAD, letter.content)


def read(items: Any, at: int, lane: int) -> Letter:
    """A lane knows its kind sooner than memory can tell it."""
    tick, ends, rest = items[at], items[at + 1], items[at + 2]
    kind, number, fate = rest >> 40 if lane == OWN else lane, rest << 32 >> 32, rest >> 32 & 15
    content = words_at(items, at + HEAD)
    return Letter(tick, kind, ends & _LOW, ends >> 32, number, fate, rest >> 36 & 15, content)


@dataclass
class Calendar:
    stride: Any  # words to a letter; a constant of the program
    ends: Counts  # by lane: one past its newest letter; 0 if it is empty
    busy: Annotated[Any, Many(np.uint8)]  # by slot: a bit for each lane that has letters
    low: int  # it holds the letters for agents from `low` up to `high`
    high: int
    letters: Words = field(default_factory=Words)
    links: Words = field(default_factory=Words)  # by chunk: the next in its ring, or the next free
    exports: Words = field(default_factory=Words)  # messages for the agents of other threads
    free: int = 0  # the chunk freed last
    issued: int = 1  # chunk 0 is never used, so that 0 can mean none

    def send_nowait(self, letter: Letter) -> None:
        if letter.to == letter.sender or self.serves(letter.to):  # the first folds for alarms
            self.file(letter)
        else:
            at = self.exports.claim(self.stride)
            write(self.exports.items, at, letter)

    def serves(self, agent: int) -> bool:
        return agent >= self.low and agent < self.high

    def place(self, at: int) -> int:
        """A line between chunks keeps their first letters from competing for one set of a cache."""
        return int(at * self.stride + (at >> CHUNK_BITS) * 8)

    def letter(self, at: int, lane: int) -> Letter:
        return read(self.letters.items, self.place(at), lane)

    def file(self, letter: Letter) -> None:
        slot, kind = letter.tick & (len(self.busy) - 1), min(letter.kind, OWN)
        lane = slot * LANES + kind
        at = self.ends[lane]
        if at & (CHUNK - 1) == 0:
            at = self.begin_chunk(at)
            self.busy[slot] |= 1 << kind
        self.ends[lane] = at + 1
        write(self.letters.items, self.place(at), letter)

    def begin_chunk(self, end: int) -> int:
        chunk = self.free
        if chunk:
            self.free = self.links.items[chunk]
        else:
            chunk = self.issued
            self.issued += 1
            self.links.reserve(self.issued)
            self.letters.reserve(self.place(self.issued * CHUNK))
        links = self.links.items
        links[chunk] = chunk
        newest = (end >> CHUNK_BITS) - 1 if end else chunk
        links[chunk] = links[newest]
        links[newest] = chunk
        return chunk * CHUNK

    def take(self, slot: int, kind: int) -> int:
        """Empty a lane. Returns where it ended, or 0."""
        end: int = self.ends[slot * LANES + kind]
        self.ends[slot * LANES + kind] = 0
        self.busy[slot] &= ~(1 << kind)
        return end

    def after(self, chunk: int) -> int:
        """The next chunk of its ring. The oldest comes after the newest."""
        following: int = self.links.items[chunk]
        return following

    def free_chunk(self, chunk: int) -> None:
        self.links.items[chunk] = self.free
        self.free = chunk
