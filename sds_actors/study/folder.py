"""A sweep's folder: opening its store, and the lock that keeps other sweeps out."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from sds_actors.core.outputs import DATABASE, LOCK, TABLES, is_input
from sds_actors.errors import InputError
from sds_actors.study.store import FORMAT, FROM_FORMAT_1, SCHEMA, Store

_PATIENCE = 120  # seconds that a reader and the sweep wait for each other


@contextmanager
def reading(folder: Path) -> Iterator[Store]:
    """One unchanging view, even of a sweep that is under way."""
    if not (folder / DATABASE).is_file():
        raise InputError(f"{folder} is not a sweep's folder: it has no {DATABASE}.")
    with _connected(folder) as connection:
        connection.execute("BEGIN")
        version = _format(connection, folder)
        for view in FROM_FORMAT_1 if version == 1 else ():
            connection.execute(view)
        if not (version and Store(connection).study):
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
            connection.executescript(SCHEMA)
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
