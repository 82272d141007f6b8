"""A sweep's folder, and the SQLite file in it that takes each run as it arrives.

The file keeps every run made in its folder, by the key of its settings. The points say which of
them count for the latest study. A lock keeps other sweeps out of a folder while one writes to it.
"""

import json
import math
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from itertools import groupby, product
from operator import itemgetter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from sds_actors.core.outputs import DATABASE, LOCK, STUDY_FILE, TABLES, is_input
from sds_actors.errors import InputError
from sds_actors.result import FINISHED
from sds_actors.study.cell_labels import Label, row_labels
from sds_actors.study.jobs import RELEASE
from sds_actors.study.measures import COLUMNS, Measure, Row, of_study
from sds_actors.study.plan import Cell
from sds_actors.study.terms import Terms

FORMAT = 4
_PATIENCE = 120  # seconds that a reader and the sweep wait for each other
_ROW_FIELDS = [name for name in Row._fields if name not in ("values", "own", "scouting")]
_RUN_COLUMNS = ["key", *_ROW_FIELDS, *COLUMNS, "own"]
_INSERT_RUN = f"INSERT OR REPLACE INTO runs VALUES ({', '.join('?' * len(_RUN_COLUMNS))})"
_FLAGS = [name for name, column in COLUMNS.items() if column.type is bool]
SCHEMA = f"""
    BEGIN;
    CREATE TABLE study (description TEXT);
    CREATE TABLE cells (key TEXT PRIMARY KEY, inputs TEXT, "release" TEXT);
    CREATE TABLE points (place INTEGER, value, key TEXT, start INTEGER, runs INTEGER, facts TEXT,
        PRIMARY KEY (place, value));
    CREATE TABLE answers (question TEXT, place INTEGER, answer TEXT);
    CREATE TABLE runs ({", ".join(f'"{name}"' for name in _RUN_COLUMNS)},
        PRIMARY KEY (key, replicate));
    PRAGMA user_version = {FORMAT};
    COMMIT;
"""
_AS_IT_STANDS = ""  # a point's value where none is tried; a key cannot hold NULL

# Views, so that reading an old folder does not change it.
_AS_TODAY = {
    1: (
        "CREATE TEMP VIEW points AS SELECT place, '' AS value, key, 0 AS start, NULL AS runs, facts"
        " FROM cells",
        "CREATE TEMP VIEW answers AS SELECT 0 AS question, 0 AS place, 0 AS answer",
    ),
    2: ("CREATE TEMP VIEW points AS SELECT *, 0 AS start FROM main.points",),
}
_NOT_IN_OLD_FORMATS: dict[str, Any] = {
    **dict.fromkeys(("precision", "compare", "boundary", "fixed", "shard", "terms")),
    **dict.fromkeys(("branch_at", "rare")),
    "cases": {},
    "measures": {},
    "curved": 0,
    "decides": False,
}

Description = dict[str, Any]  # of a study, as JSON; `sweeping.py` makes it


class Point(NamedTuple):
    """A cell, or one value that the search for its boundary has tried."""

    place: int
    labels: dict[str, Label | None]
    value: float | None = None
    key: str = ""
    replicates: range = range(0)
    facts: dict[str, Any] = {}  # noqa: RUF012


