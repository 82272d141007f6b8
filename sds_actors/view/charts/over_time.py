"""A sweep's figures with time across: its mean curves, and the share of runs converged."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import FixedLocator, NullLocator

from sds_actors.study.statistics import share
from sds_actors.view import answers
from sds_actors.view.charts import panels as frame
from sds_actors.view.charts import style
from sds_actors.view.charts.cells import Cells, Choice, Estimates, numbers, select
from sds_actors.view.charts.panels import Draw, Key, Sheet
from sds_actors.view.charts.style import INK, Floats, Look
from sds_actors.view.words import number, percent

_MOST_STEPS = 300  # of a curve
_STEEP = 12  # a rise within this fraction of a linear axis cannot be read
_LEAST_MOVE = 0.1  # of a curve that has a rise or a fall to read


class _Curve(NamedTuple):
    """One cell's share over time. It has no times if the cell has no run."""

    time: Floats
    share: Estimates
    theory: Floats


class _Curves:
    """A curve for each cell. A page draws its panels one by one, but surveys the cells once."""

    def __init__(self, cells: Cells, of: Callable[[Choice], _Curve]) -> None:
        self.cells, self.of = cells, of

    @cached_property
    def survey(self) -> tuple[float, list[Choice]]:
        """The time of the fastest rise or fall, and the cells that have no curve."""
        every = [(cell, self.of(cell)) for cell in self.cells.panels()]
        fastest = min(_time_to_move(curve) for _, curve in every)
        return fastest, [cell for cell, curve in every if not len(curve.time)]


def line_setting(cells: Cells) -> str | None:
    """The setting whose values share a panel: the one that is compared, or else the main one."""
    return cells.hue if cells.is_hue_asked or cells.across is None else cells.across


def mean_curves(cells: Cells, curves: pl.DataFrame, column: str) -> Draw:
    """A column of curves.csv. That of the best has the terms marked."""

    def curve_of(cell: Choice) -> _Curve:
        own = select(curves, cell)
        theory = numbers(own, f"predicted_{column}")
        return _Curve(numbers(own, "time"), Estimates.of(own, column), theory)

    every, terms = _Curves(cells, curve_of), cells.sweep.terms if column == "best" else None

    def draw(panels: Sequence[Choice], width: float) -> Sheet:
        if terms is None:
            end = numbers(curves, "time").max(initial=0)
            title = "mean activation" if column == "activation" else "largest cluster"
            sheet, key = _over_time(every, panels, width, end, title)
            return key.finish(sheet)
        title = "largest cluster" if answers.stands_in(cells.sweep) else "the best's share"
        sheet, key = _over_time(every, panels, width, terms.deadline, title)
        line: Look = {"color": INK, "lw": 0.9, "ls": "--"}
        deadline: Look = line | {"ls": ":"}
        for (axes,) in sheet.stacks:
            axes.axhline(terms.line, gid="line", **line)
            axes.axvline(terms.deadline, gid="deadline", clip_on=False, **deadline)
        key.explain(f"the line, {terms.share}", line)
        key.explain(f"the deadline, {terms.at}", deadline)
        return key.finish(sheet)

    return draw


def converged_by(cells: Cells) -> Draw:
    """The share of runs that have converged by each time, up to the first that was cut off."""
    latest = numbers(cells.runs.drop_nulls("converged_at"), "converged_at").max(initial=0)
    end = 1.05 * latest or numbers(cells.runs, "time").max(initial=0)
    cut_off = "earliest_convergence" if cells.sweep.terms else "time"

    def curve_of(cell: Choice) -> _Curve:
        runs = select(cells.runs, cell)
        times = np.sort(runs["converged_at"].drop_nulls().to_numpy())
        known_until = numbers(runs.filter(converged=False), cut_off).min(initial=end)
        steps = np.unique([0, *times[times < known_until], known_until] if len(runs) else [])
        steps = steps[np.unique(np.linspace(0, len(steps), _MOST_STEPS).astype(int))[:-1]]
        shares = [share(count, len(runs)) for count in times.searchsorted(steps, "right")]
        value, low, high = np.array(shares, float).reshape(-1, 3).T
        unknown = np.full(len(steps), np.nan)
        return _Curve(steps, Estimates(value, low, high, unknown), unknown)

    levels, title = frame.levels(cells.table), "share of runs converged"
    if terms := cells.sweep.terms:
        levels = set()
        title = f"share of runs that have reached\n{terms.share}, and hold it at {terms.at}"
    elif len(levels) == 1:
        title += f"\nto a level of {min(levels)}"
    every = _Curves(cells, curve_of)

    def draw(panels: Sequence[Choice], width: float) -> Sheet:
        sheet, key = _over_time(every, panels, width, end, title, in_steps=True)
        if len(levels) > 1:
            for (axes,), panel in zip(sheet.stacks, panels, strict=True):
                _list_levels(axes, cells, panel)
        return key.finish(sheet)

    return draw


