"""The settings that a scenario may leave out, and what they resolve to."""

import math
from collections.abc import Mapping
from typing import TypeVar

from sds_actors.assembly.cycle_times import CycleTimes, arriving, cycle_times, schedule
from sds_actors.assembly.extra_delay import ExtraDelay, extra_delay
from sds_actors.assembly.pass_rate import mean_score, pass_rate
from sds_actors.assembly.population import deciders, honest
from sds_actors.errors import InputError
from sds_actors.halting import RULES, usual_rule
from sds_actors.halting.rule import Outlook
from sds_actors.network.topology import Wiring
from sds_actors.problems.problem import Problem
from sds_actors.scenario import Scenario
from sds_actors.scenario.network_settings import Moving, Recording, Torus
from sds_actors.scenario.problem_settings import VideoProblem
from sds_actors.scenario.settings import Settings
from sds_actors.scenario.swarm_settings import Halt, Start, start_groups
from sds_actors.scenario.timing import Timing, usual_timeout
from sds_actors.scenario.values import MAX_TIME

MAX_SAMPLES = 10_000_000
LATENCY = 0.01
# The default time limit is the longest of these:
_SHORTEST_RUN = 1000
_SWEEPS = 50  # beats of the whole swarm for each mapping
_FIRST_HITS = 20  # expected first hits
_CYCLES, _SLOWEST_CYCLES = 300, 100  # for a cluster to grow and settle
_HIGHEST_RATE = 0.95  # above this, nearly nobody explores, and no wait would do
_HOPELESS = 10**10  # mappings

_Table = TypeVar("_Table", bound=Settings)


def resolve(
    scenario: Scenario, seed: int, problem: Problem, wiring: Wiring, timing: Timing, to_run: bool
) -> Scenario:
    """The scenario with every value filled in. Resolving it again changes nothing."""
    clock, network, protocol = scenario.clock, scenario.network, scenario.protocol
    is_video = isinstance(scenario.problem, VideoProblem)
    tick = latency = timeout = None
    added = extra_delay(scenario, wiring, timing)
    if not timing.lockstep:
        tick = 1 / timing.per_unit
        usual = max(1, math.floor(LATENCY * timing.per_unit + 0.5)) / timing.per_unit
        latency = usual if network.latency is None else network.latency
        timeout = protocol.timeout
        if not timeout:
            ticks = usual_timeout(latency, timing.per_unit, arriving(network, added))
            timeout = min((ticks + added.longest) / timing.per_unit, MAX_TIME)
    topology = _fill(network.topology, **wiring.reading)
    if isinstance(topology, Torus):
        topology = _fill(topology, rows=math.isqrt(wiring.agents))
    elif isinstance(topology, Moving):
        topology = _fill(topology, edges="wrap" if topology.wraps else "reflect")
    scenario = _with(
        scenario.model_copy(update={"seed": seed}),
        agents=wiring.agents,
        start=_start(scenario.start, wiring.agents),
        clock=_with(clock, tick=tick),
        network=_with(network, latency=latency, topology=topology),
        protocol=_fill(_with(protocol, timeout=timeout), near_miss=int(is_video)),
        verify=scenario.verify and _cap(scenario.verify, "agents", wiring.agents),
    )
    for table, defaults in problem.defaults.items():
        scenario = _with(scenario, **{table: _unless_stated(getattr(scenario, table), defaults)})
    # A user's test may do anything, even end the process, so a mere check does not try it.
    may_test = to_run or scenario.problem.kind != "custom"
    score = mean_score(problem) if may_test else 0.0
    return _with(scenario, halt=_halt(scenario, problem, wiring, timing, score, added))


def _with(table: _Table, **values: object) -> _Table:
    """What the user left out stays left out, so that `Scenario.replace` resolves it anew."""
    given = {key for key in table.model_fields_set if getattr(table, key) is not None}
    resolved = table.model_copy(update=values)
    resolved.model_fields_set.difference_update(values.keys() - given)
    return resolved


def _fill(table: _Table, **defaults: object) -> _Table:
    missing = {key: value for key, value in defaults.items() if getattr(table, key) is None}
    return _with(table, **missing) if missing else table


def _unless_stated(table: _Table, defaults: Mapping[str, object]) -> _Table:
    stated = {key for key in table.model_fields_set if getattr(table, key) is not None}
    return _with(table, **{key: value for key, value in defaults.items() if key not in stated})


