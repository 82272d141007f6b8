"""One measure over two settings, with the boundary that theory predicts."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter, PercentFormatter

from sds_actors.view.charts.cells import Cell, Cells, column, is_share, spoken, titled
from sds_actors.view.charts.panels import mark_values, panel_width, panels
from sds_actors.view.charts.style import GREY, INK, PALE, RED, legend, round_ticks

Segment = list[tuple[float, float]]


def heat_map(cells: Cells, measure: str, width: float) -> Figure:
    across, upward = cells.values(cells.x), cells.values(cells.series)
    height = min(1.4 + 0.42 * len(upward), 4.6)
    figure, drawn = panels(cells, width, max(height, 2.9))
    inches = panel_width(figure) - 1.7
    is_time = measure == "median_time"
    is_number = not is_share(measure)
    norm = _scale(cells, measure) if is_number else Normalize(0, 1)
    colours = colormaps["viridis_r" if is_time else "viridis"].with_extremes(bad=PALE)
    for axes, table in drawn:
        values = np.array([column(row, measure) for row in table])
        edges = np.arange(len(across) + 1) - 0.5, np.arange(len(upward) + 1) - 0.5
        mesh = axes.pcolormesh(*edges, values, cmap=colours, norm=norm, rasterized=True)
        if is_time:
            _hatch_censored(axes, table)
        if inches / len(across) > (0.42 if is_number else 0.3) and height / len(upward) > 0.25:
            _write_values(axes, table, measure, mesh.to_rgba(values))
        if segments := list(boundary(table)):
            for colour, thickness in (("white", 5), (RED, 2.5)):
                line = LineCollection(segments, colors=colour, lw=thickness, capstyle="projecting")
                axes.add_collection(line, autolim=False)
            line.set_label("predicted limit of a cluster")
        mark_values(axes.xaxis, across, inches)
        mark_values(axes.yaxis, upward, height - 0.8)
        axes.set(xlabel=titled(cells.x), ylabel=titled(cells.series))
        axes.spines[:].set_visible(False)
    bar = figure.colorbar(mesh, ax=figure.axes, aspect=9 * figure.get_figheight(), pad=0.02)
    bar.set_label(cells.title(measure))
    bar.ax.tick_params(labelsize=9)
    if isinstance(norm, LogNorm):
        bar.locator = round_ticks(norm.vmin or 1, norm.vmax or 1)
        bar.ax.yaxis.set_minor_formatter(NullFormatter())
    bar.formatter = FuncFormatter(lambda at, _: spoken(at)) if is_number else PercentFormatter(1)
    legend(figure)
    return figure


def boundary(table: list[list[Cell]]) -> Iterator[Segment]:
    """The edges between cells where theory has a cluster and cells where it has none."""
    sides = np.sign([column(row, "predicted_cluster") for row in table])
    for row, at in np.argwhere(np.abs(np.diff(sides, axis=1)) == 1).tolist():
        yield [(at + 0.5, row - 0.5), (at + 0.5, row + 0.5)]
    for row, at in np.argwhere(np.abs(np.diff(sides, axis=0)) == 1).tolist():
        yield [(at - 0.5, row + 0.5), (at + 0.5, row + 0.5)]


def _scale(cells: Cells, measure: str) -> Normalize:
    values = cells.frame[measure].drop_nulls().to_list() or [1]
    if 0 < 10 * min(values) <= max(values):
        return LogNorm(min(values), max(values))
    return Normalize(min(*values, 0), max(values) if any(values) else 1)


def _hatch_censored(axes: Axes, table: list[list[Cell]]) -> None:
    """All of a cell whose median is unknown, and a dot on one where only some runs were cut."""
    whole, corners = [], []
    for y, row in enumerate(table):
        for x, cell in enumerate(row):
            left, right, low, high = x - 0.5, x + 0.5, y - 0.5, y + 0.5
            if cell["censored"] and cell["median_time"] is None:
                whole.append([(left, low), (right, low), (right, high), (left, high)])
            elif cell["censored"]:
                corners.append((x + 0.25, y + 0.3))
    if whole:
        look: dict[str, Any] = {"facecolors": PALE, "edgecolors": GREY, "hatch": "///", "lw": 0}
        axes.add_collection(PolyCollection(whole, label="censored: above the time limit", **look))
    if corners:
        xs, ys = zip(*corners, strict=True)
        axes.plot(xs, ys, "o", ms=4, mfc="white", mec=INK, zorder=5, label="some runs censored")


def _write_values(axes: Axes, table: list[list[Cell]], measure: str, colours: Any) -> None:
    for y, row in enumerate(table):
        for x, cell in enumerate(row):
            value, box = cell[measure], None
            words = ""
            if value is not None and is_share(measure):
                words = f"{value:.0%}"
            elif value is not None:
                words = f"{value:,.0f}" if abs(value) >= 10 else f"{value:.2g}"
            elif measure == "median_time":
                words = f">{cell['limit']:,.0f}" if cell["limit"] else ""
                box = {"facecolor": PALE, "lw": 0, "pad": 1}
            is_light = colours[y, x, :3] @ (0.3, 0.6, 0.1) > 0.5
            ink = INK if is_light else "white"
            axes.text(x, y, words, ha="center", va="center", fontsize=8, color=ink, bbox=box)
