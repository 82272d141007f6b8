"""A user's problem whose hypotheses are the points of a box."""

import math
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from sds_actors.agents.variants.landing import Noisy
from sds_actors.core.fields import table
from sds_actors.errors import InputError
from sds_actors.problems.custom import Custom
from sds_actors.problems.own_spaces import FIRST_KEY, Box, DrawnBox
from sds_actors.problems.problem import Mappings, PointsOf, Truth
from sds_actors.scenario.problem_settings import CustomProblem

MOST_CLUSTERS = 8
_CANDIDATES = 32  # points that are tried as the middle of a cluster
_WITNESSES = 256  # points among which their neighbours are counted

Coordinates = NDArray[np.float64]  # a row for each


class _Mapping(int):
    """A key that keeps its point alive."""

    point: Coordinates


class HeldPoints:
    """The actors' table of points.

    The table is weak, and each mapping holds its own point. So a point is freed once no agent and
    no message has its mapping.
    """

    def __init__(self) -> None:
        self._points: WeakValueDictionary[int, Coordinates] = WeakValueDictionary()

    def add(self, key: int, axes: int) -> int:
        mapping = _Mapping(key)
        mapping.point = self._points[key] = np.empty(axes)
        return mapping

    def has(self, mapping: int) -> bool:
        return mapping in self._points

    def blank(self, mapping: int) -> Coordinates:
        return self._points[mapping]

    def of(self, mapping: int) -> Coordinates:
        point = self._points[mapping]
        point.setflags(write=False)
        return point


def groups(points: Coordinates, reach: Coordinates) -> list[NDArray[np.intp]]:
    """The rows of each cluster, densest first: all within `reach`, on every axis, of its middle.

    A few candidates are tried as the middle, so the cost is linear in the swarm.
    """
    axes, rows = np.ascontiguousarray((points / reach).T), np.arange(len(points))
    found: list[NDArray[np.intp]] = []
    while len(rows) > 1 and len(found) < MOST_CLUSTERS:
        tried = axes[:, :: math.ceil(len(rows) / _CANDIDATES)]
        seen = axes[:, :: math.ceil(len(rows) / _WITNESSES)]
        is_near: Any = (np.abs(tried[:, :, None] - seen[:, None, :]) <= 1).all(axis=0)
        middle = seen[:, is_near[is_near.sum(axis=1).argmax()]]
        if middle.shape[1] < 2:
            break
        inside = (np.abs(axes - middle.mean(axis=1, keepdims=True)) <= 1).all(axis=0)
        if np.count_nonzero(inside) < max(2, len(points) // 100):
            break
        found.append(rows[inside])
        axes, rows = axes[:, ~inside], rows[~inside]
    return found


class Continuous(Custom):
    """A box. No two agents hold the same point, so clusters are found by distance.

    To agents a mapping is the key of a point. To the monitor it is the number of a cluster, which
    the cluster keeps for as long as it moves slowly.
    """

    space: Box
    has_fixed_mappings = False
    pace = 5  # clusters of points change slowly, and cost more to find
    defaults = {  # noqa: RUF012
        # Small steps keep a narrow peak, and large ones travel.
        "protocol": {"noise": (0.0002, 0.03)},
        "halt": {"radius": 0.05, "sample_every": float(pace)},
    }

    def __init__(self, settings: CustomProblem) -> None:
        self.bounds = np.array(settings.bounds)
        self.axes, self.widths = len(self.bounds), np.ptp(self.bounds, axis=1)
        super().__init__(settings)
        self.variants, self.is_climbed = (Noisy, *self.variants), True
        self._centres: dict[int, Coordinates] = {}
        self._earlier: dict[int, Coordinates] = {}
        self._last_number = 0  # of a cluster

    def _space(self, owner: object) -> Box:
        low, high = (table(ends, np.float64) for ends in self.bounds.T)
        return (DrawnBox if self.settings.draw else Box)(owner, FIRST_KEY, HeldPoints(), low, high)

    def clustered(self, held: Mappings, points_of: PointsOf, radius: float) -> Mappings:
        """Each point's cluster, by number. One in no cluster gets a negative number of its own."""
        points = points_of(held)
        reach, held = radius * self.widths, np.arange(-len(points), 0)
        self._earlier, self._centres = self._centres, {}
        left = dict(self._earlier)  # those that no new cluster has continued yet
        for rows in groups(points, reach):
            centre = points[rows].mean(axis=0)
            same = (key for key, old in left.items() if (abs(old - centre) <= reach).all())
            if not (number := next(same, None)):
                number = self._last_number = self._last_number + 1
            held[rows] = number
            left.pop(number, None)
            self._centres[number] = centre
        return held

    def hypothesis(self, mapping: int) -> Any:
        """The centre of a cluster, at this sample or the last."""
        return (self._earlier | self._centres)[mapping]

    def is_background(self, mapping: int) -> bool:
        own, usual = self.merit(mapping), self.usual_merits
        return own == min(usual) and usual.count(own) > len(usual) / 2

    def describe(self, mapping: int) -> dict[str, Any]:
        return {"point": self.hypothesis(mapping).tolist()}

    label = describe

    def locate(self, place: int | tuple[int, int]) -> int:
        raise InputError("start.mapping names a hypothesis, but a box has only points. Remove it.")

    @property
    def is_quick(self) -> bool:
        return self.settings.best is not None

    def scan(self) -> Truth:
        if self.settings.best is None:
            raise InputError("A box cannot be scanned. Give problem.best, if the optimum is known.")
        best = np.array(self.settings.best)
        score = self._given(best) if self.settings.score else self._mean(best)
        reach = self.settings.tolerance * self.widths
        return Truth(score, np.zeros(0, np.int64), region=(best - reach, best + reach))
