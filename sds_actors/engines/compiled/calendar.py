"""Letters by arrival tick: a wheel of slots, each with one lane for each kind of letter.

A lane is a chain of chunks from one pool. A letter that is due more than one turn of the wheel
ahead is put back each time its slot comes round.
"""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from sds_actors.layout import Many
from sds_actors.protocol.letters import KINDS, Letter, is_message

CHUNK = 32  # letters
LANES = 8

LETTER = np.dtype(
    [
        ("tick", np.int64),
        ("first", np.int64),
        ("to", np.int32),
        ("sender", np.int32),
        ("number", np.int32),
        ("fate", np.int16),
        ("second", np.int16),
    ]
)


@dataclass
class Calendar:
    letters: Annotated[Any, Many(LETTER)]
    links: Annotated[Any, Many(np.int64)]  # by chunk: where its lane goes on, or the next free one
    ends: Annotated[Any, Many(np.int64)]  # by lane: one past its newest letter; 0 if it is empty
    busy: Annotated[Any, Many(np.uint8)]  # by slot: a bit for each lane that has letters
    free: int = 0  # the chunk freed last
    issued: int = 1  # chunk 0 is never used, so that 0 can mean none
    taken: int = 1

    def send_nowait(self, letter: Letter) -> None:
        tick, kind, to, sender, number, fate, first, second = letter
        slot = tick & (len(self.busy) - 1)
        lane = np.uint64(slot * LANES + kind)
        at = self.ends[lane]
        if at % CHUNK == 0:
            at = self.begin_chunk(at)
            self.busy[np.uint64(slot)] |= 1 << kind
        self.ends[lane] = at + 1
        entry = self.letters[np.uint64(at)]
        entry.tick, entry.to, entry.sender, entry.number = tick, to, sender, number
        entry.fate, entry.first, entry.second = fate, first, second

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

    def read(self, at: int, kind: int) -> Letter:
        entry = self.letters[np.uint64(at)]
        to, sender, number = np.int64(entry.to), np.int64(entry.sender), np.int64(entry.number)
        fate, second = np.int64(entry.fate), np.int64(entry.second)
        return entry.tick, kind, to, sender, number, fate, entry.first, second  # type: ignore[return-value]

    def in_flight(self) -> int:
        count = 0
        for lane in range(len(self.ends)):
            end = self.ends[lane] if lane % LANES < KINDS and is_message(lane % LANES) else 0
            while end:
                count += (end - 1) % CHUNK + 1
                end = self.links[(end - 1) // CHUNK]
        return count
