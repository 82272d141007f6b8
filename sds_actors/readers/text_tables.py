"""A table of text cells, from a file's text or from a data frame, and how to ask about it."""

import csv
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn, Self

import numpy as np
import polars as pl

from sds_actors.errors import InputError
from sds_actors.readers.graphs import ATTRIBUTES, DIGITS, MISSING, NUMBER, SETTINGS
from sds_actors.readers.headers import Row
from sds_actors.scenario.network_settings import SEPARATORS

MAX_LINE_LENGTH = 100_000
HEAD = 50  # lines that settle the separator, and hold the header if there is one

_COMMENT = r"^\s*([#%]|//(\W|$)|```|sep=.$)"
_COMMENT_AMONG_HASHTAGS = r"^\s*(([#%]|//)(\W|$)|```|sep=.$)"
_HASHTAG_CELL = re.compile(r"[^\s#][\t;,|]? ?(?<=[\t;,| ])#\w")
_NOT_CAST = (pl.Object, pl.Binary, pl.List, pl.Array, pl.Struct)  # polars makes no text of these
_UNIT_SEPARATOR = "\x1f"
# What Python and networkx print around a row: the text that shows it, a pattern, its replacement.
_DECORATIONS = (
    ("{", r"[\t;,| ]\{('.*)?\}\s*$", ""),  # an edge's attributes
    ("[", r"^\s*\[+([^()\[\]]+)\]+,?\s*$", "$1"),
    ("(", r"^\s*\[?\(([^()\[\]]+)\)\]?,?\s*$", "$1"),
    (" # ", r'^([^"]*?) # [^"]*$', "$1"),
    ("(", r'^(\([^()"]*\))([\s,;|]+)(\([^()"]*\))', '"$1"$2"$3"'),  # nodes that are tuples
)


@dataclass(frozen=True)
class Table:
    """Rows of cells, without comments, titles and empty rows. Rows may differ in length."""

    source: str  # what messages call it
    rows: pl.DataFrame  # `line`, `cells`, and any `latency` and `loss` from networkx's {...}
    separator: str | None = None  # None for data from Python
    rivals: str = ""  # other separators that give every row one width
    header: Row = ()
    has_header: bool | None = None  # None while the first row may be either
    first_line: str = ""  # in lower case; a format may announce itself there
    _columns: dict[int, pl.Series] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def widths(self) -> pl.Series:
        return self.rows["cells"].list.len()

    @property
    def width(self) -> int:
        return int(self.widths.to_numpy().max(initial=0))

    def row(self, index: int) -> Row:
        return tuple(cell.strip() for cell in self.rows["cells"][index])

    def column(self, place: int) -> pl.Series:
        """Its cells, which are empty where a row is too short."""
        if place not in self._columns:
            cells = self.rows["cells"].list.get(place, null_on_oob=True)
            self._columns[place] = cells.fill_null("").str.strip_chars()
        return self._columns[place]

    def where(self, kept: pl.Series) -> Self:
        return self if kept.all() else replace(self, rows=self.rows.filter(kept))

    def with_header(self, has_header: bool) -> Self:
        """The table once it is known whether its first row is a header."""
        if self.has_header is not None:
            return self
        if not has_header or not len(self):
            return replace(self, has_header=False)
        return replace(self, rows=self.rows[1:], header=self.row(0), has_header=True)

    def refuse(self, index: int, problem_and_repair: str, cell: str | None = None) -> NoReturn:
        """Name a row's line, and show the row or one cell of it."""
        shown = quoted(self.row(index) if cell is None else [cell])
        line = self.rows["line"][index]
        raise InputError(f"{self.source}, line {line}, has {shown}, {problem_and_repair}")

    def refuse_any(self, wrong: pl.Series, problem_and_repair: str, cells: pl.Series) -> None:
        """Refuse the first of `cells` that is `wrong`, if there is one."""
        if wrong.any():
            index = wrong.arg_true()[0]
            self.refuse(index, problem_and_repair, cells[index])

    def ask(self, question: str) -> NoReturn:
        """Show the first rows under their column numbers, and then the question."""
        rows = [self.header] if self.header else []
        rows += [self.row(index) for index in range(min(len(self), 4))]
        numbers = tuple(f"[{place + 1}]" for place in range(max(map(len, rows))))
        shown = [[repr(_cut(cell, 20))[1:-1] for cell in row[:8]] for row in (numbers, *rows)]
        width = max(len(cell) for row in shown for cell in row)
        lines = ["  " + "  ".join(cell.ljust(width) for cell in row).rstrip() for row in shown]
        # The command line keeps a line break only before an indented line.
        heading = f"{self.source} starts like this:"
        raise InputError("\n  ".join([heading, *lines, *question.split("\n")]))


