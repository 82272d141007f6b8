"""A trial: a brief run of a small swarm, which shows what a user's code does.

Two engines, or two processes, that end a trial alike are taken to have the same code. So a trial
keeps the scenario's problem and protocol, and has a small network of its own. That one loses
messages and crashes agents, so that the hooks for those are reached too.
"""

import math
import time
from contextlib import closing, suppress
from dataclasses import replace
from typing import NamedTuple

from sds_actors.agents.event_kinds import SAMPLES
from sds_actors.assembly import Setup, assemble
from sds_actors.engines.opening import Options
from sds_actors.engines.running import run
from sds_actors.errors import InputError
from sds_actors.network.movement import Mobile
from sds_actors.result import Interrupted, Result, Sample
from sds_actors.scenario import Scenario
from sds_actors.scenario.problem_settings import CustomProblem
from sds_actors.scenario.swarm_settings import Halt

CYCLES = 4000  # of a full trial, all agents together
SHORTEST = 10  # the nth trial of much the same code is 1/n as long as the first, up to this n
_AGENTS, _MOST_AGENTS = 40, 400
_MOST_AS_THEY_ARE = 5000  # agents of a scenario that is tried with its own network
_MESSAGES_A_CYCLE = 10  # a rule that sends more gets a shorter trial
_SECONDS = 1.0  # and so does a slow test
_LOSS, _LATENCY, _CHURN = {"loss": 0.1}, {"latency": 0.2}, {"churn": {"up": 0.9, "spell": 5}}


class Ending(NamedTuple):
    """How a trial ended: with a result, or with an error before `time`."""

    time: float
    result: Result | None
    error: Exception | SystemExit | None


class Trial(NamedTuple):
    scenario: Scenario  # with its seed
    programs: dict[object, object]  # those of the real run, which it shares

    def setup(self) -> Setup:
        return replace(assemble(self.scenario), programs=self.programs)

    def until(self, end: float) -> "Trial":
        halt = self.scenario.halt.model_copy(update={"max_time": end})
        return self._replace(scenario=self.scenario.model_copy(update={"halt": halt}))

    def result(self, engine: str, options: Options) -> Result:
        try:
            return run(self.setup(), engine, options)[0]
        except Interrupted:
            raise KeyboardInterrupt from None  # its result is not one that the user asked for

    def ending(self, engine: str, *, may_stop_early: bool = False) -> Ending:
        """Run it, and keep any error of the user's code. Whoever runs it first may stop early."""
        limit = _Limit()
        try:
            result = self.result(
                engine, Options.checked(on_sample=limit if may_stop_early else None)
            )
        except (Exception, SystemExit) as error:
            return Ending(limit.time + 1, None, error)
        return Ending(result.time, result, None)


class _Limit:
    """An `on_sample` that stops a trial once it has cost enough."""

    def __init__(self) -> None:
        self.time, self._deadline = 0.0, math.inf

    def __call__(self, sample: Sample) -> bool:
        self.time = sample.time
        # The first tests may load or compile something, which says nothing of the later ones.
        if sample.cycles and self._deadline == math.inf:
            self._deadline = time.monotonic() + _SECONDS
        is_talkative = sample.messages.sent > _MESSAGES_A_CYCLE * CYCLES
        return is_talkative or time.monotonic() > self._deadline


def cycles_after(trials: int) -> int:
    """The length of the next trial. A study may have hundreds of cells with the same code."""
    return CYCLES // min(trials + 1, SHORTEST)


def trials_of(setup: Setup, engine: str, cycles: int, level: int = SAMPLES) -> list[Trial]:
    """The trials to make, of which the second is needed only if the first ends in an error.

    That one is the start of the scenario itself, since some code needs its very network.
    """
    small = _small_trials(setup, cycles)
    if engine == "compiled":
        small = [*_with_its_program(small, setup, level), *small]
    own = [_brief(setup.scenario, setup, cycles)] if setup.agents <= _MOST_AS_THEY_ARE else []
    return small[:1] + own


def _with_its_program(trials: list[Trial], real: Setup, level: int) -> list[Trial]:
    """The first that runs the real run's own program. In lock-step, faults decide which runs."""
    from sds_actors.engines.compiled.compiled_swarm import program_shape

    for trial in trials:
        with suppress(InputError), closing((setup := trial.setup()).problem):
            if program_shape(setup, SAMPLES) is program_shape(real, level):
                return [trial]
    return []


def _small_trials(setup: Setup, cycles: int) -> list[Trial]:
    """Trials of about this many cycles on a small network, the one with the most faults first."""
    scenario = setup.scenario
    rarest = min((role.share for role in setup.population.roles if role.share), default=1)
    agents = min(setup.agents, max(_AGENTS, math.ceil(2 / rarest)), _MOST_AGENTS)
    network: dict[str, object] = {} if setup.timing.lockstep else dict(_LATENCY)
    if isinstance(setup.network.peers, Mobile):
        network["topology"] = {"kind": "mobile", "range": 0.3}
    trials = []
    for faults in (_LOSS | _CHURN, _LOSS, {}):
        with suppress(InputError):  # these settings may not go with the scenario's own
            small = Scenario(
                agents=agents,
                problem=scenario.problem,
                protocol=scenario.protocol.model_copy(update={"timeout": None}),
                clock=scenario.clock,
                network=network | faults,
            )
            trials.append(_brief(small, setup, cycles))
    return trials


def _brief(scenario: Scenario, setup: Setup, cycles: int) -> Trial:
    problem, agents = scenario.problem, scenario.agents or 1
    if isinstance(problem, CustomProblem):  # no engine calls `score`, and it may do anything
        problem = problem.model_copy(update={"score": _no_score})
    halt = Halt(rule="time", max_time=max(3, cycles // agents), sample_every=1, min_cluster=1)
    changes = {"seed": 0, "problem": problem, "halt": halt, "verify": None}
    return Trial(scenario.model_copy(update=changes), setup.programs)


def _no_score(hypothesis: object) -> float:
    return 0.0
