"""The figures of one run."""

from collections.abc import Callable, Container
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from sds_actors.view.charts import style as charts
from sds_actors.view.charts.picture import picture
from sds_actors.view.charts.points import points
from sds_actors.view.charts.style import (
    AMBER,
    BLUE,
    GREY,
    INK,
    PINK,
    RED,
    chart,
    label,
    legend,
    thinned,
)
from sds_actors.view.charts.tree import tree
from sds_actors.view.run import Run

_DASHES: tuple[Any, ...] = ("-", (0, (5, 1.5)), (0, (1, 1)), (0, (5, 1.5, 1, 1.5)), (0, (2.5, 1.5)))


def activation(run: Run, width: float) -> Figure:
    figure, axes = chart(width)
    trace, halt = run.result.trace, run.scenario.halt
    axes.plot(*thinned(trace.time, trace.activation), color=BLUE, lw=2.4, label="activation")
    largest = thinned(trace.time, trace.largest_cluster)
    axes.plot(*largest, color=AMBER, lw=1.2, label="largest cluster")
    if run.plateau is not None:
        name = f"predicted plateau {run.plateau:.0%}"
        axes.axhline(run.plateau, color=INK, lw=1, ls="--", label=name)
    if run.curve:
        predicted = thinned(run.curve.time, run.curve.activation)
        axes.plot(*predicted, color=INK, lw=1, label="predicted mean of runs")
    if run.usual_times and run.usual_times[0] < min(run.result.time, run.usual_times[-1]):
        early, _, late = run.usual_times
        axes.axvspan(early, late, color=BLUE, alpha=0.08, lw=0, label="80% converge, by theory")
    if halt.rule not in ("time", "decided") and halt.threshold is not None:
        subject = "activation" if halt.rule == "activation" else "cluster"
        axes.axhline(halt.threshold, color=INK, lw=1, ls=":", label=f"{subject} threshold")
    _mark_faults(axes, run)
    charts.time_axis(axes, run.result.time, lockstep=run.lockstep)
    charts.share_axis(axes, "share of agents")
    legend(figure)
    return figure


def _mark_faults(axes: Axes, run: Run) -> None:
    network, end = run.scenario.network, run.result.time
    looks: dict[str, dict[str, Any]] = {
        "partition": {"facecolor": PINK, "alpha": 0.2},
        "crash": {"facecolor": "none", "edgecolor": "#b8c0c9", "hatch": "////"},
    }
    across = axes.get_xaxis_transform()
    for name, periods in zip(looks, (network.partitions, network.crashes), strict=True):
        spans = [(each.start, (each.end or end) - each.start) for each in periods]
        if spans := [span for span in spans if span[0] < end]:
            axes.broken_barh(spans, (0, 1), transform=across, lw=0, label=name, **looks[name])
    changes = getattr(run.scenario.problem, "changes", ())
    if times := [change.time for change in changes if change.time < end]:
        axes.vlines(times, 0, 1, transform=across, colors=GREY, lw=1, label="scores change")


def clusters(run: Run, width: float) -> Figure | None:
    if run.leaders is None:
        return None
    figure, axes = chart(width)
    times, leaders = run.result.trace.time, run.leaders
    charts.time_axis(axes, run.result.time, lockstep=run.lockstep)
    charts.share_axis(axes, "share of the swarm", min(1.0, 1.05 * _most(leaders["share"])))
    if leaders.is_empty() or not len(times):
        charts.say(axes, f"No cluster reached {run.scenario.halt.min_cluster:.1%} of the swarm.")
        return figure

    def series(rows: Any) -> Any:
        shares = np.zeros(len(times))
        samples = times.searchsorted(rows["time"].to_numpy()).clip(max=len(times) - 1)
        np.maximum.at(shares, samples, rows["share"].to_numpy())
        when, shares = thinned(times, shares)
        is_near = np.convolve(shares, np.ones(3))[1:-1] > 0  # else lines would pile up along zero
        return when, np.where(is_near, shares, np.nan)

    named = run.ranking[: len(_DASHES)]
    for mapping, colour, dashes in zip(named, charts.COLOURS, _DASHES, strict=False):
        own = series(leaders.filter(mapping=mapping))
        axes.plot(*own, color=colour, ls=dashes, lw=1.6, label=label(run.name(mapping)))
    if len(run.ranking) > len(named):
        others = series(leaders.filter(~leaders["mapping"].is_in(named)))
        name = f"largest of {len(run.ranking) - len(named):,} more"
        axes.fill_between(others[0], others[1], color="#cbd2d9", lw=0, label=name)
    legend(figure)
    return figure


def _most(shares: Any) -> float:
    return float(shares.max() or 1)


def messages(run: Run, width: float) -> Figure:
    counts, drops = run.result.messages, run.result.drops
    dropped = {f"dropped: {label(reason, 14)}": count for reason, count in drops.items()}
    fates = {
        "delivered": counts.delivered,
        **(dict(list(dropped.items())[:12]) or {"dropped": counts.dropped}),
        "in flight": counts.in_flight,
    }
    figure, axes = chart(width, 0.7 + 0.33 * len(fates))
    colours = [BLUE, *[RED] * (len(fates) - 2), GREY]
    bars = axes.barh(list(fates), list(fates.values()), 0.65, color=colours)
    shares = [f"{count:,} ({count / max(counts.sent, 1):.1%})" for count in fates.values()]
    most = max(*fates.values(), 1)
    for bar, words, count in zip(bars, shares, fates.values(), strict=True):
        is_inside = count > 0.52 * most
        axes.annotate(
            words,
            (count, bar.get_center()[1]),
            (-4 if is_inside else 4, 0),
            textcoords="offset points",
            ha="right" if is_inside else "left",
            va="center",
            color="white" if is_inside else INK,
            fontsize=9,
        )
    axes.set(xlim=(0, 1.05 * most), xlabel="messages", ylabel="fate")
    axes.xaxis.set_major_locator(MaxNLocator(int(width) - 2, integer=True))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.invert_yaxis()
    return figure


CHARTS: dict[str, Callable[[Run, float], Figure | None]] = {
    each.__name__: each for each in (activation, clusters, picture, points, tree, messages)
}


def run_charts(run: Run, width: float, but: Container[str] = ()) -> dict[str, Figure]:
    drawn = {name: draw(run, width) for name, draw in CHARTS.items() if name not in but}
    return {name: figure for name, figure in drawn.items() if figure is not None}
