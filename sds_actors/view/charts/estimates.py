"""A sweep's estimates with their intervals: a measure against a setting, or against another.

Every cell is drawn or accounted for. A censored median is an arrow at the least that it can be,
or stands in a strip beside the axis. An interval with no upper end runs off the chart, and the
legend counts the cells with no value.
"""

from collections.abc import Iterator, Sequence
from itertools import count

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba

from sds_actors.study.measures import Measure
from sds_actors.view.charts import panels as frame
from sds_actors.view.charts.cells import (
    MOST_LOOKS,
    Cells,
    Choice,
    Estimates,
    is_numeric,
    numbers,
    select,
)
from sds_actors.view.charts.panels import Key, Line, Sheet
from sds_actors.view.charts.style import PALE, PAPER, Flags, Floats, Look
from sds_actors.view.words import percent

_HEIGHT, _LEVEL_HEIGHT = 3.0, 0.9  # inches
_BESIDE: Look = {"textcoords": "offset points", "fontsize": 7.5, "in_layout": False}


def by_setting(cells: Cells, measure: Measure, panels: Sequence[Choice], width: float) -> Sheet:
    """A measure against `cells.across`, with theory's value beside each cell that has one."""
    heights = [_HEIGHT, _LEVEL_HEIGHT] if frame.shows_level(measure, cells.table) else [_HEIGHT]
    sheet = Sheet(panels, width, heights)
    key = Key(cells, cells.hue)
    is_joined = cells.across is not None and is_numeric(cells.grid[cells.across])
    for stack, panel in zip(sheet.stacks, panels, strict=True):
        frame.measure_axis(stack[0], "y", measure, cells.table)
        for strip in stack[1:]:
            level_axis(strip)
            stack[0].tick_params(labelbottom=False)
        for axes in stack:
            places, step = frame.setting_axis(axes, cells, panel, sheet.panel_width)
        if stack[1:]:
            stack[0].set_xlabel("")
        lines = key.lines_in(stack[-1], panel)
        drawn = [(line, places + apart * step) for line, apart in offset(lines)]
        if cells.across and not (cells.hue or is_joined):  # as they look in the curves
            lines = frame.lines_of(cells, cells.across, panel)
            drawn = list(zip(lines, places[:, None], strict=True))
        for line, x in drawn:
            own = select(cells.table, panel | line.choice)
            draw_estimates(stack[0], x, Estimates.of(own, measure.name), line, key, is_joined)
            # Theory is never joined up, since it may have a collapse between two cells.
            predicted: Look = {"marker": "_", "ms": 13, "mew": 1.2, "ls": "", "zorder": 1.5}
            _mark(stack[0], key, "theory", x, numbers(own, measure.predicted), line, predicted)
            for strip in stack[1:]:
                draw_estimates(strip, x, Estimates.of(own, "level"), line, Key(cells), is_joined)
    key.account_for(without(cells.table, measure.name), cells.hue or cells.across)
    return key.finish(sheet)


def level_axis(strip: Axes) -> None:
    """For a strip below a chart of times, where the cells differ in the level that they reach."""
    strip.set(ylabel="level\nreached", ylim=(-0.1, 1.1), yticks=[0, 0.5, 1])
    strip.yaxis.set_major_formatter(frame.PERCENT)
    strip.grid(axis="y", color=PALE)


def without(table: pl.DataFrame, *names: str) -> pl.DataFrame:
    """The rows that have no place for one of these estimates."""
    return table.filter(np.isnan(sum(Estimates.of(table, name).places for name in names)))


def offset(lines: list[Line]) -> Iterator[tuple[Line, float]]:
    """By how many steps each line stands aside, so that none hides another's intervals."""
    for at, line in enumerate(lines):
        yield line, (at - (len(lines) - 1) / 2) * min(1, 5 / len(lines))


def draw_estimates(
    axes: Axes, x: Floats, y: Estimates, line: Line, key: Key, is_joined: bool = False
) -> None:
    look: Look = {"color": line.colour, "marker": line.marker, "ms": 5, "lw": 1.1}
    axes.plot(x, y.value, ls="-" if is_joined else "", **look)
    _draw_intervals(axes, "y", x, y, line, key)
    _mark_censored(axes, x, y, line, key)


