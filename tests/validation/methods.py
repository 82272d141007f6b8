"""Write the tables of docs/methods.md anew: python -m tests.validation.methods [TABLE ...]"""

import math
import sys
from pathlib import Path

import numpy as np

from sds_actors.study import measures
from sds_actors.study.sweep_tables import final_plateau
from tests.validation import medians, stopping
from tests.validation.findings import with_table

PAGE = Path(__file__).parents[2] / "docs" / "methods.md"
PAIRINGS = {
    "alike": "alike",
    "alike, most pairs tie": "alike, and 90% of the pairs tie",
    "coarse": "alike, and takes few values",
    "slower, unrelated": "1.6 times as slow, and unrelated",
    "slower, most pairs tie": "slower, and 62% of the pairs tie",
    "slower in every pair": "1.2 times as slow in every pair",
}
RUNS = (10, 20, 100)


def compared_medians(studies=1000):
    rng = np.random.default_rng(1)
    yield "The second cell is", "20 runs", "100 runs", "20, with the limit", "100, with the limit"
    cases = [(runs, limit) for limit in (math.inf, 110) for runs in (20, 100)]
    for shape, words in PAIRINGS.items():
        found = (medians.figures(shape, runs, limit, studies, rng) for runs, limit in cases)
        yield words, *(f"{covered:.0%}, {called:.0%}" for covered, called in found)


def coverage(studies=400):
    rng, rows = np.random.default_rng(1), stopping.populations()
    cells = [measures.read(each, measures.of_study(stopping.OWN, False)) for each in rows]
    curves = [[(row.curve, final_plateau(row)) for row in each if row.curve] for each in rows]
    chances = np.linspace(0.001, 0.5, 500)
    shares = {
        "a share with `precision`, at any true chance": (
            stopping.share_coverage(reach, chances).min() for reach in (0.03, 0.05, 0.1)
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


TABLES = {"medians": compared_medians, "coverage": coverage}


def main(names):
    for name in names:
        head, *rows = (f"| {' | '.join(row)} |" for row in TABLES[name]())
        lines = [head, "|---" * head.count(" |") + "|", *rows, ""]
        PAGE.write_text(with_table(PAGE.read_text("utf-8"), name, lines), "utf-8")


if __name__ == "__main__":
    main(sys.argv[1:] or TABLES)
