"""Checking a study's cells, and noting what is known of each before it runs."""

import hashlib
import json
import math
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from itertools import islice, product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sds_actors import theory
from sds_actors.assembly import Setup, assemble
from sds_actors.assembly.population import decides
from sds_actors.core.digest import identity
from sds_actors.engines.choosing import choose_engine, expected_cycles, may_fall_back
from sds_actors.errors import InputError
from sds_actors.halting import rule_of
from sds_actors.problems.loading import load_problem
from sds_actors.scenario import Scenario
from sds_actors.scenario.network_settings import Recording
from sds_actors.scenario.settings import Settings
from sds_actors.scenario.values import MAX_TIME
from sds_actors.scenario.variant_settings import Role
from sds_actors.study.branches import FAULTS, Past, trunk
from sds_actors.study.cell_labels import CASE, VARIANT, Label
from sds_actors.study.goal import Goal
from sds_actors.study.inputs import Input, inputs_of
from sds_actors.study.spec import Choice, Study, flatten
from sds_actors.study.terms import Terms, events_of, own_finish, until

CHECKED_FIRST = 1000  # cells; in a larger study the others are checked as their turn comes
FULLY_PREDICTED = 200  # cells; the slower answers would hold up a larger study
_QUICK = ("plateau", "weakest_match", "first_hit")
_POINTS = 400  # of a curve
_BRIEF = 5_000_000  # cycles
_FROM_TESTS = ("halt.hold", "halt.max_time")
_SCHEDULING = (CASE, "start", "problem.changes", "halt.after", *FAULTS)


class Cell(NamedTuple):
    """A checked cell, or one value that the search for its boundary tries."""

    choice: Choice
    place: int  # in the tables
    value: float | None  # of the boundary's setting, where a search tries one
    key: str  # digests of its settings and of its code, by which the store knows its runs
    problem: str  # the same for cells that share their truth
    inputs: tuple[Input, ...]
    engine: str
    may_fall_back: bool  # may a run that compiled code cannot finish go on in plain Python?
    code: tuple[tuple[str, str, str], ...]  # each Python object's setting, name and digest
    changes: tuple[float, ...]  # the times at which the problem changes, within the time limit
    events: tuple[float, ...]  # under terms: from which its waits count
    goal: Goal | None  # of `sweep.rare`
    longest: float  # the latest deadline that it allows
    cost: int  # the cycles that a run is expected to take
    has_random_graph: bool
    is_brief: bool  # is a run sure to be over in a moment, and unable to kill its process?
    facts: str  # JSON: its derived settings and predictions


