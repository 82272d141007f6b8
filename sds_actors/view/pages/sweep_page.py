"""A sweep as a report: the answer, its curves, a few more charts, and a table of cells."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from sds_actors.study import Sweep
from sds_actors.study.measures import Measure
from sds_actors.view import answers
from sds_actors.view.answers import Cell, amount, spoken
from sds_actors.view.charts.cells import (
    AT_LEAST,
    Cells,
    Choice,
    Estimates,
    compared_setting,
    is_numeric,
    numbers,
)
from sds_actors.view.charts.panels import levels, setting_title
from sds_actors.view.charts.style import COLOURS, COLUMN
from sds_actors.view.charts.sweep_charts import Plot, plots_of, sweep_plots
from sds_actors.view.pages import page
from sds_actors.view.pages.headline import headline
from sds_actors.view.words import capitalised, counted, percent, shortened

_MOST_ROWS = 400  # of a table
_MOST_ERRORS = 10  # different texts
_MOST_COLUMNS = 8  # that fit across a sheet of A4
_SAME_SHARE = 0.005


class _Section(NamedTuple):
    """A chart, with an image for each panel. One that is left out has none, and says why."""

    heading: str
    caption: str
    images: list[str]
    legend: str | None = None
    panels: int = 0
    columns: int = 1  # of panels, on a wide screen


class _Entry(NamedTuple):
    """An estimate in the table of cells, with lines of small print below it."""

    value: str
    details: list[str]


def sweep_page(sweep: Sweep) -> str:
    cells = Cells(sweep)
    plots = sweep_plots(cells)
    # Under a halting rule, each cell's level stands with the times that depend on it.
    measures = [measure for measure in cells.measures if sweep.terms or measure.name != "level"]
    sections = list(_measure_sections(cells, measures, plots))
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
        failures=_failures(sweep),
        leading=[*_boundary_sections(sweep, plots), *_over_time(cells, plots)],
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


def _failures(sweep: Sweep) -> list[tuple[str, int, str]]:
    """The commonest errors: each one's text, how many runs it ended, and in which cells."""
    failed = sweep.runs.drop_nulls("error").partition_by("error")
    keys = pl.col(*sweep.grid, "error")
    return [
        (
            runs["error"][0],
            len(runs),
            answers.among(sweep, runs.select(keys).unique(maintain_order=True).to_dicts()),
        )
        for runs in sorted(failed, key=len, reverse=True)[:_MOST_ERRORS]
    ]


def _columns(panels: list[Choice]) -> int:
    """How many stand abreast. Where it can, a column keeps one value of their last setting."""
    if len(panels) == 1:
        return 1
    last = [list(panel.values())[-1] for panel in panels]
    if isinstance(last[0], list) or len(panels) in (2, 4):  # a batch needs room for its legend
        return 2
    return 4 if len(set(last)) in (2, 4) and len(panels) > 6 else 3


def _drawn(heading: str, caption: str, plot: Plot) -> _Section:
    columns = _columns(plot.panels)
    figures, legend = plot.pieces(min(max(2 * COLUMN / columns, 2.6), COLUMN))
    images = [page.address(figure) for figure in figures]
    return _Section(
        heading,
        caption,
        images,
        page.address(legend) if legend else None,
        len(plot.panels),
        columns,
    )


def _boundary_sections(sweep: Sweep, plots: dict[str, Plot]) -> Iterator[_Section]:
    if "boundary" in plots:
        yield _drawn("The crossing in each cell", "Bars are 95% intervals.", plots["boundary"])
    if "searches" in plots:
        caption = (
            f"{answers.boundary_measure(sweep).meaning} Each value has only a few runs, so its own "
            "interval is wide. The crossing's interval draws on all of them."
        )
        yield _drawn("The values that were tried", caption, plots["searches"])


def _over_time(cells: Cells, plots: dict[str, Plot]) -> Iterator[_Section]:
    """The one chart that best shows the course of the runs.

    Without terms the best's share is not kept, and a run that is not left to settle ends its
    cell's curve when it halts. So a study of such runs shows when they converged.
    """
    has_times = "converged_by" in plots and cells.runs["converged_at"].drop_nulls().n_unique() > 1
    if "best" in plots:
        whose = "largest cluster" if answers.stands_in(cells.sweep) else "best"
        caption = f"The mean share of the swarm that the {whose} holds, with a 95% band."
        yield _drawn(f"The {whose}'s share over time", caption, plots["best"])
    elif has_times and not ("largest" in plots and "plateau" in plots):
        caption = "The share of runs that have converged by each time, with a 95% band."
        yield _drawn("Convergence over time", caption, plots["converged_by"])
    elif "largest" in plots:
        caption = (
            "The mean share of the swarm in the largest cluster, which need not be on the best "
            "match, with a 95% band. A line ends where a run does that has not settled."
        )
        yield _drawn("The largest cluster's share over time", caption, plots["largest"])


def _measure_sections(
    cells: Cells, measures: list[Measure], plots: dict[str, Plot]
) -> Iterator[_Section]:
    """A chart for each main measure: lines, or a map where there are too few colours for them."""
    values = cells.grid[cells.hue] if cells.hue else []
    ending = "_map" if is_numeric(values) and len(values) > len(COLOURS) else ""
    charted: list[Measure] = []
    for measure in measures:
        if not (measure.heading and measure.is_compared):  # the table is enough
            continue
        heading = capitalised(measure.label)
        if reason := _nothing_to_show(cells, measure, charted):
            yield _Section(heading, f"{measure.meaning} {reason}", [])
            continue
        charted.append(measure)
        if measure.name == "right" and (section := _speed_against_accuracy(cells, measure)):
            yield section
        else:
            yield _drawn(heading, _caption(cells, measure), plots[measure.name + ending])


def _speed_against_accuracy(cells: Cells, right: Measure) -> _Section | None:
    """It stands for the chart of `right`, if compared cells differ in both."""
    compared, timed = compared_setting(cells.sweep), cells.table.drop_nulls("median_time")
    if not compared or min(timed[name].n_unique() for name in ("median_time", right.name)) < 2:
        return None
    against_time = Cells(cells.sweep, x="median_time")
    caption = (
        f"{right.meaning} Higher and further left is better. A cell in which too many runs were "
        "censored to give a median time stands in the strip."
    )
    plot = plots_of(against_time, right)[right.name]
    return _drawn("Speed against accuracy", caption, plot)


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
        censored = int(Estimates.of(table, measure.name).is_censored.sum())
        return f"{words}, and censored in {counted(censored, 'cell')}." if censored else f"{words}."
    for earlier in charted:
        pair = numbers(table, earlier.name), numbers(table, measure.name)
        is_alike = np.allclose(*pair, rtol=0, atol=_SAME_SHARE, equal_nan=True)
        if is_alike and earlier.is_share and measure.is_share:
            return f"In every cell it is within half a point of the {earlier.label}."
    return None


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
