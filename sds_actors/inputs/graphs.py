"""Graphs as arrays, with nodes numbered in the natural order of their labels."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from sds_actors.errors import InputError

if TYPE_CHECKING:
    import networkx

Ids = NDArray[np.int64]

NUMBER = re.compile(r"[-+]?(?:[0-9]{1,40}(?:\.[0-9]{0,40})?|\.[0-9]{1,40})(?:[eE][-+]?[0-9]{1,2})?")
DIGITS = re.compile(r"([0-9]+)")


@dataclass(frozen=True)
class Graph:
    """Node i may ask `neighbours[first[i]:first[i + 1]]`: sorted, distinct and never itself."""

    first: NDArray[np.int64]
    neighbours: NDArray[np.int32]
    labels: tuple[str, ...] | None

    @property
    def nodes(self) -> int:
        return len(self.first) - 1


def from_ids(
    nodes: int, a: Ids, b: Ids, *, directed: bool = False, labels: tuple[str, ...] | None = None
) -> Graph:
    """The graph with edges from `a` to `b`, less repeats and self-loops."""
    a, b = a[a != b], b[a != b]
    keys = a * nodes + b if directed else np.concatenate([a * nodes + b, b * nodes + a])
    keys.sort()
    keys = keys[np.diff(keys, prepend=-1) != 0]
    first = np.searchsorted(keys, np.arange(nodes + 1) * nodes)
    return Graph(first.astype(np.int64), (keys % nodes).astype(np.int32), labels)


def from_labels(
    a: Sequence[str], b: Sequence[str], *, directed: bool, nodes: Iterable[str] = ()
) -> Graph:
    """The graph with edges from `a` to `b`. `nodes` may add some that have no edge."""
    labels, a_ids, b_ids = number_nodes(a, b, nodes)
    return from_ids(len(labels), a_ids, b_ids, directed=directed, labels=labels)


def from_networkx(graph: networkx.Graph[Any], directed: bool) -> Graph:
    """Edges lead one way only if `graph` is directed and `directed` is true."""
    names = {node: str(node) for node in graph}
    if not names:
        raise InputError("network.topology is a graph with no nodes. Add a node for each agent.")
    [(label, count)] = Counter(names.values()).most_common(1)
    if count > 1:
        raise InputError(
            f"network.topology has {count} nodes that read {label!r}, but each agent needs a "
            "label of its own. Rename them with networkx.relabel_nodes."
        )
    a = [names[node] for node, _ in graph.edges()]
    b = [names[node] for _, node in graph.edges()]
    return from_labels(a, b, directed=directed and graph.is_directed(), nodes=names.values())


def number_nodes(
    a: Sequence[str], b: Sequence[str], others: Iterable[str] = ()
) -> tuple[tuple[str, ...], Ids, Ids]:
    """All labels in natural order, then `a` and `b` as places in that order."""
    labels = tuple(sorted({*a, *b, *others}, key=_natural_order))
    place = {label: i for i, label in enumerate(labels)}.__getitem__
    return labels, np.fromiter(map(place, a), np.int64), np.fromiter(map(place, b), np.int64)


def _natural_order(label: str) -> tuple[int, float, int, str] | tuple[int, str, str]:
    """Numbers by value, then text with n2 before n10. No two labels tie."""
    if NUMBER.fullmatch(label):
        # Length and text order the whole numbers that a float cannot tell apart.
        return 0, float(label), len(label), label
    return 1, DIGITS.sub(lambda run: run[0].zfill(20), label), label
