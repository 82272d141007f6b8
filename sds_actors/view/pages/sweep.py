"""A sweep as a report."""

from itertools import combinations

import numpy as np

from sds_actors.view import answers
from sds_actors.view.charts.cells import PANELS, Cell, Cells, is_share, spoken
from sds_actors.view.charts.style import COLOURS, WIDE
from sds_actors.view.charts.sweep import sweep_charts
from sds_actors.view.pages import page
from sds_actors.view.words import shortened

_ROWS = 400


def sweep_page(cells: Cells) -> str:
    sweep, measures = cells.sweep, cells.measures
    rows = sweep.cells.head(_ROWS).to_dicts()
    crossings, compared = (
        [] if each is None else each.head(_ROWS).to_dicts()
        for each in (sweep.boundary, sweep.comparisons)
    )
    grid = {name: ", ".join(map(spoken, values)) for name, values in sweep.grid.items()}

    # A measure gets one chart: curves, or a map where they cannot show every cell.
    repeats, is_mapped = _repeats(cells), len(cells.values(cells.series)) > len(COLOURS)
    left_out = {*repeats, *(f"{each}_map" for each in repeats)}
    left_out |= {each if is_mapped else f"{each}_map" for each in measures}

    def labels(row: Cell) -> list[str]:
        return [shortened(spoken(row[name]), 60) for name in sweep.grid]

    return page.render(
        "sweep.html",
        title=f"A sweep over {_listed(list(sweep.grid))}" if sweep.grid else "A sweep",
        source=sweep.folder.absolute().name,
        sweep=sweep,
        cells=cells,
        converged=sweep.done - sweep.errors - sweep.summary["censored"].sum(),
        images=page.images(sweep_charts(cells, WIDE, left_out)),
        repeats=repeats,
        most_panels=PANELS,
        most_series=len(COLOURS),
        has_theory=bool(sweep.summary["predicted_plateau"].count()),
        notes=answers.precision_notes(sweep),
        crossings=[(labels(row), answers.crossing(sweep, row)) for row in crossings],
        compared=compared,
        rows=[
            (
                labels(row),
                row,
                [_estimate(row, measure) for measure in measures],
            )
            for row in rows
        ],
        settings=page.settings_tables(
            {"grid": grid, "questions": sweep.questions} | sweep.scenario | {"seed": sweep.seed}
        ),
    )


def _repeats(cells: Cells) -> dict[str, str]:
    """The shares whose chart would look like that of an earlier one."""
    values = {each: cells.frame[each].to_numpy() for each in filter(is_share, cells.measures)}
    return {
        later: earlier
        for earlier, later in reversed(list(combinations(values, 2)))
        if np.allclose(values[earlier], values[later], rtol=0, atol=0.005, equal_nan=True)
    }


def _listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _estimate(cell: Cell, measure: str) -> tuple[str, str]:
    """The value and its interval."""
    form = {"plateau": ".1%", "cluster": ".1%"}.get(measure, ".0%")
    shown = f"{{:{form}}}".format if is_share(measure) else answers.figure
    value, low, high = (
        "" if cell[measure + end] is None else shown(cell[measure + end])
        for end in ("", "_low", "_high")
    )
    if measure == "median_time" and not value and cell["censored"]:
        value = "censored"
    return value, f"{low.rstrip('%')} to {high}" if high else f"{low} or more" * bool(low)
