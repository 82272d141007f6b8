"""The table rule: which row is the header, and which column holds what. docs/files.md states it.

Settings come first, then the names in a header, then the cells, where just one reading fits them.
In every other case the table is shown, with the setting that answers the question.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import NoReturn

import polars as pl

from sds_actors.errors import InputError
from sds_actors.readers import headers
from sds_actors.readers.fix_tables import find_fix_columns, is_line_of_bounds
from sds_actors.readers.graphs import MISSING, NUMBER, SETTINGS
from sds_actors.readers.headers import Row
from sds_actors.readers.text_tables import HEAD, Table, quoted, series, without_missing
from sds_actors.readers.times import are_in_order, are_times, counts_rows, has_fractions
from sds_actors.scenario.network_settings import (
    FIRST_COLUMNS,
    ContactFile,
    GraphFile,
    PositionFile,
    TableFile,
)

_NEEDS = {
    "file": ("the two ends of an edge", (2,)),
    "contacts": ("the time, the two agents and any end of a contact", (3, 4)),
    "positions": ("the time, the agent, x and y", (4,)),
    "wide": ("the time alone", (1,)),
}
_LEAST_SHARED = 0.25  # of the agents' labels, if other columns share some too


def is_header(settings: TableFile, row: Row) -> bool:
    """Whether the row has the names in `columns`, or else the usual ones."""
    if settings.header is False:
        return False
    if _has_names(settings):
        return bool(headers.find_columns(row, settings.columns or ()))
    if isinstance(settings, PositionFile) and len(headers.paired_columns(row)) > 1:
        return True
    return bool(headers.agent_pairs(row)) or headers.fix_columns(row).keys() >= {"x", "y"}


def choose_columns(table: Table, settings: TableFile) -> tuple[Table, list[int]]:
    """The rows of data, and the places, from 0, of the columns that `settings.columns` means."""
    is_settled = True
    if table.has_header is None:
        has_header = _has_header(table, settings) if len(table) else False
        table, is_settled = table.with_header(bool(has_header)), has_header is not None
    table = _with_row_names(_without_repeated_header(table))
    if not isinstance(settings, GraphFile):
        table = _without_units(table)
    if not len(table):
        raise InputError(
            f"{table.source} has no rows of data. Each row needs {_NEEDS[settings.kind][0]}."
        )
    places = _given(table, settings) if settings.columns else _found(table, settings)
    if isinstance(settings, PositionFile):
        table = _without_empty_times(table, places[0])
    _check_rows(table, settings, places)
    if isinstance(settings, PositionFile):
        if not is_settled and len(places) > 1:
            _check_first_row_is_a_fix(table, places[1])
    else:
        agents = places if isinstance(settings, GraphFile) else places[1:3]
        _check_separator(table, agents)
        if not is_settled:
            _check_first_row_is_data(table, agents)
    return table, places


def with_list_header(table: Table, settings: GraphFile) -> Table:
    """An adjacency list has no usual names, so its first row is data if it is like the others."""
    if settings.header is None and table.has_header is None and len(table) > 1:
        first, below = table.row(0), table.rows["cells"][1:].explode().str.strip_chars()
        nodes = [first[0], *first[2:]] if settings.format == "sif" else first
        is_word_above_numbers = not NUMBER.fullmatch(first[0]) and are_times(table.column(0)[1:])
        if (is_word_above_numbers or not _resembles(nodes, [below])) and not settings.old_log:
            _ask_about_header(table)
    return table.with_header(bool(settings.header))


def as_setting(table: Table, place: int) -> str | int:
    """A column as `columns` would give it: by name if that is unique, else by number."""
    name = table.header[place] if place < len(table.header) else ""
    return name if name and table.header.count(name) == 1 else place + 1


def _has_names(settings: TableFile) -> bool:
    return any(isinstance(column, str) for column in settings.columns or ())


def _has_header(table: Table, settings: TableFile) -> bool | None:
    """None if the first row is data unless its agents, once they are known, say otherwise."""
    if settings.header is not None or _has_names(settings):
        return settings.header is not False
    first, below = table.row(0), table.with_header(True)
    start = replace(below, rows=below.rows[:HEAD])
    if is_header(settings, first):
        pairs = headers.agent_pairs(first)
        agents, rest = pairs[0] if pairs else (), _without_repeated_header(start)
        if not _resembles([first[i] for i in agents], [rest.column(i) for i in agents]):
            return True
        if any(map(NUMBER.fullmatch, first)):
            return False
        if not headers.contact_times(first, agents):
            _ask_about_header(table)
        return True
    if settings.format == FIRST_COLUMNS or not len(below) or "loss" in table.rows:
        return False  # networkx, which writes {...} after each edge, writes no header
    is_numeric = [are_times(start.column(place)) for place in range(min(len(first), 8))]
    if headers.only_counts(first) and first[0] in ("0", "") and len(first) > 1:
        if not first[0] or not all(is_numeric):
            return True
        if not (table.rows["cells"][1:].list.join(",") == ",".join(first)).any():
            _ask_about_header(table)
    is_word = [not are_times(pl.Series([cell])) for cell in first]
    if all(is_word) and any(is_numeric):
        return True
    if isinstance(settings, PositionFile) and is_line_of_bounds(first, below):
        return True
    if _are_counts(first, below) or (_stands_out(first, below) and not settings.old_log):
        _ask_about_header(table)
    return None


def _ask_about_header(table: Table) -> NoReturn:
    table.ask(f"Is the first row a header? Set {SETTINGS}.header = true or false.")


def _are_counts(first: Row, below: Table) -> bool:
    """Whether the row gives the numbers of nodes and of edges, as many programs write first."""
    if len(first) > 3 or not all(re.fullmatch("[0-9]{1,9}", cell) for cell in first):
        return False
    if len(below) > 1 and (below.widths != len(first)).all():
        return True
    counts = set(map(int, first))
    if counts.isdisjoint({len(below), len(below) / 2}):
        return False
    nodes = pl.concat([below.column(0), below.column(1)]).n_unique()
    return nodes > 2 and all(nodes <= count <= 2 * nodes for count in counts - {len(below)})


def _stands_out(first: Row, below: Table) -> bool:
    """Whether the row is all numbers, as bounds are, and the others share another width."""
    is_even = len(below) > 1 and below.widths.n_unique() == 1
    return is_even and len(first) != below.width and all(map(NUMBER.fullmatch, first))


def _resembles(labels: Sequence[str], columns: Sequence[pl.Series]) -> bool:
    """Whether one of the labels is in one of the columns, or is of a series that is."""
    wanted = set(map(series, labels))
    return any(series(label) in wanted for cells in columns for label in cells.unique())


def _check_first_row_is_data(table: Table, agents: Sequence[int]) -> None:
    first = table.row(0)
    is_word_above_numbers = any(
        not NUMBER.fullmatch(first[place]) and are_times(table.column(place)[1:HEAD])
        for place in agents
    )
    below = [table.column(place)[1:] for place in agents]
    if is_word_above_numbers or not _resembles([first[place] for place in agents], below):
        _ask_about_header(table)


def _check_first_row_is_a_fix(table: Table, agent: int) -> None:
    """A line of bounds or counts would be an agent with one fix."""
    is_lone = table.column(agent).is_unique()
    if is_lone[0] and is_lone.sum() == 1 < len(table):
        _ask_about_header(table)


def _without_units(table: Table) -> Table:
    """Under a header, a row of units has only words, and each stands above a number or a date."""
    if not table.header or len(table) < 2:
        return table
    below = replace(table, rows=table.rows[1:HEAD])
    units = {at: cell for at, cell in enumerate(table.row(0)) if cell.casefold() not in MISSING}
    is_units = all(
        not are_times(pl.Series([cell])) and are_times(without_missing(below.column(place)))
        for place, cell in units.items()
    )
    return replace(table, rows=table.rows[1:]) if is_units else table


def _without_empty_times(table: Table, time: int) -> Table:
    """SUMO writes a row with just the time while nobody is there."""
    is_empty = (table.widths == 1) & (time == 0)
    return table if is_empty.all() else table.where(~is_empty)


def _without_repeated_header(table: Table) -> Table:
    """Files that were joined have their header more than once. Under `0,1`, `0,1` is an edge."""
    is_file = table.separator is not None
    if not (is_file and table.header and (table.column(0) == table.header[0]).any()):
        return table
    differs = [table.column(place) != name for place, name in enumerate(table.header)]
    rest = table.where(pl.select(pl.any_horizontal(differs)).to_series())
    names = enumerate(table.header)
    is_data = all(_resembles([name], [rest.column(place)]) for place, name in names)
    return table if is_data else rest


def _with_row_names(table: Table) -> Table:
    """R numbers its rows in a first column, for which the header has no cell."""
    if table.header and (table.widths == len(table.header) + 1).all():
        names = table.column(0)
        if names.is_unique().all() and names.str.contains("^[0-9]+$").all():
            return replace(table, header=("", *table.header))
    return table


def _given(table: Table, settings: TableFile) -> list[int]:
    places = headers.find_columns(table.header, settings.columns or ())
    for column in settings.columns or ():
        if len(twins := headers.places_of(table.header, column)) > 1:
            table.ask(
                f"Two columns have the name {column!r}. In {SETTINGS}.columns, give the number of "
                f"the one that you mean: {twins[0] + 1} or {twins[1] + 1}."
            )
    needs, counts = _NEEDS["wide" if settings.format == "wide" else settings.kind]
    if len(places) not in counts or len(set(places)) < len(places) or max(places) >= table.width:
        table.ask(
            f"{SETTINGS}.columns is {list(settings.columns or ())}. Give {needs}, by header name "
            "or by number from 1, and no column twice."
        )
    return places


def _found(table: Table, settings: TableFile) -> list[int]:
    if isinstance(settings, PositionFile):
        return find_fix_columns(table, settings)
    is_trace = isinstance(settings, ContactFile)
    named = _by_name(table.header, is_trace)
    if settings.format == FIRST_COLUMNS:
        return named[0] if named else [0, 1, 2] if is_trace else [0, 1]
    is_silent = not table.header or headers.only_counts(table.header)
    fix = headers.fix_columns(table.header)
    if "agent" in fix and not settings.old_log:  # vehicle_x and vehicle_y are then no two agents
        named = [each for each in named if each[-2:] != [fix.get("x"), fix.get("y")]]
    if len(named) == 1 and not (is_silent and len(table.header) > 2 + is_trace):
        return named[0]
    if not named and fix.keys() >= {"x", "y"}:
        table.ask(f'These are positions. Set {SETTINGS}.kind = "positions", and its range.')
    is_even = table.widths.n_unique() == 1 or bool(table.header)
    places = None
    if is_even and (is_silent or not headers.agent_pairs(table.header)):
        places = (
            _of_trace(table, settings) if isinstance(settings, ContactFile) else _of_graph(table)
        )
    if places is None:
        _ask_about_columns(table, settings)
    if not is_silent and settings.format is None and settings.header is None:
        _check_one_kind_of_node(table, places[-2:])
    return places


def _by_name(header: Row, is_trace: bool) -> list[list[int]]:
    """Each reading that the header's names allow."""
    pairs = headers.agent_pairs(header)
    if not is_trace:
        return [list(pair) for pair in pairs]
    times = [headers.contact_times(header, pair) for pair in pairs]
    return [[at["time"], *pair] for at, pair in zip(times, pairs, strict=True) if "time" in at]