class Store:
    """An open sweep.sqlite. Changes last only once `add` or `commit` is called."""

    def __init__(self, connection: sqlite3.Connection, folder: Path) -> None:
        self._db, self.folder = connection, folder
        self.study: Description = {}  # its description, once one has begun here
        for (text,) in connection.execute("SELECT description FROM study"):
            described = json.loads(text)
            self.study = {"first_runs": described["replicates"], **_NOT_IN_OLD_FORMATS, **described}

    @property
    def is_current(self) -> bool:
        """Were its runs judged and measured as this release does it? If not, it takes no more."""
        return self.format == FORMAT and self._run_columns() == _RUN_COLUMNS

    @property
    def format(self) -> int:
        return int(self._db.execute("PRAGMA user_version").fetchone()[0])

    @property
    def terms(self) -> Terms | None:
        """None if halting rules judge its runs."""
        kept = self.study.get("terms")
        return Terms(kept["deadline"], kept["line"]) if kept else None

    def _run_columns(self) -> list[str]:
        return [name for _, name, *_ in self._db.execute("PRAGMA table_info(runs)")]

    @property
    def measures(self) -> dict[str, Measure]:
        # Format 2 kept the measures of decisions among the user's own.
        own = [name for name in self.study["measures"] if name not in COLUMNS]
        decides = self.study["decides"] or "decided" in self.study["measures"]
        return of_study(own, decides, self.terms)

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
        query = "SELECT 1 FROM runs WHERE point IS NOT NULL LIMIT 1"
        return "point" in self._run_columns() and bool(self._db.execute(query).fetchone())

    def points(self) -> Iterator[Point]:
        """A cell whose turn has not come is one point with no runs."""
        query = "SELECT place, value, key, start, runs, facts FROM points ORDER BY place, value"
        groups = groupby(self._db.execute(query), itemgetter(0))
        at, group = next(groups, (None, ()))
        for place, labels in enumerate(self.cells()):
            if place != at:
                yield Point(place, labels)
                continue
            for _, value, key, start, runs, facts in group:
                tried = None if value == _AS_IT_STANDS else value
                replicates = range(start, runs or self.study["replicates"])
                yield Point(place, labels, tried, key, replicates, json.loads(facts))
            at, group = next(groups, (None, ()))

    def planned(self) -> int:
        """The runs that this folder is to have. Under a sequential design, so far."""
        query = "SELECT total(coalesce(runs, ?) - start), count(DISTINCT place) FROM points"
        runs, begun = self._db.execute(query, [self.study["replicates"]]).fetchone()
        if shard := self.study["shard"]:
            return int(max(runs, shard["first_runs"]))
        return int(runs + (self.size - begun) * self.study["first_runs"])

    def is_answered(self) -> bool:
        """Has every cell with a stopping rule stopped?"""
        cells = self.study["shard"]["cells"] if self.study["shard"] else self.size
        asked = [question for question in ("precision", "boundary") if self.study[question]]
        return all(len(self.answers(question)) == cells for question in asked)

    def is_finished(self) -> bool:
        done = sum(len(self.replicates(point.key, point.replicates)) for point in self.points())
        return self.is_answered() and done == self.planned()

    def errors(self) -> int:
        (count,) = self._db.execute("SELECT count(*) FROM runs WHERE reason = 'error'").fetchone()
        return int(count)

    def answers(self, question: str) -> dict[int, Any]:
        """By the cell's place."""
        query = "SELECT place, answer FROM answers WHERE question = ?"
        return {place: json.loads(each) for place, each in self._db.execute(query, [question])}

    def rows(self, key: str, replicates: range) -> Iterator[Row]:
        """Columns that an earlier format lacks are None."""
        found, recipes = self._select("*", key, replicates), self.study["measures"]
        names = [name for name, *_ in found.description][1:]
        for _, *stored in found:
            values = dict(zip(names, stored, strict=True))
            by_recipe = json.loads(text) if (text := values.pop("own", None)) else {}
            own = dict(zip(recipes, map(by_recipe.get, recipes.values()), strict=True))
            if "converged" not in values:
                _upgrade(values, own)
            for name in _FLAGS:
                if values.get(name) is not None:
                    values[name] = bool(values[name])
            fixed = {name: values.pop(name, None) for name in _ROW_FIELDS}
            yield Row(**fixed, values=values, own=own)

    def replicates(self, key: str, among: range) -> set[int]:
        return {replicate for (replicate,) in self._select("replicate", key, among)}

    def _select(self, columns: str, key: str, replicates: range) -> sqlite3.Cursor:
        """Leaves out a run that lacks a curve or a user's measure, so that it is made again."""
        recipes = [json.dumps(each) for each in self.study["measures"].values()]
        needs = ["1", *["instr(own, ?)"] * len(recipes)]
        if curved := int(self.study["curved"]):
            needs.append(f"(curve IS NOT NULL OR replicate >= {curved})")
        return self._db.execute(
            f"SELECT {columns} FROM runs WHERE key = ? AND replicate >= ? AND replicate < ? "
            f"AND (reason = 'error' OR {' AND '.join(needs)}) ORDER BY replicate",
            [key, replicates.start, replicates.stop, *recipes],
        )

    def same_settings(self, key: str) -> dict[str, tuple[dict[str, str], str]]:
        """The cells with these settings and any code: their inputs' digests, and their release."""
        settings = key.partition("-")[0]
        query = 'SELECT key, inputs, "release" FROM cells WHERE key > ? AND key < ?'
        found = self._db.execute(query, [settings, f"{settings}."])
        return {each: (json.loads(inputs), release) for each, inputs, release in found}

    def digests(self) -> frozenset[str]:
        found = self._db.execute("SELECT DISTINCT inputs FROM cells")
        return frozenset(each for (inputs,) in found for each in json.loads(inputs).values())

    def any_run(self, key: str) -> tuple[int, str, dict[str, float | None]] | None:
        """Its seed, its fingerprint, and the user's measures by their names and digests."""
        query = "SELECT seed, fingerprint, own FROM runs WHERE key = ? AND fingerprint IS NOT NULL"
        found = self._db.execute(query, [key]).fetchone()
        return (found[0], found[1], json.loads(found[2] or "{}")) if found else None

    def first_error(self) -> str | None:
        found = self._db.execute("SELECT error FROM runs WHERE reason = 'error'").fetchone()
        return found[0] if found else None

    def begin(self, description: Description) -> None:
        """Take on a study. Runs that failed before get another try."""
        text = json.dumps(description, default=str)
        for table in ("study", "points", "answers", "runs WHERE reason = 'error'"):
            self._db.execute(f"DELETE FROM {table}")
        self._db.execute("INSERT INTO study VALUES (?)", [text])
        self.study = json.loads(text)

    def want(self, cell: Cell, replicates: range) -> None:
        """Note which of a cell's runs count for this study."""
        value = _AS_IT_STANDS if cell.value is None else cell.value
        known = cell.key, json.dumps(digests(cell)), RELEASE
        self._db.execute("INSERT OR REPLACE INTO cells VALUES (?, ?, ?)", known)
        point = cell.place, value, cell.key, replicates.start, replicates.stop, cell.facts
        self._db.execute("INSERT OR REPLACE INTO points VALUES (?, ?, ?, ?, ?, ?)", point)

    def answer(self, place: int, question: str, answer: object) -> None:
        self._db.execute(
            "INSERT INTO answers VALUES (?, ?, ?)", [question, place, json.dumps(answer)]
        )

    def absorb(self, part: "Store") -> str | None:
        """Take in what counts of one part of this study. Gives a clash, if there is one."""
        for place, value, key, start, stop, facts in part._db.execute("SELECT * FROM points"):
            cell = part._db.execute("SELECT * FROM cells WHERE key = ?", [key]).fetchone()
            self._db.execute("INSERT OR IGNORE INTO cells VALUES (?, ?, ?)", cell)
            self._db.execute(
                "INSERT INTO points VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (place, value) "
                "DO UPDATE SET start = min(start, excluded.start), runs = max(runs, excluded.runs)",
                [place, value, key, start, stop, facts],
            )
            query = "SELECT key, inputs FROM points JOIN cells USING (key) "
            query += "WHERE place = ? AND value = ?"
            if self._db.execute(query, [place, value]).fetchone() != cell[:2]:
                return f"cell {place + 1:,} has other settings, inputs or code in another part"
            self._db.executemany(_INSERT_RUN, part._select("*", key, range(start, stop)))
        answers = part._db.execute("SELECT * FROM answers")
        self._db.executemany("INSERT INTO answers VALUES (?, ?, ?)", answers)
        return None

    def commit(self) -> None:
        self._db.commit()

    def add(self, rows: Iterable[tuple[str, Row]]) -> None:
        """Also commits all that was noted since the last call."""
        entries = (
            (
                key,
                *(getattr(row, name) for name in _ROW_FIELDS),
                *map(row.values.get, COLUMNS),
                json.dumps(row.own) if row.own else None,
            )
            for key, row in rows
        )
        with self._db:
            self._db.executemany(_INSERT_RUN, entries)


