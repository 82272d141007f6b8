"""How fast a swarm goes, which the default limits and a study's plateau allow for."""

from typing import NamedTuple

from sds_actors.problems.problem import Problem
from sds_actors.scenario import Scenario
from sds_actors.scenario.network import NetworkSettings
from sds_actors.scenario.timing import Timing, answers, delays


class Pace(NamedTuple):
    """Times are in units. A mean over agents is harmonic, since the quick ones do more."""

    beat: float  # the mean time between an agent's beats
    slowest_beat: float
    cycle: float  # the mean length of a cycle in which it asks a peer
    slowest_cycle: float
    answered: float  # the share of such cycles in which the answer comes
    moving: float  # and in which it may leave its mapping


def pace(scenario: Scenario, timing: Timing) -> Pace:
    """The scenario's latency and timeout are resolved."""
    clock, network, protocol = scenario.clock, scenario.network, scenario.protocol
    answered, wait = arriving(network), 0.0
    if network.latency is not None and protocol.timeout:
        leg = delays(network.latency, timing.per_unit)
        answered, ticks = answers(leg, timing.tick(protocol.timeout), answered)
        wait = ticks / timing.per_unit

    def mean(extra: float) -> float:
        slow = clock.stragglers
        return 1 / ((1 - slow) / (1 + extra) + slow / (clock.slowdown + extra))

    slowest = (clock.slowdown if clock.stragglers else 1) / (1 - clock.spread)
    moving = answered if protocol.on_timeout == "stay" else 1.0
    return Pace(mean(0), slowest, mean(wait), slowest + wait, answered, moving)


def arriving(network: NetworkSettings) -> float:
    """The chance that a question and its answer both arrive, between scheduled faults."""
    links, churn = (spells.up if spells else 1.0 for spells in (network.links, network.churn))
    return (1 - network.loss) ** 2 * links * churn


def schedule(scenario: Scenario, problem: Problem) -> list[float]:
    """The times at which a fault begins or ends, or the space changes."""
    periods = (*scenario.network.partitions, *scenario.network.crashes)
    faults = (time for period in periods for time in (period.start, period.end) if time)
    return [*faults, *problem.change_times]
