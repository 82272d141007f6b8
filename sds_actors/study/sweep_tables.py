"""A sweep's tables: made from its store, written as CSV files, and given back as a `Sweep`."""

import csv
import json
import math
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TextIO

import numpy as np

from sds_actors.errors import InputError
from sds_actors.study import comparisons, mean_curves, rare_table
from sds_actors.study.boundary import Crossing
from sds_actors.study.cell_labels import Label, name_of_cell, subject_of
from sds_actors.study.measures import (
    COLUMNS,
    COUNTS,
    DRIFT,
    MEASURES,
    PREDICTIONS,
    SAME_AS,
    STILL_MOVING,
    Measure,
    Row,
)
from sds_actors.study.series import Series, series_of
from sds_actors.study.splitting import CHANCE, RUNS_MADE, Splitting
from sds_actors.study.statistics import TAIL
from sds_actors.study.store import Point, Store, reading
from sds_actors.study.terms import Terms, movement

if TYPE_CHECKING:
    import polars as pl

_CHUNK = 20_000  # rows that are Python objects at one time
_FORMULA_STARTS = ("=", "+", "-", "@")
_PLAIN = frozenset({int, float, type(None)})  # most fields, which are written as they are
_QUESTIONS = ("precision", "compare", "boundary", "branch_at", "rare")

Values = tuple[object, ...]  # of one row
CellSeries = dict[str, Series]  # by measure


class Rows(NamedTuple):
    """A table whose rows may be made one at a time, so that it need not fit in memory."""

    columns: dict[str, type]
    rows: Iterable[Values]


@dataclass(frozen=True, eq=False)
class Sweep:
    """The frames are the folder's CSV files. Those that the study does not have are None."""

    folder: Path
    runs: "pl.DataFrame" = field(repr=False)  # a row for each run
    summary: "pl.DataFrame" = field(repr=False)  # a row for each cell, even one with no runs yet
    grid: dict[str, list[Label]]  # each setting's values, as the frames' columns hold them
    scenario: dict[str, Any] = field(repr=False)  # the table that the grid varies
    replicates: int
    seed: int
    deadline: float | None  # this and the line are None if halting rules judge its runs
    line: float | None
    pilot_note: str | None = field(repr=False)  # why the pilot's terms may not suit
    derived: list[str] = field(repr=False)  # the summary's columns of derived settings that differ
    engines: list[str]  # of the latest sweep into this folder
    digests: frozenset[str] = field(repr=False)  # of its input files
    questions: dict[str, Any] = field(repr=False)  # those of `_QUESTIONS` that it states
    planned: int = field(repr=False)  # runs; with precision or a boundary, so far
    is_answered: bool = field(repr=False)  # has every cell with a stopping rule stopped?
    shard: tuple[int, int] | None = field(repr=False)  # (k, n), if it is the kth of n parts
    is_current: bool = field(repr=False)  # false for a folder of an earlier release
    format: int = field(repr=False)  # of its folder
    _measures: dict[str, Measure] = field(repr=False)
    comparisons: "pl.DataFrame | None" = field(default=None, repr=False)
    boundary: "pl.DataFrame | None" = field(default=None, repr=False)
    curves: "pl.DataFrame | None" = field(default=None, repr=False)
    rare: "pl.DataFrame | None" = field(default=None, repr=False)

    @property
    def terms(self) -> Terms | None:
        return Terms(self.deadline, self.line) if self.deadline and self.line else None

    @property
    def done(self) -> int:
        """The runs that are stored, failed ones included."""
        return int(self.summary["runs"].sum())

    @property
    def finished(self) -> bool:
        """Has the folder every run that it is to have?"""
        return self.is_answered and self.done == self.planned

    @property
    def errors(self) -> int:
        """The runs that failed."""
        return int(self.summary["errors"].sum())

    @property
    def measures(self) -> list[str]:
        """The summary's columns that have an interval."""
        return list(self._measures)

    def measure(self, name: str) -> Measure:
        """The record of one of `measures`: `label`, `meaning`, `unit`, `kind`, `interval`."""
        return self._measures[name]

    @property
    def cells(self) -> "pl.DataFrame":
        """The summary without the values that a search for a boundary tried."""
        asked = self.questions.get("boundary")
        summary = self.summary
        return summary.filter(summary[asked["setting"]].is_null()) if asked else summary

    def _repr_html_(self) -> str:
        answers = (
            each for each in (self.boundary, self.comparisons, self.rare) if each is not None
        )
        return "".join(frame._repr_html_() for frame in (self.summary, *answers))


