"""From a `topology` setting to the peers of each agent. Runs that share a graph build it once."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from sds_actors.core.fields import table
from sds_actors.core.files import digest
from sds_actors.core.network_read import NetworkRead
from sds_actors.core.randomness import derive
from sds_actors.network import generators
from sds_actors.network.contacts import Meetings, lengths_of, schedule_contacts
from sds_actors.network.movement import set_moving
from sds_actors.network.peers import Everyone, Neighbours, Peers
from sds_actors.network.recorded import replay_fixes
from sds_actors.readers.graphs import Graph, Reals, from_networkx
from sds_actors.scenario.network_settings import (
    Complete,
    ContactFile,
    Generated,
    GraphFile,
    Moving,
    Networkx,
    PositionFile,
    RandomRegular,
    Ring,
    SmallWorld,
    Topology,
    Torus,
)
from sds_actors.scenario.timing import Timing

if TYPE_CHECKING:
    from sds_actors.readers.contact_traces import ContactTrace
    from sds_actors.readers.fixes import Fixes

DEFAULT_AGENTS = 1000


@dataclass(frozen=True)
class Wiring:
    agents: int
    peers: Peers
    labels: tuple[str, ...] | None = None
    files: tuple[Path, ...] = ()
    duration: int = 0  # of a contact trace or of recorded movement, in ticks
    meetings: Meetings | None = None
    latency: Reals | None = None  # of each link in `peers.members`, in units of time
    loss: Reals | None = None
    read: NetworkRead | None = None  # if the user gave the network
    reading: Mapping[str, object] = field(default_factory=dict)  # the settings that read it


def wire(topology: Topology, agents: int | None, seed: int, timing: Timing) -> Wiring:
    """A given graph brings its own number of agents."""
    match topology:
        case Complete():
            return Wiring(agents or DEFAULT_AGENTS, Everyone(agents or DEFAULT_AGENTS))
        case Moving():
            agents = agents or DEFAULT_AGENTS
            return Wiring(agents, set_moving(topology, agents, seed, timing))
        case Networkx(graph=Graph() as ready):  # a sweep's worker converts it once
            return _given(ready)
        case Networkx():
            return _given(from_networkx(topology.graph, topology.directed, topology.attributes))
        case GraphFile() | ContactFile() | PositionFile():
            if not isinstance(topology.file, Path):  # data in memory may change, so none is kept
                return _read.__wrapped__(topology, timing, "")
            contents = digest(topology.file, "network.topology.file")
            return _read(topology, timing, contents)
        case Torus(rows=None):
            return _generate(topology, agents or 32 * 32, 0)
        case Ring() | Torus():
            return _generate(topology, agents or DEFAULT_AGENTS, 0)
    return _generate(topology, agents or DEFAULT_AGENTS, derive(seed, "graph", 32))


def is_drawn(topology: Topology) -> bool:
    """Does the wiring depend on the seed?"""
    return isinstance(topology, Moving | Generated) and not isinstance(topology, Ring | Torus)


def _from_graph(graph: Graph) -> Wiring:
    peers = Neighbours(table(graph.first, np.int64), table(graph.neighbours, np.int32))
    return Wiring(graph.nodes, peers, graph.labels, latency=graph.latency, loss=graph.loss)


def _given(graph: Graph) -> Wiring:
    own = tuple(name for name in ("latency", "loss") if getattr(graph, name) is not None)
    read = NetworkRead(graph.nodes, graph.links, graph.directed, own)
    return replace(_from_graph(graph), read=read)


@lru_cache(8)
def _generate(topology: Generated, agents: int, seed: int) -> Wiring:
    match topology:
        case Ring():
            graph = generators.ring(agents, topology.degree)
        case Torus():
            graph = generators.torus(agents, topology.rows)
        case RandomRegular():
            graph = generators.random_regular(agents, topology.degree, seed)
        case SmallWorld():
            graph = generators.small_world(agents, topology.degree, topology.rewire, seed)
        case _:
            graph = generators.scale_free(agents, topology.attach, seed)
    return _from_graph(graph)


@lru_cache(8)
def _read(
    topology: GraphFile | ContactFile | PositionFile, timing: Timing, contents: str
) -> Wiring:
    """`contents` is the file's digest, so that a file which has changed is read anew."""
    from sds_actors.readers import networks  # it imports polars, which takes a while

    if isinstance(topology, GraphFile):
        graph, reading = networks.read_graph(topology)
        wiring = _given(graph)
    elif isinstance(topology, ContactFile):
        trace, reading = networks.read_trace(topology)
        wiring = _from_trace(trace, topology, timing)
    else:
        fixes, reading = networks.read_fixes(topology)
        wiring = _from_fixes(fixes, topology, timing)
    files = (topology.file,) if isinstance(topology.file, Path) else ()
    return replace(wiring, files=files, reading=reading)


def _from_trace(trace: "ContactTrace", topology: ContactFile, timing: Timing) -> Wiring:
    contacts, meetings = schedule_contacts(trace, topology, timing)
    agents, span = len(trace.labels), float((trace.times + lengths_of(trace, topology)).max())
    read = NetworkRead(agents, int(meetings.is_first.sum()), contacts=len(trace.times), span=span)
    duration = int(meetings.ends.max())
    return Wiring(agents, contacts, trace.labels, duration=duration, meetings=meetings, read=read)


def _from_fixes(fixes: "Fixes", topology: PositionFile, timing: Timing) -> Wiring:
    moving = replay_fixes(fixes, topology, timing)
    read = NetworkRead(
        moving.agents,
        None,
        span=float(fixes.times.max()),
        fixes=len(fixes.times),
        area=moving.bounds(),
    )
    return Wiring(moving.agents, moving, fixes.labels, duration=moving.duration, read=read)
