"""Who can talk to whom, and when, as the run's own network has it.

A pair is *in contact* while the topology joins it: always in a fixed graph, and for a while in a
trace or among agents that move. A pair in contact is up, unless a fault blocks it.

Asking the network about every pair at every tick would take too long. So this module lists the
ticks at which a link may change, and asks only then. The answer is always the network's.
"""

import heapq
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from enum import IntEnum
from itertools import combinations, count
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from sds_actors.agents.messages import ARRIVES, LINK_DOWN, NONE, PARTITIONED
from sds_actors.errors import InputError
from sds_actors.network.build import build_network
from sds_actors.network.faults import ALWAYS, link_key
from sds_actors.network.grid import InRange
from sds_actors.network.network import Network
from sds_actors.network.peers import Contacts, Everyone, Neighbours, Peers
from sds_actors.network.topology import Wiring, wire
from sds_actors.replaying.run_log import RunLog
from sds_actors.scenario.timing import Timing

MAX_LINKS = 20_000  # in contact at once

Ints = NDArray[np.int64]
Pair = tuple[int, int]  # the lower id first


class LinkState(IntEnum):
    """Of a link. `links.js` has the same numbers."""

    APART = 0
    UP = 1
    DOWN = 2
    PARTITIONED = 3


_STATES = {ARRIVES: LinkState.UP, LINK_DOWN: LinkState.DOWN, PARTITIONED: LinkState.PARTITIONED}


class ContactChange(NamedTuple):
    """A pair comes into contact, or leaves it."""

    tick: int
    pair: Pair
    begins: bool


class LinkChange(NamedTuple):
    tick: int
    agent: int
    peer: int
    state: LinkState


class Timeline(NamedTuple):
    """Every change of every link before the tick `until`. All links start apart."""

    changes: list[LinkChange]
    until: int


class Paths(NamedTuple):
    """Where some agents that move are, at evenly spaced ticks."""

    ticks: list[int]
    places: NDArray[np.float64]  # by tick, agent and axis, in the topology's own units


def peers_of(log: RunLog) -> Peers | None:
    """The run's topology, or None if it was a Python object or its file is not at hand."""
    scenario = log.scenario
    topology = scenario.network.topology
    if log.header.network and not isinstance(getattr(topology, "file", None), Path):
        return None
    try:
        log.header.check_inputs("network")
    except InputError:
        return None
    return wire(topology, scenario.agents, scenario.seed or 0, Timing.of(scenario)).peers


def faults_of(log: RunLog) -> Network:
    """The run's faults of links, on a complete graph. That takes no input file.

    Crashes are left out, since the player has them from the log.
    """
    scenario, agents = log.scenario, log.scenario.agents or 0
    settings = scenario.network.model_copy(update={"churn": None, "crashes": ()})
    labels = tuple(log.events("node")["label"]) or None
    wiring = Wiring(agents, Everyone(agents), labels)
    return build_network(settings, wiring, scenario.seed or 0, Timing.of(scenario))


def pairs_of(peers: Neighbours | Contacts) -> Ints:
    """A row for each agent and each peer that it ever has."""
    if isinstance(peers, Contacts):
        agents = _owners(peers.first)[_owners(peers.rows.first)]
        return np.column_stack([agents, peers.rows.members])
    return np.column_stack([_owners(peers.first), peers.members])


def cut_pairs(faults: Network) -> Ints:
    """A row for each link that is ever cut."""
    numbers = np.asarray(faults.cuts.pairs, np.int64)  # as `pair_number` packs them
    return np.column_stack([numbers >> 32, numbers & 0xFFFFFFFF])


def _owners(first: Iterable[int]) -> Ints:
    """For each item of a table in rows, its row. `first` has each row's first item."""
    lengths = np.diff(np.asarray(first))
    return np.repeat(np.arange(len(lengths)), lengths)


# The contacts among the `shown` agents, in order of time, for each kind of topology.


def complete_contacts(shown: Ints) -> Iterator[ContactChange]:
    return (ContactChange(0, pair, True) for pair in combinations(shown.tolist(), 2))


def fixed_contacts(pairs: Ints, shown: Ints) -> Iterator[ContactChange]:
    pairs = np.unique(np.sort(pairs[np.isin(pairs, shown).all(axis=1)]), axis=0)
    return (
        ContactChange(0, (agent, peer), True) for agent, peer in pairs.tolist() if agent != peer
    )


def traced_contacts(trace: Contacts, shown: Ints, end: int) -> Iterator[ContactChange]:
    everyone = set(shown.tolist())
    had: dict[int, set[int]] = {agent: set() for agent in everyone}
    for tick, agent in _stretch_starts(trace, shown, end):
        places = range(trace.count_peers(agent, tick))
        has = everyone.intersection(trace.nth_peer(agent, tick, place) for place in places)
        for peer in sorted(has ^ had[agent]):
            if agent < peer:
                yield ContactChange(tick, (agent, peer), peer in has)
        had[agent] = has


