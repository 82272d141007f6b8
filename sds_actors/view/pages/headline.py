"""The title of a study's page: its answer, in one sentence."""

import math
from collections.abc import Iterator
from operator import itemgetter
from typing import NamedTuple

import polars as pl

from sds_actors.study import Sweep
from sds_actors.study.cell_labels import setting_of, subject_of
from sds_actors.study.comparisons import phrases_of
from sds_actors.study.measures import Measure
from sds_actors.study.statistics import FEWEST_PAIRS, TAIL, mean_with_strays
from sds_actors.view.answers import (
    Cell,
    amount,
    crossed_at,
    crossing,
    found_crossing,
    sought,
    spoken,
    tally,
)
from sds_actors.view.charts.cells import compared_setting, is_numeric, numbers, select
from sds_actors.view.words import counted, listed, percent

_LONGEST_HEADLINE = 160  # characters
_FOREMOST = ("right", "median_time", "level")  # among differences that are clear equally often
_NAMED = 3  # values that a title lists


class Headline(NamedTuple):
    title: str
    detail: str = ""  # a sentence that follows it


def headline(sweep: Sweep, measures: list[Measure]) -> Headline:
    """The answer to the study's question, and how many runs failed, if any did."""
    if sweep.errors and sweep.errors == sweep.done:
        return Headline("Every run failed")
    if (answer := _answer(sweep, measures)) is None:
        return Headline(tally(sweep).removesuffix("."))
    title, detail = answer
    if sweep.errors:
        title += f". {sweep.errors:,} of {counted(sweep.done, 'run')} failed"
    return Headline(title, detail)


def _answer(sweep: Sweep, measures: list[Measure]) -> Headline | None:
    """Its boundary, or its clear differences, or else a measure that clearly varies."""
    if sweep.boundary is not None:
        return Headline(_boundary_headline(sweep, sweep.boundary.to_dicts()))
    if sweep.comparisons is not None:
        return _comparisons_headline(sweep, sweep.comparisons.to_dicts())
    if rankings := list(_rankings(sweep, measures)):
        return max(rankings, key=itemgetter(0))[1]
    for measure in measures:
        if ends := _extremes(sweep, measure):
            return _range_headline(sweep, measure, ends)
    return None


def _rankings(sweep: Sweep, measures: list[Measure]) -> Iterator[tuple[float, Headline]]:
    """For each share in which variants or cases clearly differ: the gap, and who is at its ends.

    Each has the mean of its cells. The two ends are judged by their runs, paired by seed, as one
    of all the pairs that could have been picked.
    """
    setting = compared_setting(sweep)
    if not setting or is_numeric(sweep.grid[setting]):
        return
    others = [each for each in sweep.grid if each != setting and sweep.grid[each][1:]]
    detail = f"Those are means over {listed(others)}." if others else ""
    shares = [each for each in measures if each.is_share and each.is_compared]
    tail = TAIL / max(math.comb(len(sweep.grid[setting]), 2) * len(shares), 1)
    for measure in shares:
        value = pl.col(measure.name).cast(pl.Float64)
        runs = sweep.runs.filter(value.count().over("replicate") == len(sweep.cells))
        if runs["replicate"].n_unique() < FEWEST_PAIRS:
            continue
        means = sweep.cells.group_by(setting, maintain_order=True).agg(value.mean().round(9))
        top, bottom = (means.filter(value == end) for end in (value.max(), value.min()))
        by_seed = runs.group_by(setting, "replicate").agg(value.mean()).sort("replicate")
        first, second = (
            numbers(select(by_seed, {setting: end[setting][0]}), measure.name)
            for end in (top, bottom)
        )
        gap, low, _ = mean_with_strays(first - second, (0, 1), tail)
        if gap and low is not None and low > 0:
            highest, lowest = (
                f"{_subjects(setting, end[setting].to_list())} ({percent(end[measure.name][0], 0)})"
                for end in (top, bottom)
            )
            title = f"The {measure.label} is highest with {highest}, and lowest with {lowest}"
            yield gap, Headline(title, detail)


def _subjects(setting: str, values: list[object]) -> str:
    names = [subject_of(setting, value) for value in values]
    if len(names) > _NAMED + 1:
        names[_NAMED:] = [f"{len(names) - _NAMED:,} more"]
    return listed(names)


def _extremes(sweep: Sweep, measure: Measure) -> tuple[Cell, Cell] | None:
    """The cells with its lowest and highest value, if their intervals do not overlap."""
    name = measure.name
    known = sweep.cells.drop_nulls(name).sort(name, maintain_order=True)
    if len(known) < 2:
        return None
    lowest, highest = known.row(0, named=True), known.row(-1, named=True)
    top, bottom = lowest[f"{name}_high"], highest[f"{name}_low"]
    if top is None or bottom is None or top >= bottom:
        return None
    # Where a median is censored, the highest known one is not the highest.
    return None if measure.bound and len(known) < len(sweep.cells) else (lowest, highest)


