"""A cluster's recruitment tree, drawn against time."""

from collections import defaultdict

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from sds_actors.view.charts import style
from sds_actors.view.charts.style import GREY, INK, Look
from sds_actors.view.run_view import Run

_MOST_MEMBERS = 60  # more would blur into one another
_MOST_DOTS = 1500  # for recruitments

Children = dict[int | None, list[int]]  # rows of the tree, by the row of their recruiter


def tree(run: Run, width: float) -> Figure | None:
    """Each member at the end has a level line. It branches off that of the agent who told it."""
    if run.lineage is None:
        return None
    mapping, end, rows = run.lineage
    times, parents = rows["time"].to_list(), rows["parent"].to_list()
    everyone = rows["member"].arg_true().to_numpy()
    members = set(everyone[np.linspace(0, len(everyone) - 1, _MOST_MEMBERS).astype(int)].tolist())
    children = _ancestry(members, parents)
    heights = _heights(children, members)

    branches = []
    for row, height in heights.items():
        parent = parents[row]
        if parent is None:
            branches.append([(times[row], height), (end, height)])
        elif heights[parent] != height:
            branches.append([(times[row], heights[parent]), (times[row], height), (end, height)])

    figure, axes = style.chart(width, 3.5)
    axes.add_collection(LineCollection(branches, colors=GREY, linewidths=0.7, zorder=1))

    def mark(name: str, marked: list[int], look: Look) -> None:
        spots = [times[row] for row in marked], [heights[row] for row in marked]
        axes.plot(*spots, ls="", label=name, clip_on=False, **look)

    mark("discovery", children[None], {"marker": "*", "color": INK, "ms": 11, "zorder": 4})
    recruits = [row for row in heights if parents[row] is not None]
    dot: Look = {"marker": "o", "color": style.cluster_colour(run.ranking, mapping), "ms": 2.5}
    mark("recruitment", recruits[:: len(recruits) // _MOST_DOTS + 1], dot)

    first = min(times[row] for row in heights)
    style.time_axis(axes, end, lockstep=run.lockstep, start=max(0, first - (end - first) / 30))
    shown = f"{len(everyone):,} members"
    if len(members) < len(everyone):
        shown = f"{len(members)} of {shown}"
    axes.set(yticks=[], ylim=(len(members), -1.5), ylabel=shown)
    axes.spines["left"].set_visible(False)
    style.legend(figure)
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
