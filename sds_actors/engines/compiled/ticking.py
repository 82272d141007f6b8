"""The general schedule: tick by tick, through a calendar of letters."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sds_actors.core.fields import Counts, seldom
from sds_actors.core.letters import BEAT, OWN
from sds_actors.engines.compiled.calendar import CHUNK, CHUNK_BITS, read
from sds_actors.engines.compiled.loop import IMPORT, LOOK_UP, START, Loop
from sds_actors.engines.compiled.memory import lowest_bit, prefetch, resident
from sds_actors.engines.compiled.ordering import Sorter

_CACHED_AGENTS = 4096


@dataclass(slots=True)
class Ticking(Loop):
    ordered: int  # a bit for each lane in which order matters
    sorter: Sorter
    agent_words: Counts  # the agents' memory

    def advance(self, until: int) -> None:
        now, busy = self.now, self.outbox.busy
        if self.points.is_full():
            self.points.sweep(self.agent_words, self.outbox.letters.items)
        while now < until and self.may_go_on():
            self.now = now = now + 1
            slot = now & (len(busy) - 1)
            self.budget -= self.play(now, slot) if busy[slot] else 1

    def play(self, now: int, slot: int) -> int:
        """One tick. Returns how many letters it had."""
        calendar, count, is_second_round = self.outbox, 0, False
        lanes = calendar.busy[slot]
        beats = calendar.take(slot, BEAT)  # any that is set for this very tick must come last
        while lanes:
            kind = lowest_bit(lanes)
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
        peers: Any = self.network.peers
        if self.ordered >> kind & 1 and end != chunk * CHUNK + 1:
            self.sorter.order(now, end)
        while chunk:
            following = 0 if chunk == newest else calendar.after(chunk)
            first, last = chunk * CHUNK, (chunk + 1) * CHUNK if following else end
            # In a large swarm nearly every agent and letter is a cache miss. So while one chunk is
            # read, the next one's agents and the letters of the one after that are on their way.
            ahead = following * CHUNK - first if following and len(agents) > _CACHED_AGENTS else 0
            further = calendar.after(following) * CHUNK - first if ahead else 0
            for at in range(first, last):
                if ahead:
                    coming = calendar.letter(at + ahead, OWN)
                    prefetch(agents, coming.to - self.low)
                    peers.expect(coming.to)
                    peers.expect(coming.sender)
                    prefetch(calendar.letters.items, calendar.place(at + further))
                letter = calendar.letter(at, kind)
                if letter.tick != now:
                    if letter.tick > now:
                        self.put_back(at)
                elif letter.fate:
                    self.drop(letter, letter.fate)
                else:
                    agent = resident(agents, letter.to - self.low, self)
                    if self.admits(agent, letter):
                        agent.receive(letter)
            calendar.free_chunk(chunk)
            chunk, count = following, count + last - first
        return count

    @seldom
    def put_back(self, at: int) -> None:
        self.outbox.file(self.outbox.letter(at, OWN))

    @seldom
    def prepare(self, job: int) -> None:
        calendar = self.outbox
        if job == LOOK_UP:
            self.points.copy_out(self.given, self.wanted)
        elif job == IMPORT:
            for at in range(0, len(self.given), calendar.stride):
                letter = read(self.given, at, OWN)
                if calendar.serves(letter.to):
                    calendar.file(letter)
        else:
            for index in range(len(self.agents)):
                agent = resident(self.agents, index, self)
                if job == START:
                    self.start(agent)
                else:
                    self.release(agent, self.now, self.given)
