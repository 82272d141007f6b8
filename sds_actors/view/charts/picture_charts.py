"""The matches on the picture, or the track over one frame of a video."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.patheffects import withStroke
from PIL import Image

from sds_actors.result import Cluster
from sds_actors.view import outcome
from sds_actors.view.charts import style
from sds_actors.view.charts.style import ALWAYS_DARK, ALWAYS_LIGHT, BLUE, PALE, Floats, Look
from sds_actors.view.run_view import Run

_LONGEST_SIDE = 700  # pixels
_MOST_BOXES = 12  # as many as the page's table has rows


def picture(run: Run, width: float) -> Figure | None:
    """With the input files gone, the same places are marked on a blank."""
    if not run.is_visual:
        return None
    frame, boxed = _boxed(run)
    track = _corners(() if outcome.absence(run.result) else run.result.track)
    page = boxed[0].page if boxed else None
    pixels = None
    if not run.missing:
        pixels = np.split(run.frame(frame), run.picture.tops[1:])[(page or 1) - 1]
        (rows, columns), target = pixels.shape[:2], run.picture.shape
    elif run.log and boxed:
        columns, target = run.log.header.width, None
        lowest = np.nanmax([*track[:, 0], *_corners(boxed)[:, 0]])
        rows = max(1.1 * lowest, run.log.header.mappings / columns)
    else:
        return None

    figure, axes = style.chart(width, 0.6 + np.clip((width - 0.8) * rows / columns, 1, 4.6))
    left, right, bottom, top = edges = (-0.5, columns - 0.5, rows - 0.5, -0.5)
    if pixels is not None:
        shown = Image.fromarray(pixels)
        shown.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
        axes.imshow(np.asarray(shown), extent=edges, interpolation="none", aspect="equal")
    if len(track):
        down, across = (track + (np.array(target or (1, 1)) - 1) / 2).T
        axes.plot(across, down, ".-", lw=1.5, label="track", **_outlined(ALWAYS_LIGHT))
    _draw_boxes(axes, run, boxed, target, page)
    axes.set(xlim=(left, right), ylim=(bottom, top), aspect="equal", facecolor=PALE)
    axes.set(xlabel="column (pixels)", ylabel="row (pixels)")
    style.legend(figure)
    return figure


def _boxed(run: Run) -> tuple[int, list[Cluster]]:
    """The frame to show, and the places to box in it. A search that found no match has none."""
    result = run.result
    if outcome.absence(result):
        return 0, []
    if result.track and run.scenario.verify:
        best = outcome.best_frame(result)
        return (best[0], [best[1]]) if best else (0, [])
    return max(len(result.track) - 1, 0), run.findings[:_MOST_BOXES]


def _corners(clusters: "list[Cluster] | tuple[Cluster | None, ...]") -> Floats:
    """The row and column of each, or NaN for a frame with none."""
    corners = [each.mapping if each else (np.nan, np.nan) for each in clusters]
    return np.array(corners, float).reshape(-1, 2)


def _draw_boxes(
    axes: Axes, run: Run, boxed: list[Cluster], target: tuple[int, ...] | None, page: int | None
) -> None:
    """Numbered as in the page's table. Without the target's size, each is a mark at its corner."""
    first = outcome.winner_title(run.result)
    others = "runners-up" if run.scenario.verify else "other clusters"
    for rank, (row, column) in enumerate(_corners(boxed).tolist(), 1):
        if boxed[rank - 1].page != page:
            continue
        look = _outlined(BLUE if rank == 1 else ALWAYS_LIGHT)
        look |= {"label": first if rank == 1 else others, "zorder": 4 if rank == 1 else 3}
        if target is None:
            axes.plot(column, row, "s", **look)
        else:
            corner, (height, width) = (column - 0.5, row - 0.5), target
            axes.add_patch(Rectangle(corner, width, height, fill=False, lw=1.8, **look))
        if len(boxed) > 1:
            look |= {"label": None, "textcoords": "offset points", "fontsize": 9, "ha": "right"}
            axes.annotate(str(rank), (column, row), (-5, -7), **look)


def _outlined(colour: str) -> Look:
    """So that a mark shows on any picture."""
    outline = ALWAYS_DARK if colour == ALWAYS_LIGHT else ALWAYS_LIGHT
    return {"color": colour, "path_effects": [withStroke(linewidth=3.8, foreground=outline)]}
