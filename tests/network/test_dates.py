"""Dates in their common spellings, held to `datetime.strptime`."""

import random
import re
from datetime import UTC, datetime, timedelta, timezone

import polars as pl
import pytest

from sds_actors.readers.text_tables import from_frame
from sds_actors.readers.times import read_times

SPELLINGS = {
    "year-first": ["%Y-%m-%d {}", "%Y-%m-%dT{}", "%Y/%m/%d {}", "%Y-%m-%d-{}"],
    "day-first": ["%d/%m/%Y {}", "%d.%m.%y {}", "%a, %d %b %Y {}", "%d-%b-%Y {}", "{} %d %B %Y"],
    "month-first": ["%m/%d/%Y {}", "%B %d, %Y, {}", "%a %b %d {} %Y", "%a %b %d %Y {}"],
}
CLOCKS = ["%H:%M:%S", "%H:%M", "%H:%M:%S.%f", "%H:%M:%S,%f", "%I:%M:%S %p", "%I:%M%p"]
ZONES = ["", "", "%z", " %z", " GMT%z", " UTC%z"]
# Just before clocks change, or the day, the month or the year does.
EVES = ["2024-03-31 00:58", "2023-10-29 00:58", "2024-02-29 23:58", "1999-12-31 11:58"]


def seconds(texts, order=None):
    table = from_frame(pl.DataFrame({"time": texts}), may_be_matrix=False, is_matrix=False)
    return read_times(table, [table.column(0)], order)[0].tolist()


def written(rng, spelling):
    """Some moments on both sides of a change of the clocks, with or without leading zeros."""
    eve = datetime.fromisoformat(rng.choice(EVES)).replace(tzinfo=UTC)
    offset, change = rng.choice([0, 60, -300, 330, -210, 720]), rng.choice([60, -60])
    is_padded, has_colon = rng.random() < 0.6, rng.random() < 0.5
    for _ in range(8):
        later = timedelta(seconds=rng.uniform(0, rng.choice([240, 90_000, 9e6])))
        zone = timezone(timedelta(minutes=offset + change * (later > timedelta(minutes=2))))
        text = (eve + later).astimezone(zone).strftime(spelling.replace("%z", "<%z>"))
        if not is_padded:
            text = re.sub(r"(^|[ T:/])0(\d)(?!\d)", r"\1\2", text)
        yield re.sub(r"<(...)(..)>", r"\1:\2" if has_colon else r"\1\2", text)


@pytest.mark.parametrize("order", SPELLINGS)
def test_dates_are_read_as_strptime_reads_them(order):
    rng = random.Random(order)
    for _ in range(60):
        spelling = rng.choice(SPELLINGS[order]).format(rng.choice(CLOCKS) + rng.choice(ZONES))
        texts = list(written(rng, spelling))
        dates = [datetime.strptime(text, spelling) for text in texts]
        expected = [(date - min(dates)).total_seconds() for date in dates]
        assert seconds(texts, order) == pytest.approx(expected, abs=1e-5, rel=0), texts


@pytest.mark.parametrize(
    "texts",
    [
        ["2021-10-31 02:59:30 GMT+2", "2021-10-31 02:00:00 GMT+1"],
        ["Sun Oct 31 2021 02:59:30 GMT+0200 (Summer Time)", "Sun Oct 31 2021 01:00:00 GMT+0000"],
        ["2021-06-01 7:9:45", "2021-06-01 7:10:15"],
        ["2021-06-01 11:59:30 a.m.", "2021-06-01 12:00:00 p.m."],
        ["2021-06-01T08+05:30", "2021-06-01T02:30:30Z"],
        ["2021-06-01 12:59:30 PM", "2021-06-01 13:00:00 PM"],
        ["7:9:45", "07:10:15"],
        ["11:59:30 AM", "12:00 PM"],
    ],
)
def test_half_a_minute_passes(texts):
    assert seconds(texts) == [0, 30]
