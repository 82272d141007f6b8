"""What a sweep's figures have in common: panels, titles, colours and the scales of axes.

A page draws each panel as a figure of its own. So a scale is always worked out from all the cells,
and never left to matplotlib, which would see only those of one panel.
"""

import math
import textwrap
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, to_hex
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, NullFormatter, NullLocator

from sds_actors.study.cell_labels import CASE, Label
from sds_actors.study.measures import TIME_UNIT, Measure
from sds_actors.view.answers import spoken
from sds_actors.view.charts import style
from sds_actors.view.charts.cells import MOST_LOOKS, Cells, Choice, Estimates, is_numeric, numbers
from sds_actors.view.charts.style import COLOURS, GREY, INK, MARKERS, PALE, Floats, Look, label
from sds_actors.view.words import counted, number, percent

_PALETTE = (*COLOURS, "#8c564b", "#6f4be8", "#9aa60f", "#d6226f", "#17a8b5", "#8a8a8a")
_WIDE_RANGE = 10  # the ratio of values from which an axis may be logarithmic
_TICK_WIDTH, _NAMES_HEIGHT = 0.35, 1.4  # inches
# Colours for values in order. All of them show on a light page and on a dark one.
_RAMP = LinearSegmentedColormap.from_list("ramp", ["#6f4be8", "#d63c8f", "#f5b024"])
PLAIN = FuncFormatter(lambda value, _: spoken(value))
PERCENT = FuncFormatter(lambda value, _: f"{number(100 * value)}%")

_SETTINGS = {
    "agents": "number of agents",
    "clock.kind": "clock",
    "halt.max_time": f"time limit ({TIME_UNIT})",
    "network.churn.spell": f"spell of churn ({TIME_UNIT})",
    "network.churn.up": "share of time that an agent is up",
    "network.latency": f"latency ({TIME_UNIT})",
    "network.links.spell": f"spell of a link ({TIME_UNIT})",
    "network.links.up": "share of time that a link is up",
    "network.loss": "chance that a message is lost",
    "network.service.time": f"time to serve a question ({TIME_UNIT})",
    "network.topology": "topology",
    "network.topology.attach": "links of each newcomer",
    "network.topology.degree": "neighbours per agent",
    "network.topology.range": "radio range",
    "network.topology.rewire": "chance of rewiring",
    "network.topology.speed": "speed (distance per unit of time)",
    "problem.background": "background score",
    "problem.scores": "scores of the matches",
    "problem.size": "number of mappings",
    "protocol.on_timeout": "action on a timeout",
    "protocol.relate": "relate rule",
    "protocol.tests": "tests in each cycle",
    "protocol.timeout": f"timeout ({TIME_UNIT})",
    "protocol.variant": "variant",
    "start.active": "agents active at the start",
    "start.share": "share active at the start",
}


def setting_title(setting: str | None) -> str:
    """A common setting in words, with its unit. Any other goes by its own name."""
    if setting is None:
        return "all runs"
    if setting.startswith("protocol.variant."):
        return setting.removeprefix("protocol.variant.").replace(".", " ")
    return _SETTINGS.get(setting, setting)


def setting_at(setting: str, value: object) -> str:
    """Such as `loss: 0.2`, for where a long title has no room. A case's name says it all."""
    title = setting_title(setting)
    if len(title) > 20:
        title = setting.removeprefix("network.").replace(".", " ")
    return (
        label(spoken(value), 38)
        if setting == CASE
        else f"{label(title)}: {label(spoken(value), 38)}"
    )


def measure_title(measure: Measure, table: pl.DataFrame) -> str:
    """With its unit, and with the level if it needs one and all cells have the same."""
    title = label(measure.label)
    if measure.has_own_level and len(reached := levels(table)) == 1:
        title += f", to a level of {reached.pop()}"
    title = textwrap.fill(title, 32)
    if measure.unit not in measure.label:
        title += f"\n({measure.unit})"
    return title


def levels(table: pl.DataFrame) -> set[str]:
    """The levels that these cells reached, to the nearest percent. A threshold of 0 sets none."""
    return {percent(level, 0) for level in table["level"] if level}


def shows_level(measure: Measure, table: pl.DataFrame) -> bool:
    """Must a chart of this measure show each cell's level, since the cells differ in it?"""
    return measure.has_own_level and len(levels(table)) > 1


