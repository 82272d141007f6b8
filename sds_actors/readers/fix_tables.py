"""Where a table of positions has the time, the agent, x and y.

A long table has a row for each fix. A wide one has a row for each time, with an x and a y for each
agent, so the time is its only column to be chosen.
"""

from collections.abc import Callable
from typing import NoReturn

import polars as pl

from sds_actors.readers import headers
from sds_actors.readers.graphs import SETTINGS
from sds_actors.readers.headers import Row
from sds_actors.readers.text_tables import HEAD, Table, series, without_missing
from sds_actors.readers.times import are_times, counts_rows, has_fractions, time_cells, to_floats
from sds_actors.scenario.network_settings import PositionFile

ROLES = ("time", "agent", "x", "y")
OTHER_LAYOUTS = (
    "No other layout is read. From Python, pass a data frame with a row for each fix: "
    'file = pandas.DataFrame({"time": ..., "agent": ..., "x": ..., "y": ...}).'
)


def find_fix_columns(table: Table, settings: PositionFile) -> list[int]:
    """By their names: the four columns of a long table, or the time of a wide one."""
    named = _named(table)
    if "time" in named and (settings.format == "wide" or _is_wide(table, named, settings)):
        return [named["time"]]
    if settings.format == "wide":
        table.ask(f"Which column holds the time? Set {SETTINGS}.columns to a list of its number.")
    if not named.keys() >= set(ROLES):
        _ask_about_columns(table, named)
    places = [named[role] for role in ROLES]
    if "z" in named and table.column(named["z"]).n_unique() > 1:
        table.ask(
            "Agents move in a plane, but these have heights too. To leave those out, set "
            f"{SETTINGS}.columns = {[place + 1 for place in places]}."
        )
    return places


def _named(table: Table) -> dict[str, int]:
    """The roles that the header names, apart from columns that cannot have theirs."""
    header = list(table.header)
    for place, name in enumerate(table.header):  # trackpy writes its frames twice
        first = table.header.index(name)
        if first < place and table.column(first).equals(table.column(place)):
            header[place] = ""
    named = headers.fix_columns(tuple(header))
    # Stations that are listed once, all at one time, may well be numbered by their rows.
    is_one_time = "time" in named and table.column(named["time"]).n_unique() == 1
    while "agent" in named:
        cells = table.column(named["agent"])
        if (cells != "").any() and (is_one_time or not counts_rows(cells)):
            break
        header[named["agent"]] = ""
        named = headers.fix_columns(tuple(header))
    return named


def _is_wide(table: Table, named: dict[str, int], settings: PositionFile) -> bool:
    """`x1,y1,x2,y2` may be the corners of a box, and `pos_x,pos_y,vel_x,vel_y` is one agent."""
    pairs = headers.paired_columns(table.header)
    return (
        settings.format is None
        and named.keys() == {"time"}
        and len(pairs) > 1
        and len(set(map(series, pairs))) == 1
        and not any("z" in axes for axes in pairs.values())
        and time_cells(table, named["time"]).is_unique().all()
    )


def lengthened(table: Table, time: int) -> Table:
    """A wide table's fixes."""
    pairs = headers.paired_columns(table.header)
    if not pairs:
        table.ask(
            f"A wide table's header pairs its columns, as in time,x1,y1,x2,y2.\n{OTHER_LAYOUTS}"
        )
    rows = table.rows.select("line", time=time_cells(table, time))
    each = [
        rows.with_columns(agent=pl.lit(label), x=table.column(at["x"]), y=table.column(at["y"]))
        for label, at in pairs.items()
    ]
    return table_of_fixes(table.source, pl.concat(each), table.separator)


def table_of_fixes(source: str, fixes: pl.DataFrame, separator: str | None = None) -> Table:
    """`fixes` has a column for each of the `ROLES`, and the `line` that each came from."""
    rows = fixes.select("line", cells=pl.concat_list(pl.col(ROLES).cast(pl.String)))
    return Table(source, rows, separator, header=ROLES, has_header=True)


def is_line_of_bounds(first: Row, below: Table) -> bool:
    """The ONE simulator's movement opens with the least and greatest time, x, y and any z."""
    is_numeric = not to_floats(pl.Series(first)).has_nulls()
    return len(first) in (6, 8) and is_numeric and (below.widths == len(ROLES)).all()


def _ask_about_columns(table: Table, named: dict[str, int]) -> NoReturn:
    advice = []
    if len(pairs := headers.paired_columns(table.header)) > 1:
        advice.append(f'If each x and y is an agent\'s own, set {SETTINGS}.format = "wide".')
        if any("z" in axes for axes in pairs.values()):
            advice.append("Agents move in a plane, so that leaves their heights out.")
    if example := _example(table, named):
        advice.append(
            f"Which columns hold the time, the agent, x and y? Set {SETTINGS}.columns to their "
            f"numbers, as in {example}."
        )
    else:
        advice.append(
            "A fix needs a time, an agent, x and y. If four columns hold those, set "
            f"{SETTINGS}.columns to their numbers."
        )
    if table.rivals or table.width == 1:
        advice.append(f"If the rows are split wrongly, set {SETTINGS}.separator.")
    table.ask("\n".join([*advice, OTHER_LAYOUTS]))


def _example(table: Table, named: dict[str, int]) -> list[int] | None:
    """The named columns, and for each other role the first column that could have it."""

    def are_agents(cells: pl.Series) -> bool:
        return (cells != "").all() and not cells.is_unique().all() and not has_fractions(cells)

    def are_numbers(cells: pl.Series) -> bool:
        given = without_missing(cells)
        return len(given) > 0 and not to_floats(given).has_nulls()

    tests: list[Callable[[pl.Series], bool]] = [are_times, are_agents, are_numbers, are_numbers]
    places = dict(named)
    paired = {at for axes in headers.paired_columns(table.header).values() for at in axes.values()}
    for role, fits in zip(ROLES, tests, strict=True):
        free = (place for place in range(min(table.width, HEAD)) if place not in places.values())
        if role in ("time", "agent"):
            free = (place for place in free if place not in paired)
        if role not in places:
            place = next((place for place in free if fits(table.column(place))), None)
            if place is None:
                return None
            places[role] = place
    return [places[role] + 1 for role in ROLES]
