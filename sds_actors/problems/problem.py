"""What the monitor can do with a search space, beyond what agents can."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from sds_actors.agents.port import Space
from sds_actors.agents.variant import Variant
from sds_actors.errors import InputError

# The chance that a match is called real although a space of this size holds one by luck.
LUCK = 0.01
_BACKGROUND_SAMPLE = 25  # evenly spread mappings

Mappings = NDArray[np.int64]
PointsOf = Callable[[Mappings], NDArray[np.float64]]


class Placed(Protocol):
    """A cluster, as far as `Truth` needs it: its mapping, or in a box its point."""

    @property
    def index(self) -> int: ...

    @property
    def point(self) -> tuple[float, ...] | None: ...


@dataclass(frozen=True)
class Truth:
    """The top score, and every mapping that has it, sorted, as the log numbers them."""

    score: float
    mappings: NDArray[np.int64]
    # How many mappings have each score, for a text or sequence.
    counts: dict[float, int] = field(default_factory=dict, repr=False)
    # In a box, the lowest and the highest corner of the points that count as the best.
    region: tuple[NDArray[np.float64], NDArray[np.float64]] | None = field(default=None, repr=False)

    def __contains__(self, cluster: Placed | None) -> bool:
        if cluster is None:
            return False
        if self.region:
            (low, high), point = self.region, np.array(cluster.point)
            return bool(np.all((low <= point) & (point <= high)))
        return cluster.index in self.mappings


class Problem(ABC):
    """A search space, with all that is known about it.

    A problem is loaded once, and each run gets a shallow copy. So a method that changes it must
    replace an attribute, and never edit one in place.
    """

    space: Space
    size: int  # mappings
    offsets: int  # atoms of the target, of which a test compares one
    width: int = 0  # of a picture
    files: tuple[Path, ...] = ()
    variants: tuple[type[Variant], ...] = ()  # that every agent needs in order to search it
    # Does a mapping mean one hypothesis throughout a run, so that equal mappings make a cluster?
    has_fixed_mappings: bool = True
    axes: int = 0  # the numbers in a point, if it `keeps_points`
    pace: int = 1  # units of time in which its clusters change enough to be worth another look
    defaults: Mapping[str, Mapping[str, object]] = {}  # by table: those that it sets otherwise
    is_async: bool = False  # do its tests wait on something?
    is_climbed: bool = False  # does a cluster form first, and only then improve?
    change_times: Sequence[float] = ()  # sorted

    @abstractmethod
    def score(self, mapping: int) -> float:
        """The exact share of offsets that match."""

    @abstractmethod
    def scan(self) -> Truth:
        """Score every mapping. This is the truth for tests and studies; no run consults it."""

    @property
    def keeps_points(self) -> bool:
        """Does each mapping that an agent holds stand for a point, which the engine must keep?"""
        return self.axes > 0

    def clustered(self, held: Mappings, points_of: PointsOf, radius: float) -> Mappings:
        """For each mapping that an agent holds, that of its cluster."""
        return held

    @property
    def is_quick(self) -> bool:
        """Does a scan take about a second at most?"""
        return self.size * self.offsets <= 2 * 10**9

    def cheap_truth(self) -> Truth | None:
        """The result of a scan, or None if that would take long."""
        return self.scan() if self.is_quick else None

    def probe(self, spots: Sequence[tuple[float, float]]) -> float:
        """The share of some tests that pass.

        Each spot is two numbers from 0 to 1, which choose a mapping and an offset.
        """
        draw, passes = self.space.draw, self.space.passes
        return sum(passes(draw(u), int(v * self.offsets)) for u, v in spots) / len(spots)

    def is_background(self, mapping: int) -> bool:
        """Do most mappings score just as this one does, and none lower? A sample decides."""
        own, alike = self.score(mapping), 0
        count = min(self.size, _BACKGROUND_SAMPLE)
        for place in reversed(range(count)):  # problems often list their matches first
            score = self.score(self.space.draw((place + 0.5) / count))
            if score < own:
                return False
            alike += score == own
        return alike > count / 2

    def label(self, mapping: int) -> dict[str, Any]:
        """The part of `describe` without which a mapping means nothing to a reader."""
        return {}

    def check_compiles(self) -> None:  # noqa: B027
        """Raise CannotCompile if only the Python engines can search it."""

    def check_draws(self) -> None:  # noqa: B027
        """Raise InputError if its code names a source of random numbers. This calls none of it."""

    def check_repeats(self) -> None:  # noqa: B027
        """Make a few tests twice, and raise InputError if they turn out to draw random numbers."""

    def is_match(self, mapping: int, score: float) -> bool:
        """Is this mapping, which has this score, a real occurrence of the target?"""
        return score == 1 or self.beats_chance(mapping, score)

    def beats_chance(self, mapping: int, score: float) -> bool:
        """Would a space of this size seldom hold so good a match by luck?"""
        return True

    def describe(self, mapping: int) -> dict[str, Any]:
        """Where a mapping lies, as flat fields of the log."""
        return {}

    def locate(self, place: int | tuple[int, int]) -> int:
        """The mapping that `start.mapping` names."""
        if not (isinstance(place, int) and self.space.holds(place)):
            raise InputError(
                f"start.mapping is {place}, but it is one whole number at which the target "
                f"fits. There are {self.size:,} mappings, counted from 0."
            )
        return place

    def steps(self, reach: int) -> list[int]:
        """What to add to a mapping to move up to `reach` atoms."""
        return [step for step in range(-reach, reach + 1) if step]

    def overlap(self, mapping: int, other: int) -> bool:
        """Are these two views of one match?"""
        return mapping == other

    def tighten(self, mapping: int) -> None:  # noqa: B027
        """Make the test as strict as this match, the best so far, allows."""

    def change(self) -> None:  # noqa: B027
        """Move on to the state that begins at the next of `change_times`."""

    def close(self) -> None:  # noqa: B027
        """Let go of open files."""
