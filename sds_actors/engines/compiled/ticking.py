"""The general schedule: tick by tick, through an event queue.

A tick's messages are read kind by kind, in the order that `agents/messages.py` states. Each kind
has a lane in the queue, so a tick is played by emptying its lanes one after another.

What must stay true:

- Each agent reads its messages in the stated order, as it does on the actors. Different agents'
  messages may come in any order, since nothing that one sends arrives within the same tick.
- A lane is sorted only if its order can show. A standard agent's messages of one kind commute.
- The only thing that an agent can set for the tick in hand is a beat, and that comes last.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sds_actors.agents.messages import BEAT, OWN
from sds_actors.core.fields import Counts, noinline
from sds_actors.engines.compiled.event_queue import CHUNK, CHUNK_BITS, EventQueue, read
from sds_actors.engines.compiled.loop import Job, Loop
from sds_actors.engines.compiled.memory import lowest_bit, prefetch, resident
from sds_actors.engines.compiled.ordering import Sorter

_CACHED_AGENTS = 4096  # a swarm up to this size stays in the processor's cache


@dataclass(slots=True)
class Ticking(Loop):
    outbox: EventQueue
    ordered: int  # a bit for each lane in which order matters
    sorter: Sorter
    agent_words: Counts  # the agents' memory, in which a box looks for points that are still held

    def advance(self, until: int) -> None:
        now, busy = self.now, self.outbox.busy
        if self.points.is_full():
            self.points.sweep(self.agent_words, self.outbox.messages.items)
        while now < until and self.may_go_on():
            self.now = now = now + 1
            slot = now & (len(busy) - 1)
            self.budget -= self.play(now, slot) if busy[slot] else 1

    def play(self, now: int, slot: int) -> int:
        """One tick. Returns how many messages it had."""
        queue, count, is_second_round = self.outbox, 0, False
        lanes = queue.busy[slot]
        # Take the beats at once, so that any which are set during this tick make a second round.
        # Both rounds share one call of `hand_out`, since each call would be compiled in full.
        beats = queue.take(slot, BEAT)
        while lanes:
            kind = lowest_bit(lanes)
            lanes &= lanes - 1
            count += self.hand_out(now, kind, beats if kind == BEAT else queue.take(slot, kind))
            if not lanes and not is_second_round:
                is_second_round, beats = True, queue.take(slot, BEAT)
                lanes = np.int64(1 << BEAT if beats else 0)
        return count

    def hand_out(self, now: int, kind: int, end: int) -> int:
        """Have the messages read of the lane that ends at `end`. Returns how many there were."""
        queue, agents, newest = self.outbox, self.agents, (end - 1) >> CHUNK_BITS
        chunk, count = queue.after(newest), 0
        if self.ordered >> kind & 1 and end != chunk * CHUNK + 1:  # one message is in order
            self.sorter.order(now, end)
        while chunk:
            following = 0 if chunk == newest else queue.after(chunk)
            first, last = chunk * CHUNK, (chunk + 1) * CHUNK if following else end
            # How far the next two chunks lie from this one, if they are to be fetched early.
            ahead = following * CHUNK - first if following and len(agents) > _CACHED_AGENTS else 0
            further = queue.after(following) * CHUNK - first if ahead else 0
            for at in range(first, last):
                if ahead:
                    self.expect(at + ahead, at + further)
                message = queue.message(at, kind)
                if message.tick != now:
                    if message.tick > now:  # otherwise the sorter has put it back already
                        self.put_back(at)
                elif not self.drops(message):
                    agent = resident(agents, message.to - self.low, self)
                    if self.admits(agent, message):
                        agent.receive(message)
            queue.free_chunk(chunk)
            chunk, count = following, count + last - first
        return count

    def expect(self, soon: int, later: int) -> None:
        """Fetch the agent of one message that is to come, and a later message itself.

        In a large swarm nearly every agent and every message would be a cache miss.
        """
        queue, message = self.outbox, self.outbox.message(soon, OWN)
        peers: Any = self.network.peers  # compiled, it is one of the stand-ins in `parts.py`
        prefetch(self.agents, message.to - self.low)
        peers.expect(message.to)
        peers.expect(message.sender)
        prefetch(queue.messages.items, queue.place(later))

    @noinline
    def put_back(self, at: int) -> None:
        """File again a message that is due in a later turn of the queue's wheel."""
        self.outbox.file(self.outbox.message(at, OWN))

    @noinline
    def prepare(self, job: int, argument: int) -> None:
        queue = self.outbox
        if job == Job.LOOK_UP:
            self.points.copy_out(self.given, self.wanted)
        elif job == Job.PLACE:
            for index in range(len(self.given)):
                if queue.serves(self.given[index]):
                    self.place(self.given[index], self.now, argument)
        elif job == Job.IMPORT:
            for at in range(0, len(self.given), queue.stride):
                message = read(self.given, at, OWN)
                if queue.serves(message.to):
                    queue.file(message)
        else:
            for index in range(len(self.agents)):
                agent = resident(self.agents, index, self)
                if job == Job.START:
                    self.start(agent)
                else:
                    self.release(agent, self.now, self.given)
