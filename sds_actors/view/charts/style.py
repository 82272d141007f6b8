"""The look that all figures share. Nothing here touches pyplot or matplotlib's settings."""

import io
import textwrap
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator
from numpy.typing import ArrayLike, NDArray

from sds_actors.view.words import number, plain

WIDE, NARROW = 8.0, 4.0  # inches: a page, and one column

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = BLUE, RED, GREEN, PINK, AMBER, SKY = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#CC79A7",
    "#E69F00",
    "#56B4E9",
)
INK, GREY, PALE = "#1f2933", "#7b8794", "#e4e7eb"
MARKERS = "os^DvP"

_BUCKETS = 600
LETTERS_PER_INCH = 14  # of nine points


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


def chart(width: float, height: float = 3.3) -> tuple[Figure, Axes]:
    figure = blank(width, height)
    return figure, add_axes(figure, 1, 1, 1)


def blank(width: float, height: float) -> Figure:
    return Chart(figsize=(width, height), dpi=150, layout="constrained")


def add_axes(figure: Figure, rows: int, columns: int, place: int) -> Axes:
    axes = figure.add_subplot(rows, columns, place)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(GREY)
    axes.tick_params(color=GREY, labelsize=9)
    axes.set_axisbelow(True)
    axes.xaxis.label.set_wrap(True)
    return axes


def label(text: object, longest: int = 44) -> str:
    """Users' text, cut short, with nothing that matplotlib would read as mathematics or hide."""
    shown = plain(text)
    if len(shown) > longest:
        shown = f"{shown[: longest - 13]}…{shown[-12:]}"
    return " " * shown.startswith("_") + shown.replace("$", r"\$")


def legend(figure: Figure, title: str | None = None) -> None:
    """Below the axes, where it hides nothing, in as many columns as fit."""
    entries = {
        name: handle
        for axes in figure.axes
        for handle, name in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    if entries:
        room = (figure.get_figwidth() - 0.1) * LETTERS_PER_INCH
        names = [textwrap.fill(name, int(room) - 10) for name in entries]
        columns = _columns(list(entries), room)
        rows = -(-len(entries) // columns) + "".join(names).count("\n")
        figure.set_figheight(figure.get_figheight() + 0.2 * (rows + bool(title)))
        figure.legend(
            list(entries.values()),
            names,
            loc="outside lower center",
            ncols=columns,
            title=title,
            frameon=False,
            fontsize=9,
            title_fontsize=9,
        )


def _columns(names: list[str], room: float) -> int:
    """The fewest columns that give the fewest rows."""
    for rows in range(1, len(names)):
        columns = np.array_split([len(name) + 8 for name in names], -(-len(names) // rows))
        if sum(map(max, columns)) <= room:
            return len(columns)
    return 1


def say(axes: Axes, words: str) -> None:
    """Explain an empty chart."""
    wrapped = textwrap.fill(words, 40)
    axes.text(0.5, 0.5, wrapped, ha="center", va="center", color=GREY, transform=axes.transAxes)


def time_axis(axes: Axes, end: float, *, lockstep: bool, start: float = 0) -> None:
    axes.set_xlim(start, max(end, start + 1e-3) if end else 1)
    axes.set_xlabel(f"time ({time_unit(lockstep)})")
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: number(value)))
    axes.locator_params("x", nbins="auto" if end < 10**4 else 4)


def time_unit(lockstep: bool) -> str:
    return "iterations" if lockstep else "mean beats"


def share_axis(axes: Axes, title: str, top: float = 1.0) -> None:
    axes.set_ylim(-0.02 * top, 1.03 * top)
    axes.set_ylabel(title)
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{number(100 * value)}%"))
    axes.grid(axis="y", color=PALE)


def round_ticks(low: float, high: float) -> LogLocator:
    return LogLocator(subs=(1, 2, 5) if high < 1000 * low else (1,), numticks=20)


def thinned(times: ArrayLike, values: ArrayLike) -> tuple[NDArray[np.float64], ...]:
    """A long series with only the lowest and highest point of each stretch, which looks alike."""
    times, values = np.asarray(times, float), np.asarray(values, float)
    if len(times) <= 2 * _BUCKETS:
        return times, values
    kept = {0, len(times) - 1}
    for stretch in np.array_split(np.arange(len(times)), _BUCKETS):
        kept |= {stretch[values[stretch].argmin()], stretch[values[stretch].argmax()]}
    return times[sorted(kept)], values[sorted(kept)]
