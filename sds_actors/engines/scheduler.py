"""The scheduler of both Python engines: it owns virtual time, and says who reads what next.

Every message, and every alarm that an agent sets for itself, is filed here under the tick at which
it arrives. A tick is played as a *round*: each agent that has messages gets all of them at once,
and takes a turn in which it reads them and sends others. The engine files those, and asks for the
next round. No timer is involved, so a run takes only as long as its work.

What must stay true:

- Only a beat can be set for the tick in hand. The tick then has another round, for those beats.
- The order of the turns changes nothing: each agent reads only its own state, and its messages are
  sorted before it gets them.
"""

from bisect import insort
from collections.abc import Iterator, Sequence
from heapq import heappop, heappush

from sds_actors.agents.cycle import Agent
from sds_actors.agents.messages import TIMEOUT, Message, tie
from sds_actors.engines.world import World

_SLICE = 8000  # messages, after which the monitor gets its turn to write the log or to stop

Round = dict[int, list[Message]]  # by agent, in the order in which it reads them


class Scheduler:
    def __init__(self, world: World, agents: Sequence[Agent]) -> None:
        self.now = 0  # the tick in hand, or the last one finished
        self._world, self._agents = world, agents
        self._due: dict[int, list[Message]] = {}  # by tick
        self._ticks: list[int] = []  # a heap of those ticks

    def rounds(self, until: int, sent: list[Message]) -> Iterator[Round]:
        """Those up to the tick `until`, or one slice of them. It never stops within a tick.

        Before each, it empties `sent`, which is where the engine puts what has been sent.
        """
        due, ticks, agents, world = self._due, self._ticks, self._agents, self._world
        has_faults = world.network.is_uneven  # if not, most messages need no call of `drops`
        left = _SLICE
        while True:
            for message in sent:
                if message.tick in due:
                    due[message.tick].append(message)
                else:
                    due[message.tick] = [message]
                    heappush(ticks, message.tick)
            sent.clear()
            if not ticks or ticks[0] > until:
                self.now = until
                return
            if left < 0 and ticks[0] > self.now:
                return
            self.now = now = heappop(ticks)
            turns: Round = {}
            left -= len(messages := due.pop(now))
            for message in messages:
                to = message.to
                if message.kind == TIMEOUT and message.epoch != agents[to].phase_epoch:
                    continue  # its question was answered, as most are, so spare the agent a turn
                if (message.drop_reason or has_faults) and world.drops(message):
                    continue
                if to in turns:
                    self._insert(message, turns[to])
                else:
                    turns[to] = [message]
            if turns:
                yield turns

    def _insert(self, message: Message, earlier: list[Message]) -> None:
        """In the order of `agents/messages.py`, and after any that it ties with."""
        if message.kind > earlier[-1].kind:  # the usual case, which needs no hash
            earlier.append(message)
        else:
            insort(earlier, message, key=lambda each: (each.kind, tie(self._world.ties, each)))
