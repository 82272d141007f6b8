"""Write the tables of docs/results/statistics.md: python -m tests.validation.methods [TABLE ...]"""

import sys
from pathlib import Path

import numpy as np

from sds_actors.study import measures
from sds_actors.study.series import series_of
from tests.validation import intervals, stopping
from tests.validation.findings import with_table

PAGE = Path(__file__).parents[2] / "docs" / "results" / "statistics.md"
RUNS = (10, 20, 100)


def ratios(studies=2000):
    rng, sizes = np.random.default_rng(1), (20, 50, 100)
    yield "The second cell is", *(f"{runs} runs" for runs in sizes)
    for shape in intervals.PAIRINGS:
        found = (intervals.ratio_figures(shape, runs, studies, rng) for runs in sizes)
        yield shape, *(f"{covered:.0%}, {called:.0%}" for covered, called in found)


def coverage(studies=400):
    rng, rows = np.random.default_rng(1), stopping.populations()
    cells = [
        series_of(each, measures.of_study(stopping.OWN, False, stopping.TERMS)) for each in rows
    ]
    curves = [[(row.curve, None) for row in each if row.curve] for each in rows]
    chances = np.linspace(0.001, 0.5, 500)
    shares = {
        "a share with `precision`, at any true chance": (
            stopping.share_coverage(reach, chances).min() for reach in (0.03, 0.05, 0.1)
        ),
        "`level`, where any share of the runs has nothing, with 10 to 100 runs": (
            intervals.level_coverage(failing, runs, 5 * studies, rng)
            for runs in RUNS
            for failing in intervals.FAILING
        ),
        "a difference in `level`, likewise": (
            intervals.level_difference_coverage(failing, runs, 5 * studies, rng)
            for runs in RUNS
            for failing in intervals.FAILING
        ),
        "any measure of the real runs, with `precision`": (
            stopping.precision_coverage(cell, name, studies, rng)
            for name in stopping.REACHES
            for cell in cells
        ),
        "all of a study's differences together, with 10 to 100 runs": (
            stopping.difference_coverage(cells, runs, studies, rng) for runs in RUNS
        ),
        "the same, between two or four equal variants": (
            1 - stopping.false_differences(cell, values, runs, studies, rng)
            for runs in RUNS
            for cell in cells
            for values in (2, 4)
        ),
        "a curve's band at its worst time, with 10 to 100 runs": (
            stopping.band_coverage(each, runs, studies // 4, rng)
            for runs in RUNS
            for each in curves
        ),
        "a boundary": (
            stopping.boundary_coverage(shape, studies // 4, rng) for shape in stopping.SHAPES
        ),
    }
    yield "Answer", "Covers the truth"
    for answer, found in shares.items():
        yield answer, f"{min(found):.0%}"


TABLES = {"ratios": ratios, "coverage": coverage}


def main(names):
    for name in names:
        head, *rows = (f"| {' | '.join(row)} |" for row in TABLES[name]())
        lines = [head, "|---" * head.count(" |") + "|", *rows, ""]
        PAGE.write_text(with_table(PAGE.read_text("utf-8"), name, lines), "utf-8")


if __name__ == "__main__":
    main(sys.argv[1:] or TABLES)
