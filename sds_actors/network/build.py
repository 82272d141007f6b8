"""From the `[network]` table to the network of one run."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping

import numpy as np
from numpy.typing import NDArray

from sds_actors.core.fields import table
from sds_actors.core.randomness import derive, pick
from sds_actors.errors import InputError
from sds_actors.network.faults import (
    ALWAYS,
    Cuts,
    Flapping,
    Outages,
    Partitions,
    Timetable,
    pair_number,
)
from sds_actors.network.grid import InRange
from sds_actors.network.network import Network, OwnLinks
from sds_actors.network.peers import Contacts, Neighbours
from sds_actors.network.topology import Wiring
from sds_actors.scenario.network_settings import Crash, Cut, NetworkSettings, Partition, Spells
from sds_actors.scenario.timing import Timing, delays, link_delays

MAX_SCHEDULED = 100_000_000  # partitions or crashes, times the agents in each
_NO_TICKS = table([], np.int64)

Lookup = Callable[[Iterable[int | str], str], list[int]]


def build_network(settings: NetworkSettings, wiring: Wiring, seed: int, timing: Timing) -> Network:
    def flapping(spells: Spells | None, name: str) -> Flapping:
        if spells is None:
            return Flapping(0, 1, ALWAYS)
        spell = timing.span(spells.spell, f"network.{name}.spell")
        return Flapping(derive(seed, name, 32), spell, round(spells.up * ALWAYS))

    lookup = agent_lookup(wiring)
    crashes = _crashes(settings.crashes, wiring.agents, lookup, seed, timing)
    has_outages = bool(settings.churn or settings.crashes)
    has_faults = bool(has_outages or settings.links or settings.partitions or settings.cuts)
    latency, own, service = settings.latency, _own_links(wiring, timing), settings.service
    if service and timing.lockstep:
        raise InputError(
            "network.service has no meaning in lock-step, where answers take no time. "
            'Remove it, or use clock.kind = "periodic".'
        )
    service_time, queue = (service.time * timing.per_unit, service.queue) if service else (0.0, 0)
    return Network(
        peers=wiring.peers,
        delays=table([1] if latency is None else delays(latency, timing.per_unit), np.int64),
        loss=settings.loss,
        is_uneven=has_faults or len(own.delays) > 0 or isinstance(wiring.peers, Contacts | InRange),
        own=own,
        service_time=service_time,
        longest_wait=math.inf if queue is None else queue * service_time,
        links=flapping(settings.links, "links"),
        outages=Outages(has_outages, flapping(settings.churn, "churn"), crashes),
        partitions=_partitions(settings.partitions, wiring.agents, lookup, timing),
        cuts=_cuts(settings.cuts, wiring.agents, lookup, timing),
    )


def _own_links(wiring: Wiring, timing: Timing) -> OwnLinks:
    peers, latency, loss = wiring.peers, wiring.latency, wiring.loss
    if not isinstance(peers, Neighbours) or (latency is None and loss is None):
        return OwnLinks(_NO_TICKS, (), _NO_TICKS, ())
    none = np.zeros(len(peers.members))
    ticks = none if latency is None else link_delays(latency, timing)
    losses = table(none if loss is None else loss, np.float64)
    return OwnLinks(peers.first, peers.members, table(ticks, np.int64), losses)


def ids_by_name(labels: Mapping[int, str], agents: int) -> dict[str, int]:
    """Agents go by their labels, and by their ids unless that could be taken for a label."""
    ids = {label: agent for agent, label in labels.items()}
    if not any(map(str.isdigit, ids)):
        ids |= {str(agent): agent for agent in range(agents)}
    return ids


def agent_lookup(wiring: Wiring) -> Lookup:
    """It raises InputError for a name that `ids_by_name` does not have."""
    ids: dict[str, int] = {}  # filled on first use, since most runs name no agent

    def lookup(names: Iterable[int | str], setting: str) -> list[int]:
        names = list(names)
        if names and not ids:
            ids.update(ids_by_name(dict(enumerate(wiring.labels or ())), wiring.agents))
        try:
            return [ids[str(name)] for name in names]
        except KeyError as error:
            known = (
                f"the graph's labels, such as {wiring.labels[0]!r}"
                if wiring.labels
                else f"numbers from 0 to {wiring.agents - 1}"
            )
            raise InputError(f"{setting} names {error}, which is no agent. Use {known}.") from None

    return lookup


def _period(period: Partition | Crash | Cut, setting: str, timing: Timing) -> list[int]:
    start = timing.tick(period.start)
    if period.end is None:
        return [start]
    if timing.tick(period.end) == start:
        raise InputError(f"{setting} lasts less than one tick. Lengthen it.")
    return [start, timing.tick(period.end)]


def _partitions(
    partitions: tuple[Partition, ...], agents: int, lookup: Lookup, timing: Timing
) -> Partitions:
    if len(partitions) * agents > MAX_SCHEDULED:
        raise InputError(
            f"network.partitions times agents is above the limit of {MAX_SCHEDULED:,}."
        )
    schedule, groups = [], []
    for index, partition in sorted(enumerate(partitions), key=lambda each: each[1].start):
        setting = f"network.partitions[{index}]"
        schedule += _period(partition, setting, timing)
        groups.append(_groups(partition, f"{setting}.groups", agents, lookup))
    return Partitions(agents, table(schedule, np.int64), table(groups, np.int32))


def _groups(partition: Partition, setting: str, agents: int, lookup: Lookup) -> NDArray[np.intp]:
    """Each agent's group. Those left over form one more."""
    groups = partition.groups
    if isinstance(groups, int):
        if groups > agents:
            raise InputError(f"{setting} is {groups}, but there are {agents} agents. Lower it.")
        return np.arange(agents) * groups // agents
    if isinstance(groups[0], float):
        return np.digitize(np.arange(agents), np.round(np.cumsum(groups) * agents))
    group_of = np.full(agents, len(groups))
    for group, names in enumerate(groups):
        for name, agent in zip(names, lookup(names, setting), strict=True):
            if group_of[agent] < group:
                raise InputError(f"{setting} overlap: {name!r} is in two. Remove it from one.")
            group_of[agent] = group
    return group_of


