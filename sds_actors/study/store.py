"""The SQLite file that takes each run as it arrives.

It keeps every run made in its folder, by the key of its settings. The points say which of them
count for the latest study.
"""

import json
import math
import sqlite3
from collections.abc import Iterable, Iterator
from itertools import groupby, product
from operator import itemgetter
from typing import Any, NamedTuple, get_type_hints

from sds_actors.study.jobs import Row
from sds_actors.study.labels import Label, row_labels
from sds_actors.study.plan import Cell
from sds_actors.study.release import RELEASE

FORMAT = 2
_COLUMNS = ", ".join(f'"{name}"' for name in Row._fields)
_FLAGS = [name for name, kind in get_type_hints(Row).items() if kind == bool | None]
SCHEMA = f"""
    BEGIN;
    CREATE TABLE study (description TEXT);
    CREATE TABLE cells (key TEXT PRIMARY KEY, inputs TEXT, "release" TEXT);
    CREATE TABLE points (place INTEGER, value, key TEXT, runs INTEGER, facts TEXT,
        PRIMARY KEY (place, value));
    CREATE TABLE answers (question TEXT, place INTEGER, answer TEXT);
    CREATE TABLE runs (key TEXT, {_COLUMNS}, PRIMARY KEY (key, replicate));
    PRAGMA user_version = {FORMAT};
    COMMIT;
"""
_AS_IT_STANDS = ""  # a point's value where none is tried; a key cannot hold NULL

# Views, so that reading an old folder does not change it.
FROM_FORMAT_1 = (
    "CREATE TEMP VIEW points AS SELECT place, '' AS value, key, NULL AS runs, facts FROM cells",
    "CREATE TEMP VIEW answers AS SELECT 0 AS question, 0 AS place, 0 AS answer",
)
_NOT_IN_FORMAT_1: dict[str, Any] = {
    **dict.fromkeys(("precision", "compare", "boundary", "fixed")),
    "cases": {},
    "measures": {},
    "curved": 0,
}


class Point(NamedTuple):
    """A cell, or one value that the search for its boundary has tried."""

    place: int
    labels: dict[str, Label | None]
    value: float | None = None
    key: str = ""
    replicates: range = range(0)
    facts: dict[str, Any] = {}  # noqa: RUF012