class Planner:
    """Checks cells. `first` has those that are checked before any run: all, or a sample.

    If the study `has_terms` but `terms` is None, its cells are those of the pilot.
    """

    def __init__(self, study: Study, engine: str, terms: Terms | None = None) -> None:
        self.study, self.engine = study, engine
        self.has_terms = terms is not None or has_terms(study)
        if study.deadline and study.line and self.has_terms:
            terms = terms or Terms(study.deadline, study.line)
        self.terms = terms
        self._shape = _shape(study)
        self._past = None if study.branch_at is None else Past(study.branch_at)
        self._identities: dict[int, tuple[object, str]] = {}
        self.first = [self._checked(*point) for point in _points(study, CHECKED_FIRST)]
        self._ready = {(cell.choice, cell.value): cell for cell in self.first}

    def cell(self, choice: Choice, value: float | None = None) -> Cell:
        return self._ready.get((choice, value)) or self._checked(choice, value)

    def sample(self, most: int) -> list[Cell]:
        """Every cell as it first runs or, if the study has more than `most`, fewer than that."""
        return [self.cell(*point) for point in _points(self.study, most)]

    def scenario(self, cell: Cell) -> Scenario:
        """The one that its runs have."""
        return self._to_run(self.study.cell(cell.choice, cell.value))

    def _to_run(self, given: Scenario) -> Scenario:
        if self.study.branch_at is not None:
            given = trunk(given, self.study.branch_at)
        if self.terms:
            return until(given, self.terms.deadline)
        if self.has_terms:
            limit = {"halt.max_time": self.study.deadline} if self.study.deadline else {}
            return given.replace({"halt.rule": "equilibrium"} | limit)
        return given

    @cached_property
    def last_event(self) -> float:
        """Of all cells. In a large study, each value that can schedule one is tried once."""
        study, times = self.study, [0.0]
        points = _points(study, CHECKED_FIRST)
        for axis, (name, column) in enumerate(study.labels.items()):
            if study.cells > CHECKED_FIRST and any(overlap(name, each) for each in _SCHEDULING):
                before, after = (0,) * axis, (0,) * (len(self._shape) - axis - 1)
                points += [((*before, at, *after), points[0][1]) for at in range(len(column))]
        for point in points:
            with _naming_the_cell(study, *point):
                scenario = study.cell(*point)
                with closing(load_problem(scenario.problem)) as problem:
                    times += events_of(scenario, problem)
        longest = min(cell.longest for cell in self.first)
        return max(time for time in times if time < longest)

    def _checked(self, choice: Choice, value: float | None) -> Cell:
        with _naming_the_cell(self.study, choice, value):
            return self._cell(choice, value)

    def _cell(self, choice: Choice, value: float | None) -> Cell:
        study = self.study
        stated = study.cell(choice, value)
        scenario = self._to_run(stated)
        setup = assemble(scenario.model_copy(update={"seed": scenario.seed or 0}))
        with closing(setup.problem):
            is_piloted = self.has_terms and not self.terms
            # Theory speaks of all runs, not of the futures of one.
            is_predicted = not (is_piloted or self._past)
            predictions = predicted(setup, study.cells, self.terms) if is_predicted else {}
            goal = Goal.of(study.rare, setup) if study.rare else None
        longest = _longest(stated, setup)
        events = self._events(stated, setup, longest) if self.has_terms else ()
        given, resolved = settings_of(stated), settings_of(setup.scenario)
        # What a run derives from a user's test is not known beforehand.
        unknown = _FROM_TESTS if scenario.problem.kind == "custom" and not self.terms else ()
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
            "after": events[0] if events else setup.scenario.halt.after or 0,
            "is_timed": not (rule_of(setup.scenario).can_converge or scenario.verify or events),
        }
        code = tuple(
            (setting, getattr(each, "__name__", type(each).__name__), self._identity(each))
            for setting, each in _objects(scenario, "")
        )
        objects = [(setting, digest) for setting, _, digest in code]
        inputs = inputs_of(scenario)
        if self._past:
            digests: dict[str, object] = {each.setting: each.digest for each in inputs}
            digests |= {
                f"the code of {name}": [d for n, d in objects if n == name] for name, _ in objects
            }
            self._past.check(stated, setup, resolved | digests, longest if is_piloted else None)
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
        identifying = [resolved, labels, tried, events[:1], self.terms, study.branch_at, goal]
        engine = choose_engine(self.engine, setup, study.runs * (goal.particles if goal else 1))
        cycles = setup.agents * setup.last_tick / setup.timing.per_unit
        return Cell(
            choice=choice,
            place=int(np.ravel_multi_index(choice, self._shape)) if choice else 0,
            value=value,
            key=f"{digest_of(identifying)}-{digest_of(objects)[:12]}",
            problem=digest_of(problem),
            inputs=inputs,
            engine=engine,
            may_fall_back=engine == "compiled" and may_fall_back(self.engine, setup),
            is_brief=engine == "compiled" and cycles <= _BRIEF and not (study.own_measures or goal),
            code=code,
            changes=_within(setup, setup.problem.change_times),
            events=events,
            goal=goal,
            longest=longest,
            cost=math.ceil(expected_cycles(setup)),
            has_random_graph=scenario.network.topology.kind
            in ("random", "small-world", "scale-free"),
            facts=json.dumps(facts),
        )

    def _events(self, stated: Scenario, setup: Setup, longest: float) -> tuple[float, ...]:
        """Those before the time limit. Raises InputError if the terms cannot apply to the cell."""
        if finish := own_finish(stated):
            raise InputError(f"The other cells are judged by a deadline, but this one {finish}.")
        deadline = self.terms.deadline if self.terms else self.study.deadline
        if deadline and deadline > longest:
            is_stated = longest == stated.halt.max_time
            limit = "halt.max_time is" if is_stated else "the recording ends at"
            raise InputError(
                f"The deadline is {deadline:g}, but {limit} {longest:g}. Lower sweep.deadline."
            )
        start, *later = events_of(stated, setup.problem)
        if not _within(setup, [start]):
            raise InputError(
                f"halt.after is {start:g}, but runs end at {setup.scenario.halt.max_time:g}, so no "
                "wait could begin. Lower it."
            )
        return start, *_within(setup, later)

    def _identity(self, thing: object) -> str:
        if id(thing) not in self._identities:
            self._identities[id(thing)] = thing, identity(thing)
        return self._identities[id(thing)][1]


