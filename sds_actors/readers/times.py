"""Columns of numbers and dates. Numbers keep their unit, and dates become seconds."""

import math
import re
from datetime import UTC, datetime
from typing import NoReturn

import numpy as np
import polars as pl
from dateutil import parser

from sds_actors.readers import headers
from sds_actors.readers.graphs import SETTINGS, Reals
from sds_actors.readers.text_tables import Table
from sds_actors.scenario.network_settings import DATE_ORDERS

CLOCK = r"^[0-9]{1,2}(:[0-9]{2}|:[0-9]{1,2}:[0-9]{1,2})([.,][0-9]+)?( ?[AaPp][Mm])?$"
_DAY = r"^[0-9]+[-/.]\w+[-/.][0-9]+$"
_DATE = (
    r"[0-9]+[-/. ]\w+[-/. ][0-9]{2}|[A-Za-z] [0-9]{1,2},? [0-9]{2}|[0-9]{8}T"
    r"|[0-9]:[0-9](?:[0-9]|:[0-9])"
)
# A whole time of day, which starts a word. So it is never a zone's offset, or part of a date.
_TIME_OF_DAY = (
    r"^(?<before>|[^:]*?[ T])(?<hour>[01]?[0-9]|2[0-3]):(?<minute>[0-5]?[0-9])"
    r"(?::(?<second>[0-5]?[0-9](?:[.,][0-9]+)?))?(?: *(?<half>[AaPp])[Mm])?"
    r"(?<after>|[-+Z].*|,? +(?:[^ AaPp]|[Aa][PpUu]).*)$"
)
_MIDNIGHT = "00:00"
# dateutil takes GMT+1 for an hour behind, as POSIX does, and cannot read a zone's name in brackets.
_ZONE_NAME = re.compile(r"(GMT|UTC|(?<=:\d\d) ?[A-Z]{3,5})(?=[-+]\d)|(?<=[-+]\d{4}) \(.*\)$")
_HALF_A_DAY = 43_200
_RUN_TOGETHER = r"^(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d([0-2]\d([0-5]\d){1,2})?$"
_THOUSANDS = r"^-?[1-9][0-9]{0,2}[.,][0-9]{3}$"
_NO_YEAR = datetime(1, 1, 1)
_AS_ISO = "like 2024-01-31 08:00:20"


def to_floats(cells: pl.Series) -> pl.Series:
    """Null where a cell is no number. A comma is a decimal mark."""
    numbers = cells.cast(pl.Float64, strict=False)
    if numbers.has_nulls():
        return cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    return numbers


def are_times(cells: pl.Series) -> bool:
    """Whether some cells are filled, and all of those look like numbers or dates."""
    cells = cells.filter(cells != "")
    others = cells.filter(to_floats(cells).is_null())
    return len(cells) > 0 and others.str.contains(_DATE).all()


def counts_rows(cells: pl.Series) -> bool:
    steps = cells.cast(pl.Int64, strict=False).diff()[1:]
    return len(steps) > 2 and steps.eq_missing(1).all()


def has_fractions(cells: pl.Series) -> bool:
    return bool((to_floats(cells).fill_nan(None) % 1).fill_nan(None).gt(0).any())


def are_in_order(table: Table, place: int, order: str | None) -> bool:
    """Whether the column holds times, which rise and never fall."""
    cells = time_cells(table, place)
    if not are_times(cells):
        return False
    [times] = read_times(table, [cells], order)
    return bool((np.diff(times) >= 0).all() and times[-1] > times[0])


def time_cells(table: Table, place: int) -> pl.Series:
    """The column. A time of day is joined to its date: the column before it, or one so named."""
    for day in range(max(place - 1, 0), place + 1):
        first = table.row(0)[day : day + 2]
        if len(first) == 2 and re.match(_DAY, first[0]) and re.match(CLOCK, first[1]):
            return table.column(day) + " " + table.column(day + 1)
    cells, named = table.column(place), headers.date_column(table.header)
    if named is not None and named != place and re.match(CLOCK, cells[0]):
        return table.column(named) + " " + cells
    return cells