def _of_graph(table: Table) -> list[int] | None:
    """The first two columns, past any that holds the rows' names, if they are the agents."""
    first = 1 if table.header[:1] == ("",) else 0
    pair = [first, first + 1]
    if table.width == first + 2:
        return None if any(has_fractions(table.column(place)) for place in pair) else pair
    if len(table) == 2 and table.width > 4:
        return None  # a column for each edge
    if all(has_fractions(table.column(first + place)) for place in (2, 3)):
        return None  # time, agent, x and y
    return pair if _agents_among(table, range(first, min(first + 4, table.width))) == pair else None


def _of_trace(table: Table, settings: ContactFile) -> list[int] | None:
    """`t a b` or `a b t`. A further column of numbers might be the time, or the end."""
    first = 1 if table.header[:1] == ("",) else 0
    further = set(range(first + 3, min(table.width, 8)))
    if settings.duration is not None:
        further -= set(headers.find_columns(table.header, [settings.duration]))
    if table.width < first + 3 or any(are_times(table.column(place)) for place in further):
        return None
    agents = _agents_among(table, range(first, first + 3))
    for time, *pair in ([first, first + 1, first + 2], [first + 2, first, first + 1]):
        if agents == pair and are_in_order(table, time, settings.dates):
            return [time, *pair]
    return None


