"""The event loop."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sds_actors.core.fields import Counts, Int64s, seldom
from sds_actors.core.letters import BEAT, OWN
from sds_actors.engines.compiled.calendar import CHUNK, CHUNK_BITS, LANES, read
from sds_actors.engines.compiled.memory import prefetch, resident
from sds_actors.engines.compiled.ordering import Sorter
from sds_actors.engines.world import World

ADVANCE, SURVEY, START, SEND_RELEASES, IMPORT, LOOK_UP = range(6)

_SLICE = 500_000  # letters or ticks between two chances to stop: Ctrl-C waits for compiled code
_SLICE_WORDS = 2**16  # of the journal
_CACHED_AGENTS = 4096
_LOWEST_BIT = np.array([(bits & -bits).bit_length() - 1 for bits in range(2**LANES)], np.int8)


@dataclass(slots=True)
class Loop(World):
    outbox: Any
    journal: Any
    agents: Any
    agent: Any  # their shape; a constant of the program
    ordered: int  # a bit for each lane in which order matters
    sorter: Sorter
    held: Counts
    points: Any
    agent_words: Counts  # the agents' memory
    given: Int64s = ()  # mappings to release, or another thread's exports
    wanted: Counts = ()  # where points are copied to
    now: int = -1  # the tick in hand, or the last one finished

    def run(self, job: int, argument: int) -> int:
        """The one entry point."""
        if job == ADVANCE:
            return self.advance(argument)
        if job == SURVEY:
            return self.survey()
        self.prepare(job)
        return 0

    def advance(self, until: int) -> int:
        """Let time pass up to `until`, or for one slice. Returns the last tick finished."""
        now, budget, busy = self.now, _SLICE, self.outbox.busy
        if self.points.is_full():
            self.points.sweep(self.agent_words, self.outbox.letters.items)
        while now < until and budget > 0 and not self.is_full():
            now, budget = now + 1, budget - 1
            if busy[now & (len(busy) - 1)]:
                self.now = now
                budget -= self.play(now, now & (len(busy) - 1))
        self.now = now
        return now

    def is_full(self) -> bool:
        return bool(self.journal.rows.used >= _SLICE_WORDS or self.points.is_full())

    def play(self, now: int, slot: int) -> int:
        """One tick. Returns how many letters it had."""
        calendar, count, is_second_round = self.outbox, 0, False
        lanes = np.int64(calendar.busy[slot])
        beats = calendar.take(slot, BEAT)  # any that is set for this very tick must come last
        while lanes:
            kind = int(_LOWEST_BIT[lanes])
            lanes &= lanes - 1
            count += self.hand_out(now, kind, beats if kind == BEAT else calendar.take(slot, kind))
            if not lanes and not is_second_round:
                is_second_round, beats = True, calendar.take(slot, BEAT)
                lanes = np.int64(1 << BEAT if beats else 0)
        return count

    def hand_out(self, now: int, kind: int, end: int) -> int:
        """Have one lane's letters read. Returns how many there were."""
        calendar, agents, newest = self.outbox, self.agents, (end - 1) >> CHUNK_BITS
        chunk, count = calendar.after(newest), 0
        if self.ordered >> kind & 1 and end != chunk * CHUNK + 1:
            self.sorter.order(now, end)
        while chunk:
            following = 0 if chunk == newest else calendar.after(chunk)
            first, last = chunk * CHUNK, (chunk + 1) * CHUNK if following else end
            if following and len(agents) > _CACHED_AGENTS:
                self.look_ahead(following)
            for at in range(first, last):
                letter = calendar.letter(at, kind)
                if letter.tick != now:
                    if letter.tick > now:
                        self.put_back(at)
                elif letter.fate:
                    self.drop(letter, letter.fate)
                else:
                    agent = resident(agents, letter.to - calendar.low, self)
                    if self.admits(agent, letter):
                        agent.receive(letter)
            calendar.free_chunk(chunk)
            chunk, count = following, count + last - first
        return count

    def look_ahead(self, chunk: int) -> None:
        """In a large swarm nearly every agent and letter is a cache miss, so fetch them early."""
        calendar = self.outbox
        further = calendar.after(chunk)
        for at in range(CHUNK):
            prefetch(self.agents, calendar.letter(chunk * CHUNK + at, OWN).to - calendar.low)
            prefetch(calendar.letters.items, (further * CHUNK + at) * calendar.stride)

    @seldom
    def put_back(self, at: int) -> None:
        self.outbox.file(self.outbox.letter(at, OWN))

    @seldom
    def prepare(self, job: int) -> None:
        calendar = self.outbox
        if job == LOOK_UP:
            self.points.copy_out(self.given, self.wanted)
            return
        if job == IMPORT:
            for at in range(0, len(self.given), calendar.stride):
                letter = read(self.given, at, OWN)
                if calendar.serves(letter.to):
                    calendar.file(letter)
            return
        for index in range(len(self.agents)):
            agent = resident(self.agents, index, self)
            if job == START:
                self.start(agent)
            else:
                self.release(agent, self.now, self.given)

    def survey(self) -> int:
        """Gather the active, honest agents' mappings. Returns `up << 32 | active`."""
        active = up = 0
        for index in range(len(self.agents)):
            agent = resident(self.agents, index, self)
            is_honest = 1 - self.faulty[index + self.outbox.low]
            self.held[active] = agent.mapping
            active += agent.active & is_honest
            up += (not agent.down) & is_honest
        return up << 32 | active
