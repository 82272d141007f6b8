"""What an agent can do with a user's own problem. Every engine runs these methods."""

import math
from dataclasses import dataclass
from typing import Any, Protocol

from sds_actors.agents.variant import real, refuse, truth
from sds_actors.core.fields import Float64s, Shared, allocating
from sds_actors.core.randomness import scatter
from sds_actors.problems.spaces import FINE

FIRST_KEY = 2**52  # points' keys start here, above any count or id that could pass for one
NO_OUTCOME = (
    "The problem's test gave {}, but it gives True or False. Compare a number with a limit, or "
    "name the function `cost`. A function that waits is an `async def`."
)
NO_COST = "The problem's cost gave {}. Return a number, or math.inf to rule a hypothesis out."


@dataclass(frozen=True, slots=True)
class Own:
    """The base of the spaces that call a user's `test` or `cost`."""

    own: Any  # has `test` or `cost`
    size: int

    def hypothesis(self, mapping: int) -> Any:
        """What the user's function is given for this mapping."""
        raise NotImplementedError

    def draw(self, uniform: float) -> int:
        return int(uniform * self.size)

    def holds(self, mapping: int) -> bool:
        return 0 <= mapping < self.size

    def passes(self, mapping: int, offset: int) -> bool:
        return truth(self.own.test(self.hypothesis(mapping), offset / FINE), NO_OUTCOME)

    def cost(self, mapping: int, offset: int) -> float:
        return real(self.own.cost(self.hypothesis(mapping), offset / FINE), NO_COST)


@dataclass(frozen=True, slots=True)
class Listed(Own):
    """Hypotheses in a sequence."""

    hypotheses: Any

    @allocating
    def hypothesis(self, mapping: int) -> Any:
        return self.hypotheses[mapping]


@dataclass(frozen=True, slots=True)
class Ranged(Own):
    """A range may be far too long to make an array of."""

    first: int
    step: int

    def hypothesis(self, mapping: int) -> Any:
        return self.first + self.step * mapping


@dataclass(frozen=True, slots=True)
class Tested(Listed):
    """`own` is a list of functions, one for each offset. Only Python can call those."""

    def passes(self, mapping: int, offset: int) -> bool:
        return truth(self.own[offset](self.hypotheses[mapping]), NO_OUTCOME)


class Points(Protocol):
    """Each point under its mapping, for as long as any agent or message holds that."""

    def add(self, key: int, axes: int) -> int:
        """Make room for a point. Returns its mapping, which equals `key`."""

    def has(self, mapping: int) -> bool: ...

    def blank(self, mapping: int) -> Any:
        """The point that was just added, to fill in."""

    def of(self, mapping: int) -> Any:
        """The point, to read."""


@dataclass(frozen=True, slots=True)
class Box(Own):
    """The points of a box, which are too many to number.

    A mapping is therefore a random key, under which `points` keeps the point. A fresh point is
    worked out from its key, and a copy from its key and its original, so both engines make the same
    points.
    """

    points: Shared[Points]
    low: Float64s
    high: Float64s

    @allocating
    def hypothesis(self, mapping: int) -> Any:
        return self.points.of(mapping)

    def holds(self, mapping: int) -> bool:
        return self.points.has(mapping)

    def draw(self, uniform: float) -> int:
        mapping = self.points.add(FIRST_KEY + int(uniform * FIRST_KEY), len(self.low))
        point = self.points.blank(mapping)
        for axis in range(len(point)):
            point[axis] = _uniform(mapping, axis)
        self.spread(point)
        return mapping

    def spread(self, point: Any) -> None:
        """From numbers between 0 and 1 to a point of the box."""
        for axis in range(len(point)):
            point[axis] = self.low[axis] + point[axis] * (self.high[axis] - self.low[axis])

    def near(self, other: int, uniform: float, least: float, most: float) -> int:
        """A copy with noise, whose size is log-uniform from `least` to `most` of each axis."""
        mapping = self.points.add(FIRST_KEY + int(uniform * FIRST_KEY), len(self.low))
        point, origin = self.points.blank(mapping), self.points.of(other)
        noise = most * math.exp(math.log(least / most) * _uniform(mapping, -1))
        for axis in range(len(point)):  # a normal step, by the Box-Muller transform
            length = math.sqrt(-2 * math.log(_uniform(mapping, 2 * axis)))
            step = noise * length * math.cos(2 * math.pi * _uniform(mapping, 2 * axis + 1))
            low, high = self.low[axis], self.high[axis]
            point[axis] = min(max(origin[axis] + step * (high - low), low), high)
        return mapping

    def are_close(self, mapping: int, other: int, radius: float) -> bool:
        """Are two points within `radius` of each other, as a share of each axis?"""
        one, two = self.points.of(mapping), self.points.of(other)
        for axis in range(len(one)):
            if abs(one[axis] - two[axis]) > radius * (self.high[axis] - self.low[axis]):
                return False
        return True


@dataclass(frozen=True, slots=True)
class DrawnBox(Box):
    """The problem turns the random numbers into a point itself."""

    @allocating
    def spread(self, point: Any) -> None:
        drawn = self.own.draw(point.copy())
        if len(drawn) != len(point):
            refuse(
                "The problem's draw gave {} numbers, but one for each axis is needed.", len(drawn)
            )
        for axis in range(len(point)):
            point[axis] = min(max(drawn[axis], self.low[axis]), self.high[axis])


def _uniform(key: int, index: int) -> float:
    """The number from 0 to 1 that a key has at this index."""
    bits: int = scatter(scatter(key & 0xFFFFFFFF, index), key >> 32)
    return (bits + 0.5) * 2.0**-32