def _range_headline(sweep: Sweep, measure: Measure, ends: tuple[Cell, Cell]) -> Headline:
    """It names the two cells at the ends, or else counts those that tie there."""
    lowest, highest = (amount(measure, cell[measure.name]) for cell in ends)
    at_lowest, at_highest = (
        (sweep.cells[measure.name] == cell[measure.name]).sum() for cell in ends
    )
    if measure.is_share and at_lowest + at_highest > 2:
        return Headline(
            f"The {measure.label} is {highest} in {at_highest:,} of {len(sweep.cells):,} cells, "
            f"and {lowest} in {at_lowest:,}"
        )
    title = f"The {measure.label} ranges from {lowest} to {highest} {measure.unit}".rstrip()
    if measure.has_own_level:
        title += _levels(ends)
    first, second = (
        listed([setting_of(name, spoken(cell[name])) for name in sweep.grid]) for cell in ends
    )
    return Headline(title, f"It is lowest with {first}, and highest with {second}.")


def _levels(cells: tuple[Cell, Cell]) -> str:
    if not all(cell["level"] for cell in cells):
        return ""
    first, second = (percent(cell["level"], 0) for cell in cells)
    return f", to a level of {first}" if first == second else f", to levels of {first} and {second}"


def _boundary_headline(sweep: Sweep, cells: list[Cell]) -> str:
    found = sorted((cell for cell in cells if cell["value"] is not None), key=itemgetter("value"))
    if len(cells) == 1 and found:
        return found_crossing(sweep, found[0])
    if len(cells) == 1:
        return crossing(sweep, cells[0]).removesuffix(".")
    setting, (subject, mark) = sweep.questions["boundary"]["setting"], sought(sweep)
    if not found:
        return f"No {setting} was found at which {subject.lower()} crosses {mark}"
    if len(found) == 1:
        return f"{found_crossing(sweep, found[0])}, in 1 of {len(cells):,} cells"
    return (
        f"{subject} crosses {mark} at a {setting} between {crossed_at(found[0])} and "
        f"{crossed_at(found[-1])}, in {len(found):,} of {len(cells):,} cells"
    )


def _comparisons_headline(sweep: Sweep, rows: list[Cell]) -> Headline:
    """What each value clearly does. It names no value that was not compared."""
    setting = sweep.questions["compare"]
    against = subject_of(setting, sweep.grid[setting][0])
    made = [row for row in rows if row["verdict"] != "unclear" or row["pairs"] >= FEWEST_PAIRS]
    values = list(dict.fromkeys(row[setting] for row in made))
    if not values:
        others = _subjects(setting, [*sweep.grid[setting][1:]])
        return Headline(f"No comparison with {against} could be made for {others}")
    claims = {
        subject_of(setting, value): found
        for value in values
        if (found := _differences(sweep, [row for row in made if row[setting] == value]))
    }
    if not claims:
        return Headline(f"No clear difference between {against} and {_subjects(setting, values)}")

    def said(subjects: list[str], most: int | None) -> str:
        return "; ".join(f"{each} {listed(claims[each][:most])}" for each in subjects)

    # The title has what fits: fewer differences of each value, and then fewer values.
    subjects = list(claims)
    for count, most in [(len(claims), None), *((n, 2) for n in range(len(claims), 0, -1)[-8:])]:
        title = f"Against {against}, {said(subjects[:count], most)}"
        if len(title) <= _LONGEST_HEADLINE:
            break
    rest = subjects[count:]
    detail = f"Also, {said(rest[:_NAMED], 2)}." if rest else ""
    if rest[_NAMED:]:
        detail += f" {counted(len(rest) - _NAMED, 'more value')} clearly differed."
    return Headline(title, detail)


def _differences(sweep: Sweep, rows: list[Cell]) -> list[str]:
    """What one value clearly does, such as "is slower in 2 of 3 cells", the commonest first."""
    found, cells = [], len({tuple(row[each] for each in sweep.grid) for row in rows})
    for name in dict.fromkeys(row["measure"] for row in rows):
        higher, lower, _ = phrases_of(sweep.measure(name))
        verdicts = [row["verdict"] for row in rows if row["measure"] == name]
        counts = {higher: verdicts.count("higher"), lower: verdicts.count("lower")}
        phrases = [
            phrase if count == cells else f"{phrase} in {count:,} of {cells:,} cells"
            for phrase, count in counts.items()
            if count
        ]
        if phrases:
            # A gain in speed must not hide a loss in accuracy, so `right` always comes first.
            rank = (*_FOREMOST, name).index(name)
            found.append(((name != "right", -sum(counts.values()), rank), " but ".join(phrases)))
    return [words for _, words in sorted(found, key=itemgetter(0))]
