"""Checking a study's cells, and noting what is known of each before it runs."""

import hashlib
import json
import math
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sds_actors import theory
from sds_actors.assembly import Setup, assemble
from sds_actors.core.digest import identity
from sds_actors.engines.choosing import choose_engine, expected_cycles, may_fall_back
from sds_actors.errors import InputError
from sds_actors.scenario import Scenario
from sds_actors.scenario.settings import Settings
from sds_actors.scenario.variant_settings import Role
from sds_actors.study.cell_labels import VARIANT, Label
from sds_actors.study.inputs import Input, inputs_of
from sds_actors.study.spec import Choice, Study, flatten

CHECKED_FIRST = 1000  # cells; in a larger study the others are checked as their turn comes
FULLY_PREDICTED = 200  # cells; the slower answers would hold up a larger study
_QUICK = ("plateau", "weakest_match", "first_hit")
_POINTS = 400  # of a curve
_BRIEF = 5_000_000  # cycles
_FROM_TESTS = ("halt.hold", "halt.max_time")


class Cell(NamedTuple):
    """A checked cell, or one value that the search for its boundary tries."""

    choice: Choice
    place: int  # in the tables
    value: float | None  # of the boundary's setting, where a search tries one
    key: str  # digests of its settings and of its code, by which the store knows its runs
    problem: str  # the same for cells that share their truth
    inputs: tuple[Input, ...]
    engine: str
    may_fall_back: bool  # may a run that compiled code cannot finish go to the actors?
    code: tuple[tuple[str, str, str], ...]  # each Python object's setting, name and digest
    last_frame: int  # how often the problem changes within the time limit
    cost: int  # the cycles that a run is expected to take
    has_random_graph: bool
    is_brief: bool  # is a run sure to be over in a moment, and unable to kill its process?
    facts: str  # JSON: its derived settings and predictions


class Planner:
    """Checks cells. `first` has those that are checked before any run: all, or a sample."""

    def __init__(self, study: Study, engine: str) -> None:
        self.study, self._engine = study, engine
        self._shape = [len(column) for column in study.labels.values()]
        self._identities: dict[int, tuple[object, str]] = {}
        values = _first_values(study)
        self.first = [self._checked(choice, value) for choice in self._sample() for value in values]
        self._ready = {cell.choice: cell for cell in self.first if cell.value is None}

    def cell(self, choice: Choice, value: float | None = None) -> Cell:
        is_ready = value is None and choice in self._ready
        return self._ready[choice] if is_ready else self._checked(choice, value)

    def _sample(self) -> list[Choice]:
        """Of a large study: the ends of every list, and its values in as many mixtures as fit."""
        if self.study.cells <= CHECKED_FIRST:
            return list(self.study.choices())
        count, chance = CHECKED_FIRST // 4, np.random.default_rng(0)
        spread = [np.linspace(0, length - 1, count).round().astype(int) for length in self._shape]
        columns = [[*column.tolist(), *chance.permutation(column).tolist()] for column in spread]
        return sorted(set(zip(*columns, strict=True)))

    def _checked(self, choice: Choice, value: float | None) -> Cell:
        with _naming_the_cell(self.study, choice, value):
            return self._cell(choice, value)

    def _cell(self, choice: Choice, value: float | None) -> Cell:
        study = self.study
        scenario = study.cell(choice, value)
        setup = assemble(scenario.model_copy(update={"seed": scenario.seed or 0}))
        with closing(setup.problem):
            predictions = predicted(setup, study.cells)
        given, resolved = settings_of(scenario), settings_of(setup.scenario)
        # What a run derives from a user's test is not known beforehand.
        unknown = _FROM_TESTS if scenario.problem.kind == "custom" else ()
        facts = {
            "derived": {
                name: json.dumps(resolved[name])
                if isinstance(resolved[name], list)
                else resolved[name]
                for name, each in given.items()
                if resolved.get(name, each) != each and name not in (*study.varied, *unknown)
            },
            "predictions": predictions,
            "sample_every": setup.sample_every / setup.timing.per_unit,
            "after": setup.scenario.halt.after or 0,
            "is_timed": setup.scenario.halt.rule == "time" and not scenario.verify,
        }
        code = tuple(
            (setting, getattr(each, "__name__", type(each).__name__), self._identity(each))
            for setting, each in _objects(scenario, "")
        )
        objects = [(setting, digest) for setting, _, digest in code]
        inputs = inputs_of(scenario)
        # Files in different folders may share a name, and objects may hide how they differ.
        told = {name for name, _ in objects if not name.startswith(VARIANT)}
        told |= {each.setting for each in inputs}
        labels = {
            name: label
            for name, label in study.labels_of(choice).items()
            if any(overlap(name, each) for each in told)
        }
        problem = [
            [pair for pair in part if pair[0].startswith("problem")]
            for part in (resolved.items(), objects, labels.items())
        ]
        tried = None if value is None else float(value)  # it has seeds of its own
        engine = choose_engine(self._engine, setup, study.runs)
        cycles = setup.agents * setup.last_tick / setup.timing.per_unit
        changes = map(setup.timing.tick, setup.problem.change_times)
        return Cell(
            choice=choice,
            place=int(np.ravel_multi_index(choice, self._shape)) if choice else 0,
            value=value,
            key=f"{digest_of([resolved, labels, tried])}-{digest_of(objects)[:12]}",
            problem=digest_of(problem),
            inputs=inputs,
            engine=engine,
            may_fall_back=engine == "compiled" and may_fall_back(self._engine, setup),
            is_brief=engine == "compiled" and cycles <= _BRIEF and not study.own_measures,
            code=code,
            last_frame=sum(tick < setup.last_tick for tick in changes),
            cost=math.ceil(expected_cycles(setup)),
            has_random_graph=scenario.network.topology.kind
            in ("random", "small-world", "scale-free"),
            facts=json.dumps(facts),
        )

    def _identity(self, thing: object) -> str:
        if id(thing) not in self._identities:
            self._identities[id(thing)] = thing, identity(thing)
        return self._identities[id(thing)][1]