class Sheet:
    """A figure with its panels. Each panel is a stack of axes, one for each of `heights`.

    It has no legend yet, since a page gives one legend to the sheets of all the panels.
    """

    def __init__(
        self, panels: Sequence[Choice], width: float, heights: Sequence[float], same_x: bool = True
    ) -> None:
        self.legend_title: str | None = None
        columns = max(min(len(panels), int(width / 3.6)), 1)
        rows = math.ceil(len(panels) / columns)
        titles = [_panel_title(panel, width / columns) for panel in panels]
        title_lines = max(len(title.splitlines()) for title in titles)
        has_batch = any(isinstance(value, list) for value in panels[0].values())
        height = sum(heights) + 0.2 * title_lines + _NAMES_HEIGHT * has_batch
        self.figure: Figure = style.blank(width, rows * height)
        self.panel_width = width / columns - 0.9  # about that of its axes, in inches
        self.stacks: list[list[Axes]] = []
        grid = self.figure.add_gridspec(
            rows * len(heights), columns, height_ratios=[*heights] * rows
        )
        for place, title in enumerate(titles):
            row, column = divmod(place, columns)
            stack = []
            for depth in range(len(heights)):
                first = self.stacks[0][depth] if self.stacks and not has_batch else None
                spot = grid[row * len(heights) + depth, column]
                axes = self.figure.add_subplot(spot, sharex=first if same_x else None, sharey=first)
                stack.append(style.styled(axes))
            stack[0].set_title(title, fontsize=9.5)
            self.stacks.append(stack)


Draw = Callable[[Sequence[Choice], float], Sheet]  # some panels of a figure, at a width


def _panel_title(panel: Choice, inches: float) -> str:
    room = int((inches - 0.8) * 12)
    fixed = (setting_at(*each) for each in panel.items() if not isinstance(each[1], list))
    return "\n".join(textwrap.fill(line, room) for line in fixed)


class Line(NamedTuple):
    """The cells that have one value of a setting, and how they look."""

    choice: Choice
    name: str | None
    colour: str
    marker: str


def lines_of(cells: Cells, setting: str | None, panel: Choice) -> list[Line]:
    """A line for every value of a setting in a panel.

    Numbers take the usual colours only as `hue`, so that each colour stands for one value in all
    the figures. Otherwise their colours run in order, so a legend need not name them all.
    """
    if setting is None:
        return [Line({}, None, INK, MARKERS[0])]
    values = cells.values(setting, panel)
    colours: Sequence[str] = _PALETTE
    if is_numeric(values) and (setting != cells.hue or len(values) > len(COLOURS)):
        colours = [to_hex(_RAMP(at)) for at in np.linspace(0, 1, len(values))]
    named = np.linspace(0, len(values) - 1, MOST_LOOKS).round()
    return [
        Line(
            {setting: value},
            label(spoken(value), 44) if at in named else None,
            colours[at],
            MARKERS[at % MOST_LOOKS],
        )
        for at, value in enumerate(values)
    ]


class Key:
    """A legend in the making: the lines of `setting`, and then each special mark that was used."""

    def __init__(self, cells: Cells, setting: str | None = None, **look: Any) -> None:
        self._cells, self._setting, self._look = cells, setting, look
        self.entries: dict[str, Look] = {}
        self.title = None
        if setting and not cells.is_batched(setting):
            self.entries = self._named(lines_of(cells, setting, {}))
            self.title = label(setting_title(setting))
            if len(self.entries) < (count := len(cells.grid[setting])):
                self.title += f": {len(self.entries)} of the {count:,} values that are drawn"

    def _named(self, lines: list[Line]) -> dict[str, Look]:
        return {
            line.name: {"color": line.colour, "marker": line.marker, "ls": ""} | self._look
            for line in lines
            if line.name
        }

    def lines_in(self, axes: Axes, panel: Choice) -> list[Line]:
        """Those of a panel. A batch is named below its own axes, since all use the same looks."""
        lines = lines_of(self._cells, self._setting, panel)
        if self._setting in panel:
            named = self._named(lines)
            axes.legend(
                [Line2D([], [], **look) for look in named.values()],
                list(named),
                loc="upper center",
                bbox_to_anchor=(0.5, 0),
                borderaxespad=4,
                ncols=2 if max(map(len, named)) < 30 else 1,
                frameon=False,
                fontsize=8,
                handlelength=1,
                columnspacing=0.8,
            )
        return lines

    def explain(self, name: str, look: Look) -> None:
        self.entries[name] = {"color": GREY} | look

    def account_for(self, missing: pl.DataFrame, setting: str | None) -> None:
        """Count the cells that cannot be drawn, and name their values of `setting`."""
        if len(missing):
            words = f"not drawn: {counted(len(missing), 'cell')} with no value"
            if setting:
                names = map(spoken, missing[setting].unique(maintain_order=True))
                words += f" ({label(', '.join(names), 200)})"
            self.explain(words, {"ls": ""})

    def finish(self, sheet: Sheet) -> Sheet:
        for name, look in self.entries.items():
            sheet.figure.axes[0].plot([], [], label=name, **look)
        sheet.legend_title = self.title
        return sheet


