"""Everything one run needs, built from a scenario and checked before anything runs."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sds_actors.agents.messages import NONE
from sds_actors.agents.port import Rules
from sds_actors.assembly.defaults import resolve
from sds_actors.assembly.placements import Placement, placements
from sds_actors.assembly.population import Population, population
from sds_actors.assembly.rules import rules_of
from sds_actors.core.network_read import NetworkRead
from sds_actors.core.randomness import streams
from sds_actors.errors import InputError
from sds_actors.network.build import build_network
from sds_actors.network.network import Network
from sds_actors.network.topology import Wiring, wire
from sds_actors.problems.loading import loader
from sds_actors.problems.problem import Problem
from sds_actors.scenario import Scenario
from sds_actors.scenario.problem_settings import VideoProblem
from sds_actors.scenario.swarm_settings import start_groups
from sds_actors.scenario.timing import Timing, periods


@dataclass(frozen=True)
class Setup:
    scenario: Scenario  # resolved
    seed: int
    agents: int
    timing: Timing
    sample_every: int  # ticks
    last_tick: int
    problem: Problem
    new_problem: Callable[[], Problem]  # for another run, since a run changes and closes its own
    wiring: Wiring
    network: Network
    rules: Rules
    population: Population
    placements: tuple[Placement, ...]
    labels: tuple[str, ...] | None
    files: tuple[Path, ...]
    read: NetworkRead | None
    keeps_all: bool = False  # has the run's trace every cluster, down to one agent?
    # The compiled engine notes its programs here, so that one run never compiles its code twice.
    programs: dict[Any, Any] = field(default_factory=dict, repr=False)

    @property
    def started(self) -> int:
        """How many agents `start` makes active at time 0."""
        return sum(len(each.agents) for each in self.placements if each.tick == 0)

    @property
    def shares(self) -> dict[str, int]:
        """How many agents each share came to: of a variant, of a group of `start`, of a crash."""
        population, groups = self.population, start_groups(self.scenario.start)
        found = {
            label: int(np.count_nonzero(population.members(place)))
            for place, label in enumerate(population.labels)
            if population.is_for_some(place)
        }
        found |= {setting: 0 for setting, group in groups.items() if group.share}
        found |= {
            each.setting: len(each.agents) for each in self.placements if each.setting in found
        }
        for index, crash in enumerate(self.scenario.network.crashes):
            if crash.share:
                found[f"network.crashes[{index}]"] = round(crash.share * self.agents)
        return found

    def initial_state(self) -> dict[str, NDArray[Any]]:
        """The fields in which agents differ at the start, one array for each."""
        mappings = np.full(self.agents, NONE, np.int64)
        for placement in self.placements:
            if placement.tick == 0:
                mappings[placement.agents] = placement.mapping
        return {
            "stream": streams(self.seed, "agents", self.agents),
            "id": np.arange(self.agents, dtype=np.int32),
            "period": periods(self.scenario.clock, self.agents, self.seed),
            "active": mappings != NONE,
            "mapping": mappings,
        }

    def with_seed(self, seed: int) -> "Setup":
        """The set-up of another run, as `assemble` would make it, but sharing all that it can.

        The wiring is shared too, so this is not for one that `is_drawn`.
        """
        scenario = self.scenario.model_copy(update={"seed": seed})
        wiring, timing = self.wiring, self.timing
        problem = self.new_problem()
        network, members = self.network, self.population
        if network.is_uneven:  # faults are drawn
            network = build_network(scenario.network, wiring, seed, timing)
        if any(role.share < 1 for role in members.roles):
            members = population(scenario.protocol, problem, wiring, seed)
        return replace(
            self,
            scenario=scenario,
            seed=seed,
            problem=problem,
            network=network,
            population=members,
            placements=placements(scenario, problem, wiring, seed, timing),
        )


def assemble(scenario: Scenario, *, to_run: bool = False) -> Setup:
    """Raises InputError if the scenario cannot run. Only `to_run` may call a user's test."""
    seed = secrets.randbelow(2**32) if scenario.seed is None else scenario.seed
    timing = Timing.of(scenario)
    new_problem = loader(scenario.problem)
    problem = new_problem()
    if to_run:
        problem.check_repeats()
    wiring = wire(scenario.network.topology, scenario.agents, seed, timing)
    _check(scenario, wiring.agents, timing)
    scenario = resolve(scenario, seed, problem, wiring, timing, to_run)
    assert scenario.halt.max_time is not None
    return Setup(
        scenario=scenario,
        seed=seed,
        agents=wiring.agents,
        timing=timing,
        sample_every=timing.span(scenario.halt.sample_every, "halt.sample_every"),
        last_tick=timing.span(scenario.halt.max_time, "halt.max_time"),
        problem=problem,
        new_problem=new_problem,
        wiring=wiring,
        network=build_network(scenario.network, wiring, seed, timing),
        rules=rules_of(scenario, problem, timing),
        population=population(scenario.protocol, problem, wiring, seed),
        placements=placements(scenario, problem, wiring, seed, timing),
        labels=wiring.labels,
        files=problem.files + wiring.files,
        read=wiring.read,
    )


def _check(scenario: Scenario, agents: int, timing: Timing) -> None:
    if scenario.agents not in (None, agents):
        raise InputError(
            f"agents is {scenario.agents}, but the graph has {agents} nodes. "
            f"Leave agents out, or write {agents}."
        )
    verify = scenario.verify
    if verify and "agents" in verify.model_fields_set and verify.agents > agents:
        raise InputError(
            f"verify.agents is {verify.agents}, but there are {agents} agents. Lower it."
        )
    if scenario.protocol.two_way and scenario.problem.kind not in ("text", "fasta"):
        raise InputError(
            f"protocol.two_way needs a text or sequence, but problem.kind is "
            f"{scenario.problem.kind}. Remove it."
        )
    is_box = bool(getattr(scenario.problem, "bounds", None))
    for_box = {"protocol.noise": scenario.protocol.noise, "halt.radius": scenario.halt.radius}
    for_others = {
        "protocol.near_miss": scenario.protocol.near_miss,
        "verify": scenario.verify,
        "start": any(group.size(agents) for group in start_groups(scenario.start).values()),
    }
    for setting, value in (for_others if is_box else for_box).items():
        if value:
            use = "not for" if is_box else "for"
            raise InputError(f"{setting} is {use} a problem with bounds. Remove it.")
    if isinstance(scenario.problem, VideoProblem):
        timing.span(scenario.problem.frame_time, "problem.frame_time")
