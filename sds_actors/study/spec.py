"""A study: a scenario, the settings to vary, and what to ask of each combination."""

import json
import math
import os
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import islice, product
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, ValidationError, model_validator

from sds_actors.assembly.population import decides
from sds_actors.core.outputs import STUDY_FILE
from sds_actors.core.randomness import derive
from sds_actors.errors import InputError
from sds_actors.result import Result
from sds_actors.scenario import Scenario
from sds_actors.scenario.nested_tables import (
    FILES,
    Table,
    anchor_paths,
    overlay,
    read_table,
    unquoted,
)
from sds_actors.scenario.settings import Mistake, Settings, explain, respell, show
from sds_actors.scenario.upgrade import with_file_as_read
from sds_actors.scenario.values import (
    Duration,
    Flag,
    Items,
    Share,
    Time,
    expect,
    number,
    spelling,
    whole,
)
from sds_actors.study import measures as measuring
from sds_actors.study.branches import branch
from sds_actors.study.cell_labels import CASE, VARIANT, Label, case_labels, labels, row_labels
from sds_actors.study.goal import Rare
from sds_actors.study.inputs import SavedInput, value_at
from sds_actors.study.splitting import CHANCE, RUNS_MADE
from sds_actors.study.terms import LOWEST_LINE, until

MAX_RUNS = 10_000_000
_LARGEST = sys.float_info.max / 4
MAX_CELLS = 100_000
REPLICATES, MOST_REPLICATES = 20, 5000  # by default: without and with a stopping rule
_LEAST_FOR_BOUNDARY = 100
PYTHON = "python"  # in a saved study, the key of a table that stands for a Python object

Choice = tuple[int, ...]  # a cell, as the place of its value in each of the grid's lists


def dotted(name: object) -> str:
    """A dotted name in its usual spelling."""
    return ".".join(map(spelling, unquoted(str(name)).split(".")))


def _table(meaning: str) -> BeforeValidator:
    return expect(lambda value: isinstance(value, Mapping), meaning)


_Name = Annotated[
    str, BeforeValidator(dotted), expect(lambda value: isinstance(value, str), "a name in quotes")
]
_Number = Annotated[float, number(-_LARGEST, _LARGEST, "a number")]
_Reach = Annotated[float, number(1e-12, _LARGEST, "a number above 0")]


class Boundary(Settings):
    """Where, as `setting` goes `between` two values, does the measure `of` cross `at`?"""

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


class SavedCode(Settings):
    """A variant, measure or other Python object, as a sweep's folder names it."""

    setting: str
    name: str
    digest: str


class Origin(Settings):
    """What the runs in a sweep's folder were made from. Only a sweep writes this table."""

    release: str
    format: int = 3  # of the folder in which its settings first had their meaning; 0.3.0 wrote none
    inputs: Items[SavedInput] = ()
    code: Items[SavedCode] = ()


class SweepTable(Settings):
    """The [sweep] table of a file."""

    replicates: Annotated[int, whole(1, MAX_RUNS)] | None = None
    deadline: Duration | None = None
    line: Share | None = None
    plateau: Flag = True
    grid: Annotated[Any, _table("a table of lists")] = Field(default_factory=dict)
    cases: Items[Annotated[Any, _table("a table of settings")]] = ()
    precision: Annotated[
        dict[str, _Reach], BeforeValidator(respell), _table("a table, such as { converged = 0.03 }")
    ] = Field(default_factory=dict)
    compare: _Name | None = None
    boundary: Boundary | None = None
    branch_at: Time | None = None
    rare: Rare | None = None
    origin: Origin | None = None

    @model_validator(mode="after")
    def _has_a_line_to_cross(self) -> Self:
        if self.line == 0:
            raise Mistake("line", "is 0, but it is a share above 0, such as 0.5.")
        return self


class _StudyFile(Settings):
    sweep: SweepTable


