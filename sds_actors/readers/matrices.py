"""Adjacency matrices and adjacency lists."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from sds_actors.errors import InputError
from sds_actors.readers.graphs import MISSING, NUMBER, Edges, Ids, Reals
from sds_actors.readers.text_tables import Table
from sds_actors.readers.times import to_floats
from sds_actors.scenario.network_settings import MAX_AGENTS

Labels = Sequence[str] | None
_WORDS = dict.fromkeys((*MISSING, "false"), "0") | {"true": "1"}


class _Matrix(NamedTuple):
    """A table's cells, apart from the labels along its side and its top."""

    table: Table
    side: Labels
    top: Labels
    shape: tuple[int, int]
    rows: Ids  # of each cell
    columns: Ids
    values: Reals  # NaN where a cell is no number

    def nonzero(self) -> tuple[Ids, Ids]:
        is_edge = (self.values != 0) & (self.values != np.inf)
        return self.rows[is_edge], self.columns[is_edge]


def from_matrix(
    source: object, matrix: Any, side: Labels = None, top: Labels = None, base: int = 0
) -> Edges:
    """Each entry but 0 is an edge. Rows and columns that differ are the two sides of a graph.

    `matrix` is an array, a sparse matrix, or anything else with their `shape` and `nonzero`.
    Rows and columns that have no labels are numbered from `base`.
    """
    if max(matrix.shape) > MAX_AGENTS:
        raise InputError(f"{source} has more than the limit of {MAX_AGENTS:,} agents. Use a part.")
    height, width = matrix.shape
    if height == width:
        side, top = _as_one_set(side or top, top or side)
    side = side or [str(base + i) for i in range(height)]
    top = top or [str(base + i) for i in range(width)]
    if len(set(side)) < height or len(set(top)) < width:
        raise InputError(f"{source} gives two rows or columns one label. Rename one of them.")
    if {*side[-1:]} & {*top[-1:]} & {"All", "Total", "Sum"}:
        raise InputError(f"{source} ends with a row and a column of totals. Remove both.")
    if set(side) != set(top) and any(map(NUMBER.fullmatch, set(side) & set(top))):
        side, top = [f"left {each}" for each in side], [f"right {each}" for each in top]
    if isinstance(matrix, np.ndarray):
        matrix = np.nan_to_num(matrix, posinf=0)
    a, b = (ends.tolist() for ends in matrix.nonzero())
    return Edges.between([side[i] for i in a], [top[i] for i in b], [*side, *top])


def _as_one_set(side: Labels, top: Labels) -> tuple[Labels, Labels]:
    """A square's labels on one side may be only numbers, or the others respelt, as R does."""
    if not side or not top or set(side) == set(top):
        return side, top
    plain = [[re.sub(r"^[xv](?=\d)|\W", "", x.casefold()) for x in each] for each in (side, top)]
    if plain[0] == plain[1] or _is_numbered(plain[1]):
        return side, side
    return (top, top) if _is_numbered(plain[0]) else (side, top)


def _is_numbered(labels: Sequence[str]) -> bool:
    numbers = list(map(str, range(len(labels) + 1)))
    return list(labels) in (numbers[:-1], numbers[1:])


def is_plain_matrix(table: Table, header: bool | None) -> bool:
    """Is it a square of numbers, with the same labels on both sides or a diagonal of zeros?"""
    if table.width < 3 or abs(len(table) - table.width) > 1:
        return False
    matrix = _parse(table, header)
    size, side, top = matrix.shape[0], matrix.side, matrix.top
    if matrix.shape != (size, size) or np.isnan(matrix.values).any():
        return False
    if side and top and set(side) == set(top):
        return size > 2 or matrix.table.header[0] == ""
    side, top = _as_one_set(side, top)
    if size < 3 or (side and top and side != top):
        return False
    is_full = len(matrix.values) >= size * (size - 1)
    return is_full and not matrix.values[matrix.rows == matrix.columns].any()


def read_matrix(table: Table, header: bool | None) -> tuple[Edges, bool]:
    """The edges, and whether the matrix has a header."""
    matrix = _parse(table, header)
    wrong = np.isnan(matrix.values) | (matrix.columns >= matrix.shape[1])
    if wrong.any():
        problem = f"but each row of this matrix holds {matrix.shape[1]} numbers."
        matrix.table.refuse(int(matrix.rows[wrong.argmax()]), problem)
    edges = from_matrix(table.source, matrix, matrix.side, matrix.top)
    return edges, bool(matrix.table.has_header)


def _parse(table: Table, header: bool | None) -> _Matrix:
    table = table.with_header(_has_top(table) if header is None else header)
    side = table.column(0).to_list() if _has_side(table) else None
    top = table.header[1:] if side and len(table.header) >= table.width else table.header
    cells = table.rows["cells"].list.slice(1 if side else 0)
    widths = cells.list.len().to_numpy().astype(np.int64)
    texts = cells.filter(pl.Series(widths > 0)).explode().str.strip_chars().str.to_lowercase()
    rows = np.repeat(np.arange(len(table)), widths)
    columns = np.arange(len(rows)) - (widths.cumsum() - widths)[rows]
    shape = (len(table), len(top) or int(widths.max(initial=0)))
    values = to_floats(texts.replace(_WORDS)).to_numpy()[: len(rows)]
    return _Matrix(table, side, top or None, shape, rows, columns, values)


def _has_top(table: Table) -> bool:
    """Whether the first row holds the columns' labels."""
    if len(table) < 2 or len(set(first := table.row(0))) < len(first):
        return False
    has_corner = not first[0] or (not _is_entry(first[0]) and _is_entry(table.row(1)[0]))
    is_one_too_many = len(table) - 1 == table.width and _is_numbered(first)
    has_words = not all(map(_is_entry, first[1:]))
    return has_corner or has_words or is_one_too_many or len(first) < table.width


def _has_side(table: Table) -> bool:
    """Whether the first column holds the rows' labels."""
    names, header = tuple(table.column(0)), table.header
    if not names or len(set(names)) < len(names):
        return False
    if header and (not header[0] or len(header) < table.width or set(names) == set(header[1:])):
        return True
    is_one_too_many = 4 < len(table) == table.width - 1 and _is_numbered(names)
    return not _is_entry(names[0]) or is_one_too_many


def _is_entry(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell.replace(",", "."))) or cell.casefold() in _WORDS


def read_adjacency_list(table: Table, *, has_relations: bool) -> Edges:
    """Each row is a node and its neighbours. SIF names a relation between them."""
    rows = [[cell.strip() for cell in row] for row in table.rows["cells"].to_list()]
    if all(row[0].endswith(":") or ": " in row[0] for row in rows):  # as in 1: [2, 3]
        rows = [[*row[0].split(": ", 1), *row[1:]] for row in rows]
        rows = [[cell.strip("[]{}:,' ") for cell in row] for row in rows]
    elif "loss" in table.rows:  # networkx's {...}
        raise InputError(f"{table.source} is a multiline adjacency list. Save it as an edge list.")
    first = 2 if has_relations else 1
    pairs = [(row[0], other) for row in rows for other in row[first:] if other]
    return Edges.between([a for a, _ in pairs], [b for _, b in pairs], [row[0] for row in rows])
