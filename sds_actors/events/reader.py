"""The log's events as polars frames, a block at a time, and checked: a log may have been edited."""

from collections.abc import Iterator
from pathlib import Path

import orjson
import polars as pl

from sds_actors.errors import InputError
from sds_actors.events.catalogue import EVENTS
from sds_actors.events.header import Header
from sds_actors.events.lines import blocks
from sds_actors.events.schema import FIELDS
from sds_actors.scenario.values import MAX_INTEGER, MAX_TIME

_TYPES = {str: pl.String, int: pl.Int64, float: pl.Float64, bool: pl.Boolean}
SCHEMA = pl.Schema({name: _TYPES[kind] for name, kind in FIELDS.items()})


def batches(path: Path, header: Header) -> Iterator[pl.DataFrame]:
    """Every event after `run` and `fields`, in the log's order."""
    lines = blocks(path)
    line = 1 + next(lines, b"").count(b"\n")
    faults = _faults(header)
    time, has_halted = 0.0, False
    for block in lines:
        frame = _parse(block, path, line).with_row_index().filter(_is("fields").not_())
        order = {
            "it follows the halt, as when two logs are joined": (
                _is("halt").shift(fill_value=has_halted)
            ),
            "its time is before that of the line above": (
                pl.col("time") < pl.col("time").shift(fill_value=time)
            ),
        }
        for fault, row in _first_rows(frame, order | faults):
            raise _damaged(path, line + _numbered(block)[row][0], fault)
        line += block.count(b"\n")
        if len(frame):
            time, has_halted = frame["time"][-1], frame["event"][-1] == "halt"
            yield frame.drop("index")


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
        if events := [event for event, its in EVENTS.items() if name in its.always.split()]:
            faults[f"it has no {name}"] = pl.col(name).is_null() & pl.col("event").is_in(events)
        if name in tops:
            faults[f"{name} is not from 0 to {tops[name]:,}"] = ~pl.col(name).is_between(
                0, tops[name]
            )
    faults["it has a row but no column"] = pl.col("row").is_not_null() & pl.col("column").is_null()
    faults["its mapping has no share or no score"] = (
        _is("frame")
        & pl.col("mapping").is_not_null()
        & (pl.col("share") + pl.col("score")).is_null()
    )
    return faults


def _first_rows(frame: pl.DataFrame, faults: dict[str, pl.Expr]) -> list[tuple[str, int]]:
    firsts = frame.select(
        pl.col("index").filter(test).min().alias(fault) for fault, test in faults.items()
    ).row(0, named=True)
    found = [(fault, row) for fault, row in firsts.items() if row is not None]
    return sorted(found, key=lambda each: each[1])


def _parse(block: bytes, path: Path, line: int) -> pl.DataFrame:
    try:
        return pl.read_ndjson(block, schema=SCHEMA) if block.strip() else SCHEMA.to_frame()
    except pl.exceptions.PolarsError:
        faults = ((line + at, _fault(text)) for at, text in _numbered(block))
        first = next((each for each in faults if each[1]), (line, "it or one below is no event"))
        raise _damaged(path, *first) from None


def _numbered(block: bytes) -> list[tuple[int, bytes]]:
    return [(at, text) for at, text in enumerate(block.split(b"\n")) if text.strip()]


def _fault(text: bytes) -> str:
    try:
        values = orjson.loads(text).items()
    except (ValueError, AttributeError):
        return "it is not a JSON object"
    for name, value in values:
        kind = FIELDS.get(name, type(value))
        if type(value) is not kind and (type(value), kind) != (int, float):
            return f"{name} is not of type {kind.__name__}"
    return ""


def _damaged(path: Path, line: int, fault: str) -> InputError:
    return InputError(
        f"{path} is damaged at line {line:,}: {fault}. "
        "Use an unedited copy, or keep only the lines above it."
    )