def _crashes(
    crashes: tuple[Crash, ...], agents: int, lookup: Lookup, seed: int, timing: Timing
) -> Timetable:
    if sum(crash.share is not None for crash in crashes) * agents > MAX_SCHEDULED:
        raise InputError(f"network.crashes times agents is above the limit of {MAX_SCHEDULED:,}.")
    ticks: defaultdict[int, list[int]] = defaultdict(list)
    for index, crash in sorted(enumerate(crashes), key=lambda each: each[1].start):
        period = _period(crash, f"network.crashes[{index}]", timing)
        for agent in victims(crash, index, agents, lookup, seed):
            _add_outage(ticks[agent], period)
    return _timetable(ticks, agents)


def victims(crash: Crash, index: int, agents: int, lookup: Lookup, seed: int) -> list[int]:
    """Who goes down in the crash at this place of `network.crashes`."""
    if crash.share is None:
        return lookup(crash.agents or (), f"network.crashes[{index}].agents")
    chosen: list[int] = pick(seed, f"crash {index}", round(crash.share * agents), agents).tolist()
    return chosen


def _cuts(cuts: tuple[Cut, ...], agents: int, lookup: Lookup, timing: Timing) -> Cuts:
    ticks: defaultdict[int, list[int]] = defaultdict(list)
    for index, cut in sorted(enumerate(cuts), key=lambda each: each[1].start):
        setting = f"network.cuts[{index}]"
        period = _period(cut, setting, timing)
        for link in cut.links:
            _add_outage(ticks[pair_number(*lookup(link, f"{setting}.links"))], period)
    pairs = sorted(ticks)
    by_place = {place: ticks[pair] for place, pair in enumerate(pairs)}
    first = np.searchsorted(pairs, np.arange(agents + 1) << 32) if pairs else ()
    return Cuts(table(pairs, np.int64), table(first, np.int64), _timetable(by_place, len(pairs)))


def _timetable(ticks: dict[int, list[int]], things: int) -> Timetable:
    if not ticks:
        return Timetable(_NO_TICKS, _NO_TICKS)
    counts = np.zeros(things + 1, np.int64)
    counts[[thing + 1 for thing in ticks]] = [len(own) for own in ticks.values()]
    in_order = [tick for thing in sorted(ticks) for tick in ticks[thing]]
    return Timetable(table(counts.cumsum(), np.int64), table(in_order, np.int64))


def _add_outage(ticks: list[int], period: list[int]) -> None:
    """Periods come in order of their starts; one that overlaps the last prolongs it."""
    if len(ticks) % 2:
        return
    if not ticks or period[0] > ticks[-1]:
        ticks += period
    else:
        ticks[-1:] = [max(ticks[-1], end) for end in period[1:]]
