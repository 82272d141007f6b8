"""The swarm's points in a box: where active agents were, and where they ended."""

from typing import Any

import numpy as np
import polars as pl
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from sds_actors.view.charts.style import BLUE, RED, chart, legend
from sds_actors.view.run import Run

_DOTS, _LINES = 1000, 150  # more would blur into one another


def points(run: Run, width: float) -> Figure | None:
    """Two axes make a plane. Otherwise a point is a line across the axes."""
    if (bounds := run.bounds) is None:
        return None
    earlier, last = _swarm(run)
    winner = run.result.winner
    layers: list[tuple[str, Any, dict[str, Any]]] = [
        ("active earlier", earlier, {"color": "#b8c0c9", "s": 5, "lw": 0.5}),
        ("active at the halt", last, {"color": BLUE, "s": 12, "lw": 0.7}),
        ("largest cluster's centre", [winner.point] if winner else [], {"color": RED, "s": 90}),
    ]
    figure, axes = chart(width, 3.8)
    most = _DOTS if len(bounds) == 2 else _LINES
    for name, held, look in layers:
        if not len(held):
            continue
        every, size = -(-len(held) // most), look.pop("s")
        held = np.array(list(held[::every]))
        look |= {"label": f"{name}, 1 in {every:,}" if every > 1 else name}
        if len(bounds) == 2:
            axes.scatter(held[:, 0], held[:, 1], size, marker="+" if size > 50 else "o", **look)
        else:
            shares = ((held - bounds[:, 0]) / np.ptp(bounds, axis=1)).repeat(2, axis=1)
            across = np.broadcast_to(
                np.add.outer(range(len(bounds)), (-0.2, 0.2)).ravel(), shares.shape
            )
            axes.add_collection(LineCollection(list(np.dstack([across, shares])), **look))
    if len(bounds) == 2:
        axes.set(xlim=bounds[0], ylim=bounds[1], xlabel="axis 0", ylabel="axis 1")
    else:
        axes.set(xlim=(-0.5, len(bounds) - 0.5), ylim=(0, 1), xlabel="axis of the box")
        axes.set_yticks([0, 0.5, 1], ["low", "middle", "high"])
        axes.set_ylabel("place between the bounds")
        axes.locator_params("x", integer=True, min_n_ticks=1)
    legend(figure)
    return figure


def _swarm(run: Run) -> tuple[Any, Any]:
    """The points on which agents became active, and those that they held at the halt."""
    if run.log and run.log.has("changes"):
        held = next(run.log.holdings([run.result.time]))
        faulty = run.log.events("faulty")["agent"].to_list()
        placed = run.log.events("activate").filter(~pl.col("agent").is_in(faulty))
        latest = placed.unique("agent", keep="last", maintain_order=True)
        return placed["point"], latest.filter(held[latest["agent"]] >= 0)["point"]
    agents = run.result.agents
    return [], [] if agents is None else agents.filter("active")["point"]
