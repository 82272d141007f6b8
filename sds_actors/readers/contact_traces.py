"""Contact traces: who was near whom, and when."""

import re
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import polars as pl

from sds_actors.errors import InputError
from sds_actors.readers import headers
from sds_actors.readers.agent_labels import read_agents
from sds_actors.readers.graphs import MISSING, SETTINGS, Ids, Reals
from sds_actors.readers.text_tables import Table
from sds_actors.readers.times import CLOCK, read_numbers, read_times, time_cells, to_floats
from sds_actors.scenario.network_settings import FIRST_COLUMNS, ContactFile

_STATE = r"(?i)^(up|down|(dis)?connect)$"
_UP = r"(?i)^(up|connect)$"


@dataclass(frozen=True)
class ContactTrace:
    """Distinct contacts with a < b, sorted by a, b and time. The earliest is at time 0."""

    times: Reals
    a: Ids
    b: Ids
    labels: tuple[str, ...]
    lengths: Reals | None  # if the file has them; 0 for a single sighting


def length_column(table: Table, places: list[int], settings: ContactFile) -> dict[str, int]:
    """Which column has a contact's `state`, `end` or `duration`. Empty if none has."""
    if settings.contact_length and settings.format == FIRST_COLUMNS:
        return {}
    for place, cell in enumerate(table.row(0)):
        if re.match(_STATE, cell) and table.column(place).str.contains(_STATE).all():
            return {"state": place}
    if settings.contact_length:
        return {}
    if settings.duration is not None:
        found = headers.find_columns(table.header, [settings.duration])
        if not found or found[0] in places[:3] or found[0] >= max(table.width, len(table.header)):
            table.ask(
                f"{SETTINGS}.duration is {settings.duration!r}, but that is not a further column. "
                "Give its header name, or its number from 1."
            )
        return {"duration": found[0]}
    named = headers.contact_times(table.header, places[:3])
    if len(places) > 3:
        return {"duration" if named.get("duration") == places[3] else "end": places[3]}
    if "end" in named:
        return {"end": named["end"]}
    if "duration" not in named:
        return {}
    name = table.header[named["duration"]]
    if headers.has_own_unit(name, table.header[places[0]]):
        raise InputError(
            f"{table.source} has the column {name!r}, but a duration needs the unit of the "
            "times, which is seconds for dates. Convert it, and name it duration."
        )
    return {"duration": named["duration"]}


def to_trace(
    table: Table, places: list[int], length: dict[str, int], settings: ContactFile
) -> ContactTrace:
    """`places` are the columns of the time and the agents, and `length` is `length_column`'s."""
    if re.match(CLOCK, table.column(places[1])[0]) and not settings.old_log:
        repair = "Put date and time in one column, in double quotes."
        table.refuse(0, f"a time where an agent should be. {repair}", table.column(places[1])[0])
    times, lengths = _times_and_lengths(table, places[0], length, settings.dates)
    labels, (a, b) = read_agents(table, places[1:3], is_two_mode=settings.format == "two-mode")
    if "state" in length:
        is_up = table.column(length["state"]).str.contains(_UP)
        events = pl.DataFrame({"a": a, "b": b, "time": times, "is_up": is_up}).filter(a != b)
        a, b, times, lengths = (column.to_numpy() for column in _from_events(events))
    if (a == b).all():
        raise InputError(
            f"{table.source} has no contact between two agents. Check {SETTINGS}.columns."
        )
    pairs = np.minimum(a, b) * len(labels) + np.maximum(a, b)
    order = np.lexsort((lengths, times, pairs))
    order = order[(a != b)[order]]
    pairs, times, lengths = pairs[order], times[order], lengths[order]
    is_new = np.append(
        True, (np.diff(pairs) != 0) | (np.diff(times) != 0) | (np.diff(lengths) != 0)
    )
    a, b = np.divmod(pairs[is_new], len(labels))
    own = lengths[is_new] if length else None
    return ContactTrace(times[is_new] - times.min(), a, b, labels, own)


def _times_and_lengths(
    table: Table, place: int, length: dict[str, int], order: str | None
) -> tuple[Reals, Reals]:
    """When each row starts, and how long it lasts: 0 if the table does not say."""
    columns = [time_cells(table, place)]
    if "end" in length:
        ends = time_cells(table, length["end"])
        # An end of -1 stands for none, unless the contact starts before that.
        has_none = ends.is_in(["-1", "-1.0"]) & (to_floats(columns[0]) > -1).fill_null(True)
        columns.append(ends.set(has_none, "Inf"))
        repair = "Write Inf if it never ends, or its start if it is a single sighting."
        table.refuse_any(columns[1] == "", f"as the end of a contact. {repair}", columns[1])
    starts, *others = read_times(table, columns, order)
    never = pl.Series(starts == np.inf)
    table.refuse_any(never, "as the start of a contact. Correct the line.", columns[0])
    starts = np.maximum(starts, 0)  # -Inf is the start of the trace
    if "duration" in length:
        cells = table.column(length["duration"])
        # Logs of calls give a missed one no duration, or -1.
        cells = cells.set(cells.str.to_lowercase().is_in([*MISSING, "-1", "-1.0"]), "0")
        lengths = read_numbers(table, cells)
    else:
        lengths = others[0] - starts if others else np.zeros(len(starts))
    if (lengths < 0).any():
        table.refuse(
            int(np.argmax(lengths < 0)),
            "a contact that ends before it starts. Correct the line, or give all contacts one "
            f"length with {SETTINGS}.contact_length.",
        )
    is_open = np.isinf(lengths)
    last = (starts + np.where(is_open, 0, lengths)).max()
    return starts, np.where(is_open, last - starts, lengths)


def _from_events(events: pl.DataFrame) -> pl.DataFrame:
    """Contacts from `up` and `down`. Both devices may report one, and their reports may overlap.

    A `down` ends the pair's latest open `up`, by the same device if there is one. An `up` that is
    left over lasts until that device's next `down` for the pair, or else until the last event.
    """
    events = events.sort("time", maintain_order=True)
    next_down = pl.when(~pl.col("is_up")).then("time").backward_fill().over("a", "b")
    ends = events.select(next_down.fill_null(pl.col("time").max())).to_series().to_list()
    open_ups: defaultdict[tuple[int, int], list[int]] = defaultdict(list)
    for row, (a, b, time, is_up) in enumerate(events.iter_rows()):
        if is_up:
            open_ups[a, b].append(row)
        elif ups := open_ups.get((a, b)) or open_ups.get((b, a)):
            ends[ups.pop()] = time
    lengths = pl.Series(ends, dtype=pl.Float64) - events["time"]
    return events.with_columns(length=lengths).filter("is_up").drop("is_up")
