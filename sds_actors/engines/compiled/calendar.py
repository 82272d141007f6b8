"""Letters by arrival tick: a wheel of slots, each with one lane for each kind of letter.

A lane is a chain of chunks from one pool. A letter that is due more than one turn of the wheel
ahead is put back each time its slot comes round.
"""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from sds_actors.core.fields import Many
from sds_actors.core.letters import KIND, KINDS, TICK, TO, Letter, is_message

CHUNK = 32  # letters
LANES = 8

LETTER = np.dtype(
    [
        ("tick", np.int64),
        ("first", np.int64),
        ("to", np.int32),
        ("sender", np.int32),
        ("number", np.int32),
        ("kind", np.int8),
        ("fate", np.int8),
        ("second", np.int16),
    ]
)


def write(entry: Any, letter: Letter) -> None:
    entry.tick, entry.kind, entry.to, entry.sender = letter[0], letter[1], letter[2], letter[3]
    entry.number, entry.fate, entry.first, entry.second = letter[4], letter[5], letter[6], letter[7]


def read(entry: Any, kind: int) -> Any:
    """A lane knows its kind sooner than memory can tell it."""
    to, sender, number = np.int64(entry.to), np.int64(entry.sender), np.int64(entry.number)
    fate, second = np.int64(entry.fate), np.int64(entry.second)
    return entry.tick, np.int64(kind), to, sender, number, fate, entry.first, second


@dataclass
class Calendar:
    letters: Annotated[Any, Many(LETTER)]
    links: Annotated[Any, Many(np.int64)]  # by chunk: where its lane goes on, or the next free one
    ends: Annotated[Any, Many(np.int64)]  # by lane: one past its newest letter; 0 if it is empty
    busy: Annotated[Any, Many(np.uint8)]  # by slot: a bit for each lane that has letters
    low: int  # it holds the letters for agents from `low` up to `high`
    high: int
    exports: Annotated[Any, Many(LETTER)]  # messages for the agents of other threads
    exported: int = 0
    free: int = 0  # the chunk freed last
    issued: int = 1  # chunk 0 is never used, so that 0 can mean none
    taken: int = 1

    def send_nowait(self, letter: Letter) -> None:
        if is_message(letter[KIND]) and not self.serves(letter[TO]):
            write(self.exports[np.uint64(self.exported)], letter)
            self.exported += 1
        else:
            self.file(letter)

    def serves(self, agent: int) -> bool:
        return bool(np.uint64(agent - self.low) < np.uint64(self.high - self.low))

    def file(self, letter: Letter) -> None:
        slot = letter[TICK] & (len(self.busy) - 1)
        lane = np.uint64(slot * LANES + letter[KIND])
        at = self.ends[lane]
        if at % CHUNK == 0:
            at = self.begin_chunk(at)
            self.busy[np.uint64(slot)] |= 1 << letter[KIND]
        self.ends[lane] = at + 1
        write(self.letters[np.uint64(at)], letter)

    def begin_chunk(self, link: int) -> int:
        chunk = self.free
        if chunk:
            self.free = self.links[np.uint64(chunk)]
        else:
            chunk = self.issued
            self.issued += 1
        self.taken += 1
        self.links[np.uint64(chunk)] = link
        return chunk * CHUNK

    def free_chunk(self, chunk: int) -> None:
        self.links[np.uint64(chunk)] = self.free
        self.free = chunk
        self.taken -= 1

    def in_flight(self) -> int:
        count = 0
        for lane in range(len(self.ends)):
            end = self.ends[lane] if lane % LANES < KINDS and is_message(lane % LANES) else 0
            while end:
                count += (end - 1) % CHUNK + 1
                end = self.links[(end - 1) // CHUNK]
        return count
