"""A study: a scenario, the settings to vary, and how often to repeat each combination."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, ValidationError

from sds_actors.core.randomness import derive
from sds_actors.errors import InputError
from sds_actors.scenario import Scenario
from sds_actors.scenario.settings import Settings, explain, show
from sds_actors.scenario.tables import Table, anchor_paths, overlay, read_table
from sds_actors.scenario.values import Flag, expect, spelling, whole
from sds_actors.study.labels import Label, labels

MAX_CELLS = 100_000
MAX_RUNS = 10_000_000
REPLICATES = 20

Choice = tuple[int, ...]  # a cell, as the place of its value in each of the grid's lists


class _SweepTable(Settings):
    replicates: Annotated[int, whole(1, MAX_RUNS)] = REPLICATES
    plateau: Flag = True
    grid: Annotated[Any, expect(lambda grid: isinstance(grid, Mapping), "a table of lists")] = (
        Field(default_factory=dict)
    )


class _StudyFile(Settings):
    sweep: _SweepTable


class Study:
    """`grid` maps dotted names, such as `"network.loss"`, to the values that each takes.

    A cell is one combination of them. The scenario's seed is the study's.
    """

    def __init__(
        self,
        scenario: Scenario | Table,
        grid: Mapping[str, Any] | None = None,
        replicates: int = REPLICATES,
        *,
        plateau: bool = True,
    ) -> None:
        if not isinstance(scenario, Scenario | dict):
            raise InputError(f"The scenario is {show(scenario)}. Give a Scenario or its table.")
        given = {"replicates": replicates, "plateau": plateau}
        table = _checked({"grid": {} if grid is None else grid, **given})
        self.base, self.replicates, self.plateau = scenario, table.replicates, table.plateau
        self.grid = _read_grid(table.grid)
        self.cells = math.prod(map(len, self.grid.values()))
        self.runs = self.cells * self.replicates
        self.file: Path | None = None
        self._anchored, self._folder = scenario, Path.cwd()
        if self.cells > MAX_CELLS or self.runs > MAX_RUNS:
            raise InputError(
                f"sweep.grid makes {self.cells:,} cells and {self.runs:,} runs, but the limits are "
                f"{MAX_CELLS:,} and {MAX_RUNS:,}. Split the study."
            )
        self.labels = {name: _distinct(name, values) for name, values in self.grid.items()}

    @classmethod
    def load(cls, path: str | Path, changes: Mapping[str, Any] | None = None) -> Self:
        """Read a TOML file, with `changes` by dotted name. Its paths are relative to the file."""
        path = Path(path)
        written = read_table(path)
        table = overlay(written, changes or {})
        try:
            if "sweep" not in table:
                raise InputError("[sweep] is missing. Add it, with replicates = 20.")
            sweep = _checked(table.pop("sweep"))
            study = cls(table, sweep.grid, sweep.replicates, plateau=sweep.plateau)
            for name in {spelling(name) for name in changes or {}} & study.grid.keys():
                raise InputError(f"{name} is set, but sweep.grid varies it. Change the grid.")
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        study.file, study._folder = path, path.absolute().parent
        # A path among the changes is relative to the working folder, as in a single run.
        changed = overlay(anchor_paths(written, study._folder), changes or {})
        del changed["sweep"]
        study._anchored = anchor_paths(changed, Path.cwd())
        return study

    def choices(self) -> Iterator[Choice]:
        """Every cell, in the tables' order: the last setting varies fastest."""
        return product(*(range(len(values)) for values in self.grid.values()))

    def cell(self, choice: Choice) -> Scenario:
        chosen = zip(self.grid.items(), choice, strict=True)
        values = {name: values[at] for (name, values), at in chosen}
        changes = dict(sorted(values.items()))  # a table comes before the keys within it
        if isinstance(self._anchored, Scenario):
            return self._anchored.replace(changes)
        return Scenario(**anchor_paths(overlay(self._anchored, changes), self._folder))

    def labels_of(self, choice: Choice) -> dict[str, Label]:
        chosen = zip(self.labels.items(), choice, strict=True)
        return {name: column[at] for (name, column), at in chosen}

    def scenario(self, row: Mapping[str, Any]) -> Scenario:
        """The scenario that repeats a row of `Sweep.runs`."""
        for name, column in self.labels.items():
            if row.get(name) not in column:
                raise InputError(f"The row's {name} is {show(row.get(name))}, not in sweep.grid.")
        choice = tuple(column.index(row[name]) for name, column in self.labels.items())
        return self.cell(choice).replace({"seed": row["seed"]})


def first_seed(study_seed: int) -> int:
    """Replicates count up from here, so no two share a seed. A run hashes its seed before use."""
    return derive(study_seed, "replicates", 36)  # spreadsheets show eleven digits in full


def _checked(sweep: object) -> _SweepTable:
    try:
        return _StudyFile.model_validate({"sweep": sweep}).sweep
    except ValidationError as error:
        raise InputError(explain(error)) from None


def _read_grid(table: Mapping[str, Any]) -> dict[str, list[Any]]:
    grid: dict[str, list[Any]] = {}
    for name, values in _flatten(table, ""):
        if name == "seed":
            raise InputError("sweep.grid varies seed, but replicates do that. Remove it.")
        if name in grid:
            raise InputError(f"sweep.grid has {name} twice. Remove one.")
        is_list = isinstance(values, Iterable) and not isinstance(values, str)
        grid[name] = [item for _, item in zip(range(MAX_CELLS + 1), values if is_list else ())]  # noqa: B905
        if not grid[name]:
            raise InputError(
                f"sweep.grid: {name} is {show(values)}, but it is a list of one or more values. "
                "Write them in square brackets."
            )
    return grid


def _flatten(table: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    """TOML reads a dotted name without quotes as nested tables."""
    for key, value in table.items():
        name = prefix + ".".join(map(spelling, str(key).split(".")))
        if isinstance(value, Mapping) and value:
            yield from _flatten(value, f"{name}.")
        else:
            yield name, value


def _distinct(name: str, values: list[Any]) -> list[Label]:
    column = labels(values)
    ((label, count),) = Counter(column).most_common(1)
    if count > 1:
        raise InputError(f"sweep.grid: {name} has {show(label)} twice. Remove one.")
    return column
