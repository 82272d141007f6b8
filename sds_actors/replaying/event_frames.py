"""The log's events as polars frames, a block at a time, and checked: a log may have been edited.

polars parses each block twice. The first pass reads every line, but only the few fields that the
agents' events have. The second reads the rare other lines in full. A join puts the two together
where a question needs both.
"""

import json
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import orjson
import polars as pl

from sds_actors.errors import InputError
from sds_actors.log.schema import EVENTS, FIELDS, LOGGER_NAMES, extra_fields, fields_of
from sds_actors.replaying.header import Header
from sds_actors.replaying.lines import blocks, opening
from sds_actors.scenario.values import MAX_INTEGER, MAX_TIME

_TYPES: dict[type, pl.DataType] = {
    str: pl.String(),
    int: pl.Int64(),
    float: pl.Float64(),
    bool: pl.Boolean(),
    list: pl.List(pl.Float64),
}
SCHEMA = pl.Schema({name: _TYPES[kind] for name, kind in FIELDS.items()})

# Nearly all lines have only these fields, and polars' time goes with the number of columns.
_COMMON = pl.Schema({name: SCHEMA[name] for name in SCHEMA if name in fields_of("drop", "test")})
_RICH = [event for event in EVENTS if not fields_of(event) <= _COMMON.keys()]


class Batch(NamedTuple):
    """The events of one block, in the log's order."""

    common: pl.DataFrame  # all of them, with the common fields
    rich: pl.DataFrame  # those that have other fields too, the monitor's among them, in full

    def select(self, fields: list[str], wanted: pl.Expr) -> pl.DataFrame:
        """`wanted` asks about common fields only."""
        frame = self.common.filter(wanted)
        if others := [name for name in fields if name not in self.common.columns]:
            rich = self.rich.select("index", *others)
            frame = frame.join(rich, "index", how="left", maintain_order="left")
        return frame.select(fields)


class Damage(NamedTuple):
    row: int  # in its block, with blank lines not counted
    fault: str


def batches(path: Path, header: Header) -> Iterator[Batch]:
    """Every event after `run`. Damage raises an `InputError` that names the line."""
    unread = blocks(path)
    start = opening(path, unread)
    line = start.line + 1  # of the block's first
    faults, extras = _faults(header), extra_schema(header)
    time, has_halted = 0.0, False
    for block in chain([start.rest], unread):
        if header.is_from_logger:
            block = _as_in_a_file(block, header)
        try:
            common, rich = batch = _parse(block, extras)
        except pl.exceptions.PolarsError:
            raise _unreadable(path, block, line) from None
        order = {
            "it follows the halt, as when two logs are joined": (
                _is("halt").shift(fill_value=has_halted)
            ),
            "its time is before that of the line above": (
                pl.col("time") < pl.col("time").shift(fill_value=time)
            ),
        }
        if found := _first_damage(common, order | faults) + _first_damage(rich, faults):
            first = min(found, key=lambda damage: damage.row)
            numbers = list(_lines(block, line))
            raise _damaged(path, numbers[first.row], first.fault)
        line += block.count(b"\n")
        if len(common):
            time, has_halted = common["time"][-1], common["event"][-1] == "halt"
            yield batch


def extra_schema(header: Header) -> dict[str, pl.DataType]:
    """The columns that this run's variants or problem add."""
    return {name: _TYPES[kind] for name, kind in extra_fields(header.extras).items()}


def _as_in_a_file(block: bytes, header: Header) -> bytes:
    """Lines that a user's logger wrote, without the fields and events that the application added.

    Its own lines become blank and damaged ones stay, so that each line keeps its number.
    """
    fields = {event: fields_of(event) for event in EVENTS}
    for event, added in header.extras.items():
        fields[event] = {"event", "time", *fields.get(event, ()), *added}
    fields["run"] = {"event", "time"}  # a second run in the file is found out as two logs joined

    def own_part(text: bytes) -> bytes:
        try:
            record = json.loads(text)  # unlike orjson, it reads the NaN that structlog writes
            names = fields.get(str(record.get("event")))
        except (ValueError, AttributeError, RecursionError):
            return text
        if names is None or "time" not in record:
            return b""
        given = ((name, LOGGER_NAMES.get(name, name)) for name in names)
        try:
            return orjson.dumps({name: record[key] for name, key in given if key in record})
        except TypeError:  # such as an integer of more than 64 bits
            return text

    return b"\n".join(map(own_part, block.split(b"\n")))