def has_terms(study: Study) -> bool:
    """Is it judged by a deadline and a line, and not by its cells' halting rules?"""
    scenarios = []
    for point in _points(study, CHECKED_FIRST):
        with _naming_the_cell(study, *point):
            scenarios.append(study.cell(*point))
        if finish := own_finish(scenarios[-1]):
            break
    if len({each.halt.max_time for each in scenarios}) > 1:
        finish = finish or "varies halt.max_time"
    if finish and study.states_terms:
        source = f"{study.file}: " if study.file else ""
        raise InputError(
            f"{source}sweep.{'deadline' if study.deadline else 'line'} is given, but the study "
            f"{finish}, so its runs have a finish of their own. Remove one of the two."
        )
    # Where every swarm decides by itself, its decision is the finish.
    return not finish and (
        study.states_terms or not all(decides(each.protocol) for each in scenarios)
    )


def _shape(study: Study) -> list[int]:
    return [len(column) for column in study.labels.values()]


def _points(study: Study, most: int) -> list[tuple[Choice, float | None]]:
    """Each cell with each value at which it first runs.

    Of more than `most` cells: the grid's corners, and its values in as many mixtures as fit.
    """
    choices: Iterable[Choice] = study.choices()
    if study.cells > most:
        count, chance, shape = most // 4, np.random.RandomState(0), _shape(study)
        spread = [np.linspace(0, length - 1, count).round().astype(int) for length in shape]
        columns = [[*column.tolist(), *chance.permutation(column).tolist()] for column in spread]
        corners = islice(product(*(sorted({0, length - 1}) for length in shape)), count)
        choices = sorted({*zip(*columns, strict=True), *corners})
    return list(product(choices, _first_values(study)))


def _within(setup: Setup, times: Iterable[float]) -> tuple[float, ...]:
    """Those that come before the time limit, each as the run has it: on a tick."""
    ticks = map(setup.timing.tick, times)
    return tuple(tick / setup.timing.per_unit for tick in ticks if tick < setup.last_tick)


def _longest(stated: Scenario, setup: Setup) -> float:
    """A stated time limit, or the end of a recording that halts."""
    topology, limit = stated.network.topology, stated.halt.max_time or MAX_TIME
    if isinstance(topology, Recording) and topology.at_end == "halt":
        return min(limit, setup.wiring.duration / setup.timing.per_unit)
    return limit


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
    """Each cell's labels, and what theory expects of it.

    Under terms its time is the wait for the line, and there is none until the line is known.
    """
    if study.branch_at is not None:
        raise InputError(
            "Theory speaks of all runs, but sweep.branch_at asks about one. Remove it."
        )
    questions = theory.QUESTIONS
    if has_terms(study):
        questions = theory.questions_under(study.line, study.deadline)
    for choice, value in product(study.choices(), _first_values(study)):
        with _naming_the_cell(study, choice, value):
            scenario = study.cell(choice, value)
            found = theory.forecast(scenario, (*_QUICK, "convergence_time"), questions)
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


def predicted(setup: Setup, cells: int, terms: Terms | None) -> dict[str, Any]:
    """Values by their columns in the summary, and the `curve` as times and activations."""
    slower = ("convergence_time", "curve") if cells <= FULLY_PREDICTED else ()
    questions = theory.questions_under(terms.line, terms.deadline) if terms else theory.QUESTIONS
    answers = theory.predict(setup, _QUICK + slower, questions).answers
    values = {name: answers.get(name) for name in _QUICK[1:]}
    if plateau := answers.get("plateau"):
        values["predicted_plateau"], values["predicted_cluster"] = plateau
    if law := answers.get("convergence_time"):
        values["predicted_converged"] = law.converged
        values["predicted_time"] = law.median
    if curve := answers.get("curve"):
        kept = np.unique(np.geomspace(1, len(curve.time), _POINTS).round().astype(int)) - 1
        values["curve"] = [each[kept].round(4).tolist() for each in curve[:2]]
    return values
