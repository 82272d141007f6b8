"""The look that all figures share. Nothing here touches pyplot or matplotlib's settings."""

import io
import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator
from numpy.typing import ArrayLike, NDArray

from sds_actors.view.words import number, plain

# Widths in inches.
WIDE = 8.0  # the default of `figures`
COLUMN = 4.5  # of every chart on a page: two fit side by side, and one is legible on a phone

# Okabe and Ito's colours, which colour-blind readers can tell apart. They stand for a run's leading
# clusters in the order of `Run.ranking`, and for the values of a sweep's `hue`.
COLOURS = BLUE, RED, GREEN, PINK, AMBER, SKY = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#CC79A7",
    "#E69F00",
    "#56B4E9",
)
DROPPED = "#d23b3b"
MARKERS = "os^DvPX<>h*d"

# Everything else is neutral. In dark mode, a page draws each of these in its counterpart.
PAPER, PALE, SHADE, GREY, INK = "#ffffff", "#e4e7eb", "#c4ccd4", "#7b8794", "#1f2933"
IN_THE_DARK = {PAPER: "#14181d", PALE: "#2c333b", SHADE: "#47525e", GREY: "#8d99a6", INK: "#e4e7eb"}
# For marks on a photograph or a heat map, which dark mode leaves as they are.
ALWAYS_LIGHT, ALWAYS_DARK = "#fefefe", "#111111"

LETTERS_PER_INCH, _LINES_PER_INCH = 13, 5  # at nine points
_STRETCHES = 600  # into which a long series is cut, to thin it

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Look = dict[str, Any]  # keyword arguments for matplotlib


class Chart(Figure):
    """A matplotlib figure that a notebook shows even without pyplot."""

    def savefig(self, fname: Any, **options: Any) -> None:
        """With TrueType fonts, since publishers refuse matplotlib's usual Type 3."""
        # PdfPages embeds its fonts when it closes, so it must keep to the user's own setting.
        fonts: Any = {} if isinstance(fname, PdfPages) else {"pdf.fonttype": 42, "ps.fonttype": 42}
        with matplotlib.rc_context(fonts):
            super().savefig(fname, **options)

    def _repr_png_(self) -> bytes:
        picture = io.BytesIO()
        self.savefig(picture, format="png", dpi=110)
        return picture.getvalue()


def chart(width: float, height: float = 3.0) -> tuple[Figure, Axes]:
    """A figure with one pair of axes. `height` is without the legend, which adds its own."""
    figure = blank(width, height)
    return figure, styled(figure.add_subplot())


def blank(width: float, height: float) -> Figure:
    return Chart(figsize=(width, height), dpi=150, layout="constrained")


def styled(axes: Axes) -> Axes:
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(GREY)
    axes.tick_params(which="both", color=GREY, labelsize=9)
    axes.set_axisbelow(True)
    axes.xaxis.label.set_wrap(True)
    return axes


def label(text: object, longest: int = 60) -> str:
    """Users' text, cut short, with nothing that matplotlib would read as mathematics or hide."""
    shown = plain(text)
    if len(shown) > longest:
        shown = f"{shown[: longest - 13]}…{shown[-12:]}"
    if shown.startswith("_"):  # a legend would leave it out
        shown = f" {shown}"
    return shown.replace("$", r"\$")


def legend(figure: Figure, title: str | None = None, of: Sequence[Figure] = ()) -> None:
    """Name whatever has a label, in it or else in `of`, below it and in as many columns as fit."""
    entries: Mapping[str, Artist] = {
        name: handle
        for named in of or [figure]
        for axes in named.axes
        for handle, name in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    if not entries:
        return
    room = int((figure.get_figwidth() - 0.9) * LETTERS_PER_INCH)
    names = [textwrap.fill(name, room) for name in entries]
    choices = {math.ceil(len(names) / rows) for rows in range(1, len(names) + 1)}
    most = max(2 * room // (min(map(len, names)) + 6), 1)  # each try takes long
    for columns in sorted((each for each in choices if each <= most), reverse=True):
        drawn = figure.legend(
            list(entries.values()),
            names,
            loc="outside lower center",
            ncols=columns,
            title=title and textwrap.fill(title, room),
            frameon=False,
            fontsize=9,
            title_fontsize=9,
            columnspacing=1.2,
            handletextpad=0.5,
        )
        extent = drawn.get_window_extent()
        if columns == 1 or extent.width <= 0.98 * figure.bbox.width:
            break
        drawn.remove()
    figure.set_figheight(figure.get_figheight() + extent.height / figure.dpi)


def say(axes: Axes, words: str) -> None:
    """Explain an empty chart."""
    wrapped = textwrap.fill(words, 36)
    axes.text(0.5, 0.5, wrapped, ha="center", va="center", color=GREY, transform=axes.transAxes)


def time_axis(axes: Axes, end: float, *, lockstep: bool = False, start: float = 0) -> None:
    axes.set_xlim(start, max(end, start + 1e-3) if end else 1)
    axes.set_xlabel(f"time ({time_unit(lockstep)})")
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: number(value)))
    axes.locator_params("x", nbins="auto" if end < 10**4 else 4)


def time_unit(lockstep: bool) -> str:
    return "iterations" if lockstep else "units of time"


def share_axis(axes: Axes, title: str, top: float = 1.0) -> None:
    axes.set_ylim(-0.03 * top, 1.04 * top)
    axes.set_ylabel(title)
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{number(100 * value)}%"))
    axes.grid(axis="y", color=PALE)


def mark_places(axis: Axis, names: list[str], inches: float) -> None:
    """Label the places 0, 1, ... of an axis, with as many names as fit, and upright if they fit."""
    is_turned, step = False, 1
    wrapped = [textwrap.fill(name, 16, break_long_words=False) for name in names]
    if isinstance(axis, XAxis):
        room = max(int(inches * LETTERS_PER_INCH / len(names)), 1)
        upright = [textwrap.fill(name, room, break_long_words=False) for name in names]
        lines = [name.split("\n") for name in upright]
        is_turned = any(len(own) > 3 or max(map(len, own)) > room for own in lines)
        if not is_turned:
            wrapped = upright
    if is_turned or not isinstance(axis, XAxis):
        step = int(len(names) / (inches * _LINES_PER_INCH)) + 1
    axis.set_ticks(range(0, len(names), step), wrapped[::step], rotation=90 if is_turned else 0)


def round_ticks(low: float, high: float) -> LogLocator:
    return LogLocator(subs=(1, 2, 5) if high < 1000 * low else (1,), numticks=20)


def thinned(times: ArrayLike, values: ArrayLike) -> tuple[Floats, Floats]:
    """A long series with only the lowest and highest point of each stretch, which looks alike."""
    times, values = np.asarray(times, float), np.asarray(values, float)
    if len(times) <= 2 * _STRETCHES:
        return times, values
    kept = {0, len(times) - 1}
    for stretch in np.array_split(np.arange(len(times)), _STRETCHES):
        kept |= {stretch[values[stretch].argmin()], stretch[values[stretch].argmax()]}
    return times[sorted(kept)], values[sorted(kept)]


def cluster_colour(ranking: list[int], mapping: int) -> str:
    """The colour that a mapping has throughout a run's page."""
    return dict(zip(ranking, COLOURS, strict=False)).get(mapping, GREY)