def load_sweep(folder: str | Path) -> Sweep:
    """The sweep in a folder, as far as it has got. It needs neither the study nor its inputs."""
    with reading(Path(folder)) as store:
        tables = answer_tables(store)
        if not store.is_current:
            tables = {
                name: _as_written(table, Path(folder) / f"{name}.csv")
                for name, table in tables.items()
            }
        return read_sweep(store, tables | {"runs": runs_table(store)})


def _as_written(table: Rows, path: Path) -> Rows:
    """A table with the numbers that an earlier release wrote, since its methods may have differed.

    If its file is missing or damaged, `table` has this release's estimates from the same runs.
    """

    def value(kind: type, text: str | None) -> object:
        if not text:
            return None
        if kind is bool:
            return text == "true"
        is_guarded = kind is str and text == _field(text[1:])
        return text[1:] if is_guarded else kind(text)

    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            written = csv.DictReader(file)
            if not set(written.fieldnames or [""]) <= table.columns.keys():
                return table
            rows = [
                tuple(value(kind, row.get(name)) for name, kind in table.columns.items())
                for row in written
            ]
    except (OSError, ValueError, csv.Error):
        return table
    return Rows(table.columns, rows)


def read_sweep(store: Store, tables: dict[str, Rows]) -> Sweep:
    """The `Sweep` with these tables, by their files' names, as its frames."""
    study = store.study
    known = {key: study[key] for key in ("grid", "scenario", "replicates", "seed", "engines")}
    known |= {name: _frame(table) for name, table in tables.items()}
    shard, terms = study["shard"], study["terms"] or {}
    return Sweep(
        folder=store.folder,
        digests=store.digests(),
        deadline=terms.get("deadline"),
        line=terms.get("line"),
        pilot_note=terms.get("note"),
        derived=list(_differing(store)),
        is_current=store.is_current,
        format=store.format,
        _measures=store.measures,
        questions={key: study[key] for key in _QUESTIONS if study[key] not in (None, {})},
        planned=store.planned(),
        is_answered=store.is_answered(),
        shard=(shard["number"], shard["count"]) if shard else None,
        **known,
    )


def _frame(table: Rows) -> "pl.DataFrame":
    import polars as pl

    rows = iter(table.rows)
    chunks = [pl.DataFrame(schema=table.columns)]
    while chunk := list(islice(rows, _CHUNK)):
        chunks.append(pl.DataFrame(chunk, table.columns, orient="row"))
    return pl.concat(chunks, rechunk=True)


