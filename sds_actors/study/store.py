"""A sweep's folder: the SQLite file that takes each run as it arrives, and the lock on it."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sds_actors.core.outputs import DATABASE, LOCK, TABLES, is_input
from sds_actors.errors import InputError
from sds_actors.study.jobs import Row
from sds_actors.study.plan import Cell

FORMAT = 2
RUNS, SUMMARY = "runs.csv", "summary.csv"
_PATIENCE = 120  # seconds that a reader and the sweep wait for each other

_COLUMNS = ", ".join(f'"{name}"' for name in Row._fields)
_SCHEMA = f"""
    BEGIN;
    CREATE TABLE study (description TEXT);
    CREATE TABLE cells (key TEXT PRIMARY KEY, place INTEGER, inputs TEXT, facts TEXT);
    CREATE TABLE runs (key TEXT, {_COLUMNS}, PRIMARY KEY (key, replicate)) WITHOUT ROWID;
    PRAGMA user_version = {FORMAT};
    COMMIT;
"""


class Store:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection

    def description(self) -> dict[str, Any] | None:
        """None until a study has begun here."""
        found = self._db.execute("SELECT description FROM study").fetchone()
        return json.loads(found[0]) if found else None

    def inputs(self) -> dict[str, dict[str, str]]:
        """For each cell's key, the digest of each input file."""
        found = self._db.execute("SELECT key, inputs FROM cells")
        return {key: json.loads(inputs) for key, inputs in found}

    def cells(self) -> Iterator[tuple[str, dict[str, Any]]]:
        """Keys and facts, in the grid's order."""
        for key, facts in self._db.execute("SELECT key, facts FROM cells ORDER BY place"):
            yield key, json.loads(facts)

    def rows(self, key: str, replicates: range = range(2**53)) -> Iterator[Row]:
        """Columns that an earlier format lacks are None."""
        query = "SELECT * FROM runs WHERE key = ? AND replicate >= ? AND replicate < ?"
        bounds = key, replicates.start, replicates.stop
        found = self._db.execute(f"{query} ORDER BY replicate", bounds)
        names = [name for name, *_ in found.description][1:]
        for _, *values in found:
            row: dict[str, Any] = dict(zip(names, values, strict=True))
            flags = (name for name in ("right", "settled") if row.get(name) is not None)
            row |= {name: bool(row[name]) for name in flags}
            yield Row(**row)

    def count(self) -> int:
        return int(self._db.execute("SELECT count(*) FROM runs").fetchone()[0])

    def first_error(self) -> str | None:
        found = self._db.execute("SELECT error FROM runs WHERE reason = 'error'").fetchone()
        return found[0] if found else None

    def begin(self, description: dict[str, Any], cells: list[Cell]) -> None:
        """Take on a study. Runs that failed before get another try."""
        entries = (
            (cell.key, place, json.dumps(digests(cell)), cell.facts)
            for place, cell in enumerate(cells)
        )
        with self._db:
            self._db.execute("DELETE FROM study")
            self._db.execute("INSERT INTO study VALUES (?)", [json.dumps(description, default=str)])
            self._db.executemany("INSERT OR REPLACE INTO cells VALUES (?, ?, ?, ?)", entries)
            self._db.execute("DELETE FROM runs WHERE reason = 'error'")

    def add(self, rows: Iterable[tuple[str, Row]]) -> None:
        insert = f"INSERT OR REPLACE INTO runs VALUES (?{', ?' * len(Row._fields)})"
        with self._db:
            self._db.executemany(insert, ((key, *row) for key, row in rows))


def digests(cell: Cell) -> dict[str, str]:
    return {f"{each.setting} {name}": key for each in cell.inputs for name, key in each.digests}


@contextmanager
def reading(folder: Path) -> Iterator[Store]:
    """One unchanging view, even of a sweep that is under way."""
    if not (folder / DATABASE).is_file():
        raise InputError(f"{folder} is not a sweep's folder: it has no {DATABASE}.")
    with _connected(folder) as connection:
        connection.execute("BEGIN")
        if not (_format(connection, folder) and Store(connection).description()):
            raise InputError(f"The sweep in {folder} has not begun. Run it again.")
        yield Store(connection)


@contextmanager
def writing(folder: Path) -> Iterator[Store]:
    """Creates the folder if need be, and keeps other sweeps out of it."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise InputError(f"{folder} cannot be made a folder: {cause}. Name another.") from None
    for name in TABLES:
        if is_input(folder / name):
            raise InputError(f"{folder / name} is an input, not a table. Name a new folder.")
        if (folder / name).exists() and not (folder / DATABASE).exists():
            raise InputError(f"{folder} has a {name} but no {DATABASE}. Name a new folder.")
    with _locked(folder), _connected(folder) as connection:
        if not _format(connection, folder):
            connection.executescript(_SCHEMA)
        yield Store(connection)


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