def _agents_among(table: Table, places: range) -> list[int] | None:
    """The two columns that alone share labels, or that share clearly more than any other two."""
    labels = {place: table.column(place).unique() for place in places}

    def shared(pair: tuple[int, int]) -> float:
        one, other = labels[pair[0]], labels[pair[1]]
        together = pl.concat([one, other]).n_unique()
        return (len(one) + len(other) - together) / together

    shares = {pair: shared(pair) for pair in combinations(places, 2)}
    best = max(shares, key=shares.__getitem__, default=None)
    if best is None:
        return None
    second = max((share for pair, share in shares.items() if pair != best), default=0)
    if not shares[best] or (second and shares[best] < max(2 * second, _LEAST_SHARED)):
        return None
    if any(
        counts_rows(table.column(place)[:1000]) or has_fractions(labels[place]) for place in best
    ):
        return None
    return list(best)


def _ask_about_columns(table: Table, settings: TableFile) -> NoReturn:
    needs, counts = _NEEDS[settings.kind]
    places = _example(table, settings)
    example = f", as in {[place + 1 for place in places]}" if places else ""
    advice = [f"Which columns hold {needs}? Set {SETTINGS}.columns to their numbers{example}."]
    if isinstance(settings, ContactFile) and table.width > 3:
        advice.append(f"A column of contacts' lengths goes in {SETTINGS}.duration.")
    if isinstance(settings, GraphFile):
        if len(table) == 2 and table.width > 2:
            advice.append("If each column is an edge, transpose the table.")
        if table.width > 2:
            advice.append(
                f'If a row is not one edge, set {SETTINGS}.format = "matrix" or "adjacency-list".'
            )
    if table.rivals or table.width < counts[0]:
        advice.append(f"If the rows are split wrongly, set {SETTINGS}.separator.")
    if not table.header and table.widths.n_unique() > 1:
        odd = (table.widths != table.widths.mode().max()).arg_true()[0]
        line = table.rows["line"][odd]
        advice.append(f'Rows differ in length, as at line {line}. Put "# " before a title or note.')
    names = ("time", "source", "target") if settings.kind == "contacts" else ("source", "target")
    frame = ", ".join(f'"{name}": ...' for name in names)
    advice.append(
        "No other layout is read. From Python, pass a data frame with a row for each pair: "
        f"file = pandas.DataFrame({{{frame}}})."
    )
    table.ask("\n".join(advice))