def runs_table(store: Store) -> Rows:
    """A first pass over the runs finds the columns. The rows are then made as they are read."""
    axes, has_points = 0, store.has_points()
    derived: dict[str, type] = {}
    own = {name: set[type]() for name, each in store.measures.items() if not each.column}
    for point in store.points():
        settings = point.facts.get("derived", {})
        derived |= {key: type(each) for key, each in settings.items() if each is not None}
        for row in _rows(store, point) if own or has_points else ():
            axes = max(axes, len(row.point or b"") // 8)
            for name, value in row.own.items():
                own[name].add(type(value))
    derived, terms = dict(sorted(derived.items())), store.terms or ()
    unused = {MEASURES[name].column for name in MEASURES.keys() - store.measures.keys()}
    unused |= set() if store.terms else {COLUMNS[DRIFT]}
    recorded = {name: column.type for name, column in COLUMNS.items() if column not in unused}
    measured = {"replicate": int, "seed": int, "reason": str, **recorded, "error": str}

    def rows() -> Iterator[Values]:
        for point in store.points():
            start = _start(store, point)
            settings = [point.facts.get("derived", {}).get(name) for name in derived]
            for row in _rows(store, point):
                values = zip(kinds.values(), row.own.values(), strict=True)
                mine = (None if each is None else kind(each) for kind, each in values)
                place = np.frombuffer(row.point or b"").tolist() + [None] * axes
                run = row.replicate, row.seed, row.reason, *map(row.values.get, recorded), row.error
                found = Splitting.unpacked(row.splitting) if row.splitting else (None, None)
                yield *start, *run, *place[:axes], *found[: len(split)], *mine, *terms, *settings

    kinds = {name: _widest(found) for name, found in own.items()}
    placed = {f"point_{axis}": float for axis in range(axes)}
    split = {CHANCE: float, RUNS_MADE: int} if store.study["rare"] else {}
    columns = _point_columns(store) | measured | placed | split | kinds
    return Rows(columns | _terms_columns(store) | derived, rows())


def answer_tables(store: Store) -> dict[str, Rows]:
    """All but the runs, by their files' names. A part answers no questions."""
    names = () if store.study["shard"] else store.study.get("tables", ())
    makers = {"comparisons": _comparisons, "boundary": _boundary, "curves": _curves, "rare": _rare}
    asked = {name: make for name, make in makers.items() if name in names}
    tables = {name: make(store) for name, make in ({"summary": _summary} | asked).items()}
    return {name: Rows(columns, list(rows)) for name, (columns, rows) in tables.items()}


def _summary(store: Store) -> Rows:
    """Failed runs are counted, and take no part in the estimates."""
    names, outcomes = store.measures, store.answers("precision")
    derived, twins, terms = _differing(store), _twins(store), store.terms
    # Stricter among many cells, or one of them would always seem to move.
    tail = min(TAIL, 0.1 / sum(1 for _ in store.points()))
    columns = _point_columns(store) | dict.fromkeys(COUNTS, int)
    columns |= {"precision": str} if store.study["precision"] else {}
    columns |= {name + end: float for name in names for end in ("", "_low", "_high")}

    def row(point: Point) -> Iterator[object]:
        series = _series(store, point)
        converged = series["converged"].values
        yield from _start(store, point)
        yield from (len(converged), int(np.isnan(converged).sum()), int((converged == 0).sum()))
        if store.study["precision"]:
            yield outcomes.get(point.place) if point.value is None else None
        for name in names:
            yield from map(_tidy, series[name].estimate(bool(store.study["precision"])))
        yield from (_tidy(point.facts.get("predictions", {}).get(name)) for name in PREDICTIONS)
        if terms:
            yield from (*terms, movement(series[DRIFT].known().values, tail))
        yield from map(point.facts.get("derived", {}).get, derived)
        if twins:
            yield _name(store, twins[point.key][0]) if point.key in twins else None

    columns |= dict.fromkeys(PREDICTIONS, float) | _terms_columns(store)
    columns |= ({STILL_MOVING: str} if terms else {}) | derived
    columns |= {SAME_AS: str} if twins else {}
    return Rows(columns, (tuple(row(point)) for point in store.points()))


def _terms_columns(store: Store) -> dict[str, type]:
    return dict.fromkeys(Terms._fields, float) if store.terms else {}


def _differing(store: Store) -> dict[str, type]:
    """The derived settings that differ between cells, but for those that the terms overrule."""
    values: dict[str, set[object]] = {}
    for point in store.points() if store.is_current else ():
        for name, value in point.facts.get("derived", {}).items():
            if value is not None and not (store.terms and name.startswith("halt.")):
                values.setdefault(name, set()).add(value)
    return {name: type(each.pop()) for name, each in sorted(values.items()) if len(each) > 1}


def _twins(store: Store) -> dict[str, list[Point]]:
    """The cells that resolve to the same scenario as another, by the key that they share."""
    cells: dict[str, list[Point]] = {}
    for point in store.points() if store.is_current else ():
        if point.key and point.value is None:
            cells.setdefault(point.key, []).append(point._replace(facts={}))
    return {key: points for key, points in cells.items() if len(points) > 1}


def _name(store: Store, point: Point) -> str:
    return name_of_cell({name: point.labels[name] for name in store.study["grid"]})


def _comparisons(store: Store) -> Rows:
    """The verdicts share one 5% chance of error, by Bonferroni's rule.

    Two scenarios are compared once, however many cells resolve to them, and none with itself.
    """
    axis, grid, twins = store.study["compare"], store.study["grid"], _twins(store)
    against, others = grid[axis][0], [name for name in grid if name != axis]
    groups: dict[Values, list[Point]] = {}
    for point in store.points():
        if point.value is None:
            groups.setdefault(tuple(point.labels[name] for name in others), []).append(point)

    def cell_pairs() -> Iterator[tuple[Point, Point, dict[str, comparisons.Pairs]]]:
        made: set[tuple[str, str]] = set()
        for first, *rest in groups.values():
            baseline = _series(store, first)
            for point in rest:
                if point.key == first.key or (first.key, point.key) in made:
                    continue
                made.add((first.key, point.key))
                is_timed = any(each.facts.get("is_timed") for each in (first, point))
                found = comparisons.pair(store.measures, baseline, _series(store, point), is_timed)
                yield first, point, {pairs.measure.name: pairs for pairs in found}

    def subject(point: Point) -> str:
        """With any of the sentence's other settings that make no difference to this cell."""
        alike = [
            each for each in twins.get(point.key, ()) if each.labels[axis] == point.labels[axis]
        ]
        idle = [name for name in others if len({each.labels[name] for each in alike}) > 1]
        words = subject_of(axis, point.labels[axis])
        return f"{words} (which ignores {' and '.join(idle)})" if idle else words

    def rows() -> Iterator[Values]:
        tail = TAIL / max(sum(len(found) for *_, found in cell_pairs()), 1)
        for first, point, found in cell_pairs():
            where = name_of_cell({name: point.labels[name] for name in others})
            for name, pairs in found.items():
                words = [comparisons.sentence(subject(point), subject(first), pairs, tail)]
                if name == "median_time":
                    afters = first.facts.get("after", 0), point.facts.get("after", 0)
                    words += comparisons.caveats(found, afters)
                text = " ".join([f"With {where}:", *words] if where else words)
                counted = against, name, len(pairs.compared().first.values)
                figures = map(_tidy, (*pairs.difference(tail), *pairs.ratio(tail)))
                yield *point.labels.values(), *counted, *figures, pairs.verdict(tail), text

    columns = _cell_columns(store)
    columns |= {"against": type(against), "measure": str, "pairs": int}
    ends = ("", "_low", "_high")
    columns |= {name + end: float for name in ("difference", "ratio") for end in ends}
    return Rows(columns | {"verdict": str, "sentence": str}, rows())


def _boundary(store: Store) -> Rows:
    answers, runs = store.answers("boundary"), dict.fromkeys(range(store.size), 0)
    for point in store.points():
        if point.value is not None:
            runs[point.place] += len(store.replicates(point.key, point.replicates))

    def rows() -> Iterator[Values]:
        for place, labels in enumerate(store.cells()):
            found = Crossing(*answers.get(place, [None]))
            yield *labels.values(), *map(_tidy, found[1:]), found.outcome, runs[place]

    columns = _cell_columns(store) | {f"value{end}": float for end in ("", "_low", "_high")}
    return Rows(columns | {"outcome": str, "runs": int}, rows())


def _rare(store: Store) -> Rows:
    def row(answer: rare_table.Answer) -> Iterator[object]:
        yield from answer.point.labels.values()
        yield from (each and float(f"{each:.4g}") for each in answer.chance)
        yield from (answer.runs, len(answer.estimates), store.study["terms"]["deadline"])
        run = answer.example
        yield from (run.time, run.seed, json.dumps(run.reseeds)) if run else (None,) * 3
        yield answer.file if rare_table.scenario_of(store, answer) else None

    columns = _cell_columns(store) | {CHANCE + end: float for end in ("", "_low", "_high")}
    columns |= {RUNS_MADE: int, "estimates": int, "deadline": float}
    columns |= {"time": float, "seed": int, "reseeds": str, "scenario": str}
    return Rows(columns, (tuple(row(each)) for each in rare_table.answers(store)))


def _curves(store: Store) -> Rows:
    def rows() -> Iterator[Values]:
        for point in store.points():
            if point.value is not None:  # a value that a search for a boundary tried
                continue
            kept = point.replicates[: store.study["curved"]]
            runs = [
                (row.curve, final_plateau(row)) for row in store.rows(point.key, kept) if row.curve
            ]
            theory = np.array(point.facts.get("predictions", {}).get("curve", ()))
            step = point.facts.get("sample_every", 1)
            for row in mean_curves.mean_curve(runs, step, has_best=bool(store.terms)):
                time = row[0] or 0  # a run may go on past its limit to settle; theory's curve ends
                is_known = len(theory) and time <= theory[0, -1]
                row.append(float(np.interp(time, *theory)) if is_known else None)
                yield *point.labels.values(), len(runs), *map(_tidy, row)

    columns = _cell_columns(store) | {"runs": int, "time": float}
    return Rows(
        columns | dict.fromkeys([*mean_curves.COLUMNS, "predicted_activation"], float), rows()
    )


def final_plateau(row: Row) -> tuple[float, float] | None:
    """The activation and largest cluster at which a run stays, if it converged and settled."""
    activation, cluster = row.values.get("plateau"), row.values.get("cluster")
    if row.reason != "converged" or activation is None or cluster is None:
        return None
    return float(activation), float(cluster)


def _rows(store: Store, point: Point) -> Iterator[Row]:
    return store.rows(point.key, point.replicates)


def _series(store: Store, point: Point) -> CellSeries:
    return series_of(_rows(store, point), store.measures)


def _cell_columns(store: Store) -> dict[str, type]:
    columns = store.study["grid"] | store.study["cases"]
    return {
        name: next(type(label) for label in columns[name] if label is not None)
        for name in next(store.cells())
    }


def _point_columns(store: Store) -> dict[str, type]:
    asked = store.study["boundary"]
    return _cell_columns(store) | ({asked["setting"]: float} if asked else {})


def _start(store: Store, point: Point) -> Values:
    """The first columns of a point's rows."""
    labels = tuple(point.labels.values())
    return (*labels, point.value) if store.study["boundary"] else labels


def _widest(kinds: set[type]) -> type:
    return next((kind for kind in (float, int, bool) if kind in kinds), float)


def _tidy(value: float | None) -> float | None:
    """Six decimals, or six digits of a number that is too small for those."""
    if value is None or math.isnan(value):
        return None
    return round(value, 6) if abs(value) >= 1e-3 or abs(value) < 1e-12 else float(f"{value:.6g}")


def write_tables(store: Store) -> dict[str, Rows]:
    """Write every CSV file, and give all tables but the runs, which may not fit in memory."""
    tables = answer_tables(store)
    for name, table in {"runs": runs_table(store), **tables}.items():
        with whole_file(store.folder / f"{name}.csv") as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(table.columns)
            for row in table.rows:
                writer.writerow([each if type(each) in _PLAIN else _field(each) for each in row])
    return tables


@contextmanager
def whole_file(path: Path) -> Iterator[TextIO]:
    """A file to write, which gets its name only when it is whole."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        partial.unlink(missing_ok=True)  # it could be a link to elsewhere
        with partial.open("w", encoding="utf-8", newline="") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise InputError(
            f"{path} cannot be written: {error.strerror}. The runs are stored, so the same sweep "
            "writes it once that is mended."
        ) from None
    finally:
        with suppress(OSError):
            partial.unlink()


def _field(value: object) -> object:
    """Text that neither a spreadsheet nor a terminal will act on."""
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str):
        return value
    if not value.isprintable():
        return repr(value)
    return f"'{value}" if value.lstrip().startswith(_FORMULA_STARTS) else value
