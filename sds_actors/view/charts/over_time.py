"""A sweep's figures with time across: the mean activation, and the share of runs converged."""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from sds_actors.study.statistics import share
from sds_actors.view.charts import panels as frame
from sds_actors.view.charts import style
from sds_actors.view.charts.cells import Cells, Choice, Estimates, numbers, select
from sds_actors.view.charts.panels import Line, Sheet
from sds_actors.view.charts.style import GREY, Look
from sds_actors.view.words import percent

_MOST_STEPS = 300  # of a curve


def line_setting(cells: Cells) -> str | None:
    """The setting whose values share a panel: the one that is compared, or else the main one."""
    return cells.hue if cells.is_hue_asked or cells.across is None else cells.across


def mean_curves(
    cells: Cells, curves: pl.DataFrame, panels: Sequence[Choice], width: float
) -> Figure:
    def draw(axes: Axes, choice: Choice, line: Line) -> None:
        curve = select(curves, choice)
        time, mean = numbers(curve, "time"), Estimates.of(curve, "activation")
        axes.plot(time, mean.value, color=line.colour, lw=1.4, label=line.name)
        axes.fill_between(time, mean.low, mean.high, **_band(cells, line))
        if curve["predicted_activation"].count():
            axes.plot(time, curve["predicted_activation"], color=line.colour, lw=1, ls="--")

    end = numbers(curves, "time").max(initial=0)
    sheet, title = _over_time(cells, panels, width, end, "mean activation", draw)
    if any(select(curves, panel)["predicted_activation"].count() for panel in panels):
        sheet.figure.axes[0].plot([], [], color=GREY, lw=1, ls="--", label="theory")
    style.legend(sheet.figure, title)
    return sheet.figure


def converged_by(cells: Cells, panels: Sequence[Choice], width: float) -> Figure:
    """The share of runs that have converged by each time, up to the first that was cut off."""
    latest = numbers(cells.runs.drop_nulls("converged_at"), "converged_at").max(initial=0)
    end = 1.05 * latest or numbers(cells.runs, "time").max(initial=0)
    cut_off = "earliest_convergence" if cells.sweep.terms else "time"

    def draw(axes: Axes, choice: Choice, line: Line) -> None:
        runs = select(cells.runs, choice)
        times = np.sort(runs["converged_at"].drop_nulls().to_numpy())
        known_until = numbers(runs.filter(converged=False), cut_off).min(initial=end)
        steps = np.unique([0, *times[times < known_until], known_until])
        steps = steps[np.unique(np.linspace(0, len(steps) - 1, _MOST_STEPS).astype(int))]
        counts = times.searchsorted(steps, "right")
        value, low, high = np.array([share(count, len(runs)) for count in counts], float).T
        axes.step(steps, value, where="post", color=line.colour, lw=1.4, label=line.name)
        axes.fill_between(steps, low, high, step="post", **_band(cells, line))

    levels, title = frame.levels(cells.table), "share of runs that have converged"
    if terms := cells.sweep.terms:
        levels, title = (
            set(),
            f"share of runs that have reached\n{terms.share}, and hold it at {terms.at}",
        )
    elif len(levels) == 1:
        title += f"\nto a level of {min(levels)}"
    sheet, legend_title = _over_time(cells, panels, width, end, title, draw)
    if len(levels) > 1:
        for (axes,), panel in zip(sheet.stacks, panels, strict=True):
            _list_levels(axes, cells, panel)
    style.legend(sheet.figure, legend_title)
    return sheet.figure


def _band(cells: Cells, line: Line) -> Look:
    """The more bands a panel has, the fainter they are, so that together they hide no line."""
    lines, _ = frame.lines_of(cells, line_setting(cells))
    return {"color": line.colour, "alpha": 0.4 / (1 + len(lines)), "lw": 0}


def _list_levels(axes: Axes, cells: Cells, panel: Choice) -> None:
    """Beside a panel, the level that each of its lines reached."""
    lines, _ = frame.lines_of(cells, line_setting(cells))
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
    cells: Cells,
    panels: Sequence[Choice],
    width: float,
    end: float,
    title: str,
    draw: Callable[[Axes, Choice, Line], None],
) -> tuple[Sheet, str | None]:
    """Has `draw` draw each cell. Gives the panels, and the title for their legend."""
    sheet = Sheet(panels, width, [3.0])
    lines, legend_title = frame.lines_of(cells, line_setting(cells))
    for (axes,), panel in zip(sheet.stacks, panels, strict=True):
        for line in lines:
            draw(axes, panel | line.choice, line)
        style.time_axis(axes, end)
        style.share_axis(axes, title)
    return sheet, legend_title
