"""A log file as blocks of whole lines, gzipped or not, up to wherever a crash cut it."""

import codecs
import gzip
import io
import zlib
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import NamedTuple

import orjson

from sds_actors.errors import InputError
from sds_actors.log.schema import Record

BLOCK = 2**21  # bytes
MAX_LINE = 2**28  # the header holds the scenario, and so perhaps a whole text
MAX_PREAMBLE = 10_000  # lines that an application may have logged before the run began


class Opening(NamedTuple):
    """A log's `run` event."""

    record: Record
    line: int  # counted from 1
    rest: bytes  # of its block


def blocks(path: Path) -> Generator[bytes, None, None]:
    """A last line that was cut short is left out."""
    pending, is_first = bytearray(), True
    for piece in _pieces(path):
        if is_first:
            piece, is_first = piece.removeprefix(codecs.BOM_UTF8), False
            if piece.lstrip()[:1] not in (b"{", b""):
                raise _foreign(path)
        pending += piece
        if len(pending) >= BLOCK and b"\n" in piece:
            yield _take(pending, pending.rfind(b"\n") + 1)
        if len(pending) > MAX_LINE:
            raise InputError(f"{path} has a line above the limit of {MAX_LINE // 2**20} MiB.")
    if end := pending.rfind(b"\n") + 1:
        yield _take(pending, end)
    if json_object(pending) is not None:  # editors may drop the last newline, which loses nothing
        yield bytes(pending) + b"\n"


def opening(path: Path, unread: Iterator[bytes]) -> Opening:
    """Take blocks of the file at `path` up to the one that has the `run` event."""
    line = 0
    for block in map(io.BytesIO, unread):
        for text in block:
            line += 1
            record = {} if text.isspace() else json_object(text)
            if record is None or line > MAX_PREAMBLE:
                raise _foreign(path)
            version = record.get("format")
            if record.get("event") == "run" and type(version) is int and version >= 1:
                return Opening(record, line, block.read())
    raise _foreign(path)


def _foreign(path: Path) -> InputError:
    return InputError(
        f"{path} is not a log of sds-actors: it does not begin with a whole `run` event. "
        "Name a file that --log wrote."
    )


def _take(pending: bytearray, count: int) -> bytes:
    taken = bytes(pending[:count])
    del pending[:count]
    return taken


def json_object(text: bytes | bytearray) -> Record | None:
    try:
        value = orjson.loads(text)
    except ValueError:
        return None
    return value if isinstance(value, dict) else None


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
