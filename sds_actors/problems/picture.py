"""Pictures and video: pixels that are more or less alike."""

import math
from collections.abc import Generator
from dataclasses import replace
from pathlib import Path
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sds_actors.core.fields import table
from sds_actors.errors import InputError
from sds_actors.problems.problem import LUCK
from sds_actors.problems.raster import RasterProblem
from sds_actors.readers.levels import Values, scales
from sds_actors.readers.pictures import read_pages, read_picture, with_channels
from sds_actors.readers.video import open_video
from sds_actors.scenario.problem_settings import ImageProblem, VideoProblem

Frames = Generator[NDArray[np.uint8], None, None]


class Pixels(RasterProblem):
    """A mapping is `row * width + column` of the target's top left corner.

    Pages lie one below the other, so there a row is counted through all of them.
    """

    falloff = 32
    strictest = 0  # the tolerance below which `tighten` does not go

    def __init__(self, pages: list[Values], settings: ImageProblem | VideoProblem) -> None:
        patch = read_picture(settings.target, "problem.target")
        heights, widths, depths = np.array([page.shape for page in pages]).T
        self.width, self.tops = int(widths.max()), np.cumsum(heights) - heights
        self.shape = rows, columns = patch.pixels.shape[:2]
        fitting = np.flatnonzero((rows <= heights) & (columns <= widths))
        if not len(fitting):
            raise InputError(
                f"problem.target is {columns} x {rows} pixels, but problem.file is only "
                f"{self.width} x {heights[widths.argmax()]}. Swap them, or crop the target."
            )
        opaque = np.ones(self.shape, bool) if patch.opaque is None else patch.opaque
        if not opaque.any():
            raise InputError("problem.target is wholly transparent. Leave some pixels opaque.")
        channels = min(depths.max(), patch.pixels.shape[2])  # grey, if either is
        pixels = _stacked(pages, self.width, depths.max())
        self.scale, scale = scales(pixels, patch.pixels[opaque])
        down, across = opaque.nonzero()
        fitting_rows = heights[fitting] - rows + 1
        starts = [
            top + np.arange(count)
            for top, count in zip(self.tops[fitting], fitting_rows, strict=True)
        ]
        super().__init__(
            with_channels(self.scale(pixels), channels),
            with_channels(scale(patch.pixels), channels)[opaque],
            down * self.width + across,
            np.concatenate(starts) * self.width,
            np.repeat(widths[fitting] - columns + 1, fitting_rows),
            settings.tolerance,
        )
        self.files += _paths(settings.target)

    def describe(self, mapping: int) -> dict[str, Any]:
        row, column = divmod(mapping, self.width)
        if len(self.tops) == 1:
            return {"row": row, "column": column}
        page = int(self.tops.searchsorted(row, "right"))
        return {"page": page, "row": row - int(self.tops[page - 1]), "column": column}

    def locate(self, place: int | tuple[int, int]) -> int:
        row, column = divmod(place, self.width) if isinstance(place, int) else place
        if column >= self.width or not self.space.holds(row * self.width + column):
            last = list(divmod(self.space.draw(1 - 2**-53), self.width))
            raise InputError(
                f"start.mapping is {[row, column]}, but the target fits from [0, 0] to {last}."
            )
        return row * self.width + column

    def steps(self, reach: int) -> list[int]:
        span = range(-reach, reach + 1)
        return [down * self.width + across for down in span for across in span if down or across]

    def overlap(self, mapping: int, other: int) -> bool:
        """They are if the two targets overlap by more than half, both down and across."""
        places = zip(divmod(mapping, self.width), divmod(other, self.width), strict=True)
        return all(2 * abs(a - b) < side for (a, b), side in zip(places, self.shape, strict=True))

    def tighten(self, mapping: int) -> None:
        """Lower the tolerance until about three quarters of this match's pixels pass."""
        error = int(np.quantile(self.differences(mapping), 0.75, method="higher"))
        tolerance = min(self.space.tolerance, max(error, self.strictest))
        self.space = replace(self.space, tolerance=tolerance)

    def beats_chance(self, mapping: int, score: float) -> bool:
        """Does the match follow the target's fine detail? Any two smooth patches look alike."""
        wanted, found = self._detail(self.target), self._detail(self.window(mapping))
        tries = self.size * (len(self.change_times) + 1)
        # Fisher's test of a correlation. Neighbours are alike, so two pixels count as one.
        needed = math.tanh(-NormalDist().inv_cdf(LUCK / tries) / math.sqrt(self.offsets / 2))
        return bool(wanted @ found > needed * math.sqrt((wanted @ wanted) * (found @ found)))

    def _detail(self, pixels: NDArray[np.uint8]) -> NDArray[np.float64]:
        """The steps in brightness between opaque neighbours, less the overall slope."""
        brightness = np.full(self.shape, np.nan)
        brightness[np.divmod(self.places, self.width)] = pixels.sum(axis=1)
        steps = (np.diff(brightness, axis=axis) for axis in (0, 1))
        known = (each[~np.isnan(each)] for each in steps)
        return np.concatenate([each - each.sum() / max(len(each), 1) for each in known])


class Image(Pixels):
    """A still picture, or the pages of one file."""

    def __init__(self, settings: ImageProblem) -> None:
        self.files = _paths(settings.file)
        self.source = settings.file
        super().__init__(self._pages(), settings)

    def _pages(self) -> list[Values]:
        return [page.pixels for page in read_pages(self.source, "problem.file")]

    def frames(self) -> Frames:
        """What is searched, in colour, for showing."""
        pages = self._pages()
        depth = max(page.shape[2] for page in pages)
        yield with_channels(self.scale(_stacked(pages, self.width, depth)), 3)


class Video(Pixels):
    """One frame at a time. `change` decodes the next, so a clip is never in memory whole."""

    # When the target moves, its cluster must keep passing until recruits reach the new place.
    strictest = 12
    _frames: Frames | None = None

    def __init__(self, settings: VideoProblem) -> None:
        self.video = open_video(settings.file, read_picture(settings.target, "problem.target"))
        self.files, self.tolerance = self.video.files, settings.tolerance
        super().__init__([self.video.first], settings)
        self.change_times = (np.arange(1, self.video.count) * settings.frame_time).tolist()

    def frames(self) -> Frames:
        """What is searched, in colour, for showing."""
        return self.video.frames(3, self.scale)

    def change(self) -> None:
        if self._frames is None:
            self._frames = self.video.frames(self.space.depth, self.scale)
            next(self._frames)
        atoms = table(next(self._frames), np.uint8)
        self.space = replace(self.space, atoms=atoms, tolerance=self.tolerance)

    def close(self) -> None:
        if self._frames is not None:
            self._frames.close()


def _stacked(pages: list[Values], width: int, channels: int) -> Values:
    """The pages one below the other, each widened by repeating its last column."""
    if len(pages) == 1:
        return pages[0]
    padded = (np.pad(page, ((0, 0), (0, width - page.shape[1]), (0, 0)), "edge") for page in pages)
    return np.concatenate([page.repeat(channels // page.shape[2], axis=2) for page in padded])


def _paths(source: object) -> tuple[Path, ...]:
    return (source,) if isinstance(source, Path) else ()
