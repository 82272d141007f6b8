"""Agents that move, and can reach whoever is in range. Every engine runs `InRange`.

A subclass says where each agent is. This class finds an agent's peers without looking at everyone.
Time is cut into epochs, and once in each the agents are sorted into the cells of a square grid, by
where they are in the middle of the epoch. A cell is wider than the range plus the way that anyone
covers in half an epoch. So whoever is in range of a point was filed in the 3 by 3 cells around it.

What must stay true: the grid depends only on the epoch, and never on which calls came before. Each
engine and each thread keeps a grid of its own, and all must draw the same peer.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from sds_actors.agents.messages import NONE
from sds_actors.core.fields import Counts, noinline
from sds_actors.core.randomness import scatter

Places = NDArray[np.float64]  # a row of x and y for each agent

_FILING = 0.6  # the cost of filing an agent in the grid, over that of trying one as a peer

# An entry of the grid is one integer: an agent, and then its rough y and x in so many bits each.
# A rough coordinate runs from 0 to WHOLE across the grid, and wraps round at its edge.
_BITS = 19
WHOLE, MASK, _HALF = 1 << _BITS, (1 << _BITS) - 1, 1 << (_BITS - 1)
_ROUGHNESS = 4 / WHOLE


@dataclass(frozen=True, slots=True, kw_only=True)
class InRange:
    """The peers of moving agents. Calls come in order of their ticks."""

    agents: int
    range: float  # in the unit of `place`
    mean_speed: float  # in that unit in a tick
    wraps: bool  # are the opposite edges of the unit square joined?
    silent_from: int  # the moment from which nobody is in range
    shift: int  # in lock-step, the tick at which the first iteration begins
    step: int  # the ticks through which all stand still: in lock-step, an iteration
    reach: float  # the range, as a share of the grid's width
    top_speed: float  # as a share of the grid's width in a tick
    epoch: int  # ticks
    side: int  # of the grid, in cells
    # The state, which `fresh` provides:
    expiry: Counts = ()  # one item: the moment at which the grid's epoch ends
    first: Counts = ()  # cell `i` holds `members[first[i]:first[i + 1]]`
    members: Counts = ()  # entries, by cell
    entries: Counts = ()  # the same, by agent
    listed: Counts = ()  # what `count_peers` found

    def moment(self, tick: int) -> int:
        """The time along the paths at this tick. The other methods of a subclass take moments."""
        raise NotImplementedError

    def place(self, agent: int, moment: int) -> tuple[float, float]:
        raise NotImplementedError

    def rough(self, coordinate: float) -> int:
        """Where a coordinate of `place` lies on the grid."""
        raise NotImplementedError

    def is_present(self, agent: int, moment: int) -> bool:
        """An absent agent has no peers and is nobody's. It keeps a place, and is filed there."""
        return True

    def catch_up(self, agent: int, moment: int) -> None:
        """Told that no call will ask about the agent before this moment."""

    def positions(self, ticks: Iterable[int]) -> Iterator[Places]:
        """`position` for all agents at once, at each of the ticks, in any order."""
        raise NotImplementedError

    def presence(self, tick: int) -> NDArray[np.bool_]:
        """`is_present` for all agents at once, at a tick."""
        return np.ones(self.agents, np.bool_)

    def bounds(self) -> tuple[float, float, float, float]:
        """The least x and y that anyone has, and the greatest."""
        raise NotImplementedError

    def fresh(self) -> Self:
        """A copy with a grid, for one run or one thread."""

        def zeros(length: int) -> memoryview:
            return np.zeros(length, np.int64).data

        return replace(
            self,
            expiry=zeros(1),
            first=zeros(self.side**2 + 1),
            members=zeros(self.agents),
            entries=zeros(self.agents),
            listed=zeros(self.agents),
        )

    def elapsed(self, tick: int) -> int:
        """Ticks of movement so far. In lock-step, all stand still through each iteration."""
        return tick if self.step == 1 else max(tick - self.shift, 0) // self.step * self.step

    def position(self, agent: int, tick: int) -> tuple[float, float]:
        return self.place(agent, self.moment(tick))

    @noinline
    def in_touch(self, agent: int, peer: int, tick: int) -> bool:
        moment = self.moment(tick)
        x, y = self.place(agent, moment)
        return self.is_near(peer, moment, x, y) and self.is_present(agent, moment)

    def is_near(self, agent: int, moment: int, x: float, y: float) -> bool:
        other_x, other_y = self.place(agent, moment)
        across, up = abs(other_x - x), abs(other_y - y)
        if self.wraps:
            across, up = 0.5 - abs(across - 0.5), 0.5 - abs(up - 0.5)
        is_in_range = across * across + up * up <= self.range * self.range
        return is_in_range and moment < self.silent_from and self.is_present(agent, moment)

    @noinline
    def pick(self, agent: int, tick: int, uniform: float) -> int:
        """Try those in the 3 by 3 cells at random. If as many tries all fail, go through them."""
        moment = self.moment(tick)
        if not self.is_present(agent, moment):
            return NONE
        self.refresh(moment)
        x, y = self.place(agent, moment)
        own_x, own_y = self.rough(x), self.rough(y)
        row, column = own_y * self.side >> _BITS, own_x * self.side >> _BITS
        farthest = self.farthest(moment)
        below = self.strip(row - 1, column)
        here = self.strip(row, column)
        above = self.strip(row + 1, column)
        two = below[0] + here[0]
        count, key = two + above[0], int(uniform * 2.0**32)
        chosen, found = NONE, 0
        for attempt in range(-count, count):
            draw = scatter(key, attempt)
            at = draw * count >> 32 if attempt < 0 else attempt
            _, end, low, length = below if at < below[0] else here if at < two else above
            at += end - (below[0] if at < below[0] else two if at < two else count)
            entry = self.members[at if at >= low else at + length]
            # Most are ruled out by where they were filed, which spares a cache miss for their leg.
            across = ((entry - own_x + _HALF) & MASK) - _HALF
            up = (((entry >> _BITS) - own_y + _HALF) & MASK) - _HALF
            if across * across + up * up > farthest * farthest:
                continue
            peer = entry >> 2 * _BITS
            if peer != agent and self.is_near(peer, moment, x, y):
                if attempt < 0:
                    return int(peer)
                found += 1
                if draw * found >> 32 == 0:
                    chosen = peer
        return chosen

    @noinline
    def count_peers(self, agent: int, tick: int) -> int:
        moment, count = self.moment(tick), 0
        if not self.is_present(agent, moment):
            return 0
        self.refresh(moment)
        x, y = self.place(agent, moment)
        row, column = self.rough(y) * self.side >> _BITS, self.rough(x) * self.side >> _BITS
        for near_row in range(row - 1, row + 2):
            size, end, low, length = self.strip(near_row, column)
            for at in range(end - size, end):
                peer = self.members[at if at >= low else at + length] >> 2 * _BITS
                if peer != agent and self.is_near(peer, moment, x, y):
                    self.listed[count] = peer
                    count += 1
        _sort_first(self.listed, count)
        return count

    def nth_peer(self, agent: int, tick: int, index: int) -> int:
        return int(self.listed[index])

    def refresh(self, moment: int) -> None:
        """A recording that repeats goes back to an earlier epoch."""
        if not self.expiry[0] - self.epoch <= moment < self.expiry[0]:
            self.file(moment - moment % self.epoch)

    def farthest(self, moment: int) -> int:
        """How far from a point, roughly, an agent that is now in its range can have been filed."""
        drift = abs(moment - self.expiry[0] + (self.epoch + 1) // 2) * self.top_speed
        return int(min(self.reach + drift + _ROUGHNESS, 1.0) * WHOLE)

    @noinline
    def file(self, start: int) -> None:
        """Sort the agents into cells by counting, for the epoch that begins at `start`."""
        first, entries = self.first, self.entries
        self.expiry[0], middle = start + self.epoch, start + self.epoch // 2
        for cell in range(len(first)):
            first[cell] = 0
        for agent in range(len(entries)):
            self.catch_up(agent, start)
            x, y = self.place(agent, middle)
            entries[agent] = entry = (agent << _BITS | self.rough(y)) << _BITS | self.rough(x)
            first[self.cell(entry)] += 1
        for cell in range(1, len(first)):
            first[cell] += first[cell - 1]
        for agent in range(len(entries)):
            cell = self.cell(entries[agent])
            first[cell] = at = first[cell] - 1
            self.members[at] = entries[agent]

    def cell(self, entry: int) -> int:
        y, x, side = entry >> _BITS & MASK, entry & MASK, self.side
        return int((y * side >> _BITS) * side + (x * side >> _BITS))

    def strip(self, row: int, column: int) -> tuple[int, int, int, int]:
        """Where in `members` a cell and the two beside it are: `size, end, low, length`.

        They are the `size` entries before `end`. Their row is the `length` entries from `low`. It
        is a ring, so an index below `low` stands for the one that is `length` higher.
        """
        first, side = self.first, self.side
        base = (row + side if row < 0 else row - side if row >= side else row) * side
        low, length = first[base], first[base + side] - first[base]
        begin = first[base + column - 1] if column else first[base + side - 1] - length
        if column == side - 1:
            return first[base + 1] - begin + length, first[base + 1], low, length
        return first[base + column + 2] - begin, first[base + column + 2], low, length


def _sort_first(items: Counts, count: int) -> None:
    """Shell's sort, which both engines can run and which needs no memory."""
    gap = count
    while gap > 1:
        gap = gap // 3 + 1
        for start in range(gap, count):
            item, at = items[start], start
            while at >= gap and items[at - gap] > item:
                items[at] = items[at - gap]
                at -= gap
            items[at] = item


def plan_grid(reach: float, speed: float, agents: int, per_unit: int) -> tuple[int, int]:
    """The grid's side, and its epoch in ticks. `speed` is the top speed in a unit of time.

    Wide cells last longer, but hold more agents who are out of range. The plan decides which peer
    a draw gives, so a change to it changes fingerprints.
    """
    most = min(int(1 / (reach + _ROUGHNESS)), 2 * math.isqrt(agents))
    if not speed:
        side, epoch = max(most, 3), math.inf
    elif most < 4:  # the 3 by 3 cells are all there are, so any epoch will do
        side, epoch = 3, 0.125 / speed
    else:
        sides = np.arange(3, most + 1)
        epochs = 2 * (1 / sides - (reach + _ROUGHNESS)) / speed
        tries = 9 / sides**2 / max(math.pi * reach**2, 1 / agents)
        best = np.argmin(tries + _FILING / (epochs + 1e-9))
        side, epoch = int(sides[best]), float(epochs[best])
    return side, max(1, int(min(epoch * per_unit, 2**60)))
