"""Where agents that do not move stand in the picture."""

import math
from typing import NamedTuple

import networkx as nx
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csgraph, csr_array

Ints = NDArray[np.int64]
Places = NDArray[np.float64]  # the last axis is x and y

FEW = 24  # agents that a complete graph puts in a ring, with all their links
_SPRUNG = 300  # the most agents for which springs are quick
_PIVOTS = 16


class Arrangement(NamedTuple):
    places: Places  # in units of its own, with y running down
    area: tuple[float, float] | None = None  # its width and height, if it has edges of its own
    wraps: bool = False  # are opposite edges joined?


def lay_out(kind: str, pairs: Ints, agents: int, shown: Ints) -> Arrangement:
    """The places of the `shown` agents, in a topology of this kind that links these `pairs`."""
    if kind == "complete":
        return Arrangement(_circle(len(shown)) if len(shown) <= FEW else _disc(len(shown)))
    if kind in ("ring", "small-world"):
        return Arrangement(_circle(len(shown)))
    if kind == "torus":
        columns = agents - int(pairs[pairs[:, 0] == 0, 1].max())  # agent 0 joins the last row
        places = np.column_stack([shown % columns, shown // columns]).astype(np.float64) + 0.5
        return Arrangement(places, (columns, agents // columns), wraps=True)
    return Arrangement(_by_distance(pairs, agents, shown))


def _circle(count: int) -> Places:
    """In order round a ring, which winds in and out where one row would be too tight."""
    depth = math.ceil(math.sqrt(count / 120) * (1 + (count > 200)))
    spoke, step = np.divmod(np.arange(count), depth)
    angle = 2 * np.pi * spoke / (spoke[-1] + 1)
    radius = 1 - np.where(spoke % 2, depth - 1 - step, step) * min(0.07, 0.4 / depth)
    return np.column_stack([radius * np.sin(angle), -radius * np.cos(angle)])


def _disc(count: int) -> Places:
    """Evenly, as in a sunflower, and from left to right, so that a partition's sides lie apart."""
    turns = np.arange(count) * np.pi * (3 - math.sqrt(5))
    places = np.column_stack([np.cos(turns), np.sin(turns)]) * np.sqrt(np.c_[:count] + 0.5)
    ordered: Places = places[places[:, 0].argsort()]
    return ordered


def _by_distance(pairs: Ints, agents: int, shown: Ints) -> Places:
    """Near in the graph is near in the picture: Brandes and Pich's pivot scaling."""
    graph = csr_array((np.ones(len(pairs)), tuple(pairs.T.astype(np.int32))), (agents, agents))
    pivots = np.random.default_rng(0).choice(agents, _PIVOTS)
    hops = csgraph.dijkstra(graph, directed=False, indices=pivots, unweighted=True)[:, shown].T
    squares = np.nan_to_num(hops, posinf=hops[np.isfinite(hops)].max(initial=0) + 1) ** 2
    squares = squares - squares.mean(axis=0) - squares.mean(axis=1)[:, None] + squares.mean()
    rough = squares @ np.linalg.svd(squares, full_matrices=len(shown) < 2)[2][:2].T
    # Spread over a disc in the same order, strip by strip, so that no agent hides another.
    places, strips = _disc(len(shown)), math.isqrt(len(shown))
    spread = np.empty_like(places)
    for strip, slots in zip(
        np.array_split(rough[:, 0].argsort(), strips), np.array_split(places, strips), strict=True
    ):
        spread[strip[rough[strip, 1].argsort()]] = slots[slots[:, 1].argsort()]
    if not 2 < agents <= _SPRUNG or len(shown) < agents or not np.isfinite(hops).all():
        return spread
    start = dict(enumerate(spread / np.abs(spread).max()))
    sprung = nx.kamada_kawai_layout(nx.Graph(pairs.tolist()), pos=start)
    return np.array([sprung[agent] for agent in range(agents)])
