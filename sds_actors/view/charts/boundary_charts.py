"""The figures of a boundary: where each cell crosses, and the values that its search tried."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from sds_actors.view.answers import boundary_measure
from sds_actors.view.charts import panels as frame
from sds_actors.view.charts.cells import Cells, Choice, Estimates, numbers, select
from sds_actors.view.charts.estimates import draw_estimates, level_axis, offset, without
from sds_actors.view.charts.panels import Key, Line, Sheet
from sds_actors.view.charts.style import BLUE, GREY, INK, PALE, Look, label

_NEAR = 1.5  # widths of the crossing's interval, to each side of it


def crossings(cells: Cells, found: pl.DataFrame, panels: Sequence[Choice], width: float) -> Sheet:
    """Each cell's crossing, with its interval. `found` is the boundary's table."""
    sheet = Sheet(panels, width, [3.0])
    key, every = Key(cells, cells.hue), np.concatenate(Estimates.of(found, "value"))
    for (axes,), panel in zip(sheet.stacks, panels, strict=True):
        axes.set_ylim(*frame.padded(np.nanmin(every), np.nanmax(every)))
        axes.set_ylabel(label(frame.setting_title(cells.searched)))
        axes.grid(axis="y", color=PALE)
        places, step = frame.setting_axis(axes, cells, panel, sheet.panel_width)
        for line, apart in offset(key.lines_in(axes, panel)):
            own = select(found, panel | line.choice)
            draw_estimates(axes, places + apart * step, Estimates.of(own, "value"), line, key)
    key.account_for(without(found, "value"), cells.hue or cells.across)
    return key.finish(sheet)


def searches(cells: Cells, found: pl.DataFrame, panels: Sequence[Choice], width: float) -> Sheet:
    """For each cell, the measure at the values that were tried: near the crossing, and at all."""
    asked, measure = cells.sweep.questions["boundary"], boundary_measure(cells.sweep)
    tried = cells.summary.drop_nulls(asked["setting"])
    heights = [2.5, 1.1, 1.1] if frame.shows_level(measure, tried) else [2.5, 1.1]
    sheet = Sheet(panels, width, heights, same_x=False)
    line, mark = Line({}, None, INK, "."), dict[str, Any](lw=1, ls="--")
    key, (start, end) = Key(cells), sorted(asked["between"])
    key.explain("a value tried", {"color": INK, "marker": ".", "ls": ""})
    key.explain("the mark to cross", mark)
    for (near, whole, *strips), panel in zip(sheet.stacks, panels, strict=True):
        own, answer = select(tried, panel), select(found, panel).row(0, named=True)
        values = numbers(own, asked["setting"])
        for axes in (near, whole, *strips):
            axes.set_xlim(*frame.padded(start, end))
        for axes in (near, whole):
            frame.measure_axis(axes, "y", measure, tried)
            draw_estimates(axes, values, Estimates.of(own, measure.name), line, key)
            axes.axhline(asked["at"], color=GREY, **mark)
        whole.set_ylabel("all values")
        for strip in strips:
            level_axis(strip)
            draw_estimates(strip, values, Estimates.of(own, "level"), line, Key(cells))
        [whole, *strips][-1].set_xlabel(label(frame.setting_title(asked["setting"])))
        if answer["value"] is not None:
            low, high = answer["value_low"], answer["value_high"]
            reach = _NEAR * (high - low)
            near.set_xlim(*frame.padded(max(low - reach, start), min(high + reach, end)))
            near.locator_params("x", nbins=5)
            look: Look = {"color": BLUE, "alpha": 0.25, "lw": 0}
            near.axvspan(low, high, label="the crossing's interval", **look)
            whole.axvspan(*near.get_xlim(), color=PALE, zorder=0, label="enlarged above")
    return key.finish(sheet)