def _parse(block: bytes, extras: dict[str, pl.DataType]) -> Batch:
    common = _frame(block, pl.Schema({**_COMMON, **extras})).with_row_index()
    common = common.filter(~_is("fields"))  # the dummy second line of formats 1 and 2
    rows = common.filter(pl.col("event").is_in(_RICH))["index"]
    texts = list(filter(bytes.strip, block.split(b"\n"))) if len(rows) else []
    rich = _frame(b"\n".join(texts[row] for row in rows), pl.Schema({**SCHEMA, **extras}))
    return Batch(common, rich.hstack([rows]))


def _frame(text: bytes, schema: pl.Schema) -> pl.DataFrame:
    return pl.read_ndjson(text, schema=schema) if text and not text.isspace() else schema.to_frame()


def _is(event: str) -> pl.Expr:
    return pl.col("event").eq_missing(event)


def _faults(header: Header) -> dict[str, pl.Expr]:
    """What may be wrong with an event, and how to tell."""
    last = (header.scenario.agents or 1) - 1
    tops = {name: MAX_INTEGER for name, kind in FIELDS.items() if kind is int}
    tops |= {"time": MAX_TIME, "agent": last, "peer": last}
    tops |= dict.fromkeys(("activation", "largest_cluster", "share"), 1)
    faults = {f"it has no {name}": pl.col(name).is_null() for name in ("event", "time")}
    for name in FIELDS:
        if events := [event for event, its in EVENTS.items() if name in its.always]:
            faults[f"it has no {name}"] = pl.col(name).is_null() & pl.col("event").is_in(events)
        if name in tops:
            faults[f"{name} is not from 0 to {tops[name]:,}"] = ~pl.col(name).is_between(
                0, tops[name]
            )
    if header.format < 3:  # which brought ids
        del faults["it has no id"]
    faults["it has a row but no column"] = pl.col("row").is_not_null() & pl.col("column").is_null()
    faults["its mapping has no share or no score"] = (
        _is("frame")
        & pl.col("mapping").is_not_null()
        & (pl.col("share") + pl.col("score")).is_null()
    )
    return faults


def _first_damage(frame: pl.DataFrame, faults: dict[str, pl.Expr]) -> list[Damage]:
    """The first row with each fault, among those faults whose columns the frame has."""
    firsts = frame.select(
        pl.col("index").filter(test).min().alias(fault)
        for fault, test in faults.items()
        if set(test.meta.root_names()) <= set(frame.columns)
    )
    rows = firsts.row(0, named=True)
    return [Damage(row, fault) for fault, row in rows.items() if row is not None]


def _unreadable(path: Path, block: bytes, line: int) -> InputError:
    """polars does not say which line it could not read, so look for it."""
    for number, text in _lines(block, line).items():
        if fault := _fault(text):
            return _damaged(path, number, fault)
    return _damaged(path, line, "it or one below is no event")


def _lines(block: bytes, first: int) -> dict[int, bytes]:
    """The lines that are not blank, by their numbers in the file."""
    return {number: text for number, text in enumerate(block.split(b"\n"), first) if text.strip()}


def _fault(text: bytes) -> str | None:
    try:
        values = orjson.loads(text).items()
    except (ValueError, AttributeError):
        return "it is not a JSON object"
    for name, value in values:
        kind = FIELDS.get(name, type(value))
        if value is not None and type(value) is not kind and (type(value), kind) != (int, float):
            return f"{name} is not of type {kind.__name__}"
    return None


def _damaged(path: Path, line: int, fault: str) -> InputError:
    return InputError(
        f"{path} is damaged at line {line:,}: {fault}. "
        "Use an unedited copy, or keep only the lines above it."
    )
