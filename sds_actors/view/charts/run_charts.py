"""The figures of one run. Each is None where the run has nothing of that kind to show."""

from collections.abc import Callable, Container
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, StrMethodFormatter
from matplotlib.typing import LineStyleType

from sds_actors.halting import rule_of
from sds_actors.view.charts import style
from sds_actors.view.charts.box_charts import points
from sds_actors.view.charts.picture_charts import picture
from sds_actors.view.charts.style import (
    BLUE,
    DROPPED,
    GREY,
    INK,
    SHADE,
    Floats,
    Look,
    label,
    thinned,
)
from sds_actors.view.charts.tree import tree
from sds_actors.view.intervention_marks import interventions
from sds_actors.view.run_view import Run
from sds_actors.view.words import number, percent

if TYPE_CHECKING:
    import polars as pl

# One for each colour, so that clusters can be told apart in black and white.
_DASHES: tuple[LineStyleType, ...] = (
    "-",
    (0, (5, 1.5)),
    (0, (1, 1)),
    (0, (5, 1.5, 1, 1.5)),
    (0, (2.5, 1.5)),
    (0, (8, 2)),
)
_MOST_REASONS = 12  # for a drop; only a damaged log has more


def activation(run: Run, width: float) -> Figure:
    figure, axes = style.chart(width)
    trace = run.result.trace
    axes.plot(*thinned(trace.time, trace.activation), color=INK, lw=1.8, label="activation")
    largest = thinned(trace.time, trace.largest_cluster)
    axes.fill_between(*largest, color=SHADE, alpha=0.7, lw=0, label="largest cluster")
    _draw_prediction(axes, run)
    _draw_finish_line(axes, run)
    _mark_interventions(axes, run)
    style.time_axis(axes, run.result.time, lockstep=run.lockstep)
    style.share_axis(axes, "share of agents")
    style.legend(figure)
    return figure


def _draw_prediction(axes: Axes, run: Run) -> None:
    """One prediction only: the plateau assumes that the match is found, and the mean does not."""
    look: Look = {"color": GREY, "lw": 1.2, "ls": "--"}
    if run.curve:
        predicted = thinned(run.curve.time, run.curve.activation)
        axes.plot(*predicted, label="theory: mean activation of such runs", **look)
    elif run.plateau is not None and run.result.winner:
        axes.axhline(run.plateau, label=f"theory: plateau of {percent(run.plateau, 0)}", **look)


def _draw_finish_line(axes: Axes, run: Run) -> None:
    """The level that the swarm reached or had to reach, and the moment at which it converged."""
    result, halt = run.result, run.scenario.halt
    if result.level is not None:
        name = f"winner's settled level, {percent(result.level, 0)}"
        axes.hlines(result.level, result.converged_at or 0, result.time, BLUE, lw=1.6, label=name)
    elif (subject := rule_of(run.scenario).watches) and halt.threshold is not None:
        axes.axhline(halt.threshold, color=INK, lw=1, ls=":", label=f"{subject} threshold")
    if result.converged_at is not None and result.reason == "converged":
        name = f"converged, at {number(result.converged_at)}"
        axes.axvline(result.converged_at, color=BLUE, lw=1.2, ls="-.", label=name, clip_on=False)


def _mark_interventions(axes: Axes, run: Run) -> None:
    """Hatch the time of each that lasted, and give each other one a line."""
    band: Look = {"facecolor": "none", "edgecolor": GREY, "alpha": 0.4, "lw": 0}
    for kind, met in interventions(run):
        look: Look = {"transform": axes.get_xaxis_transform(), "label": kind.name}
        starts = np.array([each.start.time for each in met])
        if kind.hatch:
            ends = np.array([each.end.time if each.end else run.result.time for each in met])
            spans = list(zip(starts, ends - starts, strict=True))
            axes.broken_barh(spans, (0, 1), hatch=kind.hatch, **band, **look)
        else:
            axes.vlines(starts, 0, 1, GREY, lw=1, linestyle=(0, kind.dashes or None), **look)


def clusters(run: Run, width: float) -> Figure | None:
    if run.leaders is None:
        return None
    figure, axes = style.chart(width)
    times, leaders = run.result.trace.time, run.leaders
    style.time_axis(axes, run.result.time, lockstep=run.lockstep)
    if leaders.is_empty() or not len(times):
        style.share_axis(axes, "share of agents")
        least = percent(run.scenario.halt.min_cluster)
        style.say(axes, f"No cluster reached {least} of the swarm.")
        return figure
    style.share_axis(axes, "share of agents", min(1.0, 1.05 * leaders["share"].to_numpy().max()))
    for mapping, colour, dashes in zip(run.ranking, style.COLOURS, _DASHES, strict=False):
        if len(own := leaders.filter(mapping=mapping)):
            name = label(run.name(mapping))
            axes.plot(*_largest_share(own, times), color=colour, ls=dashes, lw=1.6, label=name)
    if rest := run.ranking[len(style.COLOURS) :]:
        others = _largest_share(leaders.filter(leaders["mapping"].is_in(rest)), times)
        axes.fill_between(*others, color=SHADE, lw=0, label=f"largest of {len(rest):,} more")
    style.legend(figure)
    return figure


def _largest_share(leaders: "pl.DataFrame", times: Floats) -> tuple[Floats, Floats]:
    """The largest share that these rows have at each sample, with NaN in long stretches of none."""
    shares = np.zeros(len(times))
    samples = times.searchsorted(leaders["time"].to_numpy()).clip(max=len(times) - 1)
    np.maximum.at(shares, samples, leaders["share"].to_numpy())
    times, shares = thinned(times, shares)
    is_near_a_cluster = np.convolve(shares, np.ones(3))[1:-1] > 0
    return times, np.where(is_near_a_cluster, shares, np.nan)


def messages(run: Run, width: float) -> Figure:
    counts = run.result.messages
    drops = list(run.result.drops.items())[:_MOST_REASONS]
    dropped = {f"dropped: {label(reason, 14)}": count for reason, count in drops}
    dropped = dropped or {"dropped": counts.dropped}
    bars = {"delivered": counts.delivered, **dropped, "in flight": counts.in_flight}
    figure, axes = style.chart(width, 0.7 + 0.33 * len(bars))
    colours = [DROPPED if name in dropped else SHADE for name in bars]
    axes.barh(list(bars), list(bars.values()), 0.65, color=colours)
    # The counts stand in a column on the right, where no bar's length can crowd them.
    amounts = [f"{count:,} ({percent(count / max(counts.sent, 1))})" for count in bars.values()]
    column = axes.secondary_yaxis("right")
    column.set_yticks(range(len(bars)), amounts)
    column.tick_params(length=0, labelsize=9)
    column.spines["right"].set_visible(False)
    axes.set(xlim=(0, max(*bars.values(), 1)), xlabel="messages")
    axes.xaxis.set_major_locator(MaxNLocator(max(int(width) - 2, 1), integer=True))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.invert_yaxis()
    return figure


_CHARTS: dict[str, Callable[[Run, float], Figure | None]] = {
    "activation": activation,
    "clusters": clusters,
    "picture": picture,
    "points": points,
    "tree": tree,
    "messages": messages,
}


def run_charts(run: Run, width: float, but: Container[str] = ()) -> dict[str, Figure]:
    """Every figure that the run has, by name, except those named in `but`."""
    drawn = {name: draw(run, width) for name, draw in _CHARTS.items() if name not in but}
    return {name: figure for name, figure in drawn.items() if figure is not None}