class Store:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection
        self.study: dict[str, Any] = {}  # its description, once one has begun here
        for (text,) in connection.execute("SELECT description FROM study"):
            described = json.loads(text)
            self.study = {"first_runs": described["replicates"], **_NOT_IN_FORMAT_1, **described}

    @property
    def size(self) -> int:
        """In cells."""
        return math.prod(map(len, self.study["grid"].values()))

    def cells(self) -> Iterator[dict[str, Label | None]]:
        """The labels of each, in the grid's order."""
        grid = self.study["grid"]
        for choice in product(*(range(len(column)) for column in grid.values())):
            yield row_labels(grid, self.study["cases"], choice)

    def has_points(self) -> bool:
        """Has any run a winner in a box?"""
        columns = [name for _, name, *_ in self._db.execute("PRAGMA table_info(runs)")]
        query = "SELECT 1 FROM runs WHERE point IS NOT NULL LIMIT 1"
        return "point" in columns and bool(self._db.execute(query).fetchone())

    def points(self) -> Iterator[Point]:
        """A cell whose turn has not come is one point with no runs."""
        query = "SELECT place, value, key, runs, facts FROM points ORDER BY place, value"
        groups = groupby(self._db.execute(query), itemgetter(0))
        at, group = next(groups, (None, ()))
        for place, labels in enumerate(self.cells()):
            if place != at:
                yield Point(place, labels)
                continue
            for _, value, key, runs, facts in group:
                tried = None if value == _AS_IT_STANDS else value
                replicates = range(runs or self.study["replicates"])
                yield Point(place, labels, tried, key, replicates, json.loads(facts))
            at, group = next(groups, (None, ()))

    def planned(self) -> int:
        query = "SELECT total(coalesce(runs, ?)), count(DISTINCT place) FROM points"
        runs, begun = self._db.execute(query, [self.study["replicates"]]).fetchone()
        return int(runs + (self.size - begun) * self.study["first_runs"])

    def answers(self, question: str) -> dict[int, Any]:
        """By the cell's place."""
        query = "SELECT place, answer FROM answers WHERE question = ?"
        return {place: json.loads(each) for place, each in self._db.execute(query, [question])}

    def rows(self, key: str, replicates: range) -> Iterator[Row]:
        """Columns that an earlier format lacks are None."""
        found, recipes = self._select("*", key, replicates), self.study["measures"]
        names = [name for name, *_ in found.description][1:]
        for _, *values in found:
            row = dict(zip(names, values, strict=True))
            row |= {name: bool(row[name]) for name in _FLAGS if row.get(name) is not None}
            own = json.loads(row.pop("own", None) or "{}")
            yield Row(**row, own={name: own.get(each) for name, each in recipes.items()})

    def replicates(self, key: str, among: range) -> set[int]:
        return {replicate for (replicate,) in self._select("replicate", key, among)}

    def _select(self, columns: str, key: str, replicates: range) -> sqlite3.Cursor:
        """A run that lacks one of this study's measures, as they are now, is as good as unmade."""
        recipes = [json.dumps(each) for each in self.study["measures"].values()]
        needs = ["1", *["instr(own, ?)"] * len(recipes)]
        if curved := int(self.study["curved"]):
            needs.append(f"(curve IS NOT NULL OR replicate >= {curved})")
        return self._db.execute(
            f"SELECT {columns} FROM runs WHERE key = ? AND replicate >= ? AND replicate < ? "
            f"AND (reason = 'error' OR {' AND '.join(needs)}) ORDER BY replicate",
            [key, replicates.start, replicates.stop, *recipes],
        )

    def kin(self, key: str) -> dict[str, tuple[dict[str, str], str]]:
        """The cells with these settings and any code: their inputs' digests, and their release."""
        settings = key.partition("-")[0]
        query = 'SELECT key, inputs, "release" FROM cells WHERE key > ? AND key < ?'
        found = self._db.execute(query, [settings, f"{settings}."])
        return {each: (json.loads(inputs), release) for each, inputs, release in found}

    def digests(self) -> frozenset[str]:
        found = self._db.execute("SELECT DISTINCT inputs FROM cells")
        return frozenset(each for (inputs,) in found for each in json.loads(inputs).values())

    def any_run(self, key: str) -> tuple[int, str] | None:
        """Its seed and fingerprint."""
        query = "SELECT seed, fingerprint FROM runs WHERE key = ? AND fingerprint IS NOT NULL"
        return next(self._db.execute(query, [key]), None)

    def first_error(self) -> str | None:
        found = self._db.execute("SELECT error FROM runs WHERE reason = 'error'").fetchone()
        return found[0] if found else None

    def begin(self, description: dict[str, Any]) -> None:
        """Take on a study. Runs that failed before get another try."""
        text = json.dumps(description, default=str)
        for table in ("study", "points", "answers", "runs WHERE reason = 'error'"):
            self._db.execute(f"DELETE FROM {table}")
        self._db.execute("INSERT INTO study VALUES (?)", [text])
        self.study = json.loads(text)

    def want(self, cell: Cell, runs: int) -> None:
        value = _AS_IT_STANDS if cell.value is None else cell.value
        known = cell.key, json.dumps(digests(cell)), RELEASE
        self._db.execute("INSERT OR REPLACE INTO cells VALUES (?, ?, ?)", known)
        point = cell.place, value, cell.key, runs, cell.facts
        self._db.execute("INSERT OR REPLACE INTO points VALUES (?, ?, ?, ?, ?)", point)

    def answer(self, place: int, question: str, answer: object) -> None:
        self._db.execute(
            "INSERT INTO answers VALUES (?, ?, ?)", [question, place, json.dumps(answer)]
        )

    def add(self, rows: Iterable[tuple[str, Row]]) -> None:
        """Also commits all that was noted since the last call."""
        insert = f"INSERT OR REPLACE INTO runs VALUES (?{', ?' * len(Row._fields)})"
        entries = ((key, *row[:-1], json.dumps(row.own) if row.own else None) for key, row in rows)
        with self._db:
            self._db.executemany(insert, entries)


def digests(cell: Cell) -> dict[str, str]:
    return {f"{each.setting} {name}": key for each in cell.inputs for name, key in each.digests}
