"""The agents' port: it routes what they send, and keeps the books. Every engine runs it."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from sds_actors.agents.event_kinds import (
    ACTIVATE,
    CHANGES,
    MESSAGES,
    OWN_EVENT,
    SEND,
    TEST,
    TIME_OUT,
    Row,
)
from sds_actors.agents.messages import (
    ARRIVES,
    HINT,
    LOST,
    NONE,
    OWN,
    QUESTION,
    RELEASE,
    Message,
    decode,
)
from sds_actors.agents.port import Space
from sds_actors.core.fields import Bytes, Counts, Int64s, Shared, noinline
from sds_actors.monitor.engine_view import Tally
from sds_actors.network.network import Network

# The limit on messages and timers under way. A thousand agents may all broadcast at once, and a
# rule whose messages multiply is stopped long before memory runs out.
FLOOD, FLOOD_PER_AGENT = 1_000_000, 100


class MessageSink(Protocol):
    """Where an engine takes the messages and alarms that it must deliver later."""

    def send_nowait(self, message: Message, /) -> None: ...


class Journal(Protocol):
    """Where an engine keeps the rows for the log, and the fingerprint."""

    def note(self, row: Row, /) -> None: ...

    def attach(self, kind: int, content: Any, /) -> None:
        """Add to the last row the content of a variant's own message, or with NONE its value."""

    def stamp(self, test: tuple[int, int, int, bool], /) -> None:
        """Add a test's tick, agent, mapping and outcome to the fingerprint."""


@dataclass(slots=True)
class WorldPort:
    """Its fields are the world's own, and none of an agent's business."""

    _space: Shared[Space]
    _network: Shared[Network]
    _outbox: Shared[MessageSink]
    _journal: Shared[Journal]
    _tally: Shared[Tally]
    _level: Shared[int]
    _watched: Shared[Int64s]
    _faulty: Shared[Bytes]
    _dropped: Shared[Counts]

    def ask(
        self,
        now: int,
        asker: int,
        peer: int,
        epoch: int,
        number: int,
        purpose: int,
        content: Any,
        uniform: float,
    ) -> None:
        tick, fate = self._network.route(asker, peer, now, uniform)
        self.post(
            now, Message(tick, QUESTION, peer, asker, epoch, fate, number, purpose, 0, content)
        )

    def answer(
        self, now: int, question: Message, is_crowded: int, content: Any, uniform: float
    ) -> None:
        peer, asker, epoch = question.to, question.sender, question.epoch
        number, purpose = question.number, question.purpose
        tick, fate = self._network.route(peer, asker, now, uniform)
        self.post(
            now, Message(tick, HINT, asker, peer, epoch, fate, number, purpose, is_crowded, content)
        )

    def tell(
        self, now: int, kind: int, sender: int, to: int, epoch: int, content: Any, uniform: float
    ) -> None:
        tick, fate = self._network.route(sender, to, now, uniform)
        self.post(now, Message(tick, kind, to, sender, epoch, fate, 0, 0, 0, content))

    def post(self, now: int, message: Message) -> None:
        """Count and note a message that is sent, and hand it to the engine."""
        self._tally.sent += 1
        if self._level == MESSAGES:
            note_message(self._journal, now, message.sender, SEND, message.to, message, 0)
        self._outbox.send_nowait(message)

    def alarm(self, tick: int, kind: int, agent: int, epoch: int, number: int) -> None:
        self._outbox.send_nowait(Message(tick, kind, agent, NONE, epoch, ARRIVES, number, 0, 0, 0))

    def set_timer(self, tick: int, kind: int, agent: int, epoch: int) -> None:
        self._tally.timers += 1
        self.alarm(tick, kind, agent, epoch, 0)

    def is_flooded(self) -> bool:
        tally, agents = self._tally, len(self._faulty)
        room = FLOOD + FLOOD_PER_AGENT * agents - tally.elsewhere
        if tally.under_way(0) < room:  # nearly always, so the drops need not be added up
            return False
        dropped = 0
        for reason in range(len(self._dropped)):
            dropped += self._dropped[reason]
        return tally.under_way(dropped) >= room

    def draw_peer(self, agent: int, now: int, uniform: float) -> int:
        return self._network.peers.pick(agent, now, uniform)

    def count_peers(self, agent: int, now: int) -> int:
        return self._network.peers.count_peers(agent, now)

    def nth_peer(self, agent: int, now: int, index: int) -> int:
        return self._network.peers.nth_peer(agent, now, index)

    def position(self, agent: int, now: int) -> tuple[float, float]:
        return self._network.peers.position(agent, now)

    def draw_mapping(self, uniform: float) -> int:
        self._tally.draws += 1
        return self._space.draw(uniform)

    def note(self, now: int, agent: int, what: int, peer: int, mapping: int, detail: int) -> None:
        if self._level >= CHANGES:
            self._journal.note((now, agent, what, peer, mapping, 0, 0, detail))
        is_news = what == ACTIVATE and len(self._watched) and self._tally.discovery == NONE
        if is_news and is_among(self._watched, mapping) and not self._faulty[agent]:
            self._tally.discovery = now

    def note_test(self, now: int, agent: int, mapping: int, passed: bool) -> None:
        self._tally.cycles += 1
        self._journal.stamp((now, agent, mapping, passed))
        if self._level == MESSAGES:
            self._journal.note((now, agent, TEST, NONE, mapping, 0, 0, 1 if passed else 0))

    def note_timeout(self, now: int, agent: int, epoch: int) -> None:
        if self._level == MESSAGES:
            self._journal.note((now, agent, TIME_OUT, NONE, NONE, 0, epoch, 0))

    def note_event(self, now: int, agent: int, event: int, value: float) -> None:
        if self._level >= CHANGES:
            self._journal.note((now, agent, OWN_EVENT, NONE, NONE, 0, 0, event))
            self._journal.attach(NONE, value)


@noinline
def note_message(
    journal: Journal, now: int, agent: int, what: int, peer: int, message: Message, drop_reason: int
) -> None:
    # The log has a call and its reply under kinds of their own: its purpose, and the next.
    kind = message.purpose if message.purpose >= OWN else message.kind
    if message.purpose >= OWN and message.kind == HINT:
        kind += 1
    carried = message.purpose if kind == QUESTION else NONE
    if kind == HINT or kind == RELEASE:
        carried = decode(message.content, NONE)
    detail = drop_reason
    if what == SEND:  # the log's writer needs these two to know the message when it arrives
        detail = 2 * message.tick + (1 if message.drop_reason == LOST else 0)
    journal.note((now, agent, what, peer, carried, kind, message.epoch, detail))
    if kind >= OWN:
        journal.attach(kind, message.content)


def is_among(mappings: Sequence[int], mapping: int) -> bool:
    after = bisect_right(mappings, mapping, 0, len(mappings))
    return after > 0 and mappings[after - 1] == mapping