def without_missing(column: pl.Series) -> pl.Series:
    return column.filter(~column.str.to_lowercase().is_in(MISSING))


def quoted(row: Sequence[str]) -> str:
    """Cells as a message shows them: short, and with control characters spelt out."""
    shown = ", ".join(repr(_cut(cell, 40)) for cell in row[:8])
    return f"{shown}, ..." if len(row) > 8 else shown


def _cut(cell: str, length: int) -> str:
    return cell if len(cell) <= length else cell[:length] + "..."


def series(label: str) -> str:
    """What labels of one series have in common: any two numbers, n1 and n2, or a and b."""
    if NUMBER.fullmatch(label):
        return "0"
    return "a" if len(label) == 1 and label.isalpha() else DIGITS.sub("0", label)


def cells(line: str, separator: str) -> list[str]:
    """One line's cells, or none if its quotes make no sense with this separator."""
    if separator == " ":
        line = line.replace("\t", " ").strip()
    try:
        row = next(csv.reader([line], delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        return []
    return [cell.strip() for cell in row]


def from_text(
    source: str, text: str, separator: str | None, is_header: Callable[[Row], bool]
) -> Table:
    """`is_header` knows a header by its names. It may stand under a title, or in a comment."""
    lines = pl.Series("text", [text]).str.split("\n").explode().to_frame().with_row_index("line", 1)
    if (lines["text"].str.len_bytes() > MAX_LINE_LENGTH).any():
        raise InputError(
            f"{source} has a line past the limit of {MAX_LINE_LENGTH:,} characters. "
            "Give each edge, contact or position a line of its own."
        )
    has_hashtags = any(map(_HASHTAG_CELL.search, lines["text"][:HEAD]))
    is_comment = lines["text"].str.contains(_COMMENT_AMONG_HASHTAGS if has_hashtags else _COMMENT)
    comments = lines.filter(is_comment)
    lines = _undecorated(lines.filter(~is_comment & lines["text"].str.contains(r"[^\s,;|]")), text)
    head = lines["text"][:HEAD].to_list()
    candidates = separator or SEPARATORS
    if found := _find_header(head, candidates, is_header):
        (top, separator), rivals = found, ""
    else:
        separator, rivals = _find_separator(head, candidates)
        top = _count_titles(head, separator)
    table = Table(source, _split(source, lines[top:], separator), separator, rivals)
    if found:
        _check_titles(source, lines[:top], table)
    if len(table):
        _check_comments(table, comments)
    return table if found or not len(table) else _named_by_comment(table, comments, is_header)


def _undecorated(lines: pl.DataFrame, text: str) -> pl.DataFrame:
    line = pl.col("text")
    if "{" in text and lines["text"].str.contains(_DECORATIONS[0][1]).any():
        value = r"(?i)[{{ ]'{}': (?:np\.\w+\()?'?([^,')}}]*)"
        lines = lines.with_columns(
            line.str.extract(value.format(name)).alias(name) for name in ATTRIBUTES
        )
    for sign, pattern, replacement in _DECORATIONS:
        if sign in text:
            lines = lines.with_columns(line.str.replace(pattern, replacement))
    return lines


def _filled(line: str, separator: str) -> Row:
    """A line's cells up to the last that is filled."""
    row = cells(line, separator)
    while row and not row[-1]:
        row.pop()
    return tuple(row)


def _find_header(
    head: list[str], separators: str, is_header: Callable[[Row], bool]
) -> tuple[int, str] | None:
    """The first line that has known names, and the separator that shows them."""
    for top, line in enumerate(head):
        for separator in separators:
            names = _filled(line, separator)
            if len(names) < 2 or not is_header(names):
                continue
            beside = cells(head[top + 1 if top + 1 < len(head) else top - 1], separator)
            # A title may hold "from" and "to" too. R gives the rows one cell more than the header.
            is_title = separator == " " and len(beside) - len(names) not in (0, 1)
            # Agents may be called n1 and n2.
            is_data = any(series(x) == series(y) for x, y in zip(names, beside, strict=False))
            if not is_title and not is_data:
                return top, separator
    return None


def _find_separator(head: list[str], separators: str) -> tuple[str, str]:
    """The first that gives every row one width, and the others that do with other cells.

    If none does, it is the one that splits most rows. The rows then need a header or a format.
    """

    def fits(separator: str) -> bool:
        titles = _count_titles(head, separator)
        rows = [cells(line, separator) for line in head[titles:]]
        if separator == " " and any(row[0].endswith(tuple(",;|")) for row in rows if row):
            return False
        return titles <= len(rows) and len({len(row) for row in rows}) == 1 and len(rows[0]) > 1

    def rows_split(separator: str) -> int:
        return sum(len(cells(line, separator)) > 1 for line in head)

    fitting = list(filter(fits, separators))
    if not fitting:
        return max(separators, key=rows_split), ""
    chosen = cells(head[-1], fitting[0])
    return fitting[0], "".join(each for each in fitting if cells(head[-1], each) != chosen)


def _count_titles(head: list[str], separator: str) -> int:
    """Titles are the first lines, for as long as each has just one cell, which is no number."""
    for count, line in enumerate(head):
        row = _filled(line, separator)
        if len(row) != 1 or NUMBER.fullmatch(row[0]):
            return count
    return 0


def _split(source: str, lines: pl.DataFrame, separator: str) -> pl.DataFrame:
    text = pl.col("text")
    if separator == " " and lines["text"].str.contains(r"\t|  |^ ").any():
        lines = lines.with_columns(text.str.replace_all(r"[ \t]+", " ").str.strip_chars())
    if lines["text"].str.contains('"', literal=True).any():
        lines, separator = _unquoted(source, lines, separator), _UNIT_SEPARATOR
    lines = lines.with_columns(text.str.strip_chars_end(separator + " \t")).filter(text != "")
    return lines.with_columns(cells=text.str.split(separator)).drop("text")


def _unquoted(source: str, lines: pl.DataFrame, separator: str) -> pl.DataFrame:
    """Each row with its cells joined by a character that no cell holds. A row may span lines."""
    texts = (lines["text"].str.strip_chars_end() + "\n").to_list()
    reader = csv.reader(texts, delimiter=separator, skipinitialspace=True, strict=True)
    rows, starts = [], [0]
    try:
        for row in reader:
            rows.append(_UNIT_SEPARATOR.join(row))
            starts.append(reader.line_num)
    except csv.Error as error:
        raise InputError(
            f"{source}, line {lines['line'][starts[-1]]}, cannot be split into columns ({error}). "
            "Check its quotes."
        ) from None
    return lines[starts[:-1]].with_columns(text=pl.Series(rows))


def _check_titles(source: str, titles: pl.DataFrame, table: Table) -> None:
    """A full row above the header may be data, in which agents are called `from` and `to`."""
    for line, text in titles.select("line", "text").iter_rows():
        row = _filled(text, table.separator or ",")
        if len(row) == len(table.row(0)) and all(row):
            raise InputError(
                f"{source}, line {line}, has {quoted(row)}, above what looks like the header, "
                f'{quoted(table.row(0))}. If it is a title, put "# " before it. If the file has '
                f"no header, set {SETTINGS}.header = false."
            )


def _check_comments(table: Table, comments: pl.DataFrame) -> None:
    """Among the rows, `#2,3` may be a row that is left out, or one whose agent is `#2`."""
    is_among_rows = (pl.col("line") > table.rows["line"][0]) & pl.col("text").str.contains(r"^#\w")
    is_spreadsheet_error = pl.col("text").str.contains(r"^#(N/A|[A-Z/0]+[!?])")
    for line, text in comments.filter(is_among_rows | is_spreadsheet_error).iter_rows():
        if len(row := _filled(text, table.separator or ",")) == len(table.row(-1)):
            raise InputError(
                f"{table.source}, line {line}, has {quoted(row)}, which may be a comment or a row. "
                "For a comment, write '# '. For a row, put its first cell in quotes."
            )


def _named_by_comment(
    table: Table, comments: pl.DataFrame, is_header: Callable[[Row], bool]
) -> Table:
    """SNAP and NumPy write the header as a comment, just above the rows: `# source target`."""
    above = comments.filter(pl.col("line") < table.rows["line"][0])["text"]
    for comment in above.tail(2).reverse():
        for separator in f"{table.separator} ,":
            names = _filled(comment.lstrip("#% "), separator)
            if len(names) == len(table.row(0)) and is_header(names):
                return replace(table, header=names, has_header=True)
    return table


def from_frame(frame: Any, *, may_be_matrix: bool, is_matrix: bool) -> Table:
    """A pandas or polars frame, or a two-dimensional array."""
    if isinstance(frame, np.ndarray):
        names, columns = [], list(np.asarray(frame).T)
    elif isinstance(frame, pl.DataFrame):
        names, columns = frame.columns, frame.get_columns()
    else:
        names = [str(name) for name in frame.columns]
        columns = [column.to_numpy() for _, column in frame.items()]
        index = frame.index
        is_counted = type(index).__name__ == "RangeIndex"
        is_square = sorted(map(str, index[: len(names) + 1])) == sorted(names)
        is_two_edges = len(names) == 2 and is_counted
        if (may_be_matrix and is_square and not is_two_edges) or (is_matrix and not is_counted):
            names, columns = ["", *names], [index.to_numpy(), *columns]
        elif any(index.names) or index.dtype.kind not in "iu":
            # Last, so that the frame's own columns keep their numbers.
            names += [str(name or "") for name in index.names]
            columns += [index.get_level_values(i).to_numpy() for i in range(index.nlevels)]
    source = f"{SETTINGS}'s {type(frame).__name__}"
    if not columns:
        raise InputError(f"{source} has no columns. Give it a row for each edge or contact.")
    texts = pl.DataFrame({str(place): _as_text(each) for place, each in enumerate(columns)})
    rows = texts.with_row_index("line", 1).filter(pl.any_horizontal(pl.exclude("line") != ""))
    rows = rows.select("line", cells=pl.concat_list(pl.exclude("line")))
    return Table(source, rows, header=tuple(map(str.strip, names)), has_header=bool(names))


def _as_text(column: Any) -> pl.Series:
    """Each value as a file would have it, with durations in seconds and missing values empty."""
    if isinstance(column, np.ndarray) and column.dtype.kind in "iufbmM":
        is_time = column.dtype.kind in "mM"
        column = pl.Series(column.astype(f"{column.dtype.kind}8[us]") if is_time else column)
    if not isinstance(column, pl.Series) or column.dtype in _NOT_CAST:
        missing = dict.fromkeys(("None", "nan", "<NA>", "NaT"), "")
        texts = [x if isinstance(x, str) else missing.get(str(x), str(x)) for x in column]
        return pl.Series(texts, dtype=pl.String)
    if column.dtype == pl.Duration:
        column = column.dt.total_microseconds() / 1e6
    if column.dtype.is_float():
        column = column.fill_nan(None)
    texts_or_nulls: pl.Series = column.cast(pl.String)
    return texts_or_nulls.fill_null("")
