"""Run the studies of docs/findings.md, write their tables into it, and draw their figures.

python -m tests.validation.findings [NAME ...]

To add a finding: write examples/studies/NAME.toml, list it in FINDINGS, and give its section of the
page the lines `<!-- table NAME -->` and `<!-- end -->`.
"""

import re
import sys
import tempfile
import tomllib
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from sds_actors import Study, figures, simulate, sweep

ROOT = Path(__file__).parents[2]
PAGE = ROOT / "docs" / "findings.md"
STUDIES = ROOT / "examples" / "studies"
FORMS = {"median_time": ".6g", "plateau": ".3f", "cluster": ".3f"}
FORMS |= {"messages_per_decision": ",.0f", "median_decision": ".1f"}


def estimate(cell, measure):
    """A value with its interval."""
    value, low, high = (
        ""
        if cell[measure + end] is None
        else format(cell[measure + end], FORMS.get(measure, ".0%"))
        for end in ("", "_low", "_high")
    )
    if not value:
        return "censored" if measure in ("median_time", "messages_per_decision") else ""
    interval = f"{low.rstrip('%')} to {high.rstrip('%')}" if high else f"{low} or more"
    return f"{value} ({interval})" if low else value


def pivot(down, across, *measures, show=estimate):
    """A table for each measure, with the values of one setting down and of another across."""

    def lines(result):
        cells = {(cell[down], cell[across]): cell for cell in result.summary.to_dicts()}
        columns = result.grid[across]
        for measure in measures:
            yield f"`{measure}` by `{down}` (down) and `{across}` (across):\n"
            yield f"| | {' | '.join(map(str, columns))} |"
            yield "|---" * (1 + len(columns)) + "|"
            for row in result.grid[down]:
                texts = (show(cells[row, column], measure) for column in columns)
                yield f"| {row} | {' | '.join(texts)} |"
            yield ""

    return lines


def beside_theory(cell, measure):
    predicted = cell["predicted_cluster"]
    return f"{cell[measure]:.0%}" + (f" [{predicted:.2f}]" if predicted else "")


def turning_points(result):
    scores, background = (result.scenario["problem"][key] for key in ("scores", "background"))
    yield "| Score of the liars' mapping | Share of liars at which half of the runs are wrong |"
    yield "|---|---|"
    for cell in result.boundary.to_dicts():
        score = [*scores, background][cell["protocol.variant.mapping"]]
        yield "| {} | {value:.1%} ({value_low:.1%} to {value_high:.1%}) |".format(score, **cell)
    yield ""


class Finding(NamedTuple):
    figure: str | None  # its name in `figures(sweep)`
    table: Callable  # from the sweep to lines of Markdown


FINDINGS = {
    "asynchrony": Finding(
        "median_time", pivot("protocol.relate", "clock.kind", "median_time", "plateau")
    ),
    "lifetime": Finding(None, pivot("agents", "clock.kind", "converged")),
    "collapse": Finding(
        "converged_map", pivot("network.loss", "network.latency", "converged", show=beside_theory)
    ),
    "timeouts": Finding(
        "converged",
        pivot("network.loss", "protocol.on_timeout", "converged", "median_time", "cluster"),
    ),
    "links": Finding(
        "median_time_map",
        pivot("network.links.up", "network.topology.degree", "converged", "median_time"),
    ),
    "robots": Finding(
        None,
        pivot(
            "network.topology.range", "network.topology.speed", "median_time", "agreement", "right"
        ),
    ),
    "hubs": Finding(None, pivot("network.service.time", "network.topology", "median_time")),
    "recruitment": Finding(
        "converged", pivot("network.loss", "protocol.variant", "converged", "messages_per_decision")
    ),
    "quorum": Finding(
        None, pivot("protocol.variant.threshold", "case", "right", "agreement", "median_decision")
    ),
    "liars": Finding(None, turning_points),
}


def with_table(page, name, lines):
    start, end = f"<!-- table {name} -->\n", "<!-- end -->"
    place = re.compile(f"{re.escape(start)}.*?{end}", re.DOTALL)
    page, found = place.subn(lambda _: "\n".join([start, *lines, end]), page)
    if found != 1:
        raise LookupError(f"The page has {found} places for the table {name}, and needs one.")
    return page


def stamp(name):
    """A table is stale once its study has changed, or how its last cell starts or is judged."""
    file = STUDIES / f"{name}.toml"
    study = Study.load(file)
    *_, last = study.choices()
    run = simulate(study.cell(last), on_sample=lambda sample: sample.time >= 5)
    halt = run.scenario.halt
    limits = [round(each or 0, 3) for each in (halt.threshold, halt.hold, halt.max_time)]
    basis = tomllib.loads(file.read_text("utf-8")), run.fingerprint, limits
    return f"<!-- {zlib.crc32(repr(basis).encode()):08x} -->"


def draw(figure, picture):
    figure.savefig(picture, dpi=100)
    with Image.open(picture) as drawn:
        drawn.convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE).save(picture)


def main(names):
    for name in names:
        figure, table = FINDINGS[name]
        study = Study.load(STUDIES / f"{name}.toml")
        with tempfile.TemporaryDirectory() as folder:
            result = sweep(study, folder)
        lines = [stamp(name), "", *table(result)]
        PAGE.write_text(with_table(PAGE.read_text("utf-8"), name, lines), "utf-8")
        if figure:
            draw(figures(result)[figure], ROOT / "docs" / "figures" / f"{name}.png")


if __name__ == "__main__":
    main(sys.argv[1:] or FINDINGS)