def checked(sweep: object) -> SweepTable:
    """The table, or an InputError that names the mistaken key in full."""
    try:
        return _StudyFile.model_validate({"sweep": sweep}).sweep
    except ValidationError as error:
        raise InputError(explain(error)) from None


class Study:
    """`grid` maps dotted names, such as `"network.loss"`, to the values that each takes.

    A cell is one combination of them, for one of the `cases`. The scenario's seed is the study's.
    `measures` names functions that each give a number from a `Result`. The other arguments are
    the keys of a file's `[sweep]` table.
    """

    def __init__(
        self,
        scenario: Scenario | Table,
        grid: Mapping[str, Any] | None = None,
        replicates: int | None = None,
        *,
        deadline: float | None = None,
        line: float | None = None,
        plateau: bool = True,
        cases: Sequence[Mapping[str, Any]] | None = None,
        precision: Mapping[str, float] | None = None,
        compare: str | None = None,
        boundary: Mapping[str, Any] | None = None,
        branch_at: float | None = None,
        rare: Mapping[str, Any] | None = None,
        measures: Mapping[str, Callable[[Result], object]] | None = None,
    ) -> None:
        if not isinstance(scenario, Scenario | dict):
            raise InputError(f"The scenario is {show(scenario)}. Give a Scenario or its table.")
        given: dict[str, Any] = {"grid": grid, "replicates": replicates, "plateau": plateau}
        given |= {"cases": cases, "precision": precision, "compare": compare, "boundary": boundary}
        given |= {"deadline": deadline, "line": line, "branch_at": branch_at, "rare": rare}
        table = checked({key: value for key, value in given.items() if value is not None})
        self.base, self.plateau = scenario, table.plateau
        self.precision, self.boundary = table.precision, table.boundary
        self.branch_at, self.rare = table.branch_at, table.rare
        self.states_terms = bool(table.deadline or table.line)
        self.deadline = table.deadline  # this and the line are None if the pilot is to find them
        self.line = table.line or (LOWEST_LINE if table.boundary or table.rare else None)
        self.stated_line = table.line
        self.grid = _read_grid(table.grid)
        self.cases = [dict(flatten(case, whole="kind")) for case in table.cases]
        self.cells = math.prod(map(len, self.grid.values())) * max(len(self.cases), 1)
        self.is_sequential = bool(self.precision or self.boundary)  # does it decide as it goes?
        self.replicates = table.replicates or (
            MOST_REPLICATES if self.is_sequential else REPLICATES
        )
        self.runs = self.cells * self.replicates  # at most, for each question
        self.file: Path | None = None
        self.origin: Origin | None = None  # if it was read from a sweep's folder
        # The base with its own paths made absolute, and where any other path starts from.
        self._anchored, self._folder = scenario, Path.cwd()
        # How to find each input of a folder's study, by its setting and the file that this names.
        self._found: dict[tuple[str, object], Callable[[], Path]] = {}
        if self.cells > MAX_CELLS or self.runs > MAX_RUNS:
            raise InputError(
                f"sweep.grid makes {self.cells:,} cells and {self.runs:,} runs, but the limits are "
                f"{MAX_CELLS:,} and {MAX_RUNS:,}. Split the study, or lower sweep.replicates."
            )
        names, self.case_labels = case_labels(self.cases)
        self.labels = {CASE: names} if self.cases else {}
        self.labels |= {name: labels(name, values) for name, values in self.grid.items()}
        self.varied = [*self.case_labels, *self.grid]
        self.varied += [self.boundary.setting] if self.boundary else []
        self.compare = table.compare and self._compared(table.compare)
        own = {} if measures is None else measures
        self.own_measures = measuring.checked_own(
            own, [CASE, *self.varied, *([CHANCE, RUNS_MADE] if self.rare else [])]
        )
        self.decides = self._decides()
        self.measures = measuring.of_study(self.own_measures, self.decides)
        self._check()

    def _decides(self) -> bool:
        """Can the agents of any cell decide? A cell that is in error is reported with the plan."""
        axes = (CASE, "protocol", VARIANT, f"{VARIANT}.kind")
        for choice in product(
            *(range(len(each) if name in axes else 1) for name, each in self.labels.items())
        ):
            with suppress(InputError):
                protocol = self.table(choice).get("protocol", {})  # no input is needed to tell
                if decides(Scenario(problem={"size": 2}, protocol=protocol).protocol):
                    return True
        return False

    def _compared(self, name: str) -> str:
        """The axis that `sweep.compare` names: a setting of the grid, or the cases."""
        axis = CASE if self.cases and name in ("cases", *self.case_labels) else name
        if len(self.labels.get(axis, ())) < 2:
            known = ", ".join(key for key, column in self.labels.items() if len(column) > 1)
            repair = f"Name one of {known}." if known else "Give it two or more values."
            raise InputError(
                f"sweep.compare is {show(name)}, which the study does not vary. {repair} "
                "Or compare nothing, with --set sweep.compare=null."
            )
        return axis

    def _check(self) -> None:
        for name, column in self.labels.items():
            ((label, count),) = Counter(column).most_common(1)
            if count > 1:
                place = "sweep.cases" if name == CASE else f"sweep.grid: {name}"
                raise InputError(f"{place} has {show(label)} twice. Remove one.")
        for name, count in Counter(self.varied).items():
            if name == "seed":
                raise InputError("The study varies seed, but replicates do that. Remove it.")
            if count > 1:
                raise InputError(
                    f"{name} is in two of sweep.grid, sweep.cases and sweep.boundary. Remove one."
                )
        if self.rare:
            self._check_rare()
        for name in () if self.rare else self.precision:
            measure = measuring.asked_for("sweep.precision", name, self.measures, self.plateau)
            measuring.check_range(f"sweep.precision.{name}", measure, self.precision[name])
        if self.boundary:
            name = self.boundary.of
            measure = measuring.asked_for("sweep.boundary.of", name, self.measures, self.plateau)
            measuring.check_range("sweep.boundary.at", measure, self.boundary.at)
            if self.replicates < _LEAST_FOR_BOUNDARY:
                raise InputError(
                    f"sweep.replicates is {self.replicates}, but it is the most runs for each "
                    f"boundary, which needs {_LEAST_FOR_BOUNDARY} or more. Raise it."
                )

    def _check_rare(self) -> None:
        others = {"compare": self.compare, "boundary": self.boundary, "branch_at": self.branch_at}
        for key, value in others.items():
            if value is not None:
                raise InputError(f"sweep.rare does not go with sweep.{key}. Remove one.")
        if not self.deadline:
            raise InputError(
                "sweep.rare needs sweep.deadline, the time by which the share is to get there."
            )
        for name, reach in self.precision.items():
            if name != CHANCE or not 0.01 <= reach < 1:
                raise InputError(
                    f"sweep.precision.{name} is {reach:g}, but beside sweep.rare, precision is a "
                    "part of the chance, from 0.01 to below 1. For ±20%, write { chance = 0.2 }."
                )

    @classmethod
    def load(
        cls,
        path: str | Path,
        changes: Mapping[str, Any] | None = None,
        *,
        measures: Mapping[str, Callable[[Result], object]] | None = None,
        inputs: str | Path | None = None,
    ) -> Self:
        """Read a TOML file, or the study in a sweep's folder, with `changes` by dotted name.

        A file's paths are relative to the file. A folder's input files are looked for in `inputs`,
        and where they were.
        """
        path, changes = _study_file(Path(path)), changes or {}
        written = read_table(path)
        try:
            if "sweep" not in written and not any(map(_is_of_sweep, changes)):
                raise InputError("[sweep] is missing. Add it, with replicates = 20.")
            table = with_none(_changed(written, changes))
            sweep = dict(checked(table.pop("sweep")))
            origin = sweep.pop("origin")
            if inputs is not None and not origin:
                raise InputError("--inputs is for a sweep's folder. A study's file has its paths.")
            study = cls(table, **sweep, measures=measures)
            if clashes := {dotted(name) for name in changes} & {*study.varied}:
                name = min(clashes)
                place = "sweep.grid" if name in study.grid else "the study"
                raise InputError(f"{name} is set, but {place} varies it. Change it there.")
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        study.file, study.origin = path, origin
        if origin:
            home = None if inputs is None else Path(inputs).absolute()
            study._folder = home or Path.cwd()
            study._found = {
                (each.setting, each.file): cache(partial(each.find, path.absolute().parent, home))
                for each in origin.inputs
            }
            return study
        study._folder = path.absolute().parent
        # A path among the changes is relative to the working folder, as in a single run.
        settings = {name: each for name, each in changes.items() if not _is_of_sweep(name)}
        changed = overlay(anchor_paths(written, study._folder), settings)
        changed.pop("sweep", None)
        study._anchored = anchor_paths(changed, Path.cwd())
        return study

    @property
    def home(self) -> Path | None:
        """The sweep's folder from which it was read, if any."""
        return self.file.parent if self.file and self.file.name == STUDY_FILE else None

    @property
    def is_replicated(self) -> bool:
        """A study that asks for a boundary alone makes no runs of its cells as they stand."""
        return not self.boundary or bool(self.precision or self.compare)

    def choices(self) -> Iterator[Choice]:
        """Every cell, in the tables' order: the last setting varies fastest."""
        return product(*(range(len(column)) for column in self.labels.values()))

    def cell(self, choice: Choice, value: float | None = None) -> Scenario:
        """A cell's scenario. `value` is that of the boundary's setting."""
        changes = self._changes(choice, value)
        if isinstance(self._anchored, Scenario):
            return self._anchored.replace(changes)
        table = overlay(self._anchored, changes)
        if self.origin:
            table = with_file_as_read(table, self.origin.format)
        for setting in FILES:
            file = value_at(table, setting)
            if isinstance(file, str) and (find := self._found.get((setting, file))):
                table = overlay(table, {setting: find()})
        return Scenario(**anchor_paths(table, self._folder))

    def table(self, choice: Choice | None = None) -> Table:
        """The settings of a cell, or those that all cells share, as they were written."""
        base = self.base.as_given() if isinstance(self.base, Scenario) else self.base
        return overlay(base, {} if choice is None else self._changes(choice, None))

    def _changes(self, choice: Choice, value: float | None) -> Table:
        places = dict(zip(self.labels, choice, strict=True))
        values = {name: column[places[name]] for name, column in self.grid.items()}
        if self.cases:
            values |= {key: each for key, each in self.cases[choice[0]].items() if key != "name"}
        if self.boundary and value is not None:
            values[self.boundary.setting] = value
        return dict(sorted(values.items()))  # a table comes before the keys within it

    def labels_of(self, choice: Choice) -> dict[str, Label | None]:
        """The first columns of a cell's rows."""
        return row_labels(self.labels, self.case_labels, choice)

    def scenario(self, row: Mapping[str, Any]) -> Scenario:
        """The scenario that repeats a row of `Sweep.runs`, or the run in one of `Sweep.rare`."""
        for name, column in self.labels.items():
            if row.get(name) not in column:
                raise InputError(f"The row's {name} is {show(row.get(name))}, not in the study.")
        choice = tuple(column.index(row[name]) for name, column in self.labels.items())
        value = row.get(self.boundary.setting) if self.boundary else None
        if row["seed"] is None:
            raise InputError("The row has no run, since none got there.")
        changes = {"seed": row["seed"]} if self.branch_at is None else {}
        if self.rare and row.get("reseeds"):
            changes["reseeds"] = json.loads(row["reseeds"])
        if row.get("halt.rule") == "cluster":  # an earlier release derived other values for it
            derived = [name for name in row if name.startswith("halt.") and name not in self.varied]
            changes |= {name: row[name] for name in derived if row[name] is not None}
        scenario = self.cell(choice, value).replace(changes)
        if self.branch_at is not None:
            scenario = branch(scenario, self.branch_at, row["seed"])
        return until(scenario, row["deadline"]) if row.get("deadline") else scenario


