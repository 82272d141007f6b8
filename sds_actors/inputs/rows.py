"""A text file as rows of cells: separators, quotes and comments."""

import csv
import gzip
import re
import unicodedata
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from sds_actors.errors import InputError
from sds_actors.inputs.graphs import NUMBER

MAX_BYTES = 200_000_000  # after unpacking
MAX_LINES = 5_000_000
MAX_LINE_LENGTH = 100_000
SETTINGS = "network.topology"
SEPARATORS = "\t;,| "

Row = tuple[str, ...]

# A mark glued to a word, as in #python, may start a label. The table's shape decides those.
_COMMENT = re.compile(r"[#%](?!\w)|//(?!\w)|```|sep=.$")


def read_bytes(path: Path) -> bytes:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{path} cannot be read: {cause}. Check the path and the file.") from None
    if len(data) > MAX_BYTES:
        raise InputError(f"{path} holds more than the limit of {MAX_BYTES:,} bytes. Use a part.")
    return data


def read_lines(path: Path, encoding: str) -> list[str]:
    data = read_bytes(path)
    try:
        text = data.decode(encoding).removeprefix("\ufeff")
    except (LookupError, ValueError):
        raise InputError(
            f"{SETTINGS}.encoding is {encoding!r}, but {path} cannot be read as such text. "
            'Save it as UTF-8, or name its encoding, such as "cp1252" or "utf-16".'
        ) from None
    text = unicodedata.normalize("NFC", text).replace("\r\n", "\n").replace("\r", "\n")
    if text.count("\n") > MAX_LINES:
        raise InputError(f"{path} has more than the limit of {MAX_LINES:,} lines. Use a part.")
    lines = text.split("\n")
    if max(map(len, lines)) > MAX_LINE_LENGTH:
        raise InputError(
            f"{path} has a line past the limit of {MAX_LINE_LENGTH:,} characters. "
            "Give each pair of agents a line of its own."
        )
    return lines


def is_comment(line: str) -> bool:
    return _COMMENT.match(line.lstrip()) is not None


def cells(line: str, separator: str) -> Row:
    """One line's cells, or none if they make no sense with this separator."""
    try:
        return _trimmed(next(csv.reader([_bare(line, separator)], **_dialect(separator))))
    except csv.Error:
        return ()


def guess_separator(lines: Sequence[str], needed: int) -> str:
    """The separator of a table that has no header to go by."""
    if all(NUMBER.fullmatch(word) for line in lines for word in line.split()[:needed]):
        return " "

    def merit(separator: str) -> tuple[bool, bool]:
        rows = [row[:needed] for line in lines if len(row := cells(line, separator)) > 1]
        fits = 2 * len(rows) > len(lines)
        return fits, not any(re.search("[\t;,|]", "".join(row)) for row in rows)

    best = max(SEPARATORS.strip(" "), key=merit)
    return best if merit(best)[0] else " "


def split(path: Path, lines: Sequence[str], separator: str) -> Iterator[tuple[int, Row]]:
    """The rows that hold anything, each with the number of its first line."""
    bare = ("" if is_comment(line) else _bare(line, separator) + "\n" for line in lines)
    reader = csv.reader(bare, **_dialect(separator))
    number = 1
    try:
        for row in map(_trimmed, reader):
            if row:
                yield number, row
            number = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}, line {number}, cannot be split into columns ({error}). Check its quotes."
        ) from None


def quoted(row: Sequence[str]) -> str:
    """Cells as a message shows them: short, and with control characters spelt out."""
    shown = [repr(cell if len(cell) <= 40 else cell[:40] + "...") for cell in row[:8]]
    return ", ".join(shown + ["..."] * (len(row) > 8))


def _dialect(separator: str) -> dict[str, Any]:
    return {"delimiter": separator, "skipinitialspace": True, "strict": True}


def _bare(line: str, separator: str) -> str:
    """The line without a closing remark or the {attributes} that networkx writes."""
    if line.endswith("}") and (attributes := re.search(r"[\t;,| ]\{['}]", line)):
        line = line[: attributes.start()]
    if " # " in line and '"' not in line:
        line = line.partition(" # ")[0]
    return line.replace("\t", " ").strip() if separator == " " else line.rstrip()


def _trimmed(row: list[str]) -> Row:
    while row and not row[-1].strip():
        row.pop()
    return tuple(map(str.strip, row))
