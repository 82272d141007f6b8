"""The matches on the picture, or the track over a video's last frame."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.patheffects import withStroke
from PIL import Image

from sds_actors.view.charts.style import AMBER, INK, PALE, SKY, chart, legend
from sds_actors.view.run import Run

_LONGEST_SIDE = 900  # pixels
_BOXES = 12
_HALO: list[Any] = [withStroke(linewidth=3.5, foreground=INK)]


def picture(run: Run, width: float) -> Figure | None:
    """With the input files gone, the same places are marked on a blank."""
    result = run.result
    if not run.is_visual:
        return None
    page = result.best.page if result.best else None  # only the best match's page is shown
    boxed = [each for each in result.matches if each.page == page][:_BOXES]
    corners = [each.mapping for each in boxed if isinstance(each.mapping, tuple)]
    track = np.array(
        [
            each.mapping if each and isinstance(each.mapping, tuple) else (np.nan, np.nan)
            for each in result.track
        ]
    ).reshape(-1, 2)
    if run.missing:
        if not run.log or not (corners or any(result.track)):
            return None
        columns, (tall, broad) = run.log.header.width, (0, 0)
        lowest = np.nanmax([0, *track[:, 0], *(row for row, _ in corners)])
        rows = max(1.1 * lowest, run.log.header.mappings / columns)
    else:
        pixels = np.split(run.last_frame, run.pixels.tops[1:])[(page or 1) - 1]
        (rows, columns), (tall, broad) = pixels.shape[:2], run.pixels.shape

    figure, axes = chart(width, 0.6 + min(max((width - 0.8) * rows / columns, 1), 4.6))
    edges = (-0.5, columns - 0.5, rows - 0.5, -0.5)
    if not run.missing:
        shown = Image.fromarray(pixels)
        shown.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
        axes.imshow(np.asarray(shown), extent=edges, interpolation="nearest", aspect="equal")
    if len(track):
        down, across = (track + np.array([tall - 1, broad - 1]) / 2).T
        axes.plot(across, down, ".-", color=SKY, lw=1.5, label="track", path_effects=_HALO)
    for rank, (row, column) in reversed(list(enumerate(corners[: 1 if len(track) else None], 1))):
        look: dict[str, Any] = {
            "color": AMBER if rank == 1 else "white",
            "label": "best match" if rank == 1 else "other matches",
            "path_effects": _HALO,
        }
        if run.missing:
            axes.plot(column, row, "s", **look)
        else:
            axes.add_patch(
                Rectangle((column - 0.5, row - 0.5), broad, tall, fill=False, lw=1.8, **look)
            )
        if len(corners) > 1 and not len(track):
            look |= {"label": None, "textcoords": "offset points", "fontsize": 9, "ha": "right"}
            axes.annotate(str(rank), (column, row), (-5, -7), **look)
    axes.set(xlim=edges[:2], ylim=edges[2:], xlabel="column (pixels)", ylabel="row (pixels)")
    axes.set(aspect="equal", facecolor=PALE)
    legend(figure)
    return figure
