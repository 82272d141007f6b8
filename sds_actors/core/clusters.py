"""Counting the active agents and their clusters."""

import math
from bisect import bisect_right
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sds_actors.core.randomness import derive

_FEW = 40  # mappings that a plain loop counts sooner than NumPy can start


class Census(NamedTuple):
    tick: int
    up: int
    active: int
    largest: int
    clusters: dict[int, int]  # the size of each that is large enough to matter, by mapping

    def leading(self, least: int) -> list[tuple[int, int]]:
        """Mappings and sizes, largest first."""
        large = [cluster for cluster in self.clusters.items() if cluster[1] >= least]
        return sorted(large, key=lambda cluster: -cluster[1])


def count(tick: int, up: int, held: NDArray[np.int64], least: int) -> Census:
    """`held` has each active agent's mapping. Clusters smaller than `least` are left out."""
    held.sort()
    if len(held) < _FEW:
        few: dict[int, int] = {}
        listed, at = held.tolist(), 0
        while at < len(listed):
            end = bisect_right(listed, listed[at], at)
            few[listed[at]], at = end - at, end
        most = max(few.values(), default=0)
        kept = {each: size for each, size in few.items() if size >= least} if most >= least else {}
        return Census(tick, up, len(held), most, kept)
    is_edge = np.empty(len(held) + 1, bool)
    is_edge[0] = is_edge[-1] = True
    np.not_equal(held[1:], held[:-1], is_edge[1:-1])
    (edges,) = is_edge.nonzero()
    sizes = edges[1:] - edges[:-1]
    largest = sizes.item(sizes.argmax())
    large = (sizes >= least).nonzero()[0].tolist() if largest >= least else []
    clusters = {held.item(edges.item(at)): sizes.item(at) for at in large}
    return Census(tick, up, len(held), largest, clusters)


def by_lot(tied: list[int], seed: int) -> int:
    """One of several mappings that tie. Not the first, since problems often list the best first."""
    return tied[derive(seed, "winner", 32) % len(tied)] if len(tied) > 1 else tied[0]


def cluster_size(share: float, agents: int) -> int:
    """The fewest agents that make up a share. A lone agent is no cluster."""
    return max(2, math.ceil(share * agents - 1e-9))
