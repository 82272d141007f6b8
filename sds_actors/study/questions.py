"""The [sweep] table: what a study varies, and what it asks of each cell."""

import sys
from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, ValidationError, model_validator

from sds_actors.errors import InputError
from sds_actors.scenario.settings import Mistake, Settings, explain, respell
from sds_actors.scenario.values import Flag, Items, expect, number, spelling, whole

MAX_RUNS = 10_000_000
_LARGEST = sys.float_info.max / 4


def dotted(name: object) -> str:
    return ".".join(map(spelling, str(name).split(".")))


def _table(meaning: str) -> BeforeValidator:
    return expect(lambda value: isinstance(value, Mapping), meaning)


_Name = Annotated[
    str, BeforeValidator(dotted), expect(lambda value: isinstance(value, str), "a name in quotes")
]
_Number = Annotated[float, number(-_LARGEST, _LARGEST, "a number")]
_Reach = Annotated[float, number(1e-12, _LARGEST, "a number above 0")]


class Boundary(Settings):
    setting: _Name
    between: Items[_Number]
    of: _Name = "converged"
    at: _Number = 0.5
    within: _Reach | None = None

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        if len(set(self.between)) != 2 or len(self.between) != 2:
            raise Mistake("between", "needs two different numbers, such as [0, 1].")
        return self


class SweepTable(Settings):
    replicates: Annotated[int, whole(1, MAX_RUNS)] | None = None
    plateau: Flag = True
    grid: Annotated[Any, _table("a table of lists")] = Field(default_factory=dict)
    cases: Items[Annotated[Any, _table("a table of settings")]] = ()
    precision: Annotated[
        dict[str, _Reach], BeforeValidator(respell), _table("a table, such as { converged = 0.03 }")
    ] = Field(default_factory=dict)
    compare: _Name | None = None
    boundary: Boundary | None = None


class _StudyFile(Settings):
    sweep: SweepTable


def checked(sweep: object) -> SweepTable:
    try:
        return _StudyFile.model_validate({"sweep": sweep}).sweep
    except ValidationError as error:
        raise InputError(explain(error)) from None
