"""Time the product, and write the tables into the manual.

python -m tests.benchmarks [SECTION ...]

A section is a function that is given an empty folder, and yields a table's heading and its rows.
"""

import os
import platform
import re
import sys
import tempfile
import time
from importlib.metadata import version
from pathlib import Path

from sds_actors import __version__
from tests.benchmarks.beside import headline, others, variants
from tests.benchmarks.costs import cores, features, logs, scale
from tests.benchmarks.growth import growth
from tests.benchmarks.moving import movement
from tests.benchmarks.studies import sweeps
from tests.benchmarks.viewing import viewing
from tests.benchmarks.waits import commands, contacts, live
from tests.validation.findings import ROOT, with_table

STAMP = f"<!-- {__version__} -->"  # each release measures its tables anew


def machine(folder):
    """It comes first, so that the load is that of other programs."""
    (processor, *_) = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or ["?"]
    software = platform.python_version(), version("numba"), version("numpy")
    yield "Processor", "Cores", "Load at the start", "Python", "numba", "NumPy"
    yield processor, str(os.cpu_count()), f"{os.getloadavg()[0]:.1f}", *software


SECTIONS = {
    "machine": machine,
    "commands": commands,
    "sweeps": sweeps,
    "headline": headline,
    "others": others,
    "variants": variants,
    "features": features,
    "movement": movement,
    "scale": scale,
    "cores": cores,
    "live": live,
    "logs": logs,
    "viewing": viewing,
    "contacts": contacts,
    "growth": growth,
}


def pages(name):
    """Those that show a section's table."""
    manual = ROOT / "docs" / "results" / "performance.md"
    return [manual, ROOT / "README.md"] if name == "headline" else [manual]


def main(names):
    if unknown := set(names) - set(SECTIONS):
        sys.exit(f"There is no section {min(unknown)}. There are {', '.join(SECTIONS)}.")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    for name in names or SECTIONS:
        start, spent = time.perf_counter(), sum(os.times()[:4])
        with tempfile.TemporaryDirectory() as folder:
            head, *rows = (f"| {' | '.join(row)} |" for row in SECTIONS[name](Path(folder)))
        rows = [re.sub(r"(?<=\d)x\b", "\N{MULTIPLICATION SIGN}", row) for row in rows]
        table = [head, "|---" * head.count(" |") + "|", *rows, ""]
        took = f"{time.perf_counter() - start:.0f} s, {sum(os.times()[:4]) - spent:.0f} s of CPU"
        print(f"{name} ({took})", "", *table, sep="\n", flush=True)
        for page in pages(name):
            page.write_text(with_table(page.read_text("utf-8"), name, [STAMP, "", *table]), "utf-8")


if __name__ == "__main__":
    main(sys.argv[1:])
