"""Exact scores for spaces whose atoms lie in one line of bytes."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sds_actors.layout import table
from sds_actors.problems.problem import Problem, Top
from sds_actors.problems.spaces import Raster

_SCAN_BLOCK = 2**17  # mappings whose points stay in the processor's cache

Atoms = NDArray[np.uint8]  # one row of bytes per atom


class RasterProblem(Problem):
    space: Raster
    falloff = 1  # an atom earns max(0, falloff - difference) points

    def __init__(
        self,
        atoms: Atoms,
        target: Atoms,
        places: ArrayLike,
        starts: ArrayLike,
        lengths: ArrayLike,
        tolerance: int = 0,
    ) -> None:
        before = np.concatenate([[0], np.cumsum(lengths)])
        self.size, self.offsets = int(before[-1]), len(target)
        self.target, self.places = target, np.asarray(places)
        self.space = Raster(
            atoms=table(atoms, np.uint8),
            depth=target.shape[1],
            target=table(target, np.int32),
            places=table(places, np.int64),
            tolerance=tolerance,
            size=self.size,
            starts=table(starts, np.int64),
            before=table(before, np.int64),
        )

    @property
    def atoms(self) -> Atoms:
        return np.asarray(self.space.atoms).reshape(-1, self.space.depth)

    def window(self, mapping: int) -> Atoms:
        window: Atoms = self.atoms.take(mapping + self.places, axis=0)
        return window

    def differences(self, mapping: int) -> Atoms:
        return _worst(self.window(mapping).T, self.target.T)

    def score(self, mapping: int) -> float:
        return self._share(np.minimum(self.differences(mapping), self.falloff).sum())

    def scan(self) -> Top:
        least = np.inf
        found: list[NDArray[np.int64]] = []
        for mappings, lost in self._points_lost():
            if len(lost) and lost.min() <= least:
                if lost.min() < least:
                    least, found = lost.min(), []
                found.append(mappings[lost == least])
        return Top(self._share(least), np.concatenate(found))

    def _share(self, lost: float) -> float:
        points = self.falloff * self.offsets
        return (points - int(lost)) / points

    def _points_lost(self) -> Iterator[tuple[NDArray[np.int64], NDArray[np.uint32]]]:
        starts = np.asarray(self.space.starts)
        ends = starts + np.diff(self.space.before)
        for low in range(starts[0], ends[-1], _SCAN_BLOCK):
            mappings = np.arange(low, min(low + _SCAN_BLOCK, ends[-1]))
            count = len(mappings)
            planes = self.atoms[low : low + count + self.places[-1]].T.copy()
            lost, most = np.zeros(count, np.uint32), np.full(count, self.falloff, np.uint8)
            for place, atom in zip(self.places.tolist(), self.target, strict=True):
                lost += np.minimum(_worst(planes[:, place : place + count], atom), most)
            fits = mappings < ends[starts.searchsorted(mappings, "right") - 1]
            yield mappings[fits], lost[fits]


def _worst(planes: Atoms, others: Atoms) -> Atoms:
    """Each atom's largest difference in any of its bytes."""
    worst: Atoms | None = None
    for plane, other in zip(planes, others, strict=True):
        other = np.broadcast_to(other, plane.shape).copy()  # NumPy is slow with a scalar here
        apart = np.maximum(plane, other) - np.minimum(plane, other)
        worst = apart if worst is None else np.maximum(worst, apart)
    assert worst is not None
    return worst