def _upgrade(values: dict[str, Any], own: dict[str, float | None]) -> None:
    """Fill in a run of format 1 or 2, in which the time to converge was the time of the halt."""
    if values["reason"] != "error":
        values["converged"] = values["reason"] in FINISHED
    if values.get("converged"):
        values["converged_at"], values["messages_to_converge"] = values["time"], values["messages"]
    else:
        values["earliest_convergence"] = values["time"]
        values["fewest_messages"] = values["messages"]
    for name in own.keys() & COLUMNS.keys():
        values[name] = own.pop(name)


def digests(cell: Cell) -> dict[str, str]:
    return {f"{each.setting} {name}": key for each in cell.inputs for name, key in each.digests}


@contextmanager
def reading(folder: Path) -> Iterator[Store]:
    """One unchanging view, even of a sweep that is under way."""
    if not (folder / DATABASE).is_file():
        raise InputError(f"{folder} is not a sweep's folder: it has no {DATABASE}.")
    with _connected(folder) as connection:
        connection.execute("BEGIN")
        version = _format(connection, folder)
        for view in _AS_TODAY.get(version, ()):
            connection.execute(view)
        if not (version and Store(connection, folder).study):
            raise InputError(f"The sweep in {folder} has not begun. Run it again.")
        yield Store(connection, folder)


