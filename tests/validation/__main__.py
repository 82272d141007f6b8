# ruff: noqa: RUF001 (the letters of the formulas)
"""Write docs/validation.md anew: python -m tests.validation"""

import inspect
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from tests.validation import SECTIONS

PAGE = Path(__file__).parents[2] / "docs" / "validation.md"
OPENING = """\
# Validation

Known results of SDS beside what sds-actors measures. `python -m tests.validation` writes this page
from seeded runs on the compiled engine, and the tests run a subset, on the actors too.

The best mapping passes a test with chance α, and every other with chance β. `a` is activation and
`c` the share of agents active on the best mapping. Unless stated, a plateau is the mean over 200
units of time of 1,000 agents in a space of 10¹² mappings, a quarter of them starting on the best,
and may be off by 0.015. A mean time or a count may be off by 3.3 standard errors.

*Published* results are as given in A. O. Martin's PhD thesis (Goldsmiths, 2020, DOI
10.25602/GOLD.00030140), which credits Nasuto and Bishop, Myatt, and De Meyer; the papers themselves
were not consulted. *Derived* means derived for this project and checked by a separate simulation.
"""


def measure(section):
    return list(section(full=True))


def describe(section, figures):
    yield f"\n## {inspect.getdoc(section)}\n"
    yield "| Figure | Expected | Measured | Allowed gap | Agrees |"
    yield "|---|--:|--:|--:|---|"
    for figure in figures:
        yield f"| {' | '.join(figure.cells())} |"


def main():
    with ProcessPoolExecutor() as pool:
        slowest_first = SECTIONS[::-1]
        measured = dict(zip(slowest_first, pool.map(measure, slowest_first), strict=True))
    lines = [line for section in SECTIONS for line in describe(section, measured[section])]
    PAGE.write_text(OPENING + "\n".join(lines) + "\n", encoding="utf-8")
    misses = [each for figures in measured.values() for each in figures if not each.agrees]
    for miss in misses:
        print(miss, file=sys.stderr)
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