def read_numbers(table: Table, cells: pl.Series, marks: str = ",.") -> Reals:
    """NaN where a cell is empty. `Inf` is a number. `marks` are those that may group thousands."""
    numbers = to_floats(cells)
    is_huge = (numbers.abs() > 1e30) & numbers.is_finite()
    wrong = (numbers.fill_nan(None).is_null() | is_huge) & (cells != "")
    table.refuse_any(wrong, "but a number is needed there, such as 20.5.", cells)
    # A point may group thousands only where a comma could be the decimal mark.
    for mark in "," if table.separator in (",", None) else marks:
        is_marked = cells.str.contains(mark, literal=True)
        if is_marked.any() and cells.filter(is_marked).str.contains(_THOUSANDS).all():
            repair = "Remove a thousands mark, or add a 0 after decimals."
            table.refuse_any(is_marked, f"which may be thousands or a fraction. {repair}", cells)
    return numbers.to_numpy()


def read_times(table: Table, columns: list[pl.Series], order: str | None) -> list[Reals]:
    """The columns' times, counted from the earliest in any of them. `Inf` stays infinite."""
    first = columns[0].filter(to_floats(columns[0]).is_finite().fill_null(True))[:1]
    if to_floats(first).has_nulls():
        times = _read_dates(table, columns, order)
    else:
        times = [read_numbers(table, cells) for cells in columns]
        _check_not_dates(table, columns[0], times[0])
    finite = np.concatenate([each[np.isfinite(each)] for each in times])
    if not len(finite):
        table.refuse(0, "but a trace needs a time that is finite.")
    # Subtracting from 1700000000.1 leaves an error, which rounding to the float's digits removes.
    digits = math.floor(-math.log10(4 * np.spacing(max(np.abs(finite).max(), 1))))
    return [np.round(each - finite.min(), max(digits, 0)) for each in times]


def _check_not_dates(table: Table, cells: pl.Series, numbers: Reals) -> None:
    """Some numbers are dates in disguise, whose differences would be wrong."""
    if re.match(_RUN_TOGETHER, cells[0]) and cells.str.contains(_RUN_TOGETHER).all():
        repair = f"Write it {_AS_ISO}, or count from 0."
        table.refuse(0, f"which looks like a date without its marks. {repair}", cells[0])
    # A spreadsheet counts days from 1900. These are whole seconds between 1982 and 2064.
    if numbers.min() > 30_000 and numbers.max() < 60_000:
        seconds = numbers * 86_400
        if (np.abs(seconds - seconds.round()) < 0.05).all():
            repair = f"Format the column {_AS_ISO}, or count from 0."
            problem = f"which looks like a spreadsheet's date in days. {repair}"
            table.refuse_any(cells.str.contains(r"[.,][0-9]{6}"), problem, cells)


def _read_dates(table: Table, columns: list[pl.Series], order: str | None) -> list[Reals]:
    """Seconds, if every order of day, month and year that fits all the dates gives the same."""
    cells = pl.concat(columns)
    days, seconds = _days_and_seconds(cells)
    if days[0] == _MIDNIGHT:
        return _within_a_day(table, cells, days, seconds)
    distinct = days.unique(maintain_order=True).to_list()
    readings = {each: _parse_all(distinct, each) for each in ([order] if order else DATE_ORDERS)}
    whole = {name: each for name, each in readings.items() if len(each) == len(distinct)}
    if not whole:
        _refuse_time(table, cells, days == distinct[max(map(len, readings.values()))])
    if len({tuple(np.diff([x for x in each if math.isfinite(x)])) for each in whole.values()}) > 1:
        choices = " or ".join(f'"{name}"' for name in whole)
        table.ask(f"Which part of a date comes first? Set {SETTINGS}.dates = {choices}.")
    starts = days.replace_strict(distinct, next(iter(whole.values())), return_dtype=pl.Float64)
    return np.split(starts.to_numpy() + seconds, len(columns))


