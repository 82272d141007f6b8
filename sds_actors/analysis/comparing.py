"""Running a scenario on both engines, and finding where they part."""

import tempfile
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from sds_actors.scenario import Scenario
from sds_actors.simulation import simulate


class Difference(NamedTuple):
    """The first event in which the engines differ, as each of them has it."""

    actors: dict[str, Any] | None  # None if its log had ended
    compiled: dict[str, Any] | None

    def __str__(self) -> str:
        return f"The engines first differ here.\nactors:   {self.actors}\ncompiled: {self.compiled}"


def compare_engines(scenario: Scenario) -> Difference | None:
    """None if every event is the same on both engines, and so is every agent's state at the halt.

    Both runs are logged at level `messages`, to temporary files.
    """
    with tempfile.TemporaryDirectory() as folder:
        logs = Path(folder, "actors"), Path(folder, "compiled")
        actors = simulate(scenario, log=logs[0], log_level="messages")  # first: its errors say more
        compiled = simulate(actors.scenario, engine="compiled", log=logs[1], log_level="messages")
        with logs[0].open("rb") as one, logs[1].open("rb") as other:
            for lines in zip_longest(one, other):
                if lines[0] != lines[1]:
                    return Difference(*(orjson.loads(line or b"null") for line in lines))
    assert actors.agents is not None
    assert compiled.agents is not None
    for pair in zip(actors.agents.to_dicts(), compiled.agents.to_dicts(), strict=True):
        if any(a != b and a == a for a, b in zip(*(each.values() for each in pair), strict=True)):
            return Difference(*({"event": "halt", "time": actors.time} | each for each in pair))
    return None