def _study_file(path: Path) -> Path:
    if not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on an overlong name)
        return path
    if not (path / STUDY_FILE).exists():
        raise InputError(
            f"{path} is a folder with no {STUDY_FILE}, which sweeps have written since release "
            "0.3.0. Name the study's file."
        )
    return path / STUDY_FILE


def _is_of_sweep(name: str) -> bool:
    return dotted(name).partition(".")[0] == "sweep"


def _changed(table: Table, changes: Mapping[str, Any]) -> Table:
    """As `overlay`, except that a key of the grid is a whole dotted name, however it is spelt."""
    for name, value in changes.items():
        setting = dotted(name).removeprefix("sweep.grid.")
        grid = value_at(table, "sweep.grid") or {}
        if setting == dotted(name) or not isinstance(grid, Mapping):
            table = overlay(table, {name: value})
            continue
        grid = dict(flatten(grid))
        key, _, index = setting.rpartition(".")
        if key in grid and index.isdigit() and not isinstance(value, list):  # one of its values
            setting, value = (
                key,
                overlay({"values": grid[key]}, {f"values.{index}": value})["values"],
            )
        grid[setting] = value
        grid = {key: each for key, each in grid.items() if each is not None}
        table = overlay(table, {"sweep.grid": grid})
    return table


def with_none(value: Any, name: str = "") -> Any:
    """Reads `{ python = "None" }` in a saved study. No other Python object can be read back."""
    if isinstance(value, list):
        return [with_none(each, name) for each in value]
    if not isinstance(value, dict):
        return value
    if value.keys() != {PYTHON}:
        return {key: with_none(each, f"{name}.{key}".lstrip(".")) for key, each in value.items()}
    if value[PYTHON] == "None":
        return None
    raise InputError(
        f"{name} was a Python object ({show(value[PYTHON])}), which a folder cannot hold. "
        "Run the program that made this sweep; it resumes in the same folder."
    )