@contextmanager
def writing(folder: Path) -> Iterator[Store]:
    """Creates the folder if need be, and keeps other sweeps out of it."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise InputError(f"{folder} cannot be made a folder: {cause}. Name another.") from None
    for name in (*TABLES, STUDY_FILE):
        if name in TABLES and is_input(folder / name):
            raise InputError(f"{folder / name} is an input, not a table. Name a new folder.")
        if (folder / name).exists() and not (folder / DATABASE).exists():
            raise InputError(f"{folder} has a {name} but no {DATABASE}. Name a new folder.")
    with _locked(folder), _connected(folder) as connection:
        if not _format(connection, folder):
            connection.executescript(SCHEMA)
        yield Store(connection, folder)


@contextmanager
def _connected(folder: Path, name: str = DATABASE) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(folder / name, timeout=0)) as db:
            if not _can_lock(db) and _lacks_locks(folder):
                raise InputError(
                    f"{folder} is on a file system without locks, which {DATABASE} needs. "
                    "Use a folder on a local disk; a sweep's folder can be copied."
                )
            if name == DATABASE:
                db.execute(f"PRAGMA busy_timeout = {1000 * _PATIENCE}")
            yield db
    except sqlite3.Error as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            raise InputError(
                f"{folder} is in use by another sweep. Wait for it, or name a new folder."
            ) from None
        if error.sqlite_errorcode in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT):
            raise InputError(f"{folder / name} is damaged: {error}. Name a new folder.") from None
        raise InputError(
            f"{folder / name} cannot be used: {error}. Check the free space and the permissions. "
            "The runs stored so far are kept, and the same sweep resumes."
        ) from None


def _can_lock(db: sqlite3.Connection) -> bool:
    try:
        db.execute("PRAGMA schema_version")
    except sqlite3.OperationalError:
        return False
    return True


def _lacks_locks(folder: Path) -> bool:
    """SQLite calls a file busy if it cannot lock it at all. Nobody else has a new file open."""
    with (
        suppress(OSError),
        TemporaryDirectory(dir=folder) as new,
        closing(sqlite3.connect(Path(new) / LOCK, timeout=0)) as db,
    ):
        return not _can_lock(db)
    return False


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """SQLite's own lock works on every system, and goes with the process however that ends."""
    with _connected(folder, LOCK) as lock:
        lock.execute("PRAGMA journal_mode = OFF")
        lock.execute("BEGIN EXCLUSIVE")
        yield


def _format(connection: sqlite3.Connection, folder: Path) -> int:
    """0 for an empty file."""
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    if version > FORMAT:
        raise InputError(
            f"{folder} is in format {version}, but this version reads {FORMAT}. Upgrade sds-actors."
        )
    if not version and connection.execute("SELECT 1 FROM sqlite_master").fetchone():
        raise InputError(f"{folder / DATABASE} is not from sds-actors. Name a new folder.")
    return int(version)