def _example(table: Table, settings: TableFile) -> list[int] | None:
    """The likeliest columns, or None if some role has no column that could hold it."""
    places = range(min(table.width, 8))
    pair = [*next(iter(headers.agent_pairs(table.header)), ())] or _agents_among(table, places)
    if isinstance(settings, GraphFile):
        return pair or ([0, 1] if table.width > 1 else None)
    others = [place for place in places if pair and place not in pair]
    times = [place for place in others if are_times(table.column(place))]
    if not pair or not times:
        return None
    # A weight varies less than a time does, and a column that counts the rows is a last resort.
    columns = {place: table.column(place) for place in times}
    return [
        max(times, key=lambda at: (not counts_rows(columns[at]), columns[at].n_unique())),
        *pair,
    ]


def _check_one_kind_of_node(table: Table, agents: Sequence[int]) -> None:
    """Under `user,film`, user 1 need not be film 1."""
    one, other = (table.column(place).unique() for place in agents)
    if one.filter(one.is_in(other.implode())).str.contains("^[0-9]+$").any():
        question = (
            f"Is a number the same agent in columns {agents[0] + 1} and {agents[1] + 1}? If so, "
            f'set {SETTINGS}.format = "table". If they are two kinds of node, set it to "two-mode".'
        )
        if "" in table.header:  # its rows have labels
            question += ' If the numbers say which rows and columns are linked, set it to "matrix".'
        table.ask(question)


def _check_separator(table: Table, agents: Sequence[int]) -> None:
    """In `ant bee<tab>4`, spaces fit as well as tabs, and are in only one of the two labels."""
    one, other = (table.column(place)[-1] for place in agents)
    for rival in table.rivals:
        if (rival in one) != (rival in other):
            choices = " or ".join(f'"{repr(each)[1:-1]}"' for each in (table.separator, rival))
            table.ask(f"What separates the columns? Set {SETTINGS}.separator = {choices}.")


def _check_rows(table: Table, settings: TableFile, places: Sequence[int]) -> None:
    needed = places[:3] if isinstance(settings, ContactFile) else places
    if isinstance(settings, PositionFile):
        needed = places[:2]  # a fix that failed has no x and y
    for place in needed:
        if (empty := table.column(place) == "").any():
            table.refuse(
                empty.arg_true()[0],
                f'but column {place + 1} must be filled. Fill it in, put "# " before the line, '
                f"or set {SETTINGS}.columns.",
            )
    # A header that is shorter than the columns in use is a title or a line of counts.
    if len(table.header) > max(places) and (long := table.widths > len(table.header)).any():
        table.refuse(
            long.arg_true()[0],
            f"but the header has {len(table.header)} columns: {quoted(table.header)}. Put values "
            "that hold the separator in double quotes.",
        )
