"""The swarm's points in a box: where active agents were, and where they ended."""

import math
from typing import NamedTuple

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from sds_actors.view import outcome
from sds_actors.view.charts import style
from sds_actors.view.charts.style import BLUE, INK, SHADE, Floats, label
from sds_actors.view.run_view import Run

_MOST_DOTS, _MOST_LINES = 1000, 150  # more would blur into one another
_MOST_NAMED = 24  # axes


class _Layer(NamedTuple):
    name: str
    points: Floats  # a row for each
    colour: str
    marker: str
    size: float  # of a dot
    thickness: float  # of a line


def points(run: Run, width: float) -> Figure | None:
    """Two axes make a plane. Otherwise a point is a line across the axes."""
    if run.bounds is None:
        return None
    earlier, last = _active_points(run)
    winner = run.result.winner
    centre = np.array([winner.point] if winner else [])
    layers = [
        _Layer("active earlier", earlier, SHADE, "o", 5, 0.5),
        _Layer("active at the halt", last, INK, "o", 8, 0.5),
        _Layer(outcome.winner_title(run.result), centre, BLUE, "+", 260, 2.5),
    ]
    layers = [layer for layer in layers if len(layer.points)]
    figure, axes = style.chart(width, 3.5)
    names = [label(name, 30) for name in run.axes]
    if len(run.bounds) == 2:
        _in_a_plane(axes, layers, run.bounds, names or ["axis 0", "axis 1"])
    else:
        _across_the_axes(axes, layers, run.bounds, names)
    style.legend(figure)
    return figure


def _in_a_plane(axes: Axes, layers: list[_Layer], bounds: Floats, names: list[str]) -> None:
    for layer in layers:
        name, shown = _sampled(layer, _MOST_DOTS)
        look = {"color": layer.colour, "marker": layer.marker, "lw": layer.thickness}
        axes.scatter(shown[:, 0], shown[:, 1], layer.size, label=name, **look)  # type: ignore[arg-type]
    axes.set(xlim=bounds[0], ylim=bounds[1], xlabel=names[0], ylabel=names[1])


def _across_the_axes(axes: Axes, layers: list[_Layer], bounds: Floats, names: list[str]) -> None:
    # A line runs level for a short way at each axis, so that it shows even with one axis.
    across = np.add.outer(range(len(bounds)), (-0.2, 0.2)).ravel()
    for layer in layers:
        name, shown = _sampled(layer, _MOST_LINES)
        heights = ((shown - bounds[:, 0]) / np.ptp(bounds, axis=1)).repeat(2, axis=1)
        lines = [np.column_stack([across, each]) for each in heights]
        axes.add_collection(
            LineCollection(lines, color=layer.colour, lw=layer.thickness, label=name)
        )
    axes.set(xlim=(-0.5, len(bounds) - 0.5), xlabel="axis of the box")
    axes.set(ylim=(0, 1), ylabel="place between the bounds")
    axes.set_yticks([0, 0.5, 1], ["low", "middle", "high"])
    if 0 < len(names) <= _MOST_NAMED:
        style.mark_places(axes.xaxis, names, axes.figure.bbox.width / axes.figure.dpi - 1)
    else:
        axes.locator_params("x", integer=True, min_n_ticks=1)


def _sampled(layer: _Layer, most: int) -> tuple[str, Floats]:
    """At most so many of a layer's points, and a name that says so."""
    every = math.ceil(len(layer.points) / most)
    name = f"{layer.name}, 1 in {every:,}" if every > 1 else layer.name
    return name, layer.points[::every]


def _active_points(run: Run) -> tuple[Floats, Floats]:
    """The points on which honest agents became active, and those that they held at the halt."""
    earlier, last = pl.Series(), pl.Series()
    if run.log and run.log.has("changes"):
        held = next(run.log.holdings([run.result.time]))
        faulty = run.log.events("faulty")["agent"].to_list()
        placed = run.log.events("activate").filter(~pl.col("agent").is_in(faulty))
        latest = placed.unique("agent", keep="last", maintain_order=True)
        earlier, last = placed["point"], latest.filter(held[latest["agent"]] >= 0)["point"]
    elif run.result.agents is not None:
        last = run.result.agents.filter("active")["point"]
    return _as_rows(earlier), _as_rows(last)


def _as_rows(column: pl.Series) -> Floats:
    if column.is_empty():
        return np.empty(0)
    return column.explode().to_numpy().reshape(len(column), -1)
