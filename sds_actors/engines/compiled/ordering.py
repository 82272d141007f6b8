"""Puts a lane of the event queue in the order that `agents/messages.py` states.

Within a tick, agents do not see each other's state. So only the messages for one and the same agent
need to be in order, and most agents have just one. A pass over the lane chains each agent's
messages together. Where a chain has several, they are sorted, and written back into the positions
that the chain had. The sort is stable, so messages that tie stay as they were sent.
"""

from dataclasses import dataclass, field

from sds_actors.agents.messages import OWN, tie
from sds_actors.core.fields import Counts, Shared, noinline
from sds_actors.engines.compiled.event_queue import CHUNK, CHUNK_BITS, EventQueue, read, write
from sds_actors.engines.compiled.memory import Words

_KEY, _RANK, _MESSAGE = range(3)  # the words of a row
_LOW = 0xFFFFFFFF


@dataclass
class Sorter:
    latest: Counts  # by agent: `lanes << 32 | position` of the last message seen for it
    outbox: Shared[EventQueue] = field(init=False)
    ties: Shared[int] = field(init=False)  # the key of the hash that orders messages
    lanes: int = 0  # counts the lanes ordered, so that `latest` need not be cleared between them
    earlier: Words = field(default_factory=Words)  # by position: the one before in its chain, or 0
    crowded: Words = field(default_factory=Words)  # the agents with several messages in this lane
    rows: Words = field(default_factory=Words)  # one agent's messages, each after a key and a rank

    @noinline
    def order(self, now: int, end: int) -> None:
        """Order the lane that was taken with this `end`. What is not yet due is filed again."""
        queue, newest = self.outbox, (end - 1) >> CHUNK_BITS
        self.lanes = lane = (self.lanes + 1) & 0x7FFFFFFF
        self.earlier.reserve(queue.issued * CHUNK)
        chunk, is_over = newest, False
        while not is_over:
            chunk = queue.after(chunk)
            is_over = chunk == newest
            for at in range(chunk * CHUNK, end if is_over else (chunk + 1) * CHUNK):
                message = queue.message(at, OWN)
                if message.tick != now:
                    # File it now, so that it stays ahead of any that this lane's readers send.
                    queue.file(message)
                    queue.messages.items[queue.place(at)] = 0  # a past tick, which the loop skips
                else:
                    self.link(message.to - queue.low, at, lane)
        for index in range(self.crowded.used):
            self.sort(self.latest[self.crowded.items[index]] & _LOW)
        self.crowded.used = 0

    def link(self, agent: int, at: int, lane: int) -> None:
        """Add a message to its agent's chain."""
        seen, earlier = self.latest[agent], self.earlier.items
        self.latest[agent] = lane << 32 | at
        earlier[at] = seen & _LOW if seen >> 32 == lane else 0
        if earlier[at] and not earlier[earlier[at]]:  # it is the agent's second
            index = self.crowded.claim(1)
            self.crowded.items[index] = agent

    def sort(self, last: int) -> None:
        """Sort the chain that ends at `last`. A chain runs backwards, and so do the rows."""
        queue, size, at = self.outbox, _MESSAGE + self.outbox.stride, last
        self.rows.used = 0
        while at:
            message, row = queue.message(at, OWN), self.rows.claim(size)
            rows = self.rows.items
            rows[row + _KEY] = message.kind << 32 | tie(self.ties, message)
            rows[row + _RANK] = row
            write(rows, row + _MESSAGE, message)
            at = self.earlier.items[at]
        # Shell's sort. It moves only keys and ranks, since a rank says where its message lies.
        rows, gap = self.rows.items, self.rows.used // size
        while gap > 1:
            gap = (gap + 1) // 3
            for row in range(gap * size, self.rows.used, size):
                self.insert(row, gap * size)
        for row in range(0, self.rows.used, size):
            message = read(rows, rows[row + _RANK] + _MESSAGE, OWN)
            write(queue.messages.items, queue.place(last), message)
            last = self.earlier.items[last]

    def insert(self, row: int, step: int) -> None:
        """Move a row forward, `step` words at a time. High keys go first, and then low ranks."""
        rows = self.rows.items
        key, rank = rows[row + _KEY], rows[row + _RANK]
        while row >= step:
            key_before, rank_before = rows[row - step + _KEY], rows[row - step + _RANK]
            if key_before > key or (key_before == key and rank_before < rank):
                break
            rows[row + _KEY], rows[row + _RANK] = key_before, rank_before
            row -= step
        rows[row + _KEY], rows[row + _RANK] = key, rank
