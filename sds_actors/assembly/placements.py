"""Which agents `start` makes active, on which mapping, and when."""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sds_actors.core.randomness import pick
from sds_actors.errors import InputError
from sds_actors.network.build import agent_lookup
from sds_actors.network.topology import Wiring
from sds_actors.problems.problem import Problem
from sds_actors.scenario import Scenario
from sds_actors.scenario.swarm_settings import start_groups
from sds_actors.scenario.timing import Timing


class Placement(NamedTuple):
    tick: int
    agents: NDArray[np.int64]
    mapping: int


def placements(
    scenario: Scenario, problem: Problem, wiring: Wiring, seed: int, timing: Timing
) -> tuple[Placement, ...]:
    """In the order of their ticks, and then as listed. An agent that is in two ends on the later.

    Groups of one tick that name no agents take turns along one shuffle, so they do not overlap.
    """
    found, lookup = [], agent_lookup(wiring)
    taken: defaultdict[int, float] = defaultdict(float)  # by tick: how far along its shuffle
    for setting, group in start_groups(scenario.start).items():
        tick = timing.tick(group.time)
        if group.agents is not None:
            agents = np.array(lookup(group.agents, f"{setting}.agents"), np.int64)
        else:
            first = _rounded(taken[tick])
            taken[tick] += group.active if group.share is None else group.share * wiring.agents
            last = _rounded(taken[tick])
            if last > wiring.agents:
                key = "active" if group.share is None else "share"
                others = f", and earlier groups of its time take {first}" if first else ""
                raise InputError(
                    f"{setting}.{key} is {getattr(group, key)}, but there are {wiring.agents} "
                    f"agents{others}. Lower it."
                )
            if first == last:
                continue
            purpose = f"start {tick}" if tick else "start"
            agents = pick(seed, purpose, last, wiring.agents)[first:].astype(np.int64)
        if len(agents):
            found.append(Placement(tick, agents, located(problem, group.mapping, setting)))
    return tuple(sorted(found, key=lambda placement: placement.tick))


def located(problem: Problem, place: int | tuple[int, int], table: str) -> int:
    """The mapping that the key `mapping` of a table names."""
    try:
        return problem.locate(place)
    except InputError as error:
        raise InputError(str(error).replace("start.mapping", f"{table}.mapping")) from None


def _rounded(count: float) -> int:
    return math.floor(count + 0.5)