def _list_levels(axes: Axes, cells: Cells, panel: Choice) -> None:
    """Beside a panel, the level that each of its lines reached."""
    if names := axes.get_legend():  # of a batch
        axes.add_artist(names).set_clip_on(False)
    lines = frame.lines_of(cells, line_setting(cells), panel)
    reached = [select(cells.table, panel | line.choice)["level"].item() for line in lines]
    axes.legend(
        [Line2D([], [], color=line.colour, lw=2) for line in lines],
        ["none" if level is None else percent(level, 0) for level in reached],
        title="level",
        loc="upper left",
        bbox_to_anchor=(1, 1),
        frameon=False,
        fontsize=9,
        title_fontsize=9,
        handlelength=1,
        labelspacing=0.3,
        borderaxespad=0,
    )


def _over_time(
    curves: _Curves,
    panels: Sequence[Choice],
    width: float,
    end: float,
    title: str,
    in_steps: bool = False,
) -> tuple[Sheet, Key]:
    cells, (fastest, missing) = curves.cells, curves.survey
    sheet, setting = Sheet(panels, width, [min(0.7 * width + 0.3, 3.2)]), line_setting(cells)
    key = Key(cells, setting, marker="", ls="-")
    for (axes,), panel in zip(sheet.stacks, panels, strict=True):
        lines = key.lines_in(axes, panel)
        # Each is thinner than the one before, so that it leaves a rim of one that it covers.
        for line, thickness in zip(lines, np.geomspace(2.1, 1.0, len(lines)), strict=True):
            time, (value, low, high, _), theory = curves.of(panel | line.choice)
            look: Look = {"color": line.colour, "gid": line.name, "lw": thickness}
            axes.plot(time, value, ds="steps-post" if in_steps else "default", **look)
            # The more bands a panel has, the fainter they are, so that together they hide no line.
            band: Look = {"color": line.colour, "alpha": 0.4 / (1 + len(lines)), "lw": 0}
            axes.fill_between(time, low, high, step="post" if in_steps else None, **band)
            if np.isfinite(theory).any():
                axes.plot(time, theory, color=line.colour, lw=1, ls="--")
                key.explain("theory", {"lw": 1, "ls": "--"})
            if len(time) and time[-1] < 0.9 * end:
                axes.plot(time[-1], value[-1], "o", ms=3, color=line.colour)
                key.explain("not known from here on", {"marker": "o", "ms": 3, "ls": ""})
        _time_axis(axes, end, fastest, sheet.panel_width)
        style.share_axis(axes, title)
    key.account_for(pl.DataFrame(missing), setting if missing and setting in missing[0] else None)
    return sheet, key


def _time_to_move(curve: _Curve) -> float:
    """When it has made most of its rise or fall; infinity if it has neither."""
    moved = np.abs(curve.share.value - curve.share.value[:1])
    if moved.max(initial=0) < _LEAST_MOVE:
        return np.inf
    return float(curve.time[np.argmax(moved >= 0.9 * moved.max())])


def _time_axis(axes: Axes, end: float, fastest: float, inches: float) -> None:
    """Linear, unless that would squeeze the fastest rise. Then it is logarithmic from there on."""
    style.time_axis(axes, end)
    if fastest * _STEEP < end:
        turn = 10 ** np.floor(np.log10(fastest))
        decades = np.log10(end / turn)
        steps = (1, 2, 5) if inches > 1.1 * (decades + 1) else (1,)
        ticks = [turn * step * 10**power for power in range(int(decades) + 1) for step in steps]
        axes.set_xscale("symlog", linthresh=turn, linscale=0.6)
        axes.xaxis.set(major_locator=FixedLocator([0, *ticks]), minor_locator=NullLocator())
        axes.xaxis.set_major_formatter(frame.PLAIN)
        axes.set_xlabel(f"time (logarithmic after {number(turn)})")
