"""Write the tables of docs/results/validation.md anew: python -m tests.validation [TABLE ...]"""

import sys

from tests.validation import PAGE, SECTIONS
from tests.validation.figures import table
from tests.validation.findings import with_table


def main(names):
    misses = []
    for name in names:
        figures = list(SECTIONS[name](full=True))
        PAGE.write_text(with_table(PAGE.read_text("utf-8"), name, table(figures)), "utf-8")
        misses += [figure.line() for figure in figures if not figure.agrees]
    return "\n".join(misses) or 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or SECTIONS))