def _days_and_seconds(cells: pl.Series) -> tuple[pl.Series, Reals]:
    """Each cell with midnight as its time of day, and the seconds since then.

    dateutil would take minutes over a million cells, but they have few days. A cell with no plain
    time of day stays whole, with 0 seconds.
    """
    parts = cells.str.extract_groups(_TIME_OF_DAY).struct.unnest()
    hour, minute, second = (to_floats(parts[name]) for name in ("hour", "minute", "second"))
    half = parts["half"].str.to_lowercase().set(hour > 12, None)  # 13:00 PM is 13:00
    hour = (hour % 12 + 12 * (half == "p").cast(pl.Int64)).fill_null(hour)
    seconds = (hour * 3600 + minute * 60 + second.fill_null(0)).fill_null(0)
    return (parts["before"] + _MIDNIGHT + parts["after"]).fill_null(cells), seconds.to_numpy()


def _within_a_day(table: Table, cells: pl.Series, days: pl.Series, seconds: Reals) -> list[Reals]:
    """Times of day with no date, which cannot tell one day from the next."""
    numbers = to_floats(cells)
    is_endless = numbers.is_infinite().fill_null(False)
    if (wrong := (days != _MIDNIGHT) & ~is_endless).any():
        _refuse_time(table, cells, wrong)
    steps = pl.Series(seconds[: len(table)]).diff().abs()
    problem = f"over 12 hours from the row above, so it may be on another day. Write it {_AS_ISO}."
    table.refuse_any(steps > _HALF_A_DAY, problem, cells)
    return np.split(np.where(is_endless, numbers, seconds), len(cells) // len(table))


def _refuse_time(table: Table, cells: pl.Series, wrong: pl.Series) -> NoReturn:
    index = wrong.arg_true()[0]
    repair = f"Write all times as numbers, or all {_AS_ISO}, or set {SETTINGS}.columns."
    table.refuse(index % len(table), f"which cannot be read as a time. {repair}", cells[index])


def _parse_all(texts: list[str], order: str) -> list[float]:
    """Seconds since 1970, up to the first text that is no date in this order."""
    seconds, has_zone = [], set()
    for text in texts:
        if text.casefold() in ("inf", "-inf"):
            seconds.append(float(text))
            continue
        try:
            date = _parse(text, order)
        except (ValueError, OverflowError):
            break
        has_zone.add(date.tzinfo is not None)
        if len(has_zone) > 1:
            break
        seconds.append(date.replace(tzinfo=date.tzinfo or UTC).timestamp())
    return seconds


def _parse(text: str, order: str) -> datetime:
    """Raises ValueError where dateutil would fall back on another order, or on today's date."""
    text = _ZONE_NAME.sub("", text)
    date = parser.parse(
        text,
        default=_NO_YEAR,
        dayfirst=order == "day-first",
        yearfirst=order == "year-first",
        tzinfos=_offset,
    )
    leading = re.search(r"(?<![:\d+])(?<!\d-)(?<! -)\d{1,4}(?!\d?:)", text)
    expected = {
        "day-first": [date.day],
        "month-first": [] if re.match(r"\d+\.\d+\.", text) else [date.month],  # 1.2. is February
        "year-first": [date.year, date.year % 100],
    }[order]
    is_month_named = re.match(r"[A-Za-z]", text)
    if not (re.search(_DATE, text) and date.year > 1 and leading):
        raise ValueError(text)
    if not is_month_named and int(leading[0]) not in expected:
        raise ValueError(text)
    return date


def _offset(name: str | None, seconds: int | None) -> int | None:
    """A zone needs its offset: a name such as CST means different things on different machines."""
    if name and seconds is None:
        raise ValueError(name)
    return seconds
