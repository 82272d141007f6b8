"""A sweep's tables, a row at a time, and their CSV files."""

import csv
import math
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, get_args, get_type_hints

import numpy as np

from sds_actors.errors import InputError
from sds_actors.study import comparisons, curves, measures
from sds_actors.study.crossing import Crossing
from sds_actors.study.jobs import Row
from sds_actors.study.labels import VARIANT, setting_of
from sds_actors.study.measures import COUNTS, MEASURES, PREDICTIONS, Series
from sds_actors.study.statistics import TAIL
from sds_actors.study.store import Point, Store

_FORMULA_STARTS = ("=", "+", "-", "@")


class Table(NamedTuple):
    columns: dict[str, type]
    rows: Iterable[tuple[Any, ...]]


def runs_table(store: Store) -> Table:
    axes, has_points = 0, store.has_points()
    derived: dict[str, type] = {}
    own = {name: set[type]() for name in store.study["measures"]}
    for point in store.points():
        settings = point.facts.get("derived", {})
        derived |= {key: type(each) for key, each in settings.items() if each is not None}
        for row in _rows(store, point) if own or has_points else ():
            axes = max(axes, len(row.point or b"") // 8)
            for name, value in (row.own or {}).items():
                own[name].add(type(value))
    derived = dict(sorted(derived.items()))
    measured = {name: (get_args(kind) or [kind])[0] for name, kind in get_type_hints(Row).items()}
    del measured["curve"], measured["point"], measured["own"]

    def rows() -> Iterator[tuple[Any, ...]]:
        for point in store.points():
            start = _start(store, point)
            settings = [point.facts.get("derived", {}).get(name) for name in derived]
            for row in _rows(store, point):
                values = zip(kinds.values(), (row.own or {}).values(), strict=True)
                mine = (None if each is None else kind(each) for kind, each in values)
                place = np.frombuffer(row.point or b"").tolist() + [None] * axes
                yield *start, *row[: len(measured)], *place[:axes], *mine, *settings

    kinds = {name: _widest(found) for name, found in own.items()}
    placed = {f"point_{axis}": float for axis in range(axes)}
    return Table(_point_columns(store) | measured | placed | kinds | derived, rows())


def answer_tables(store: Store) -> dict[str, Table]:
    """All but the runs, by their files' names."""
    makers = {"comparisons": _comparisons, "boundary": _boundary, "curves": _curves}
    asked = {name: make for name, make in makers.items() if name in store.study.get("tables", ())}
    tables = {name: make(store) for name, make in ({"summary": _summary} | asked).items()}
    return {name: Table(columns, list(rows)) for name, (columns, rows) in tables.items()}


def _summary(store: Store) -> Table:
    """Failed runs are counted, and take no part in the estimates."""
    names, outcomes = [*MEASURES, *store.study["measures"]], store.answers("precision")
    columns = _point_columns(store) | dict.fromkeys(COUNTS, int)
    columns |= {"precision": str} if store.study["precision"] else {}
    columns |= {name + end: float for name in names for end in ("", "_low", "_high")}

    def row(point: Point) -> Iterator[Any]:
        series = _series(store, point)
        converged = series["converged"].values
        yield from _start(store, point)
        yield from (len(converged), int(np.isnan(converged).sum()), int((converged == 0).sum()))
        if store.study["precision"]:
            yield outcomes.get(point.place) if point.value is None else None
        for each in series.values():
            yield from map(_tidy, each.estimate(bool(store.study["precision"])))
        yield from (_tidy(point.facts.get("predictions", {}).get(name)) for name in PREDICTIONS)

    rows = (tuple(row(point)) for point in store.points())
    return Table(columns | dict.fromkeys(PREDICTIONS, float), rows)


def _comparisons(store: Store) -> Table:
    """The intervals share one 5% chance of error, by Bonferroni's rule."""
    axis, grid = store.study["compare"], store.study["grid"]
    against, others = grid[axis][0], [name for name in grid if name != axis]
    groups: dict[tuple[Any, ...], list[Point]] = {}
    for point in store.points():
        if point.value is None:
            groups.setdefault(tuple(point.labels[name] for name in others), []).append(point)

    def pairings() -> Iterator[tuple[Point, comparisons.Pairs]]:
        for first, *rest in groups.values():
            baseline = _series(store, first)
            for point in rest:
                is_timed = any(each.facts.get("is_timed") for each in (first, point))
                for pairs in comparisons.pair(baseline, _series(store, point), is_timed):
                    yield point, pairs

    def named(label: Any) -> str:
        if axis == VARIANT:
            return "the basic protocol" if label == "none" else str(label)
        return setting_of(axis, label)

    def rows() -> Iterator[tuple[Any, ...]]:
        tail = TAIL / max(sum(1 for _ in pairings()), 1)
        for point, pairs in pairings():
            found = pairs.estimate(tail)
            words = comparisons.sentence(named(point.labels[axis]), named(against), pairs, found)
            if where := ", ".join(setting_of(name, point.labels[name]) for name in others):
                words = f"With {where}: {words}"
            counted = against, pairs.measure, len(pairs.least), *map(_tidy, found)
            yield *point.labels.values(), *counted, comparisons.verdict(found), words

    columns = _cell_columns(store)
    columns |= {"against": type(against), "measure": str, "pairs": int}
    columns |= {f"difference{end}": float for end in ("", "_low", "_high")}
    return Table(columns | {"verdict": str, "sentence": str}, rows())


def _boundary(store: Store) -> Table:
    answers, runs = store.answers("boundary"), dict.fromkeys(range(store.size), 0)
    for point in store.points():
        if point.value is not None:
            runs[point.place] += len(store.replicates(point.key, point.replicates))

    def rows() -> Iterator[tuple[Any, ...]]:
        for place, labels in enumerate(store.cells()):
            found = Crossing(*answers.get(place, [None]))
            yield *labels.values(), *map(_tidy, found[1:]), found.outcome, runs[place]

    columns = _cell_columns(store) | {f"value{end}": float for end in ("", "_low", "_high")}
    return Table(columns | {"outcome": str, "runs": int}, rows())


def _curves(store: Store) -> Table:
    def rows() -> Iterator[tuple[Any, ...]]:
        for point in store.points():
            kept = point.replicates[: store.study["curved"] * (point.value is None)]
            runs = [
                (row.curve, final_plateau(row)) for row in store.rows(point.key, kept) if row.curve
            ]
            theory = np.array(point.facts.get("predictions", {}).get("curve", ()))
            for row in curves.mean_curve(runs, point.facts.get("sample_every", 1)):
                time = row[0] or 0  # a run may go on past its limit to settle; theory's curve ends
                is_known = len(theory) and time <= theory[0, -1]
                row.append(float(np.interp(time, *theory)) if is_known else None)
                yield *point.labels.values(), len(runs), *map(_tidy, row)

    columns = _cell_columns(store) | {"runs": int, "time": float}
    return Table(columns | dict.fromkeys([*curves.COLUMNS, "predicted_activation"], float), rows())


def final_plateau(row: Row) -> tuple[float, float] | None:
    if row.reason != "converged" or row.plateau is None or row.cluster is None:
        return None
    return row.plateau, row.cluster


def _rows(store: Store, point: Point) -> Iterator[Row]:
    return store.rows(point.key, point.replicates)


def _series(store: Store, point: Point) -> dict[str, Series]:
    return measures.read(_rows(store, point), store.study["measures"])


def _cell_columns(store: Store) -> dict[str, type]:
    columns = store.study["grid"] | store.study["cases"]
    return {
        name: next(type(label) for label in columns[name] if label is not None)
        for name in next(store.cells())
    }


def _point_columns(store: Store) -> dict[str, type]:
    asked = store.study["boundary"]
    return _cell_columns(store) | ({asked["setting"]: float} if asked else {})


def _start(store: Store, point: Point) -> tuple[Any, ...]:
    return *point.labels.values(), *[point.value] * bool(store.study["boundary"])


def _widest(kinds: set[type]) -> type:
    return next((kind for kind in (float, int, bool) if kind in kinds), float)


def _tidy(value: float | None) -> float | None:
    """Six decimals, or six digits of a number that is too small for those."""
    if value is None or math.isnan(value):
        return None
    return round(value, 6) if abs(value) >= 1e-3 or abs(value) < 1e-12 else float(f"{value:.6g}")


def write_csv(table: Table, path: Path) -> None:
    """The file gets its name only when it is whole."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(table.columns)
            writer.writerows(map(_field, row) for row in table.rows)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise InputError(
            f"{path} cannot be written: {error.strerror}. The runs are stored, so the same sweep "
            "writes it once that is mended."
        ) from None
    finally:
        partial.unlink(missing_ok=True)


def _field(value: object) -> object:
    """Text that neither a spreadsheet nor a terminal will act on."""
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str):
        return value
    if not value.isprintable():
        return repr(value)
    return f"'{value}" if value.lstrip().startswith(_FORMULA_STARTS) else value
