"""Puts a lane in the stated order. Only letters for one and the same agent need moving."""

from dataclasses import dataclass, field

from sds_actors.core.fields import Counts, Shared, seldom
from sds_actors.core.letters import OWN, tie
from sds_actors.engines.compiled.calendar import CHUNK, CHUNK_BITS, Calendar, read, write
from sds_actors.engines.compiled.memory import Words

_LOW = 0xFFFFFFFF


@dataclass
class Sorter:
    latest: Counts  # by agent: the lane that last had a letter for it, and that letter's place
    outbox: Shared[Calendar] = field(init=False)
    ties: Shared[int] = field(init=False)
    lanes: int = 0  # ordered so far
    earlier: Words = field(default_factory=Words)  # by place: that of the agent's letter before
    crowded: Words = field(default_factory=Words)  # the agents with several letters in this lane
    pile: Words = field(default_factory=Words)  # of one agent: key, rank and letter

    @seldom
    def order(self, now: int, end: int) -> None:
        calendar, newest = self.outbox, (end - 1) >> CHUNK_BITS
        self.lanes = lane = (self.lanes + 1) & 0x7FFFFFFF
        self.earlier.reserve(calendar.issued * CHUNK)
        chunk, is_over = newest, False
        while not is_over:
            chunk = calendar.after(chunk)
            is_over = chunk == newest
            for at in range(chunk * CHUNK, end if is_over else (chunk + 1) * CHUNK):
                letter = calendar.letter(at, OWN)
                if letter.tick != now:  # put back now, ahead of any that this lane gives rise to
                    calendar.file(letter)
                    calendar.letters.items[calendar.place(at)] = 0
                else:
                    self.link(letter.to - calendar.low, at, lane)
        for index in range(self.crowded.used):
            self.sort(self.latest[self.crowded.items[index]] & _LOW)
        self.crowded.used = 0

    def link(self, agent: int, at: int, lane: int) -> None:
        seen, earlier = self.latest[agent], self.earlier.items
        self.latest[agent] = lane << 32 | at
        earlier[at] = seen & _LOW if seen >> 32 == lane else 0
        if earlier[at] and not earlier[earlier[at]]:
            index = self.crowded.claim(1)
            self.crowded.items[index] = agent

    def sort(self, last: int) -> None:
        """Shell's sort, last letter first, and back into the same places."""
        calendar, size, at = self.outbox, self.outbox.stride + 2, last
        self.pile.used = 0
        while at:
            letter, row = calendar.letter(at, OWN), self.pile.claim(size)
            pile = self.pile.items
            pile[row], pile[row + 1] = letter.kind << 32 | tie(self.ties, letter), row
            write(pile, row + 2, letter)
            at = self.earlier.items[at]
        pile, gap = self.pile.items, self.pile.used // size
        while gap > 1:
            gap = (gap + 1) // 3
            for row in range(gap * size, self.pile.used, size):
                self.sink(row, gap * size)
        for row in range(0, self.pile.used, size):
            write(calendar.letters.items, calendar.place(last), read(pile, pile[row + 1] + 2, OWN))
            last = self.earlier.items[last]

    def sink(self, row: int, step: int) -> None:
        pile = self.pile.items
        key, rank = pile[row], pile[row + 1]
        while row >= step and (
            pile[row - step] < key or (pile[row - step] == key and pile[row - step + 1] > rank)
        ):
            pile[row], pile[row + 1] = pile[row - step], pile[row - step + 1]
            row -= step
        pile[row], pile[row + 1] = key, rank