def setting_axis(axes: Axes, cells: Cells, panel: Choice, inches: float) -> tuple[Floats, Floats]:
    """Put `cells.across` on the x axis. Gives each value's place, and a small step from there."""
    values: list[Label] = cells.values(cells.across, panel) if cells.across else [""]
    axes.set_xlabel(label(setting_title(cells.across)))
    if not is_numeric(values) or len(values) == 1:
        style.mark_places(axes.xaxis, [label(spoken(value), 36) for value in values], inches)
        axes.set_xlim(-0.5, len(values) - 0.5)
        return np.arange(len(values), dtype=float), np.full(len(values), 0.13)
    places = np.array(values, float)
    if _suits_a_log_scale(places):
        if places[0] > 0:
            axes.set_xscale("log")
        else:
            axes.set_xscale("symlog", linthresh=places[1], linscale=0.4)
        axes.xaxis.set_minor_locator(NullLocator())
        if _closest(axes.xaxis.get_transform().transform(places)) * inches > _TICK_WIDTH:
            axes.set_xticks(places)
    elif type(values[0]) is int:
        axes.locator_params("x", integer=True)
    axes.xaxis.set_major_formatter(PLAIN)
    # Margins and steps are shares of the axis as it is drawn, whatever its scale.
    scale = axes.xaxis.get_transform()
    drawn = scale.transform(places)
    span = np.ptp(drawn)
    axes.set_xlim(*scale.inverted().transform(drawn[[0, -1]] + np.array([-span, span]) / 15))
    return places, scale.inverted().transform(drawn + span / 70) - places


def _suits_a_log_scale(values: Floats) -> bool:
    """Do these rising values span a wide range, and would that scale spread them more evenly?"""
    positive = values[values > 0]
    if len(values) < 3 or values[0] < 0 or positive[-1] < _WIDE_RANGE * positive[0]:
        return False
    return _closest(np.log(positive)) > _closest(values)


def _closest(places: Floats) -> float:
    """The least gap between rising places, as a share of their range."""
    return float(np.diff(places).min() / np.ptp(places))


def measure_axis(axes: Axes, which: str, measure: Measure, table: pl.DataFrame) -> None:
    """Scale and title the axis "x" or "y", with room for all that `table` has of a measure."""
    axis = axes.xaxis if which == "x" else axes.yaxis
    title = measure_title(measure, table)
    axis.set_label_text(title.replace("\n", " ") if which == "x" else title)
    axis.grid(True, color=PALE)
    if measure.is_share:
        axes.set(**{f"{which}lim": (-0.04, 1.04)})
        axis.set_major_formatter(PERCENT)
        return
    values = np.concatenate([*Estimates.of(table, measure.name), numbers(table, measure.predicted)])
    values = values[np.isfinite(values)]
    low, high = (values.min(), values.max()) if len(values) else (0, 1)
    if measure.unit and 0 < _WIDE_RANGE * low <= high:
        margin = (high / low) ** 0.1
        axes.set(**{f"{which}scale": "log", f"{which}lim": (low / margin, high * margin)})
        axis.set_major_locator(style.round_ticks(low, high))
        axis.set_minor_formatter(NullFormatter())
    else:
        axes.set(**{f"{which}lim": padded(min(low, 0) if measure.unit else low, high)})
    if which == "x" and axis.get_scale() == "linear":
        axes.locator_params("x", nbins=4 if high >= 10**4 else "auto")
    axis.set_major_formatter(PLAIN)


def padded(low: float, high: float) -> tuple[float, float]:
    """The limits of a linear axis."""
    span = (high - low) or abs(high) or 1
    return low - 0.04 * span, high + 0.1 * span
