"""Input files: their text and their digest."""

import hashlib
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from sds_actors.errors import InputError

MAX_INPUT_BYTES = 8 * 10**9
_SETTLED_NS = 2 * 10**9

READ: set[Path] = set()  # every input so far, which no output may replace


@contextmanager
def _reading(path: Path, limit: int, setting: str) -> Iterator[None]:
    name = f"{setting} is {str(path)!r}, which" if setting else str(path)
    try:
        if path.stat().st_size > limit:
            raise InputError(f"{name} is larger than the limit of {limit // 10**6:,} MB.")
        if not path.is_file():
            raise InputError(f"{name} is a folder, pipe or device. Name an ordinary file.")
        READ.add(path.absolute())
        yield
    except OSError as error:
        raise InputError(f"{name} cannot be read: {error.strerror}. Check the path.") from None


def read_text(path: Path, encoding: str, *, limit: int, repair: str, setting: str = "") -> str:
    """The file's text with no BOM, and every line ending as one newline."""
    with _reading(path, limit, setting):
        try:
            text = path.read_text(encoding)
        except UnicodeError:
            text = "\0"
    if "\0" in text:
        raise InputError(f"{path} is not {encoding} text. {repair}")
    return text.removeprefix("\ufeff")


def digest(path: Path, setting: str = "", limit: int = MAX_INPUT_BYTES) -> str:
    """The file's SHA-256. Runs that share a file hash it once."""
    with _reading(path, limit, setting):
        stat = path.stat()
        # A file written just now could change again without a new time stamp.
        if time.time_ns() - stat.st_ctime_ns < _SETTLED_NS:
            return sha256(path)
        return _hash(
            path, (stat.st_dev, stat.st_ino, stat.st_size, stat.st_ctime_ns, stat.st_mtime_ns)
        )


@lru_cache(maxsize=4096)
def _hash(path: Path, stamp: tuple[int, ...]) -> str:
    return sha256(path)


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
