"""Where the agents stand, in the unit square, and which of them are linked."""

import math
from typing import Any

import networkx as nx
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csgraph, csr_array

from sds_actors.analysis.log import RunLog
from sds_actors.errors import InputError
from sds_actors.network.peers import Contacts, Neighbours
from sds_actors.network.topology import wire
from sds_actors.scenario.network import Moving
from sds_actors.scenario.timing import Timing
from sds_actors.view.words import duration

Ints = NDArray[np.int64]
Places = NDArray[np.float64]

_LINKS = 8000  # more would only grey the picture
_SPRUNG = 300  # the most agents for which springs are quick
_PIVOTS = 16
_STRIDE = 0.02  # of the square, between two positions of an agent that moves
_PLACES, _WORK = 200_000, 20_000_000  # positions that are kept, and that are worked out


def standing(log: RunLog, shown: Ints, end: float, seen: Ints) -> dict[str, Any]:
    """The `shown` agents' places and links. `seen` are the pairs that the log has in touch."""
    topology = log.scenario.network.topology
    if isinstance(topology, Moving):
        return _moving(log, topology, shown, end)
    agents, kind, notes = log.scenario.agents or 0, topology.kind, []
    pairs = _pairs(log)
    if pairs is None:
        pairs = seen
        notes.append("The graph is not at hand, so the links are those that the log shows in use.")
    elif kind == "contacts":
        notes.append("A link joins two agents that meet at any time.")
    if kind == "complete":
        places = _circle(len(shown)) if len(shown) <= 24 else _disc(len(shown))
    elif kind in ("ring", "small-world"):
        places = _circle(len(shown))
    elif kind == "torus":
        columns = _columns(pairs, agents)
        places = np.column_stack([shown % columns, shown // columns]).astype(float)
        pairs = pairs[np.isin(np.ptp(pairs, axis=1), (1, columns))]  # not those round the edge
    else:
        places = _by_distance(pairs, agents, shown)
    pairs = np.unique(np.sort(pairs[np.isin(pairs, shown).all(axis=1)]), axis=0)
    if len(pairs) > _LINKS:
        notes.append(f"A sample of {_LINKS:,} links is drawn.")
        pairs = np.random.default_rng(0).permutation(pairs)[:_LINKS]
    places -= (places.min(axis=0) + places.max(axis=0)) / 2
    places = places / (np.ptp(places) or 1) + 0.5
    return {"places": [places.round(3)], "links": shown.searchsorted(pairs), "notes": notes}


def _moving(log: RunLog, topology: Moving, shown: Ints, end: float) -> dict[str, Any]:
    """Positions at even times, between which the player draws straight lines."""
    way = topology.speed * end
    most = min(_PLACES // len(shown), _WORK // (log.scenario.agents or 1))
    steps = min(math.ceil(way / _STRIDE), most)
    times = np.linspace(0, end, steps + 1).tolist()
    note = f"Positions are known every {duration(end / (steps or 1))} units, and guessed between."
    return {
        "places": [each[shown].round(3) for each in log.positions(times)],
        "links": [],
        "range": topology.range,
        "wraps": topology.edges == "wrap" if topology.edges else topology.movement != "waypoint",
        "notes": [note] if way > 2 * _STRIDE * steps else [],
    }


def _pairs(log: RunLog) -> Ints | None:
    scenario = log.scenario
    if log.header.network and not hasattr(getattr(scenario.network.topology, "file", 0), "name"):
        return None  # it was a Python object
    try:
        log.header.check_inputs("network")
    except InputError:
        return None
    timing = Timing.of(scenario)
    peers = wire(scenario.network.topology, scenario.agents, scenario.seed or 0, timing).peers
    if isinstance(peers, Contacts):
        return np.column_stack(
            [_owners(peers.first)[_owners(peers.rows.first)], peers.rows.members]
        )
    if isinstance(peers, Neighbours):
        return np.column_stack([_owners(peers.first), peers.members])
    return np.empty((0, 2), np.int64)


def _owners(first: Any) -> Ints:
    return np.repeat(np.arange(len(first) - 1), np.diff(first))


def _columns(pairs: Ints, agents: int) -> int:
    """Of a torus: agent 0's last neighbour starts the last row."""
    return agents - int(pairs[pairs[:, 0] == 0, 1].max(initial=0))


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
