"""A sweep's two tables, a row at a time, and their CSV files."""

import csv
import os
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, get_args, get_type_hints

from sds_actors.errors import InputError
from sds_actors.study import statistics
from sds_actors.study.jobs import Row
from sds_actors.study.store import Store

FINISHED = ("converged", "verified", "better-unlikely")
_ESTIMATES = ("converged", "right", "median_time", "settled", "plateau", "cluster")
_PREDICTIONS = ("predicted_plateau", "predicted_cluster", "weakest_match", "first_hit")
_FORMULA_STARTS = ("=", "+", "-", "@")


class Table(NamedTuple):
    columns: dict[str, type]
    rows: Iterable[tuple[Any, ...]]


def runs_table(store: Store) -> Table:
    derived: dict[str, type] = {}
    for _, facts in store.cells():
        derived |= {key: type(each) for key, each in facts["derived"].items() if each is not None}
    derived = dict(sorted(derived.items()))
    measured = {name: (get_args(kind) or [kind])[0] for name, kind in get_type_hints(Row).items()}

    def rows() -> Iterator[tuple[Any, ...]]:
        for key, facts in store.cells():
            settings = [facts["derived"].get(name) for name in derived]
            for row in store.rows(key):
                yield *facts["values"].values(), *row, *settings

    return Table(_grid_columns(store) | measured | derived, rows())


def summary_table(store: Store) -> Table:
    columns = _grid_columns(store) | dict.fromkeys(("runs", "errors", "censored"), int)
    columns |= {name + end: float for name in _ESTIMATES for end in ("", "_low", "_high")}
    rows = (
        (
            *facts["values"].values(),
            *map(_tidy, _summarise(store.rows(key))),
            *(_tidy(facts["predictions"][name]) for name in _PREDICTIONS),
        )
        for key, facts in store.cells()
    )
    return Table(columns | dict.fromkeys(_PREDICTIONS, float), rows)


def _grid_columns(store: Store) -> dict[str, type]:
    _, facts = next(store.cells())
    return {name: type(value) for name, value in facts["values"].items()}


def _summarise(rows: Iterable[Row]) -> Iterator[float | None]:
    """Failed runs are counted, and take no part in the estimates."""
    times, censored, plateaus, clusters = (array("d") for _ in range(4))
    errors, answers, settled = 0, Counter[bool | None](), Counter[bool | None]()
    for row in rows:
        if row.time is None:
            errors += 1
            continue
        (times if row.reason in FINISHED else censored).append(row.time)
        answers[row.right] += 1
        settled[row.settled] += 1
        if row.plateau is not None and row.cluster is not None:
            plateaus.append(row.plateau)
            clusters.append(row.cluster)
    yield from (answers.total() + errors, errors, len(censored))
    yield from statistics.share(len(times), answers.total())
    yield from statistics.share(answers[True], answers[True] + answers[False])
    yield from statistics.median(times, censored)
    yield from statistics.share(settled[True], settled[True] + settled[False])
    yield from statistics.mean(plateaus)
    yield from statistics.mean(clusters)


def _tidy(value: float | None) -> float | None:
    return None if value is None else round(value, 6)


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
