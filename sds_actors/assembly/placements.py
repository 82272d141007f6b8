"""Which agents `start` makes active, on which mapping, and when."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sds_actors.assembly.shares import fitted
from sds_actors.core.randomness import pick
from sds_actors.errors import InputError
from sds_actors.network.build import agent_lookup
from sds_actors.network.topology import Wiring
from sds_actors.problems.problem import Problem
from sds_actors.scenario import Scenario
from sds_actors.scenario.swarm_settings import Start, start_groups
from sds_actors.scenario.timing import Timing

Ids = NDArray[np.int64]


class Placement(NamedTuple):
    tick: int
    agents: Ids
    mapping: int
    setting: str  # what messages call its group


def placements(
    scenario: Scenario, problem: Problem, wiring: Wiring, seed: int, timing: Timing
) -> tuple[Placement, ...]:
    """In the order of their ticks, and then as listed. An agent that is in two ends on the later.

    Groups of one tick that name no agents take turns along one shuffle of those who are not named.
    """
    by_tick: defaultdict[int, dict[str, Start]] = defaultdict(dict)
    for setting, group in start_groups(scenario.start).items():
        if group.active or group.share or group.agents:
            by_tick[timing.tick(group.time)][setting] = group
    found = []
    for tick, groups in sorted(by_tick.items()):
        for setting, agents in _members(groups, wiring, seed, tick).items():
            if len(agents):
                mapping = located(problem, groups[setting].mapping, setting)
                found.append(Placement(tick, agents, mapping, setting))
    return tuple(found)


def _members(groups: dict[str, Start], wiring: Wiring, seed: int, tick: int) -> dict[str, Ids]:
    """Of the groups of one tick."""
    lookup, count = agent_lookup(wiring), wiring.agents
    members = {
        setting: np.array(lookup(group.agents or (), f"{setting}.agents"), np.int64)
        for setting, group in groups.items()
    }
    drawn = {setting: group for setting, group in groups.items() if group.agents is None}
    if drawn:
        shuffled = pick(seed, f"start {tick}" if tick else "start", count, count).astype(np.int64)
        if len(drawn) < len(groups):
            shuffled = shuffled[~np.isin(shuffled, np.concatenate(list(members.values())))]
        ends = np.cumsum(_sizes(drawn, count, len(shuffled)))
        members |= zip(drawn, np.split(shuffled, ends), strict=False)
    return members


def _sizes(groups: dict[str, Start], agents: int, room: int) -> list[int]:
    """Raises InputError unless, but for rounding, the groups fit in `room` of the agents."""
    taken = float(agents - room)
    for setting, group in groups.items():
        wanted = group.active if group.share is None else group.share * agents
        if taken + wanted >= agents + 0.5:
            key = "active" if group.share is None else "share"
            others = f", and other groups of its time take {taken:.0f}" if taken else ""
            raise InputError(
                f"{setting}.{key} is {getattr(group, key)}, but there are {agents} "
                f"agents{others}. Lower it."
            )
        taken += wanted
    sizes = {setting: group.size(agents) for setting, group in groups.items()}
    shares = {setting: group.share for setting, group in groups.items() if group.share}
    room -= sum(sizes[setting] for setting in groups if setting not in shares)
    exact = [share * agents for share in shares.values()]
    rounded = fitted([sizes[setting] for setting in shares], exact, room)
    return list((sizes | dict(zip(shares, rounded, strict=True))).values())


def located(problem: Problem, place: int | tuple[int, int], table: str) -> int:
    """The mapping that the key `mapping` of a table names."""
    try:
        return problem.locate(place)
    except InputError as error:
        raise InputError(str(error).replace("start.mapping", f"{table}.mapping")) from None