def first_seed(study_seed: int, value: float | None = None) -> int:
    """Replicates count up from here, so no two share a seed. A run hashes its seed before use.

    Each `value` that a search for a boundary tries has its own, since the fit needs independence.
    """
    name = "replicates" if value is None else f"replicates at {float(value)}"
    return derive(study_seed, name, 36)  # spreadsheets show eleven digits in full


def _read_grid(table: Mapping[str, Any]) -> dict[str, list[Any]]:
    grid: dict[str, list[Any]] = {}
    for name, values in flatten(table):
        if name in grid:
            raise InputError(f"sweep.grid has {name} twice. Remove one.")
        if name == CASE:
            raise InputError("sweep.grid has case, which is not a setting. Use sweep.cases.")
        is_list = isinstance(values, Iterable) and not isinstance(values, str)
        grid[name] = list(islice(values, MAX_CELLS + 1)) if is_list else []
        if not grid[name]:
            raise InputError(
                f"sweep.grid: {name} is {show(values)}, but it is a list of one or more values. "
                "Write them in square brackets."
            )
    return grid


def flatten(
    table: Mapping[str, Any], prefix: str = "", whole: str = ""
) -> Iterator[tuple[str, Any]]:
    """TOML reads a dotted name without quotes as nested tables. One with the key `whole` stays."""
    for key, value in table.items():
        name = prefix + dotted(key)
        if isinstance(value, Mapping) and value and whole not in value:
            yield from flatten(value, f"{name}.", whole)
        else:
            yield name, value
