"""The frame of a sweep's figure: a panel for each combination of the settings left over."""

import textwrap
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure

from sds_actors.study.labels import CASE
from sds_actors.view.charts.cells import PANELS, Cell, Cells, spoken, titled
from sds_actors.view.charts.style import COLOURS, LETTERS_PER_INCH, add_axes, blank, label


def panels(
    cells: Cells, width: float, height: float
) -> tuple[Figure, list[tuple[Axes, list[list[Cell]]]]]:
    shown = cells.panels[:PANELS]
    figure, drawn = lay_out(shown, width, height)
    return figure, list(zip(drawn, map(cells.table, shown), strict=True))


def lay_out(shown: list[dict[str, Any]], width: float, height: float) -> tuple[Figure, list[Axes]]:
    columns = 2 if len(shown) > 1 and width > 6 else 1
    rows = -(-len(shown) // columns)
    figure = blank(width, rows * (height + 0.2 * len(shown[0])))
    for place, panel in enumerate(shown, 1):
        title = (
            textwrap.fill(f"{titled(name)}: " * (name != CASE) + label(spoken(value), 38), 40)
            for name, value in panel.items()
        )
        add_axes(figure, rows, columns, place).set_title("\n".join(title), fontsize=9.5)
    return figure, figure.axes


def spread(count: int) -> list[int]:
    """The places of as many series as there are colours."""
    return sorted(set(np.linspace(0, count - 1, len(COLOURS)).round().astype(int).tolist()))


def panel_width(figure: Figure) -> float:
    width = figure.get_figwidth()
    return width / 2 if len(figure.axes) > 1 and width > 6 else width


def mark_values(axis: Axis, values: list[Any], inches: float) -> None:
    """Label the places 0, 1, ... with grid values, as many and as upright as there is room for."""
    names = [label(spoken(value), 36) for value in values]
    is_across = axis.axis_name == "x"  # type: ignore[attr-defined]
    room = int(inches * LETTERS_PER_INCH / len(names)) - 1 if is_across else 16
    names = [
        textwrap.fill(name, max(room, 16 * (room < 7)), break_long_words=False) for name in names
    ]
    is_tight = is_across and max(len(line) for name in names for line in name.split("\n")) > room
    step = int(len(names) / (inches * 4.5)) + 1 if is_tight or not is_across else 1
    axis.set_ticks(range(0, len(names), step), names[::step], rotation=90 if is_tight else 0)