def by_measure(cells: Cells, measure: Measure, panels: Sequence[Choice], width: float) -> Sheet:
    """A measure against `cells.x_measure`. A line joins the values of `cells.across`.

    A cell whose median across is censored has no place on that axis, so it gets one in a strip.
    """
    other = cells.x_measure
    assert other is not None
    sheet = Sheet(panels, width, [3.2])
    key = Key(cells, cells.hue, marker="", ls="-") if cells.across else Key(cells, cells.hue)
    shapes = frame.lines_of(cells, cells.across, {})
    for shape in shapes[:MOST_LOOKS]:  # they repeat from there on
        for each in shape.choice.items():
            key.explain(frame.setting_at(*each), {"marker": shape.marker, "ls": ""})
    needs_levels = any(frame.shows_level(each, cells.table) for each in (other, measure))
    is_censored = Estimates.of(cells.table, other.name).is_censored
    sheet.figure.set_layout_engine("constrained", w_pad=0.15)  # or it cuts the strip's edge off
    for (axes,), panel in zip(sheet.stacks, panels, strict=True):
        frame.measure_axis(axes, "x", other, cells.table.filter(~is_censored))
        frame.measure_axis(axes, "y", measure, cells.table)
        censored = len(select(cells.table.filter(is_censored), panel))
        strip, lanes = _strip(axes, censored) if is_censored.any() else axes, count()
        lines = key.lines_in(axes, panel)
        # Each is smaller than the one before, so that it leaves a rim of one that it covers.
        for line, size in zip(lines, np.geomspace(9, 5, len(lines)), strict=True):
            own = select(cells.table, panel | line.choice)
            axes.plot(numbers(own, other.name), numbers(own, measure.name), line.colour, lw=1.4)
            for shape, cell in zip(shapes, own.iter_slices(1), strict=True):
                x, y = Estimates.of(cell, other.name), Estimates.of(cell, measure.name)
                look = line._replace(marker=shape.marker) if cells.across else line
                if x.is_censored.item():
                    within, place = strip, np.array([next(lanes)], float)
                else:
                    within, place = axes, x.value
                    _draw_intervals(axes, "x", y.places, x, line, key, alpha=0.25)
                within.plot(place, y.value, color=look.colour, marker=look.marker, ms=size, ls="")
                _draw_intervals(within, "y", place, y, line, key, alpha=0.25)
                _mark_censored(within, place, y, look, key, x.is_partly_censored, size)
                if needs_levels and (level := cell["level"].item()):
                    within.annotate(percent(level, 0), (*place, *y.places), (4, -10), **_BESIDE)
    if needs_levels:
        key.explain("beside each point: the level reached", {"ls": ""})
    key.account_for(without(cells.table, other.name, measure.name), cells.hue)
    return key.finish(sheet)


def _strip(axes: Axes, lanes: int) -> Axes:
    """To the right of a panel, with room for so many cells side by side."""
    strip = axes.inset_axes((1.03, 0, 0.3, 1), sharey=axes, facecolor=to_rgba(PALE, 0.5))
    strip.set(xlim=(-1, lanes), xticks=[], xlabel="censored")
    strip.tick_params(left=False, labelleft=False, which="both")
    strip.spines[:].set_visible(False)
    return strip


def _draw_intervals(
    axes: Axes,
    which: str,
    along: Floats,
    estimates: Estimates,
    line: Line,
    key: Key,
    alpha: float = 0.7,
) -> None:
    """Bars that run along the axis "x" or "y", at the places `along` the other one."""
    draw, edge = (axes.vlines, axes.get_ylim()) if which == "y" else (axes.hlines, axes.get_xlim())
    is_open = np.isnan(estimates.high) & np.isfinite(estimates.at_least)
    high = np.where(is_open, estimates.places, estimates.high)
    draw(along, estimates.low, high, line.colour, lw=1.1, alpha=alpha)
    if is_open.any():
        draw(along[is_open], high[is_open], edge[1], line.colour, ":", lw=1.1, alpha=alpha)
        key.explain("interval with no upper end", {"ls": ":", "lw": 1.1})


def _mark_censored(
    axes: Axes,
    x: Floats,
    y: Estimates,
    line: Line,
    key: Key,
    is_hollow: Flags | bool = False,
    size: float = 5.5,
) -> None:
    hollow: Look = {"marker": line.marker, "mfc": PAPER, "ms": size, "ls": ""}
    arrow: Look = {"marker": r"$\uparrow$", "ms": 10, "mew": 0.3, "ls": ""}
    for name, is_marked, look in (
        ("some runs censored", y.is_partly_censored | is_hollow, hollow),
        ("censored: at least this", y.is_censored, arrow),
    ):
        _mark(axes, key, name, x, np.where(is_marked, y.places, np.nan), line, look)


def _mark(axes: Axes, key: Key, name: str, x: Floats, y: Floats, line: Line, look: Look) -> None:
    """Draw a special mark wherever it has a place, and explain it if it has any."""
    if np.isfinite(x + y).any():
        axes.plot(x, y, color=line.colour, gid=name, **look)
        key.explain(name, look | {"marker": "o", "ms": 5.5} if "mfc" in look else look)
