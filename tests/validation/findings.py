"""Run the studies of docs/findings.md, print their tables and draw their figures.

python -m tests.validation.findings [FOLDER]
"""

import sys
import tempfile
from pathlib import Path

from PIL import Image

from sds_actors import figures, sweep
from sds_actors.view.terminal.sweep import summary_table

ROOT = Path(__file__).parents[2]
FIGURES = {
    "asynchrony": "median_time",
    "collapse": "converged_map",
    "timeouts": "converged",
    "links": "median_time_map",
}


def main(folder):
    for study, name in FIGURES.items():
        result = sweep(ROOT / "examples" / "studies" / f"{study}.toml", Path(folder, study))
        print(summary_table(result), end="\n\n")
        picture = ROOT / "docs" / "figures" / f"{study}.png"
        figures(result)[name].savefig(picture, dpi=100)
        with Image.open(picture) as drawn:
            drawn.convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE).save(picture)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1] if sys.argv[1:] else scratch)
