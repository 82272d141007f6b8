"""An intervention is a scheduled event that is added late.

Each function here takes a set-up and the time from which something is to hold, and gives the new
value of one of the scenario's lists. A run of the scenario with that list is the live run.
"""

from collections.abc import Callable, Iterable
from numbers import Integral
from typing import TypeVar

from sds_actors.assembly import Setup
from sds_actors.errors import InputError
from sds_actors.network.build import agent_lookup, victims
from sds_actors.network.faults import pair_number
from sds_actors.result import Cluster
from sds_actors.scenario.network_settings import Crash, Cut, Partition
from sds_actors.scenario.settings import show
from sds_actors.scenario.swarm_settings import start_groups

Entries = list[object]  # settings, or tables that are yet to be checked
Link = tuple[int, int]
_Entry = TypeVar("_Entry", Crash, Cut)


def agent_ids(setup: Setup, given: object) -> list[int]:
    """The agents that a caller names: one or several, each by its id or its label."""
    if hasattr(given, "columns"):
        raise InputError('A table of agents was given. Give its column, as in table["agent"].')
    is_id_column = getattr(given, "name", None) == "agent"  # of `Result.agents`
    names = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    labelled = {label: agent for agent, label in enumerate(setup.labels or ())}
    return [_agent_id(setup, name, {} if is_id_column else labelled) for name in names]


def _agent_id(setup: Setup, name: object, labelled: dict[str, int]) -> int:
    is_number = isinstance(name, Integral) and not isinstance(name, bool)
    by_id = int(str(name)) if is_number and 0 <= int(str(name)) < setup.agents else None
    by_label = labelled.get(str(name)) if is_number or isinstance(name, str) else None
    if by_id is not None and by_label is not None and by_id != by_label:
        raise InputError(
            f"{name} is one agent's id and another's label. Give a label as text, such as "
            f'"{name}", or ids as the column swarm.agents["agent"].'
        )
    found = by_id if by_label is None else by_label
    if found is None:
        labels = f", or labels such as {setup.labels[0]!r}" if setup.labels else ""
        raise InputError(
            f"{show(name)} is no agent. Use numbers from 0 to {setup.agents - 1}{labels}."
        )
    return found


def link_ids(setup: Setup, given: object) -> list[Link]:
    if hasattr(given, "columns"):
        raise InputError("A table of links was given. Give a list of pairs, as in table.rows().")
    links = []
    for link in given if isinstance(given, Iterable) else [given]:
        ends = agent_ids(setup, link)
        if len(ends) != 2:
            raise InputError(f"{show(link)} is no link. Give a list of pairs, as in [(3, 7)].")
        links.append((ends[0], ends[1]))
    return links


def crashed(setup: Setup, time: float, agents: list[int]) -> Entries:
    return [*setup.scenario.network.crashes, {"start": time, "agents": _names(setup, agents)}]


def recovered(setup: Setup, time: float, agents: list[int]) -> Entries:
    tick, outages = setup.timing.tick(time), setup.network.outages
    for agent in agents:
        is_crashed = len(outages.crashes.first) and (
            outages.crashes.is_down(agent, tick - 1) or outages.crashes.is_down(agent, tick)
        )
        if not is_crashed:
            state = "down by network.churn" if outages.is_down(agent, tick - 1) else "up"
            raise InputError(
                f"Agent {_names(setup, [agent])[0]!r} is {state}, so it cannot be recovered."
            )
    lookup, returning = agent_lookup(setup.wiring), set(agents)

    def split(index: int, crash: Crash) -> tuple[Crash, Crash] | None:
        down = victims(crash, index, setup.agents, lookup, setup.seed)
        if returning.isdisjoint(down):
            return None

        def of(members: list[int]) -> Crash:
            return crash.model_copy(update={"agents": _names(setup, members), "share": None})

        stay = [agent for agent in down if agent not in returning]
        return of(stay), of([agent for agent in down if agent in returning])

    return _ended(setup, setup.scenario.network.crashes, time, split)


