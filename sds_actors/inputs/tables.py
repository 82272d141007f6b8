"""Finding the columns of an edge list or a contact trace, and stopping where that is in doubt."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NoReturn

from sds_actors.errors import InputError
from sds_actors.inputs.graphs import DIGITS, NUMBER
from sds_actors.inputs.headers import chosen_places, usual_places
from sds_actors.inputs.rows import (
    SEPARATORS,
    SETTINGS,
    Row,
    cells,
    guess_separator,
    is_comment,
    quoted,
    read_lines,
    split,
)

HEAD_LINES = 50  # a header is looked for among this many lines, comments apart
TELLING_ROWS = 10  # fewer rows say nothing about which columns belong together

Columns = tuple[str | int, ...] | None


@dataclass(frozen=True)
class Table:
    """The (time,) a and b columns of a file, and the line that each row came from."""

    path: Path
    separator: str
    lines: list[int]
    columns: list[list[str]]

    def refuse(self, value: str, problem_and_repair: str, columns: slice) -> NoReturn:
        row = min(column.index(value) for column in self.columns[columns] if value in column)
        raise InputError(
            f"{self.path}, line {self.lines[row]}, has {quoted([value])}, {problem_and_repair}"
        )


def read_table(
    path: Path, *, timed: bool, header: bool | None, columns: Columns, encoding: str
) -> Table:
    return _Reader(path, timed, header, columns).read(read_lines(path, encoding))


class _Reader:
    def __init__(self, path: Path, timed: bool, header: bool | None, columns: Columns) -> None:
        self.path, self.timed, self.header, self.columns = path, timed, header, columns
        self.needed = 3 if timed else 2
        self.roles = "the time and the two agents" if timed else "the two ends of an edge"
        self.example = [1, 2, 3][: self.needed]
        self.by_name = any(isinstance(column, str) for column in columns or ())
        self.numbers: list[int] = []
        self.rows: list[Row] = []

    def read(self, lines: list[str]) -> Table:
        self._check_settings()
        filled = (i for i, line in enumerate(lines) if line.strip() and not is_comment(line))
        head = list(islice(filled, HEAD_LINES))
        start, separator, names = self._find_header(lines, head)
        separator = separator or guess_separator([lines[i] for i in head], self.needed)
        if names:
            self._check_titles(lines, [i for i in head if i < start - 1], separator, names)
        self._load([""] * start + lines[start:], separator)
        if self.header and not names:
            self.numbers.pop(0)
            names = self.rows.pop(0)
        places = self._places(names)
        self._check_rows(names, places)
        if names:
            self._confirm_header(names, places[-2:])
        else:
            self._confirm_no_header(places)
        columns = [[row[place] for row in self.rows] for place in places]
        return Table(self.path, separator, self.numbers, columns)

    def _check_settings(self) -> None:
        if self.columns is None:
            return
        if len(self.columns) != self.needed or any(
            isinstance(column, int) and column < 1 for column in self.columns
        ):
            self._refuse_columns(f"it names {self.roles}, by header name or by number from 1")
        if self.by_name and self.header is False:
            self._refuse_columns(f"{SETTINGS}.header is false, so columns have only numbers")

    def _find_header(self, lines: list[str], head: list[int]) -> tuple[int, str, Row]:
        """The number, separator and cells of the line that has known names, or (0, "", ())."""
        if self.header is False or not head:
            return 0, "", ()
        # A comment just above the rows may be their header, as in "# source target".
        for i in [*head, *range(head[0])[:-3:-1]]:
            for separator in SEPARATORS:
                names = cells(lines[i].lstrip("#% "), separator)
                if len(names) < self.needed or not self._knows(names):
                    continue
                if i in head and separator != " ":
                    return i + 1, separator, names
                # A sentence may hold "from" and "to" too, so the next row must fit these words.
                below = [lines[k] for k in head if k > i] or [lines[i]]
                separator = guess_separator(below, self.needed)
                if any(len(cells(line, separator)) == len(names) for line in below[:2]):
                    return i + 1, separator, names
        return 0, "", ()

    def _knows(self, names: Row) -> bool:
        if self.columns and self.by_name:
            return bool(chosen_places(names, self.columns))
        return bool(usual_places(names, self.timed))

    def _check_titles(self, lines: list[str], above: list[int], separator: str, names: Row) -> None:
        """Lines above the header are passed over, unless they are as full as a row."""
        for i in above:
            row = cells(lines[i], separator)
            if len(row) == len(names) and all(row) and not row[0].startswith(("#", "%")):
                self._refuse_line(
                    i + 1,
                    row,
                    f"above what looks like the header, {quoted(names)}. If it is a title, put "
                    f'"# " before it. If the file has no header, set {SETTINGS}.header = false.',
                )

    def _load(self, lines: list[str], separator: str) -> None:
        for number, row in split(self.path, lines, separator):
            self.numbers.append(number)
            self.rows.append(row)
        marked = {i for i, number in enumerate(self.numbers) if lines[number - 1][:1] in "#%"}
        # Labels such as #python show themselves by standing in later columns too.
        if marked and not any(cell.startswith("#") for row in self.rows for cell in row[1:3]):
            self._drop_comments(marked)
        self._check_not_empty()

    def _drop_comments(self, marked: set[int]) -> None:
        widths = {len(row) for i, row in enumerate(self.rows) if i not in marked}
        for i in sorted(marked):
            if len(self.rows[i]) in widths:
                self._refuse_line(
                    self.numbers[i],
                    self.rows[i],
                    "which may be a comment or a row. For a comment, put a space after the first "
                    "character. For a row, put its first cell in double quotes.",
                )
        self._drop(marked)

    def _drop(self, unwanted: set[int]) -> None:
        self.numbers = [number for i, number in enumerate(self.numbers) if i not in unwanted]
        self.rows = [row for i, row in enumerate(self.rows) if i not in unwanted]

    def _check_not_empty(self) -> None:
        if not self.rows:
            raise InputError(f"{self.path} has no rows of data. Each row needs {self.roles}.")

    def _places(self, names: Row) -> list[int]:
        if self.columns:
            places = chosen_places(names, self.columns)
            if not places:
                self._refuse_columns(f"{self.path} starts with {quoted(names or self.rows[0])}")
            if len(set(places)) < self.needed:
                self._refuse_columns("it names one column twice")
            return places
        if not names or len(names) == self.needed == 2:
            return usual_places(names, self.timed) or list(range(self.needed))
        return usual_places(names, self.timed) or self._ask_for_columns(
            f"has the header {quoted(names)}"
        )

    def _check_rows(self, names: Row, places: list[int]) -> None:
        self._check_not_empty()
        last, width = max(places), len(names or self.rows[0])
        for number, row in zip(self.numbers, self.rows, strict=True):
            if len(row) <= last or ("" in row and not all(row[place] for place in places)):
                self._refuse_line(
                    number,
                    row,
                    f"but columns {[place + 1 for place in places]} must hold {self.roles}. "
                    f'Fill them in, put "# " before the line, or set {SETTINGS}.columns.',
                )
            if len(row) > width if names else len(row) != width and not self.columns:
                self._refuse_line(
                    number,
                    row,
                    f"but the first row has {width} columns: {quoted(names or self.rows[0])}. Put "
                    'values that hold the separator in double quotes, and "# " before a title.'
                    + ("" if names else f" If the rows are right, set {SETTINGS}.columns."),
                )

    def _confirm_header(self, names: Row, ends: list[int]) -> None:
        """`a b` above `b c` may well be an edge. A header that recurs comes from joined files."""
        labels = {row[end] for row in self.rows if row != names for end in ends}
        if not _resemble([name for end in ends for name in names[end : end + 1]], labels):
            self._drop({i for i, row in enumerate(self.rows) if row == names})
            self._check_not_empty()
        elif self.header is None and not self.timed and not self.by_name:
            self._ask_for_header(names)

    def _confirm_no_header(self, places: list[int]) -> None:
        if self.header is None and not self._starts_with_data(places):
            self._ask_for_header(self.rows[0])
        width = len(self.rows[0])
        if self.columns or width < 3:
            return
        if len(self.rows) == width and {row[i] for i, row in enumerate(self.rows)} <= {"0", "0.0"}:
            self._ask_for_columns("looks like an adjacency matrix, not a list with a row per pair")
        # The two agents' columns share their labels; a time or a weight shares few with them.
        first, second, third = ({row[place] for row in self.rows} for place in range(3))
        chosen, rival = (third, first) if self.timed else (first, third)
        if len(self.rows) >= TELLING_ROWS and (
            _overlap(second, rival) > 0.1 + 3 * _overlap(second, chosen)
        ):
            pair = "1 and 2" if self.timed else "2 and 3"
            self._ask_for_columns(f"has no header, and its agents seem to be in columns {pair}")

    def _starts_with_data(self, places: list[int]) -> bool:
        first = self.rows[0]
        if self.timed:
            return bool(re.search("[0-9]{2}|^[-+.]?[0-9]", first[places[0]]))
        words = [place for place in places if not NUMBER.fullmatch(first[place])]
        if not words:
            return True
        below = {place: {row[place] for row in self.rows[1:]} for place in places}
        if any(all(map(NUMBER.fullmatch, below[place])) for place in words):
            return False
        return _resemble([first[place] for place in words], set().union(*below.values()))

    def _ask_for_header(self, row: Row) -> NoReturn:
        raise InputError(
            f"{self.path} starts with {quoted(row)}, which may be a header or a row of data. "
            f"Set {SETTINGS}.header to true if it is a header, or to false if it is data."
        )

    def _ask_for_columns(self, problem: str) -> NoReturn:
        raise InputError(
            f"{self.path} {problem}. Say which columns hold {self.roles}, by name or number, "
            f"as in {SETTINGS}.columns = {self.example}."
        )

    def _refuse_columns(self, problem: str) -> NoReturn:
        raise InputError(
            f"{SETTINGS}.columns is {list(self.columns or ())}, but {problem}. Give "
            f"{self.needed} different columns of the file, as in {self.example}."
        )

    def _refuse_line(self, number: int, row: Row, problem_and_repair: str) -> NoReturn:
        raise InputError(f"{self.path}, line {number}, has {quoted(row)}, {problem_and_repair}")


def _resemble(names: Sequence[str], labels: set[str]) -> bool:
    """Whether a name is one of the labels, or of their series: n1 among n2 and n3, a among b."""

    def series(label: str) -> str:
        return "a" if len(label) == 1 and label.isalpha() else DIGITS.sub("0", label)

    return not set(map(series, names)).isdisjoint(map(series, labels))


def _overlap(these: set[str], those: set[str]) -> float:
    return len(these & those) / len(these | those)
