"""Run the studies of docs/results/findings.md, write their tables into it, and draw their figures.

python -m tests.validation.findings [--keep FOLDER] [--workers N] [NAME ...]

With `--keep`, each sweep stays in FOLDER/NAME, so a second call makes only the runs that it lacks.

To add a finding: write examples/studies/NAME.toml, list it in SWEEPS, and give its section of the
page the lines `<!-- table NAME -->` and `<!-- end -->`. State its terms, and try a second size of
swarm and a second match. After any new table, reread its section and the top of the page, whose
sentences quote the tables.
"""

import argparse
import re
import tempfile
import tomllib
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from sds_actors import Study, figures, simulate, sweep
from tests.validation.findings_tables import (
    beside_theory,
    message_rates,
    pivot,
    rare_chances,
    several,
    time_ratios,
    tipping_points,
)

ROOT = Path(__file__).parents[2]
PAGE = ROOT / "docs" / "results" / "findings.md"
STUDIES = ROOT / "examples" / "studies"


def chart(name, **options):
    """The figure of that name among `figures(sweep, **options)`."""
    return lambda result: figures(result, width=9, **options)[name]


class Finding(NamedTuple):
    table: Callable  # from the sweep to lines of Markdown
    figure: Callable | None = None  # from the sweep to a figure
    study: str | None = None  # the name of its file, if that is not its own name
    changes: dict | None = None  # to that file's settings


LOSS, SCORES, VARIANT = "network.loss", "problem.scores", "protocol.variant"
GRAPH, POLICY = "network.topology", "protocol.on_timeout"
SWARMS = [SCORES, "agents"]
TWO_MATCHES = {"case": ["500 agents, match 0.8", "match 0.7"]}
SWEEPS = {
    "rivals": Finding(
        several(
            pivot([*SWARMS, LOSS], "case", "right", "level"),
            message_rates([SCORES, LOSS], "case"),
        )
    ),
    "zealots": Finding(
        tipping_points(["start.share", *SWARMS], "case", "zealots"),
        chart("boundary", x="case", hue="start.share", panels=SCORES, where={"agents": 400}),
    ),
    "zealots-later": Finding(
        tipping_points(SWARMS, "case", "zealots"),
        study="zealots",
        changes={
            "sweep.deadline": 3000,
            "sweep.grid.agents": [100],
            'sweep.grid."start.share"': [1],
        },
    ),
    "asynchrony": Finding(time_ratios(SWARMS, "clock.kind")),
    "lifetime": Finding(pivot(SWARMS, "clock.kind", "converged")),
    "survival": Finding(rare_chances([LOSS, "clock.kind"], "agents")),
    "collapse": Finding(
        pivot(["case", LOSS, VARIANT], "network.latency", "level", show=beside_theory),
        chart("level", x="network.latency", hue=VARIANT, where=TWO_MATCHES | {LOSS: 0}),
    ),
    "timeouts": Finding(pivot(["case", POLICY], LOSS, "level")),
    "recruitment": Finding(
        several(
            pivot(["case", LOSS], VARIANT, "level"),
            pivot(["case"], VARIANT, "messages_per_decision", where={LOSS: 0}),
        )
    ),
    "links": Finding(
        pivot(["case", f"{GRAPH}.degree"], "network.links.up", "level"),
        chart("level", x="network.links.up", hue=f"{GRAPH}.degree", where=TWO_MATCHES),
    ),
    "hubs": Finding(time_ratios(["case", "network.service.time", "protocol.timeout"], GRAPH)),
    "attacks": Finding(pivot([*SWARMS, GRAPH], "case", "level")),
    "liars": Finding(tipping_points(["case"], f"{VARIANT}.mapping", "liars")),
    "quorum": Finding(pivot(["case"], f"{VARIANT}.threshold", "right", "median_decision")),
    "robots": Finding(pivot(["case", f"{GRAPH}.range"], f"{GRAPH}.speed", "agreement")),
}


def with_table(page, name, lines):
    start, end = f"<!-- table {name} -->\n", "<!-- end -->"
    place = re.compile(f"{re.escape(start)}.*?{end}", re.DOTALL)
    page, found = place.subn(lambda _: "\n".join([start, *lines, end]), page)
    if found != 1:
        raise LookupError(f"The page has {found} places for the table {name}, and needs one.")
    return page


def file_of(name):
    return STUDIES / f"{SWEEPS[name].study or name}.toml"


def study_of(name):
    return Study.load(file_of(name), SWEEPS[name].changes or {})


def stamp(name):
    """A digest of a study's settings, and of how its last cell starts. It is quick to take."""
    study = study_of(name)
    *_, last = study.choices()
    cell = study.cell(last, sum(study.boundary.between) / 2 if study.boundary else None)
    run = simulate(cell, engine="python", on_sample=lambda sample: sample.time >= 3)
    basis = tomllib.loads(file_of(name).read_text("utf-8")), SWEEPS[name].changes, run.fingerprint
    return f"<!-- {zlib.crc32(repr(basis).encode()):08x} -->"


def write_sweep(name, result):
    finding = SWEEPS[name]
    lines = [stamp(name), "", *finding.table(result)]
    PAGE.write_text(with_table(PAGE.read_text("utf-8"), name, lines), "utf-8")
    if finding.figure:
        picture = PAGE.parent / "figures" / f"{name}.png"
        finding.figure(result).savefig(picture, dpi=100)
        with Image.open(picture) as drawn:
            drawn.convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE).save(picture)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("names", nargs="*", default=SWEEPS)
    parser.add_argument("--keep", type=Path)
    parser.add_argument("--workers", type=int)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in given.names:
            folder = (given.keep or Path(scratch)) / name
            write_sweep(name, sweep(study_of(name), folder, workers=given.workers))


if __name__ == "__main__":
    main()
