"""The compiled engine's event queue: messages by the tick at which they arrive.

It is a timing wheel. A message for tick `t` goes to the slot `t % len(busy)`, so filing it and
finding it take the same few steps however many others wait. One that is due more than a turn
ahead shares its slot with earlier ticks, and the loop files it again each time that comes round.

A slot has one *lane* for each kind of message, because a tick's messages are read kind by kind.
A lane is a ring of *chunks*, each with room for 32 messages, which all lanes draw from one pool:

    ends[lane] --> one past the lane's newest message, in its newest chunk
    links:         newest chunk --> oldest --> ... --> newest

A message's *position* is `chunk * CHUNK + index`, and `place` gives the word at which it begins.

What must stay true:

- A lane keeps its messages in the order in which they were filed. `ordering.py` relies on that.
- Every chunk of a lane is full, except the newest.
- A chunk is in one lane, or has been taken and is being read, or is on the free list.
- Filing may enlarge the pool, which moves it. So across a call that may file, keep positions, and
  never `messages.items` or `links.items`.
"""

from dataclasses import dataclass, field
from typing import Annotated, Any

import numpy as np

from sds_actors.agents.messages import NONE, OWN, Message
from sds_actors.core.fields import Counts, Many
from sds_actors.engines.compiled.memory import CACHE_LINE, Words, put, words_at

CHUNK_BITS = 5
CHUNK = 1 << CHUNK_BITS  # messages
LANES = OWN + 1  # all of the variants' own kinds share the last
HEAD = 3  # a message's words before its content
_GAP = CACHE_LINE // 8  # words
_LOW = 0xFFFFFFFF


def write(items: Counts, at: int, message: Message) -> None:
    """Pack a message into words: its tick, who it is between, its small fields, and its content."""
    small = message.epoch & _LOW | message.number << 32 | message.drop_reason << 47
    small |= message.purpose << 50 | message.is_crowded << 52 | message.kind << 53
    put(items, at, (message.tick, message.to | message.sender << 32, small))
    put(items, at + HEAD, message.content)


def read(items: Counts, at: int, lane: int) -> Message:
    """Unpack a message. With the lane OWN, it may be of any kind."""
    tick, between, small = items[at], items[at + 1], items[at + 2]
    # Each built-in lane holds one kind of message, so take the kind from `lane` and save a load.
    kind = small >> 53 if lane == OWN else lane
    to, sender = between & _LOW, between >> 32
    epoch = small << 32 >> 32  # with its sign
    number, drop_reason = small >> 32 & 0x7FFF, small >> 47 & 7
    purpose, is_crowded = small >> 50 & 3, small >> 52 & 1  # compiled code makes no calls
    content = words_at(items, at + HEAD)
    return Message(tick, kind, to, sender, epoch, drop_reason, number, purpose, is_crowded, content)


@dataclass
class EventQueue:
    stride: int  # words to a message; a constant of the program
    ends: Counts  # by lane: one past its newest message; 0 if it is empty
    busy: Annotated[Any, Many(np.uint16)]  # by slot: a bit for each lane that has messages
    low: int  # it holds the messages for agents from `low` up to `high`
    high: int
    messages: Words = field(default_factory=Words)
    links: Words = field(default_factory=Words)  # by chunk: the next in its ring, or the next free
    exports: Words = field(default_factory=Words)  # messages for the agents of other threads
    free: int = 0  # the chunk freed last
    issued: int = 1  # chunk 0 is never used, so that 0 can mean none

    def send_nowait(self, message: Message) -> None:
        """File a message, or keep it for the thread that runs its receiver."""
        # What has no sender is for an agent here. LLVM sees that of alarms, and drops the rest.
        if message.sender == NONE or self.serves(message.to):
            self.file(message)
        else:
            at = self.exports.claim(self.stride)
            write(self.exports.items, at, message)

    def serves(self, agent: int) -> bool:
        """Are this agent's messages filed here?"""
        return agent >= self.low and agent < self.high

    def place(self, at: int) -> int:
        """The word at which the message in this position begins."""
        # With no gaps, the first messages of all chunks would compete for one set of a cache.
        return at * self.stride + (at >> CHUNK_BITS) * _GAP

    def message(self, at: int, lane: int) -> Message:
        """The message in this position."""
        return read(self.messages.items, self.place(at), lane)

    def file(self, message: Message) -> None:
        """Add a message to the end of its lane."""
        slot, kind = message.tick & (len(self.busy) - 1), min(message.kind, OWN)
        lane = slot * LANES + kind
        at = self.ends[lane]
        if at & (CHUNK - 1) == 0:  # the lane is empty, or its newest chunk is full
            at = self.begin_chunk(at)
            self.busy[slot] |= 1 << kind
        self.ends[lane] = at + 1
        write(self.messages.items, self.place(at), message)

    def begin_chunk(self, end: int) -> int:
        """Add a chunk to the lane that ends at `end`. Returns the chunk's first position."""
        chunk = self.free
        if chunk:
            self.free = self.links.items[chunk]
        else:
            chunk = self.issued
            self.issued += 1
            self.links.reserve(self.issued)
            self.messages.reserve(self.place(self.issued * CHUNK))
        links = self.links.items
        links[chunk] = chunk  # in an empty lane, it makes a ring by itself
        newest = (end >> CHUNK_BITS) - 1 if end else chunk
        links[chunk] = links[newest]
        links[newest] = chunk
        return chunk * CHUNK

    def take(self, slot: int, kind: int) -> int:
        """Empty a lane, whose chunks the caller then reads and frees. Returns its end, or 0."""
        end: int = self.ends[slot * LANES + kind]
        self.ends[slot * LANES + kind] = 0
        self.busy[slot] &= ~(1 << kind)
        return end

    def after(self, chunk: int) -> int:
        """The next chunk of its ring. The oldest comes after the newest."""
        following: int = self.links.items[chunk]
        return following

    def free_chunk(self, chunk: int) -> None:
        """Give a chunk back to the pool. That overwrites its link, so ask `after` first."""
        self.links.items[chunk] = self.free
        self.free = chunk
