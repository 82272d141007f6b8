"""How fast a swarm goes, which the default hold and time limit allow for."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from sds_actors.assembly.extra_delay import ExtraDelay
from sds_actors.problems.problem import Problem
from sds_actors.scenario import Scenario
from sds_actors.scenario.latency import Distribution
from sds_actors.scenario.network_settings import NetworkSettings
from sds_actors.scenario.swarm_settings import start_groups
from sds_actors.scenario.timing import Timing, answers, delays


class CycleTimes(NamedTuple):
    """Times are in units. A mean over agents is harmonic, since the quick ones do more."""

    beat: float  # the mean length of a cycle in which an agent asks nobody
    slowest_beat: float
    cycle: float  # the mean length of a cycle in which it asks a peer
    slowest_cycle: float
    answered: float  # the share of such cycles in which the answer comes
    moving: float  # and in which it may leave its mapping


def cycle_times(scenario: Scenario, timing: Timing, added: ExtraDelay) -> CycleTimes:
    """The scenario's latency and timeout are resolved."""
    clock, network, protocol = scenario.clock, scenario.network, scenario.protocol
    answered, wait, testing = arriving(network, added), 0.0, 0.0
    if network.latency is not None and protocol.timeout:
        timeout = timing.tick(protocol.timeout)
        answered, wait = _asking(network.latency, timing.per_unit, timeout, answered, added.usual)
        if protocol.test_time:
            tests = delays(protocol.test_time, timing.per_unit, "protocol.test_time")
            testing = float(tests.mean()) / timing.per_unit

    def mean(extra: float) -> float:
        slow = clock.stragglers
        return 1 / ((1 - slow) / (1 + extra) + slow / (clock.slowdown + extra))

    slowest = (clock.slowdown if clock.stragglers else 1) / (1 - clock.spread) + testing
    moving = answered if protocol.on_timeout == "stay" else 1.0
    return CycleTimes(
        mean(testing), slowest, mean(testing + wait), slowest + wait, answered, moving
    )


@lru_cache(64)  # a study asks the same for each of a cell's runs
def _asking(
    latency: float | Distribution,
    per_unit: int,
    timeout: int,
    arrives: float,
    extra: tuple[float, ...],
) -> tuple[float, float]:
    """The chance of an answer within `timeout` ticks, and the mean wait in units."""
    leg = delays(latency, per_unit)
    trips = [answers(leg, round(timeout - each), arrives) for each in extra]
    answered, ticks = np.mean(trips, axis=0).tolist()
    return answered, float(ticks + np.mean(extra)) / per_unit


def arriving(network: NetworkSettings, added: ExtraDelay) -> float:
    """The chance that a question and its answer both arrive, between scheduled faults."""
    links, churn = (spells.up if spells else 1.0 for spells in (network.links, network.churn))
    return (1 - network.loss) ** 2 * links * churn * added.passing


def schedule(scenario: Scenario, problem: Problem) -> list[float]:
    """The times at which a fault begins or ends, agents are placed, or the space changes."""
    network = scenario.network
    periods = (*network.partitions, *network.crashes, *network.cuts)
    placed = (group.time for group in start_groups(scenario.start).values() if group.time)
    faults = (time for period in periods for time in (period.start, period.end) if time)
    return [*faults, *placed, *problem.change_times]
