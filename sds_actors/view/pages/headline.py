"""The title of a study's page: its answer, in one sentence."""

from collections.abc import Iterator
from operator import itemgetter
from typing import NamedTuple

from sds_actors.study import Sweep
from sds_actors.study.cell_labels import CASE, setting_of, subject_of
from sds_actors.study.comparisons import phrases_of
from sds_actors.study.measures import Measure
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
from sds_actors.view.words import counted, listed, percent

_LONGEST_HEADLINE = 160  # characters


class Headline(NamedTuple):
    title: str
    detail: str = ""  # a sentence that follows it


def headline(sweep: Sweep, measures: list[Measure]) -> Headline:
    """The answer to the study's question: its boundary, or else its clear differences.

    A study that asks neither gets the range of the first of `measures` that clearly varies.
    """
    if sweep.boundary is not None:
        return Headline(_boundary_headline(sweep, sweep.boundary.to_dicts()))
    if sweep.comparisons is not None:
        return Headline(_comparisons_headline(sweep, sweep.comparisons.to_dicts()))
    for measure in measures:
        if ends := _extremes(sweep, measure):
            return _range_headline(sweep, measure, ends)
    return Headline(tally(sweep).removesuffix("."))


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


def _comparisons_headline(sweep: Sweep, rows: list[Cell]) -> str:
    setting = sweep.questions["compare"]
    against, *others = sweep.grid[setting]
    clear = sum(row["verdict"] != "unclear" for row in rows)
    compared = "cases" if setting == CASE else f"values of {setting}"
    if not rows:
        return f"No comparison could be made between the {compared}"
    if not clear:
        return f"No clear difference between the {compared}"
    claims = []
    for value in others:
        if phrases := list(_differences(sweep, [row for row in rows if row[setting] == value])):
            claims.append(f"{subject_of(setting, value)} {listed(phrases)}")
    words = f"Against {subject_of(setting, against)}, {'; '.join(claims)}"
    if len(words) > _LONGEST_HEADLINE:
        return f"{counted(clear, 'clear difference')} from {subject_of(setting, against)}"
    return words


def _differences(sweep: Sweep, rows: list[Cell]) -> Iterator[str]:
    """What one value clearly does, such as "is slower in 2 of 3 cells"."""
    for name in dict.fromkeys(row["measure"] for row in rows):
        higher, lower, _ = phrases_of(sweep.measure(name))
        verdicts = [row["verdict"] for row in rows if row["measure"] == name]
        for verdict, phrase in (("higher", higher), ("lower", lower)):
            count = verdicts.count(verdict)
            if count == len(verdicts):
                yield phrase
            elif count:
                yield f"{phrase} in {count:,} of {len(verdicts):,} cells"
