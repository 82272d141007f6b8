"""Which engine a run takes."""

import warnings

from sds_actors.agents.event_kinds import SAMPLES
from sds_actors.assembly import Setup
from sds_actors.engines.opening import option
from sds_actors.errors import CannotCompile, InputError
from sds_actors.halting import rule_of

ENGINES = ("actors", "python", "compiled", "auto")
MAX_IN_PYTHON = 500_000
WORTH_COMPILING = 100_000  # cycles; plain Python needs about as long for these as numba to load


def choose_engine(engine: str, setup: Setup, runs: int = 1, level: int = SAMPLES) -> str:
    """The engine that `engine` stands for, if `runs` runs like this one are to be made.

    It is "compiled" only if the run's code compiles and passes its trial against Python.
    Where it does not, "compiled" raises CannotCompile, and "auto" warns and takes "python".
    Only the actors can wait for a problem's async functions.
    """
    engine = option("engine", engine, ENGINES)
    setup.problem.check_draws()
    if engine == "auto":
        is_large = runs * expected_cycles(setup) >= WORTH_COMPILING or setup.agents > MAX_IN_PYTHON
        if setup.problem.is_async:
            engine = "actors"
        elif is_large and not setup.population.waits and _can_compile(setup, level, runs):
            engine = "compiled"
        else:
            engine = "python"
    elif engine == "python" and setup.problem.is_async:
        raise InputError(
            'The problem has async functions, which only tasks can wait for. Use engine="actors".'
        )
    elif engine == "compiled":
        _compile(setup, level)
    if engine != "compiled" and setup.agents > MAX_IN_PYTHON:
        raise InputError(
            f"The swarm has {setup.agents:,} agents, but without compiling the limit is "
            f"{MAX_IN_PYTHON:,}. Lower agents, give a smaller graph, or use the compiled engine."
        )
    return engine


def may_fall_back(engine: str, setup: Setup) -> bool:
    """May a run that was asked of this engine go to Python, if compiled code cannot end it?"""
    return option("engine", engine, ENGINES) == "auto" and setup.agents <= MAX_IN_PYTHON


def _compile(setup: Setup, level: int, must_be_kept: bool = False) -> None:
    from sds_actors.engines.trust import check_compiled

    setup.problem.check_compiles()
    check_compiled(setup, level, must_be_kept)


def _can_compile(setup: Setup, level: int, runs: int) -> bool:
    try:
        _compile(setup, level, must_be_kept=runs > 1)
    except CannotCompile as error:
        warnings.warn(f"Running in plain Python, which is slower. {error}", stacklevel=5)
        return False
    return True


def expected_cycles(setup: Setup) -> float:
    """Roughly how many cycles the run will take, all agents together."""
    verify = setup.scenario.verify
    most = setup.agents * setup.last_tick / setup.timing.per_unit
    if verify and verify.patience:
        return min(most, verify.patience * setup.problem.size)
    return min(most, rule_of(setup.scenario).expected_cycles(setup))