def cut(setup: Setup, time: float, links: list[Link]) -> Entries:
    named = [_names(setup, link) for link in links]
    return [*setup.scenario.network.cuts, {"start": time, "links": named}]


def restored(setup: Setup, time: float, links: list[Link]) -> Entries:
    tick, cuts = setup.timing.tick(time), setup.network.cuts
    for link in links:
        if not (cuts.is_cut(*link, tick - 1) or cuts.is_cut(*link, tick)):
            raise InputError(f"The link {_names(setup, link)} is not cut.")
    lookup, returning = agent_lookup(setup.wiring), {pair_number(*link) for link in links}

    def split(index: int, entry: Cut) -> tuple[Cut, Cut] | None:
        ending = [each for each in entry.links if pair_number(*lookup(each, "")) in returning]
        if not ending:
            return None
        stay = tuple(each for each in entry.links if each not in ending)
        return entry.model_copy(update={"links": stay}), entry.model_copy(
            update={"links": tuple(ending)}
        )

    return _ended(setup, setup.scenario.network.cuts, time, split)


def partitioned(setup: Setup, time: float, groups: object) -> Entries:
    """It takes the place of any partition in force, and lasts until the next scheduled one."""
    if isinstance(groups, list | tuple) and not any(isinstance(each, float) for each in groups):
        groups = [_names(setup, agent_ids(setup, group)) for group in groups]
    tick = setup.timing.tick
    partitions = setup.scenario.network.partitions
    later = (each.start for each in partitions if tick(each.start) > tick(time))
    new = {"start": time, "end": min(later, default=None), "groups": groups}
    return [*_without_partition(setup, time), new]


def healed(setup: Setup, time: float) -> Entries:
    partitions = setup.scenario.network.partitions
    tick = setup.timing.tick(time)
    if not any(_is_on(setup, each, at) for each in partitions for at in (tick - 1, tick)):
        raise InputError("There is no partition to heal.")
    return _without_partition(setup, time)


def placed(setup: Setup, time: float, agents: list[int], mapping: object) -> Entries:
    groups = [
        each for each in start_groups(setup.scenario.start).values() if each.size(setup.agents)
    ]
    place = mapping.mapping if isinstance(mapping, Cluster) else mapping
    return [*groups, {"agents": _names(setup, agents), "mapping": place, "time": time}]


def _names(setup: Setup, agents: Iterable[int]) -> tuple[int | str, ...]:
    """What a scenario calls these agents."""
    return tuple(setup.labels[agent] if setup.labels else agent for agent in agents)


def _is_on(setup: Setup, entry: Crash | Cut | Partition, tick: int) -> bool:
    to_tick = setup.timing.tick
    return to_tick(entry.start) <= tick and (entry.end is None or tick < to_tick(entry.end))


def _without_partition(setup: Setup, time: float) -> Entries:
    tick, kept = setup.timing.tick(time), Entries()
    for partition in setup.scenario.network.partitions:
        if not _is_on(setup, partition, tick):
            kept.append(partition)
        elif setup.timing.tick(partition.start) < tick:
            kept.append(partition.model_copy(update={"end": time}))
    return kept


def _ended(
    setup: Setup,
    entries: tuple[_Entry, ...],
    time: float,
    split: Callable[[int, _Entry], tuple[_Entry, _Entry] | None],
) -> Entries:
    """End part of each entry in force. `split` gives the part that goes on, and that which ends.

    Every entry keeps its place, because the victims of a crash by share depend on it.
    """
    tick, kept, added = setup.timing.tick(time), Entries(), Entries()
    for index, entry in enumerate(entries):
        parts = split(index, entry) if _is_on(setup, entry, tick) else None
        if parts is None:
            kept.append(entry)
            continue
        staying, ending = parts
        ending = ending.model_copy(update={"end": time})
        has_begun = setup.timing.tick(entry.start) < tick
        is_empty = not (staying.agents if isinstance(staying, Crash) else staying.links)
        kept.append(ending if has_begun and is_empty else staying)
        if has_begun and not is_empty:
            added.append(ending)
    return kept + added
