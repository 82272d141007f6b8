"""One measure over two settings, with the boundary that theory predicts."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection, QuadMesh
from matplotlib.colors import LogNorm, Normalize
from matplotlib.ticker import NullFormatter

from sds_actors.study.measures import Measure
from sds_actors.view.answers import spoken
from sds_actors.view.charts import panels as frame
from sds_actors.view.charts import style
from sds_actors.view.charts.cells import Cells, Choice, Estimates, numbers, select
from sds_actors.view.charts.style import (
    ALWAYS_DARK,
    ALWAYS_LIGHT,
    INK,
    PALE,
    RED,
    Flags,
    Floats,
    Look,
)
from sds_actors.view.words import percent

Segment = list[tuple[float, float]]

_FONT_SIZE, _DIGIT_WIDTH = 7.5, 0.07  # in points, and in inches


def heat_map(cells: Cells, measure: Measure, panels: Sequence[Choice], width: float) -> frame.Sheet:
    """With `cells.hue` upward. If the cells' levels differ, a map of those lies below a time's."""
    assert cells.across is not None
    assert cells.hue is not None
    shown = [measure]
    if frame.shows_level(measure, cells.table):
        shown.append(cells.sweep.measure("level"))
    height = float(np.clip(1.2 + 0.26 * len(cells.values(cells.hue, panels[0])), 2.7, 4.4))
    sheet = frame.Sheet(panels, width, [height] * len(shown))
    inches = sheet.panel_width - 0.8  # less the colour bar
    for stack, panel in zip(sheet.stacks, panels, strict=True):
        across, upward = (
            [style.label(spoken(value), 36) for value in cells.values(setting, panel)]
            for setting in (cells.across, cells.hue)
        )
        rows = cells.values(cells.hue, panel)
        table = pl.concat(select(cells.table, panel | {cells.hue: row}) for row in rows)
        shape = len(upward), len(across)
        for axes, each in zip(stack, shown, strict=True):
            estimates = Estimates(*(part.reshape(shape) for part in Estimates.of(table, each.name)))
            mesh = _paint(axes, estimates.value, each, cells.table)
            _mark_gaps(axes, estimates)
            if height / len(upward) > 0.25:
                _write_values(axes, estimates, each, mesh, inches / len(across))
            _draw_limit(axes, numbers(table, "predicted_cluster").reshape(shape))
            style.mark_places(axes.xaxis, across, inches)
            style.mark_places(axes.yaxis, upward, height - 0.8)
            axes.set_xlabel(style.label(frame.setting_title(cells.across)))
            axes.set_ylabel(style.label(frame.setting_title(cells.hue)), wrap=True)
    return sheet


def _paint(axes: Axes, values: Floats, measure: Measure, table: pl.DataFrame) -> QuadMesh:
    """Colour the cells, on a scale for all of `table`. Of times and messages, less is brighter."""
    colours = colormaps["viridis_r" if measure.bound else "viridis"]
    scale = _scale(measure, table)
    rows, columns = values.shape
    edges = np.arange(columns + 1) - 0.5, np.arange(rows + 1) - 0.5
    mesh = axes.pcolormesh(*edges, values, cmap=colours, norm=scale, rasterized=True)
    axes.spines[:].set_visible(False)
    bar = axes.figure.colorbar(mesh, ax=axes, aspect=25, pad=0.02, fraction=0.05)
    bar.set_label(frame.measure_title(measure, table), fontsize=9)
    bar.ax.tick_params(labelsize=9, which="both", color=INK)
    if isinstance(scale, LogNorm):
        bar.locator = style.round_ticks(scale.vmin or 1, scale.vmax or 1)
        bar.ax.yaxis.set_minor_formatter(NullFormatter())
    bar.formatter = frame.PERCENT if measure.is_share else frame.PLAIN
    return mesh


def _scale(measure: Measure, table: pl.DataFrame) -> Normalize:
    if measure.is_share:
        return Normalize(0, 1)
    values = table[measure.name].drop_nulls().to_list() or [1]
    if 0 < 10 * min(values) <= max(values):
        return LogNorm(min(values), max(values))
    return Normalize(min(*values, 0), max(values) if any(values) else 1)


def _mark_gaps(axes: Axes, estimates: Estimates) -> None:
    """Shade the cells with no value, and dot those in which only some runs were censored."""
    gaps: list[tuple[str, Flags, Look]] = [
        ("censored", estimates.is_censored, {"facecolors": style.SHADE}),
        ("no value", np.isnan(estimates.places), {"facecolors": PALE}),
    ]
    corners = np.array([(-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5)])
    for name, is_gap, look in gaps:
        if squares := [corners + centre[::-1] for centre in np.argwhere(is_gap)]:
            axes.add_collection(PolyCollection(squares, label=name, lw=0, **look))
    rows, columns = estimates.is_partly_censored.nonzero()
    if len(rows):
        dot: Look = {"ms": 3.5, "mfc": ALWAYS_LIGHT, "mec": ALWAYS_DARK, "zorder": 5}
        axes.plot(columns + 0.3, rows + 0.35, "o", label="some runs censored", **dot)


def _write_values(
    axes: Axes, estimates: Estimates, measure: Measure, mesh: QuadMesh, room: float
) -> None:
    """In every cell, if the longest fits in `room` inches."""
    texts = {}
    for row, column in np.argwhere(np.isfinite(estimates.places)).tolist():
        value = estimates.places[row, column]
        words = percent(value, 0) if measure.is_share else _brief(value)
        texts[row, column] = f">{words}" if estimates.is_censored[row, column] else words
    if _DIGIT_WIDTH * max(map(len, texts.values()), default=0) > room:
        return
    is_light = mesh.to_rgba(estimates.value)[..., :3] @ (0.3, 0.6, 0.1) > 0.5
    for (row, column), words in texts.items():
        ink = ALWAYS_DARK if is_light[row, column] else ALWAYS_LIGHT
        if estimates.is_censored[row, column]:
            ink = INK
        axes.text(column, row, words, ha="center", va="center", fontsize=_FONT_SIZE, color=ink)


def _brief(value: float) -> str:
    for size, letter in ((10**6, "M"), (10**3, "k")):
        if abs(value) >= size:
            return _brief(value / size) + letter
    return f"{value:.0f}" if abs(value) >= 10 else f"{value:.2g}"


def _draw_limit(axes: Axes, predicted_cluster: Floats) -> None:
    if segments := list(_limit(predicted_cluster)):
        for colour, thickness in ((ALWAYS_LIGHT, 4), (RED, 2)):
            line = LineCollection(segments, colors=colour, lw=thickness, capstyle="projecting")
            axes.add_collection(line, autolim=False)
        line.set_label("theory: the limit of a cluster")


def _limit(predicted_cluster: Floats) -> Iterator[Segment]:
    """The edges between cells where theory has a cluster and cells where it has none."""
    sides = np.sign(predicted_cluster)
    for row, at in np.argwhere(np.abs(np.diff(sides, axis=1)) == 1).tolist():
        yield [(at + 0.5, row - 0.5), (at + 0.5, row + 0.5)]
    for row, at in np.argwhere(np.abs(np.diff(sides, axis=0)) == 1).tolist():
        yield [(at - 0.5, row + 0.5), (at + 0.5, row + 0.5)]
