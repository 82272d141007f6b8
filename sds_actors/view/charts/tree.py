"""A cluster's recruitment tree, drawn against time."""

from collections import defaultdict

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from sds_actors.view.charts.style import BLUE, GREY, RED, chart, legend, time_axis
from sds_actors.view.run import Run

MEMBERS = 60  # more would blur into one another
_STEPS = 1500  # recruitments that get a dot

Children = dict[int | None, list[int]]


def tree(run: Run, width: float) -> Figure | None:
    if run.lineage is None:
        return None
    _, end, spells = run.lineage
    times, parents = spells["time"].to_list(), spells["parent"].to_list()
    everyone = spells["member"].arg_true().to_numpy()
    members = set(everyone[np.linspace(0, len(everyone) - 1, MEMBERS).astype(int)].tolist())
    children = _ancestry(members, parents)
    heights = _heights(children, members)

    lines = []
    for first in (row for row in heights if _starts_branch(row, parents, heights)):
        start = [
            (times[first], heights[each]) for each in (parents[first], first) if each in heights
        ]
        lines.append([*start, (end, heights[first])])

    figure, axes = chart(width, 3.8)
    axes.add_collection(LineCollection(lines, colors=GREY, linewidths=0.7, zorder=1))
    recruits = [row for row in heights if parents[row] is not None]
    for rows, name, look in (
        (children[None], "discovery", {"marker": "*", "color": RED, "ms": 11, "zorder": 4}),
        (recruits[:: len(recruits) // _STEPS + 1], "recruitment", {"marker": "o", "ms": 2.5}),
    ):
        spots = [times[row] for row in rows], [heights[row] for row in rows]
        axes.plot(*spots, ls="", label=name, clip_on=False, **{"color": BLUE, **look})  # type: ignore[arg-type]
    first_time = min(times[row] for row in heights)
    time_axis(axes, end, lockstep=run.lockstep, start=max(0, first_time - (end - first_time) / 30))
    shown = f"{len(members)} of " * (len(members) < len(everyone))
    axes.set(yticks=[], ylim=(len(members), -1.5), ylabel=f"{shown}{len(everyone):,} members")
    axes.spines["left"].set_visible(False)
    legend(figure)
    return figure


def _ancestry(members: set[int], parents: list[int | None]) -> Children:
    """Who follows each ancestor of the members, latest first. Discoverers follow None."""
    rows: set[int] = set()
    for member in members:
        row: int | None = member
        while row is not None and row not in rows:
            rows.add(row)
            row = parents[row]
    children: Children = defaultdict(list)
    for row in sorted(rows, reverse=True):
        children[parents[row]].append(row)
    return children


def _heights(children: Children, members: set[int]) -> dict[int, int]:
    """Each member has a line, which its forebears share. Later branches lie nearer: none cross."""
    heights, line = {}, 0
    waiting = list(children[None])
    while waiting:
        row = waiting.pop()
        heights[row] = line
        line += row in members
        waiting += reversed(children[row])
    return heights


def _starts_branch(row: int, parents: list[int | None], heights: dict[int, int]) -> bool:
    parent = parents[row]
    return parent is None or heights[parent] != heights[row]
