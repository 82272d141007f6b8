"""The scheduler: the task that owns virtual time, and hands each agent its messages.

Every message, and every alarm that an agent sets for itself, comes here through the outbox and is
filed under the tick at which it arrives. To play a tick, the scheduler gives each agent that has
messages all of them at once. The agent takes a turn, in which it reads them and sends others. When
every such agent has ended its turn, the tick is over and the next one can begin.
No trio timer is involved, so a run takes only as long as its work.

What must stay true:

- An agent ends one turn for its start and one for each delivery, and then waits on its inbox with
  no checkpoint between. So an agent that has ended its turn is ready for the next delivery.
- Only a beat can be set for the tick in hand. The tick is then played again, for those beats.
- The order in which trio runs the agents changes nothing: each reads only its own state, and its
  messages are sorted before it gets them.
"""

from collections.abc import Sequence
from heapq import heappop, heappush
from operator import attrgetter

import trio
from trio.lowlevel import enable_ki_protection

from sds_actors.agents.cycle import Agent
from sds_actors.agents.messages import TIMEOUT, Message, tie
from sds_actors.engines.actors.channels import Inbox, Outbox
from sds_actors.engines.world import World

_SLICE = 8000  # messages, after which the monitor gets its turn to write the log or to stop


class Scheduler:
    def __init__(self, world: World, agents: Sequence[Agent], outbox: Outbox) -> None:
        self.inboxes = [Inbox() for _ in agents]
        self.now = 0  # the tick in hand, or the last one finished
        self._world, self._agents, self._outbox = world, agents, outbox
        self._due: dict[int, list[Message]] = {}  # by tick
        self._ticks: list[int] = []  # a heap of those ticks

    @enable_ki_protection
    async def serve(
        self, orders: trio.MemoryReceiveChannel[int], reached: trio.MemorySendChannel[int]
    ) -> None:
        """The task. For each tick in `orders` it runs until then, and sends how far it got.

        When the orders end it ends the inboxes, and so the agents' tasks.
        """
        async with self._outbox as outbox:
            self._file(await outbox.receive())  # what the agents send as they start
            async for until in orders:
                self._file(outbox.receive_nowait())  # and the monitor, between two orders
                await self._run_until(until)
                reached.send_nowait(self.now)
        for inbox in self.inboxes:
            inbox.end()

    def _file(self, messages: list[Message]) -> None:
        """Keep each message until its tick."""
        due = self._due
        for message in messages:
            if message.tick in due:
                due[message.tick].append(message)
            else:
                due[message.tick] = [message]
                heappush(self._ticks, message.tick)

    async def _run_until(self, until: int) -> None:
        """Play the ticks up to `until`, or one slice of them. It never stops within a tick."""
        ticks, left = self._ticks, _SLICE
        while ticks and ticks[0] <= until:
            if left < 0 and ticks[0] > self.now:
                return
            self.now = heappop(ticks)
            messages = self._due.pop(self.now)
            left -= len(messages)
            if woken := self._deliver(messages):
                self._outbox.begin_round(woken)
                self._file(await self._outbox.receive())
        self.now = until

    def _deliver(self, messages: list[Message]) -> int:
        """Give each agent its part of one tick's messages. Returns how many agents got any."""
        world, agents = self._world, self._agents
        has_faults = world.network.is_uneven  # if not, most messages need no call of `drops`
        by_agent: dict[int, list[Message]] = {}
        for message in messages:
            to = message.to
            if message.kind == TIMEOUT and message.epoch != agents[to].phase_epoch:
                continue  # its question was answered, as most are, so spare the agent a turn
            if (message.drop_reason or has_faults) and world.drops(message):
                continue
            if to in by_agent:
                by_agent[to].append(message)
            else:
                by_agent[to] = [message]
        inboxes = self.inboxes
        for to, own in by_agent.items():
            if len(own) > 1:
                self._sort(own)
            inboxes[to].send_nowait(own)
        return len(by_agent)

    def _sort(self, messages: list[Message]) -> None:
        """Into the order of `agents/messages.py`. The sort is stable, so sending order is kept."""
        if len(messages) == 2 and messages[0].kind != messages[1].kind:
            messages.sort(key=attrgetter("kind"))  # the usual case, which needs no hash
        else:
            messages.sort(key=lambda message: (message.kind, tie(self._world.ties, message)))
