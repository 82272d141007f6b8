"""What compiled code uses in place of Python's own objects."""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Self

import numpy as np

from sds_actors.agents.event_kinds import COLUMNS, Row
from sds_actors.core.fields import UInt64, noinline
from sds_actors.core.randomness import STEP, imprint, uniform
from sds_actors.engines.compiled.layout import STAND_INS, Shape, shape_for
from sds_actors.engines.compiled.memory import CACHE_LINE, Words, prefetch, put, words_of
from sds_actors.network.movement import LEG, Mobile
from sds_actors.network.peers import Contacts, Everyone, Neighbours, Peers, Unplaced
from sds_actors.network.recorded import Recorded


@dataclass
class ArrayJournal:
    """The `Journal` of compiled code. Each row is followed by room for a message's content."""

    width: int  # words of content to a row; a constant of the program
    rows: Words = field(default_factory=Words)
    fingerprint: UInt64 = 0

    @noinline
    def note(self, row: Row) -> None:
        at = self.rows.claim(COLUMNS + self.width)
        put(self.rows.items, at, row)
        if self.width:
            put(self.rows.items, at + COLUMNS, words_of(0))

    def attach(self, kind: int, content: object) -> None:
        if self.width:
            put(self.rows.items, self.rows.used - self.width, words_of(content))

    def stamp(self, test: tuple[int, int, int, bool]) -> None:
        tick, agent, mapping, passed = test
        self.fingerprint += imprint(
            np.uint64(tick), np.uint64(agent), np.uint64(mapping), np.uint64(passed)
        )


@dataclass
class AnyPeers(Unplaced):
    """Stands for any of three kinds of `Peers`, so that a new graph or trace needs no compile."""

    which: int  # of the three below; the other two are empty
    everyone: Everyone
    neighbours: Neighbours
    contacts: Contacts

    @classmethod
    def of(cls, peers: Peers) -> Self:
        kinds = (Everyone, Neighbours, Contacts)
        members: Any = (peers if type(peers) is kind else None for kind in kinds)
        return cls(kinds.index(type(peers)), *members)

    def pick(self, agent: int, tick: int, uniform: float) -> int:
        if self.which == 0:
            return self.everyone.pick(agent, tick, uniform)
        if self.which == 1:
            return self.neighbours.pick(agent, tick, uniform)
        return self.contacts.pick(agent, tick, uniform)

    def in_touch(self, agent: int, peer: int, tick: int) -> bool:
        return self.which < 2 or self.contacts.in_touch(agent, peer, tick)

    def count_peers(self, agent: int, tick: int) -> int:
        if self.which == 0:
            return self.everyone.count_peers(agent, tick)
        if self.which == 1:
            return self.neighbours.count_peers(agent, tick)
        return self.contacts.count_peers(agent, tick)

    def nth_peer(self, agent: int, tick: int, index: int) -> int:
        if self.which == 0:
            return self.everyone.nth_peer(agent, tick, index)
        if self.which == 1:
            return self.neighbours.nth_peer(agent, tick, index)
        return self.contacts.nth_peer(agent, tick, index)

    def expect(self, agent: int) -> None:
        """The loop will soon route a message of this agent's. Nothing is worth fetching here."""


STAND_INS[Peers] = AnyPeers


class MobilePeers(Mobile):
    def expect(self, agent: int) -> None:
        """Fetch an agent's leg early. It may straddle two cache lines."""
        prefetch(self.legs, agent * LEG)
        prefetch(self.legs, agent * LEG + LEG - 2)


class RecordedPeers(Recorded):
    def expect(self, agent: int) -> None:
        """Nothing is fetched early, since it takes a search to find the agent's next fix."""


MOVING_PEERS: dict[type, type] = {Mobile: MobilePeers, Recorded: RecordedPeers}


class Drawing:
    """Gives a compiled agent its `random`, which on the actors is a function that it holds."""

    stream: UInt64

    def random(self) -> float:
        self.stream += STEP  # type: ignore[assignment]
        draw: float = uniform(self.stream)
        return draw


@lru_cache(256)
def agent_shape(cls: type) -> Shape:
    """How an agent lies in memory. A small one is padded to a cache line, so none straddles two."""
    body: dict[str, object] = {"__module__": __name__}
    spare = CACHE_LINE - shape_for(type(cls.__name__, (Drawing, cls), body)).dtype.itemsize
    hints = {f"spare_{word}": int for word in range(spare // 8)}
    return shape_for(type(cls.__name__, (Drawing, cls), body | {"__annotations__": hints}))
