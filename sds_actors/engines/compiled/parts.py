"""What compiled code uses in place of Python's own objects."""

from bisect import bisect_right
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from sds_actors.agent.cycle import Agent
from sds_actors.agent.refinements import count_recruit, look_both_ways, near
from sds_actors.agent.world import Journal, Outbox, carried
from sds_actors.core import randomness
from sds_actors.core.fields import Many, UInt64
from sds_actors.core.happenings import COLUMNS, Row
from sds_actors.core.letters import is_message
from sds_actors.core.randomness import STEP, chance, imprint
from sds_actors.engines.compiled.bridge import STAND_INS, add_function, add_method, view_of
from sds_actors.engines.compiled.calendar import Calendar, read, write
from sds_actors.monitor.swarm import release
from sds_actors.network.peers import Contacts, Everyone, Neighbours, Peers
from sds_actors.problems.spaces import Raster, Space, Strands, Synthetic


@dataclass
class ArrayJournal:
    cells: Annotated[Any, Many(np.int64)]
    used: int = 0
    fingerprint: UInt64 = 0

    def note(self, row: Row) -> None:
        cells, at = self.cells, self.used
        cells[at], cells[at + 1], cells[at + 2], cells[at + 3] = row[0], row[1], row[2], row[3]
        cells[at + 4], cells[at + 5], cells[at + 6], cells[at + 7] = row[4], row[5], row[6], row[7]
        self.used += COLUMNS

    def stamp(self, test: tuple[int, int, int, bool]) -> None:
        tick, agent, mapping, passed = test
        self.fingerprint += imprint(
            np.uint64(tick), np.uint64(agent), np.uint64(mapping), np.uint64(passed)
        )


# One compiled loop serves every scenario, so these two choose their member as it runs.


@dataclass
class AnySpace:
    is_raster: bool
    is_strands: bool
    raster: Raster
    synthetic: Synthetic
    strands: Strands

    def draw(self, chance: float) -> int:
        return self.raster.draw(chance) if self.is_raster else self.synthetic.draw(chance)

    def holds(self, mapping: int) -> bool:
        return self.raster.holds(mapping) if self.is_raster else self.synthetic.holds(mapping)

    def passes(self, mapping: int, offset: int) -> bool:
        if self.is_strands:
            return self.strands.passes(mapping, offset)
        if self.is_raster:
            return self.raster.passes(mapping, offset)
        return self.synthetic.passes(mapping, offset)


@dataclass
class AnyPeers:
    which: int
    everyone: Everyone
    neighbours: Neighbours
    contacts: Contacts

    def pick(self, agent: int, tick: int, chance: float) -> int:
        if self.which == 0:
            return self.everyone.pick(agent, tick, chance)
        if self.which == 1:
            return self.neighbours.pick(agent, tick, chance)
        return self.contacts.pick(agent, tick, chance)

    def in_touch(self, agent: int, peer: int, tick: int) -> bool:
        if self.which == 0:
            return self.everyone.in_touch(agent, peer, tick)
        if self.which == 1:
            return self.neighbours.in_touch(agent, peer, tick)
        return self.contacts.in_touch(agent, peer, tick)


def any_space(space: Any) -> AnySpace:
    members = _one_of(space, Raster, Synthetic, Strands)
    return AnySpace(isinstance(space, Raster), isinstance(space, Strands), *members)


def _any_peers(peers: Any) -> AnyPeers:
    kinds = (Everyone, Neighbours, Contacts)
    return AnyPeers(kinds.index(type(peers)), *_one_of(peers, *kinds))


def _one_of(member: Any, *kinds: type) -> list[Any]:
    return [member if isinstance(member, kind) else None for kind in kinds]


def _random(self: Any) -> Any:
    self.stream += STEP
    return chance(self.stream)


def _bisect_right(values: Any, value: int, low: int, high: int) -> int:
    while low < high:
        middle = (low + high) >> 1
        is_before = value < values[np.uint64(middle)]
        low, high = low if is_before else middle + 1, middle if is_before else high
    return low


STAND_INS[Space] = AnySpace, any_space
STAND_INS[Peers] = AnyPeers, _any_peers
STAND_INS[Outbox] = Calendar, lambda calendar: calendar
STAND_INS[Journal] = ArrayJournal, lambda journal: journal

add_method(type(view_of(Agent)), "random", _random)
add_function(bisect_right, _bisect_right)
for _function in (
    *(randomness.mix, chance, randomness.scatter, imprint, read, write),
    *(carried, is_message, release, count_recruit, look_both_ways, near),
):
    add_function(_function)