def _stretch_starts(trace: Contacts, shown: Ints, end: int) -> Iterator[tuple[int, int]]:
    """Each tick at which an agent's peers may change, with that agent."""
    yield from ((0, agent) for agent in shown.tolist())
    starts, agents = np.asarray(trace.starts), _owners(trace.first)
    wanted = np.isin(agents, shown) & (starts <= end)
    one_round = sorted(zip(starts[wanted].tolist(), agents[wanted].tolist(), strict=True))
    for round_start in count(trace.shift, trace.period):
        for start, agent in one_round:
            if round_start + start > end:
                return
            yield round_start + start, agent


def moving_contacts(moving: InRange, shown: Ints, paths: Paths) -> Iterator[ContactChange]:
    """The paths tell which pairs have met or parted since the last look, and `moving` tells when.

    A contact that begins and ends between two of the paths' ticks is missed.
    """
    moving, previous = moving.fresh(), -1
    touching: set[Pair] = set()
    for tick, places in zip(paths.ticks, paths.places, strict=True):
        near: set[Pair] = set()
        if moving.moment(tick) < moving.silent_from:
            is_present = moving.presence(tick)[shown]
            present, places = shown[is_present], places[is_present]
            tree = KDTree(places % 1, boxsize=np.ones(2)) if moving.wraps else KDTree(places)
            # One more than the limit is enough for the timeline to stop.
            pairs = present[tree.query_pairs(moving.range, output_type="ndarray")[: MAX_LINKS + 1]]
            near.update(zip(*pairs.T.tolist(), strict=True))
        since = range(previous + 1, tick + 1)
        turns = [_turn(moving, pair, pair not in touching, since) for pair in near ^ touching]
        for contact in sorted(each for each in turns if each.tick <= tick):
            touching ^= {contact.pair}
            yield contact
        previous = tick


def _turn(moving: InRange, pair: Pair, begins: bool, ticks: range) -> ContactChange:
    """When a contact begins or ends among these ticks. Just after them, if it does not."""
    for agent in pair:
        moving.catch_up(agent, moving.moment(ticks.start))
    passed = bisect_left(ticks, True, key=lambda tick: moving.in_touch(*pair, tick) == begins)
    return ContactChange(ticks.start + passed, pair, begins)


def timeline(contacts: Iterable[ContactChange], faults: Network, end: int, room: int) -> Timeline:
    """The links up to the tick `end`, or as far as `room` looks at the network reach."""
    changes: list[LinkChange] = []
    states: dict[Pair, LinkState] = {}  # of the pairs in contact
    for looks, (tick, pair, is_in_contact) in enumerate(_looks(contacts, faults, end)):
        state = _STATES[faults.blocks(*pair, tick)] if is_in_contact else LinkState.APART
        if state != states.pop(pair, LinkState.APART):
            changes.append(LinkChange(tick, *pair, state))
        if is_in_contact:
            states[pair] = state
        if looks >= room or len(states) > MAX_LINKS:
            return Timeline([change for change in changes if change.tick < tick], tick)
    return Timeline(changes, end + 1)


def _looks(
    contacts: Iterable[ContactChange], faults: Network, end: int
) -> Iterator[tuple[int, Pair, bool]]:
    """In order, each tick at which a link may change, its pair, and whether that is in contact."""
    queue: list[tuple[int, Pair]] = []
    due: dict[Pair, int] = {}  # any other entry of the queue is left from a contact that has ended

    def look(tick: int, pair: Pair) -> tuple[int, Pair, bool]:
        due[pair] = _next_fault(faults, pair, tick, end + 1)
        if due[pair] <= end:
            heapq.heappush(queue, (due[pair], pair))
        return tick, pair, True

    def looks_before(limit: int) -> Iterator[tuple[int, Pair, bool]]:
        while queue and queue[0][0] < limit:
            tick, pair = heapq.heappop(queue)
            if due.get(pair) == tick:
                yield look(tick, pair)

    for contact in contacts:
        yield from looks_before(contact.tick)
        if contact.begins:
            yield look(contact.tick, contact.pair)
        else:
            del due[contact.pair]
            yield contact.tick, contact.pair, False
    yield from looks_before(end + 1)


def _next_fault(faults: Network, pair: Pair, tick: int, never: int) -> int:
    """The next tick at which a fault of this link may begin or end."""
    schedule = faults.partitions.schedule
    passed = bisect_right(schedule, tick)
    ticks = [never, *schedule[passed : passed + 1]]
    if faults.links.up < ALWAYS:
        ticks.append(faults.links.next_change(link_key(*pair), tick))
    if (cut := faults.cuts.next_change(*pair, tick)) != NONE:
        ticks.append(cut)
    return min(ticks)
