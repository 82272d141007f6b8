"""A log file as blocks of whole lines, gzipped or not, up to wherever a crash cut it."""

import gzip
import zlib
from collections.abc import Generator, Iterator
from pathlib import Path

import orjson

from sds_actors.errors import InputError

BLOCK = 2**21  # bytes
MAX_LINE = 2**28  # the first holds the scenario, and so perhaps a whole text


def blocks(path: Path) -> Generator[bytes, None, None]:
    """The first block is the first line alone. A last line that was cut short is left out."""
    pending, is_first = bytearray(), True
    for piece in _pieces(path):
        pending += piece
        if is_first:
            if bytes(pending[:64]).lstrip(b"\xef\xbb\xbf \t\r\n")[:1] not in (b"{", b""):
                raise foreign(path)
            if b"\n" in piece and (end := pending.find(b"\n", pending.find(b"{"))) >= 0:
                yield _take(pending, end + 1)
                is_first = False
        elif len(pending) >= BLOCK and b"\n" in piece:
            yield _take(pending, pending.rfind(b"\n") + 1)
        if len(pending) > MAX_LINE:
            raise InputError(f"{path} has a line above the limit of {MAX_LINE // 2**20} MiB.")
    if not is_first and (end := pending.rfind(b"\n") + 1):
        yield _take(pending, end)
    if _is_whole(pending):
        yield bytes(pending) + b"\n"


def foreign(path: Path) -> InputError:
    return InputError(
        f"{path} is not a log of sds-actors: its first line is no whole `run` event. "
        "Name a file that --log wrote."
    )


def _take(pending: bytearray, count: int) -> bytes:
    taken = bytes(pending[:count])
    del pending[:count]
    return taken


def _is_whole(line: bytearray) -> bool:
    """Editors may drop the last newline, which loses nothing."""
    try:
        orjson.loads(line)
    except ValueError:
        return False
    return True


def _pieces(path: Path) -> Iterator[bytes]:
    try:
        path.stat()
        if not path.is_file():
            raise InputError(f"{path} is a folder, pipe or device. Name a log file.")
        with path.open("rb") as file:
            source = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
            # `read` would throw away what it had gathered on meeting the cut.
            while piece := source.read1(BLOCK):
                yield piece
    except EOFError:
        return
    except (gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{path} is a damaged gzip file ({error}). Copy it again.") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from None
