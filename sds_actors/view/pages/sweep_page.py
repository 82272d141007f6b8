"""A sweep as a report: the answer, a chart for each measure that varies, and a table of cells."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sds_actors.study import Sweep
from sds_actors.study.measures import Measure
from sds_actors.view import answers
from sds_actors.view.answers import Cell, amount, spoken
from sds_actors.view.charts.cells import AT_LEAST, Cells, numbers
from sds_actors.view.charts.panels import levels, setting_title
from sds_actors.view.charts.style import COLOURS, COLUMN
from sds_actors.view.charts.sweep_charts import Plot, sweep_plots
from sds_actors.view.pages import page
from sds_actors.view.pages.headline import headline
from sds_actors.view.words import capitalised, percent, shortened

_MOST_ROWS = 400  # of a table
_MOST_PANELS = 12  # of a chart
_MOST_COLUMNS = 8  # that fit across a sheet of A4
_SAME_SHARE = 0.005


class _Section(NamedTuple):
    """A chart, with an image for each panel. One that is left out has none, and says why."""

    heading: str
    caption: str
    images: list[str]
    panels: int = 0


class _Entry(NamedTuple):
    """An estimate in the table of cells, with lines of small print below it."""

    value: str
    details: list[str]


def sweep_page(sweep: Sweep) -> str:
    cells = Cells(sweep)
    plots = sweep_plots(cells)
    # Under a halting rule, each cell's level stands with the times that depend on it.
    measures = [measure for measure in cells.measures if sweep.terms or measure.name != "level"]
    sections = [*_measure_sections(cells, measures, plots), *_time_sections(cells, plots)]
    comparisons = [] if sweep.comparisons is None else sweep.comparisons.to_dicts()
    crossings = [] if sweep.boundary is None else sweep.boundary.head(_MOST_ROWS).to_dicts()
    rows = cells.table.head(_MOST_ROWS).to_dicts()
    grid = {name: ", ".join(map(spoken, values)) for name, values in sweep.grid.items()}
    terms = {"terms": sweep.terms._asdict()} if sweep.terms else {}
    return page.render(
        "sweep.html",
        **headline(sweep, measures)._asdict(),
        source=sweep.folder.absolute().name,
        sweep=sweep,
        answers=answers,
        most_rows=_MOST_ROWS,
        settings_titles={name: setting_title(name) for name in sweep.grid},
        derived_titles={name: setting_title(name) for name in sweep.derived},
        crossings=[(_labels(sweep, row), answers.crossing(sweep, row)) for row in crossings],
        clear=[row["sentence"] for row in comparisons if row["verdict"] != "unclear"],
        unclear=[row["sentence"] for row in comparisons if row["verdict"] == "unclear"],
        boundary_charts=list(_boundary_sections(sweep, plots)),
        charts=[section for section in sections if section.images],
        left_out=[section for section in sections if not section.images],
        rows=[
            (
                _labels(sweep, row) | {name: _derived(row[name]) for name in sweep.derived},
                row,
                {each.name: _entry(row, each) for each in measures},
            )
            for row in rows
        ],
        tables=_split(measures, max(_MOST_COLUMNS - 1 - len(sweep.grid) - len(sweep.derived), 3)),
        settings=page.settings_tables(
            {"grid": grid, "questions": sweep.questions}
            | terms
            | sweep.scenario
            | {"seed": sweep.seed}
        ),
    )


def _drawn(heading: str, caption: str, plot: Plot) -> _Section:
    images = [page.address(plot.draw([panel], COLUMN)) for panel in plot.panels[:_MOST_PANELS]]
    return _Section(heading, caption, images, len(plot.panels))


def _boundary_sections(sweep: Sweep, plots: dict[str, Plot]) -> Iterator[_Section]:
    if "boundary" in plots:
        yield _drawn("The crossing in each cell", "Bars are 95% intervals.", plots["boundary"])
    if "searches" in plots:
        caption = (
            f"{answers.boundary_measure(sweep).meaning} Each value has only a few runs, so its own "
            "interval is wide. The crossing's interval draws on all of them."
        )
        yield _drawn("The values that were tried", caption, plots["searches"])


def _measure_sections(
    cells: Cells, measures: list[Measure], plots: dict[str, Plot]
) -> Iterator[_Section]:
    """One chart for each measure: lines, or a map where there are too few colours for them."""
    ending = "_map" if len(cells.choices(cells.hue)) > len(COLOURS) else ""
    charted: list[Measure] = []
    for measure in measures:
        heading = capitalised(measure.label)
        if reason := _nothing_to_show(cells, measure, charted):
            yield _Section(heading, f"{measure.meaning} {reason}", [])
        else:
            charted.append(measure)
            yield _drawn(heading, _caption(cells, measure), plots[measure.name + ending])


def _caption(cells: Cells, measure: Measure) -> str:
    sentences = [measure.meaning]
    if measure.has_own_level and len(levels(cells.table)) > 1:
        sentences.append("The cells reach different levels, and a lower level is reached sooner.")
    if measure.has_own_level and (late_start := answers.late_start(cells.sweep)):
        sentences.append(late_start)
    if measure.bound and cells.table["censored"].sum():
        sentences.append("A run that did not converge is censored: it counts as needing more.")
    return " ".join(sentences)


def _nothing_to_show(cells: Cells, measure: Measure, charted: list[Measure]) -> str | None:
    """Why a chart of a measure would add nothing, or None if it would."""
    table = cells.table
    values = table[measure.name].drop_nulls()
    if values.is_empty():
        return "It is censored in every cell."
    if values.n_unique() == 1:
        words = f"It is {amount(measure, values[0])} {measure.unit}".rstrip()
        if len(table) > 1:
            words += " in every cell" if len(values) == len(table) else " wherever it is known"
        if measure.has_own_level and (reached := levels(table.drop_nulls(measure.name))):
            words += f", to a level of {' or '.join(sorted(reached))}"
        return f"{words}."
    for earlier in charted:
        pair = numbers(table, earlier.name), numbers(table, measure.name)
        is_alike = np.allclose(*pair, rtol=0, atol=_SAME_SHARE, equal_nan=True)
        if is_alike and earlier.is_share and measure.is_share:
            return f"In every cell it is within half a point of the {earlier.label}."
    return None


def _time_sections(cells: Cells, plots: dict[str, Plot]) -> Iterator[_Section]:
    if "converged_by" in plots:
        heading, times = "Convergence over time", cells.runs["converged_at"].drop_nulls()
        if times.is_empty():
            yield _Section(heading, "No run converged.", [])
        elif times.n_unique() == 1:
            yield _Section(heading, "All runs that converged did so at the same time.", [])
        else:
            done = "whose wait is over" if cells.sweep.terms else "that have converged"
            caption = f"The share of runs {done} by each time, with a 95% band."
            yield _drawn(heading, caption, plots["converged_by"])
    if "curves" in plots:
        caption = "The mean share of agents that are active, with a 95% band."
        if not cells.sweep.terms:
            caption += " A line ends where a run does that has not settled."
        yield _drawn("Activation over time", caption, plots["curves"])


def _labels(sweep: Sweep, row: Cell) -> dict[str, str]:
    return {name: shortened(spoken(row[name]), 60) for name in sweep.grid}


def _derived(value: object) -> str:
    return "" if value is None else shortened(spoken(value), 60)


def _entry(cell: Cell, measure: Measure) -> _Entry:
    value, low, high, least = (
        None if cell.get(column) is None else amount(measure, cell[column])
        for column in (measure.name + end for end in ("", "_low", "_high", AT_LEAST))
    )
    details = []
    if value is None and least is not None:
        details.append(f"at least {least}")
    elif low is not None:
        details.append(f"{low} or more" if high is None else f"{low.rstrip('%')} to {high}")
    if measure.has_own_level and value is not None and cell["level"]:
        details.append(f"level {percent(cell['level'], 0)}")
    if measure.predicted and cell[measure.predicted] is not None:
        details.append(f"theory {amount(measure, cell[measure.predicted])}")
    return _Entry(value or ("none" if least is None else "censored"), details)


def _split(measures: list[Measure], most: int) -> list[list[Measure]]:
    """Into as few tables as have room for them, of about equal width."""
    count = math.ceil(len(measures) / most)
    return [
        measures[part * len(measures) // count : (part + 1) * len(measures) // count]
        for part in range(count)
    ]