@contextmanager
def _naming_the_cell(study: Study, choice: Choice, value: float | None) -> Iterator[None]:
    """Adds the file and the cell to the message of a mistake."""
    try:
        yield
    except InputError as error:
        source = f"{study.file}: " if study.file else ""
        values = ", ".join(f"{key} = {each}" for key, each in _chosen(study, choice, value).items())
        where = f" (In the cell with {values[:300]}.)" if values else ""
        raise InputError(f"{source}{error}{where}") from None


def _chosen(study: Study, choice: Choice, value: float | None) -> dict[str, Label | None]:
    labels = study.labels_of(choice)
    chosen = {name: labels[name] for name in study.labels}
    if study.boundary and value is not None:
        chosen[study.boundary.setting] = value
    return chosen


def forecasts(study: Study) -> Iterator[tuple[dict[str, Label | None], theory.Forecast]]:
    """Each cell's labels, and what theory expects of it."""
    for choice in study.choices():
        for value in _first_values(study):
            with _naming_the_cell(study, choice, value):
                found = theory.forecast(study.cell(choice, value), (*_QUICK, "convergence_time"))
            yield _chosen(study, choice, value), found


def _first_values(study: Study) -> list[float | None]:
    """None for a cell as it stands, and the two ends of a search for a boundary."""
    ends = sorted(study.boundary.between) if study.boundary else []
    return [None, *ends] if study.is_replicated else [*ends]


def overlap(one: str, other: str) -> bool:
    """Are two settings the same, or one within the other?"""
    return f"{one}.".startswith(f"{other}.") or f"{other}.".startswith(f"{one}.")


def settings_of(scenario: Scenario) -> dict[str, Any]:
    settings = dict(flatten(scenario.to_dict(base_names=True)))
    del settings["seed"]
    return settings


def _objects(value: object, name: str) -> Iterator[tuple[str, object]]:
    """What `Scenario.to_dict` only names."""
    if isinstance(value, Settings):
        for key, each in vars(value).items():
            yield from _objects(each, f"{name}.{key}".lstrip("."))
    elif isinstance(value, tuple) and name != "problem.hypotheses":
        for each in value:
            yield from _objects(each, name)
    elif isinstance(value, Role):
        yield from [(name, value.kind)] if value.is_users else []
    elif not isinstance(value, int | float | str | Path | None):
        yield name, value


def digest_of(plain: object) -> str:
    return hashlib.sha256(json.dumps(plain, sort_keys=True).encode()).hexdigest()[:32]


def predicted(setup: Setup, cells: int) -> dict[str, Any]:
    """Values by their columns in the summary, and the `curve` as times and activations."""
    slower = ("convergence_time", "curve") if cells <= FULLY_PREDICTED else ()
    answers = theory.predict(setup, _QUICK + slower).answers
    values = {name: answers.get(name) for name in _QUICK[1:]}
    if plateau := answers.get("plateau"):
        values["predicted_plateau"], values["predicted_cluster"] = plateau
    if law := answers.get("convergence_time"):
        values["predicted_converged"] = law.converged
        values["predicted_time"] = float(law.ppf(0.5))
    if curve := answers.get("curve"):
        kept = np.unique(np.geomspace(1, len(curve.time), _POINTS).round().astype(int)) - 1
        values["curve"] = [each[kept].round(4).tolist() for each in curve[:2]]
    return values
