"""Contact traces: who was near whom, and when."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from itertools import product
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sds_actors.errors import InputError
from sds_actors.inputs.graphs import NUMBER, number_nodes
from sds_actors.inputs.labels import read_ends
from sds_actors.inputs.rows import SETTINGS
from sds_actors.inputs.tables import Columns, Table, read_table

_TIME = slice(1)
_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}[.,][0-9]{3}")
_LONG_FRACTION = re.compile(r"[.,][0-9]{6}")
_CLOCK = re.compile(r"[0-9]{1,2}(:[0-9]{2}){1,2}(\.[0-9]+)?")
_DAYS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y"),
    *("%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y", "%d/%m/%y", "%m/%d/%y", "%y/%m/%d"),
)
_CLOCKS = (" %H:%M:%S", " %H:%M:%S.%f", " %H:%M", " %I:%M:%S %p", " %I:%M %p", "")


@dataclass(frozen=True)
class Trace:
    """Distinct contacts with a < b, sorted by time, a and b. The first is at time 0."""

    times: NDArray[np.float64]
    a: NDArray[np.int32]
    b: NDArray[np.int32]
    labels: tuple[str, ...]


def read_trace(path: Path, *, header: bool | None, columns: Columns, encoding: str) -> Trace:
    """Read `time, a, b` rows. Numbers keep their unit, and dates become seconds."""
    table = read_table(path, timed=True, header=header, columns=columns, encoding=encoding)
    times = _read_times(table)
    labels, one, other = number_nodes(*read_ends(table))
    contacts = np.stack([times, np.minimum(one, other), np.maximum(one, other)])[:, one != other]
    if not contacts.size:
        raise InputError(f"{path} has no contact between two agents. Check {SETTINGS}.columns.")
    contacts = contacts[:, np.lexsort(contacts[::-1])]
    times, a, b = contacts[:, np.diff(contacts, prepend=-1).any(axis=0)]
    return Trace(times - times[0], a.astype(np.int32), b.astype(np.int32), labels)


def _read_times(table: Table) -> NDArray[np.float64]:
    if all(map(_CLOCK.fullmatch, table.columns[1])):
        repair = "Put date and time in one column, in double quotes."
        table.refuse(table.columns[1][0], f"a time where an agent should be. {repair}", slice(2))
    texts = list(dict.fromkeys(table.columns[0]))
    read = _from_numbers if _is_number(texts[0]) else _from_dates
    times = dict(zip(texts, read(table, texts), strict=True))
    return np.array([times[text] for text in table.columns[0]])


def _is_number(text: str) -> bool:
    return NUMBER.fullmatch(text.replace(",", ".")) is not None


def _from_numbers(table: Table, texts: list[str]) -> list[float]:
    for text in texts:
        if not _is_number(text):
            table.refuse(text, "but the other times are numbers. Write one, such as 20.5.", _TIME)
    # A point may group thousands only where a comma could be the decimal mark.
    for mark in "," if table.separator == "," else ",.":
        marked = [text for text in texts if mark in text]
        if marked and all(map(_THOUSANDS.fullmatch, marked)):
            repair = "Remove a thousands mark, or add a 0 after decimals."
            table.refuse(marked[0], f"which may be thousands or a fraction. {repair}", _TIME)
    if any(map(_LONG_FRACTION.search, texts)) and all(map(_is_serial_date, texts)):
        repair = "Format the column like 2024-01-31 08:00:20, or count from 0."
        table.refuse(texts[0], f"which looks like a spreadsheet's date in days. {repair}", _TIME)
    # Exact subtraction keeps the fractions of a large timestamp.
    numbers = [Decimal(text.replace(",", ".")) for text in texts]
    start = min(numbers)
    return [float(number - start) for number in numbers]


def _is_serial_date(text: str) -> bool:
    """Whether this is a whole second between 1982 and 2064, counted in days from 1900."""
    days = float(text.replace(",", "."))
    return 30_000 < days < 60_000 and abs(math.remainder(days * 86_400, 1)) < 0.05


def _from_dates(table: Table, texts: list[str]) -> list[float]:
    """Seconds from the earliest date, if every spelling that fits all the dates agrees."""
    readings, furthest = set(), 0
    for parse in _date_parsers():
        dates = _parse_while_possible(parse, texts)
        furthest = max(furthest, len(dates))
        if len(dates) == len(texts):
            start = min(dates)
            readings.add(tuple((date - start).total_seconds() for date in dates))
            if parse is _from_iso:
                break
    repair = "Write all times as numbers, or all like 2024-01-31 08:00:20"
    if not readings:
        problem = f"which cannot be read as a time. {repair}, or set {SETTINGS}.columns."
        table.refuse(texts[furthest], problem, _TIME)
    if len(readings) > 1:
        table.refuse(texts[0], f"where the day or the month may come first. {repair}.", _TIME)
    return list(readings.pop())


def _from_iso(text: str) -> datetime:
    return datetime.fromisoformat(text.replace(" UTC", "Z"))


def _date_parsers() -> Iterator[Callable[[str], datetime]]:
    def spelt(form: str) -> Callable[[str], datetime]:
        return lambda text: datetime.strptime(text, form)

    yield _from_iso
    yield from (spelt(day + clock) for day, clock in product(_DAYS, _CLOCKS))


def _parse_while_possible(parse: Callable[[str], datetime], texts: list[str]) -> list[datetime]:
    dates: list[datetime] = []
    for text in texts:
        try:
            date = parse(text)
        except ValueError:
            break
        if dates and (date.tzinfo is None) != (dates[0].tzinfo is None):
            break
        dates.append(date)
    return dates