def _cap(table: _Table, key: str, most: float) -> _Table:
    """A default gives way to a limit. What the user wrote does not."""
    is_kept = key in table.model_fields_set or getattr(table, key) <= most
    return table if is_kept else _with(table, **{key: most})


def _start(start: Start | tuple[Start, ...], agents: int) -> Start | tuple[Start, ...]:
    """A lone table's share resolves to a number of agents."""
    for setting, group in start_groups(start).items():
        if group.share is not None and group.active not in (0, group.size(agents)):
            raise InputError(
                f"{setting}.active is {group.active}, but {setting}.share makes it "
                f"{group.size(agents)}. Remove one."
            )
    if isinstance(start, Start) and start.share is not None:
        return _with(start, active=start.size(agents))
    return start


def _halt(
    scenario: Scenario,
    problem: Problem,
    wiring: Wiring,
    timing: Timing,
    score: float,
    added: ExtraDelay,
) -> Halt:
    speed, rate = cycle_times(scenario, timing, added), pass_rate(score, scenario.protocol)
    outlook, named = _outlook(scenario, wiring, rate, speed), scenario.halt.rule
    rule = RULES[named] if named else usual_rule(scenario, problem, outlook.deciders is not None)
    defaults = {key: float(each) for key, each in rule.defaults(scenario, outlook).items()}
    halt = _fill(_unless_stated(scenario.halt, defaults), rule=rule.name)
    max_time = halt.max_time or min(
        _time_limit(scenario, problem, wiring.duration / timing.per_unit, halt, rate, speed),
        MAX_SAMPLES * halt.sample_every,
        MAX_TIME,
    )
    topology = scenario.network.topology
    if isinstance(topology, Recording) and topology.at_end == "halt":
        max_time = min(max_time, wiring.duration / timing.per_unit)
    if max_time / halt.sample_every > MAX_SAMPLES:
        raise InputError(
            f"halt.max_time is {max_time:g}, which makes more than the limit of {MAX_SAMPLES:,} "
            f"samples. Lower it, or raise halt.sample_every to {max_time / MAX_SAMPLES:g}."
        )
    after = max((time for time in schedule(scenario, problem) if time < max_time), default=0.0)
    return _fill(_with(halt, max_time=float(max_time)), after=after)


def _outlook(scenario: Scenario, wiring: Wiring, rate: float, speed: CycleTimes) -> Outlook:
    agents = wiring.agents
    placed = max((group.size(agents) for group in start_groups(scenario.start).values()), default=0)
    # A member leaves a worthless cluster when it fails a test and then meets nobody active.
    leaving = (1 - min(rate, _HIGHEST_RATE)) ** 2 * max(speed.moving, 0.01) / speed.slowest_beat
    return Outlook(
        agents=agents,
        honest=honest(scenario.protocol, wiring),
        deciders=deciders(scenario.protocol, wiring),
        beat=speed.beat,
        cycle=speed.cycle,
        untested=agents if getattr(scenario.problem, "changes", ()) else placed,
        leaving=leaving,
    )


def _patience(scenario: Scenario) -> float:
    return (scenario.verify and scenario.verify.patience) or 0.0


def _time_limit(
    scenario: Scenario,
    problem: Problem,
    contacts: float,
    halt: Halt,
    rate: float,
    speed: CycleTimes,
) -> float:
    if isinstance(scenario.problem, VideoProblem):
        return (len(problem.change_times) + 1) * scenario.problem.frame_time
    # Nobody waits for a first hit in a vast space: such runs start from a cluster.
    sweep = (problem.size if problem.size < _HOPELESS else 0) / (scenario.agents or 1)
    # An agent draws afresh when it is inactive and so is its peer.
    draws = (1 - min(rate, _HIGHEST_RATE)) ** 2 * (speed.moving or 1) / speed.cycle
    wait = max(
        _SHORTEST_RUN,
        max(_SWEEPS, 20 * _patience(scenario)) * sweep,
        max(_FIRST_HITS, 2 * _patience(scenario)) * sweep / draws,
        _CYCLES * speed.cycle,
        _SLOWEST_CYCLES * speed.slowest_cycle,
        2 * halt.hold,
        15 * halt.hold * problem.is_climbed,
    )
    wait = RULES[str(halt.rule)].time_needed(scenario, wait)
    busy_until = max(contacts, halt.after or 0, *schedule(scenario, problem))
    return math.ceil((busy_until + wait) / 100) * 100
