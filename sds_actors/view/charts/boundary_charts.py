"""The figures of a boundary: where each cell crosses, and the values that its search tried."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from sds_actors.view.answers import boundary_measure
from sds_actors.view.charts import panels as frame
from sds_actors.view.charts.cells import Cells, Choice, Estimates, numbers, select
from sds_actors.view.charts.estimates import (
    Key,
    draw_estimates,
    label_only_the_lowest,
    measure_sheet,
    offsets,
)
from sds_actors.view.charts.panels import Line, Sheet
from sds_actors.view.charts.style import GREY, INK, PALE, Look, label


def crossings(cells: Cells, found: pl.DataFrame, panels: Sequence[Choice], width: float) -> Figure:
    """Each cell's crossing, with its interval. `found` is the boundary's table."""
    sheet = Sheet(panels, width, [3.0])
    lines, title = frame.lines_of(cells, cells.hue)
    key, every = Key(lines, title), np.concatenate(Estimates.of(found, "value"))
    for (axes,), panel in zip(sheet.stacks, panels, strict=True):
        axes.set_ylim(*frame.padded(np.nanmin(every), np.nanmax(every)))
        axes.set_ylabel(label(frame.setting_title(cells.searched)))
        axes.grid(axis="y", color=PALE)
        places, step = frame.setting_axis(axes, cells, sheet.panel_width)
        for line, apart in zip(lines, offsets(len(lines)), strict=True):
            own = select(found, panel | line.choice)
            draw_estimates(axes, places + apart * step, Estimates.of(own, "value"), line, key)
    key.draw(sheet.figure)
    return sheet.figure


def searches(cells: Cells, found: pl.DataFrame, panels: Sequence[Choice], width: float) -> Figure:
    """A panel for each cell, with the measure at every value that its search tried."""
    asked, measure = cells.sweep.questions["boundary"], boundary_measure(cells.sweep)
    tried = cells.summary.drop_nulls(asked["setting"])
    sheet = measure_sheet(cells, measure, tried, panels, width)
    line = Line({}, "a value tried", INK, ".")
    key = Key([line])
    for stack, panel in zip(sheet.stacks, panels, strict=True):
        own, answer = select(tried, panel), select(found, panel).row(0, named=True)
        values = numbers(own, asked["setting"])
        for axes in stack:
            axes.set_xlim(*frame.padded(*sorted(asked["between"])))
            axes.set_xlabel(label(frame.setting_title(asked["setting"])))
        label_only_the_lowest(stack)
        draw_estimates(stack[0], values, Estimates.of(own, measure.name), line, key)
        for strip in stack[1:]:
            draw_estimates(strip, values, Estimates.of(own, "level"), line, Key())
        mark: Look = {"lw": 1, "ls": "--"}
        stack[0].axhline(asked["at"], color=GREY, **mark)
        key.explain("the mark to cross", mark)
        if answer["value"] is not None:
            ends = answer["value_low"], answer["value_high"]
            look: Look = {"color": GREY, "alpha": 0.45, "lw": 1}
            stack[0].axvspan(*ends, label="the crossing's interval", **look)
    key.draw(sheet.figure)
    return sheet.figure
