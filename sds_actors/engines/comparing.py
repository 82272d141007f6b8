"""Running a scenario on both engines, and finding where they part."""

import tempfile
from collections.abc import Callable
from dataclasses import fields
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

import orjson

from sds_actors.assembly import assemble
from sds_actors.engines.opening import Options, checked_scenario
from sds_actors.engines.running import run
from sds_actors.log.schema import Record
from sds_actors.result import Result
from sds_actors.scenario import Scenario


class Difference(NamedTuple):
    """The first event in which the engines differ, as each of them has it."""

    actors: Record | None  # None if its log had ended
    compiled: Record | None

    def __str__(self) -> str:
        return f"The engines first differ here.\nactors:   {self.actors}\ncompiled: {self.compiled}"


def compare_engines(scenario: Scenario, *, threads: int | None = None) -> Difference | None:
    """None if every event is the same on both engines, and so is every agent's state at the halt.

    Both runs are logged at level `messages`, to temporary files. With a shorter log or none, the
    compiled engine may take another schedule, and `threads` as in `simulate`. So it makes those
    runs too, and each must end as the actors' did.
    """
    seeded = assemble(checked_scenario(scenario), to_run=True).scenario
    results: dict[str, Result] = {}

    def run_on(engine: str, options: Options) -> Result:
        setup = assemble(seeded, to_run=True)
        setup.problem.check_draws()
        setup.problem.check_compiles()
        results[engine] = run(setup, engine, options, threads)[0]
        return results[engine]

    if difference := first_difference(run_on, "actors"):
        return difference
    with tempfile.TemporaryDirectory() as folder:
        for log in (None, Path(folder, "log")):
            ends = results["actors"], run_on("compiled", Options.checked(log))
            if difference := _difference_in_result(*ends) or difference_at_halt(*ends):
                return difference
    return None


def _difference_in_result(one: Result, other: Result) -> Difference | None:
    """The attributes in which two results differ. A fingerprint stands for the agents' events."""
    names = [each.name for each in fields(Result) if each.compare]
    names = [name for name in names if name not in ("engine", "scenario")]
    unequal = [name for name in names if getattr(one, name) != getattr(other, name)]
    if not unequal:
        return None
    halts = ({name: getattr(each, name) for name in ("time", *unequal)} for each in (one, other))
    return Difference(*({"event": "halt"} | each for each in halts))


def first_difference(run_on: Callable[[str, Options], Result], reference: str) -> Difference | None:
    """Where a compiled run parts from that of `reference`, which is one of the Python engines.

    `run_on` makes a run, given an engine and the options that log it.
    """
    with tempfile.TemporaryDirectory() as folder:
        # Python goes first, since its errors say more.
        logs = {engine: Path(folder, engine) for engine in (reference, "compiled")}
        results = [run_on(engine, Options.checked(log, "messages")) for engine, log in logs.items()]
        with logs[reference].open("rb") as one, logs["compiled"].open("rb") as other:
            for lines in zip_longest(one, other):
                if lines[0] != lines[1]:
                    return Difference(*(orjson.loads(line or b"null") for line in lines))
    return difference_at_halt(*results)


def difference_at_halt(one: Result, other: Result) -> Difference | None:
    """The first agent whose fields differ at the end of two runs."""
    assert one.agents is not None
    assert other.agents is not None
    if one.agents.equals(other.agents):
        return None
    for pair in zip(one.agents.to_dicts(), other.agents.to_dicts(), strict=True):
        values = zip(*(agent.values() for agent in pair), strict=True)
        if any(a != b and repr(a) != repr(b) for a, b in values):  # NaN is not equal to itself
            return Difference(*({"event": "halt", "time": one.time} | agent for agent in pair))
    return None
