"""Run the studies of docs/results/findings.md, write their tables into it, and draw their figures.

python -m tests.validation.findings [NAME ...]

To add a finding: write examples/studies/NAME.toml, list it in SWEEPS, and give its section of the
page the lines `<!-- table NAME -->` and `<!-- end -->`. After any new table, reread its section
and the top of the page, whose sentences quote the tables.
"""

import re
import sys
import tempfile
import tomllib
import zlib
from collections.abc import Callable
from functools import cache
from itertools import product
from pathlib import Path
from typing import NamedTuple

import trio
from PIL import Image

from examples.studies import crashes
from sds_actors import Scenario, Study, figures, simulate, sweep

ROOT = Path(__file__).parents[2]
PAGE = ROOT / "docs" / "results" / "findings.md"
STUDIES = ROOT / "examples" / "studies"
FORMS = {"median_time": ".6g", "plateau": ".3f"}
FORMS |= {"messages_per_decision": ",.0f", "median_decision": ".1f"}
UNTIL_A_LEVEL = ("median_time", "messages_per_decision")


def estimate(cell, measure):
    """A value with its interval."""
    value, low, high = (
        ""
        if cell[measure + end] is None
        else format(cell[measure + end], FORMS.get(measure, ".0%"))
        for end in ("", "_low", "_high")
    )
    if not value:
        return "censored" if measure in UNTIL_A_LEVEL else ""
    interval = f"{low.rstrip('%')} to {high.rstrip('%')}" if high else f"{low} or more"
    return f"{value} ({interval})" if low else value


def pivot(down, across, *measures, show=estimate):
    """A table for each measure, with the settings in the list `down` down, and one across.

    A time comes with its level: in the heading if all cells have the same, or else in each cell.
    """

    def lines(result):
        cells = result.summary.rows_by_key(
            [*down, across], named=True, include_key=True, unique=True
        )
        levels = {f"{level:.0%}" for level in result.summary["level"].drop_nulls()}
        columns = result.grid[across]
        for measure in measures:
            heading = f"`{measure}` by `{across}`"
            if measure in UNTIL_A_LEVEL and len(levels) == 1:
                heading += f", to a level of {min(levels)}"
            yield f"{heading}:\n"
            yield table_row(*(f"`{setting}`" for setting in down), *columns)
            yield "|---" * (len(down) + len(columns)) + "|"
            for row in product(*(result.grid[setting] for setting in down)):
                texts = []
                for cell in (cells[*row, column] for column in columns):
                    texts.append(show(cell, measure))
                    if measure in UNTIL_A_LEVEL and len(levels) > 1 and cell[measure] is not None:
                        texts[-1] += f" at {cell['level']:.0%}"
                yield table_row(*row, *texts)
            yield ""

    return lines


def table_row(*texts):
    return f"| {' | '.join(map(str, texts))} |"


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


def chart(name, **options):
    """The figure of that name among `figures(sweep, **options)`."""
    return lambda result: figures(result, **options)[name]


class Finding(NamedTuple):
    table: Callable  # from the sweep to lines of Markdown
    figure: Callable | None = None  # from the sweep to a figure


LOSS, SPEED = "network.loss", "network.topology.speed"
ZEALOTS = "protocol.variant.zealot.share"
SWEEPS = {
    "rivals": Finding(
        pivot([ZEALOTS, SPEED, LOSS], "case", "right", "median_time", "cluster"),
        chart("right", x="median_time", y="right", hue="case", panels=[ZEALOTS, SPEED], width=10),
    ),
    "asynchrony": Finding(
        pivot(["protocol.relate"], "clock.kind", "median_time", "plateau"), chart("median_time")
    ),
    "lifetime": Finding(pivot(["agents"], "clock.kind", "converged")),
    "collapse": Finding(
        pivot([LOSS], "network.latency", "converged", show=beside_theory), chart("converged_map")
    ),
    "timeouts": Finding(
        pivot(["problem.scores", LOSS], "protocol.on_timeout", "converged", "median_time"),
        chart("median_time", hue="protocol.on_timeout"),
    ),
    "links": Finding(
        pivot(["network.links.up"], "network.topology.degree", "converged", "median_time"),
        chart("median_time"),
    ),
    "robots": Finding(
        pivot(["network.topology.range"], SPEED, "median_time", "agreement", "right")
    ),
    "hubs": Finding(pivot(["network.service.time"], "network.topology", "median_time")),
    "recruitment": Finding(
        pivot([LOSS], "protocol.variant", "converged", "messages_per_decision"), chart("converged")
    ),
    "quorum": Finding(
        pivot(["protocol.variant.threshold"], "case", "right", "agreement", "median_decision")
    ),
    "liars": Finding(turning_points),
}
FINDINGS = [*SWEEPS, "crashes"]  # the last is a script, since its adversary needs a live swarm


def with_table(page, name, lines):
    start, end = f"<!-- table {name} -->\n", "<!-- end -->"
    place = re.compile(f"{re.escape(start)}.*?{end}", re.DOTALL)
    page, found = place.subn(lambda _: "\n".join([start, *lines, end]), page)
    if found != 1:
        raise LookupError(f"The page has {found} places for the table {name}, and needs one.")
    return page


def stamp(name):
    """A digest of what a table rests on, which is quick to take. The version is no part of it."""
    basis = basis_of_sweep(STUDIES / f"{name}.toml") if name in SWEEPS else basis_of_crashes()
    return f"<!-- {zlib.crc32(repr(basis).encode()):08x} -->"


def basis_of_sweep(file):
    """The study's settings, and how its last cell starts and is judged."""
    study = Study.load(file)
    *_, last = study.choices()
    run = simulate(study.cell(last), on_sample=lambda sample: sample.time >= 5)
    halt = run.scenario.halt
    judged = [halt.rule]
    if halt.rule != "equilibrium":
        judged += [round(halt.threshold or 0, 3), round(halt.hold or 0, 3)]
    if halt.rule == "equilibrium" or study.plateau:
        judged += equilibrium_of_a_small_swarm()
    return tomllib.loads(file.read_text("utf-8")), run.fingerprint, judged


@cache
def equilibrium_of_a_small_swarm():
    run = simulate(Scenario(seed=1, agents=60, problem={"size": 100}))
    return run.converged_at, round(run.level, 2)


def basis_of_crashes():
    """The script, and the first victims of its adversary."""
    small = crashes.SCENARIO.replace({"seed": 1, "agents": 60, "network.topology": "scale-free"})
    return Path(crashes.__file__).read_text("utf-8"), trio.run(crashes.top_recruiters, small, 5)


def write_table(name, lines):
    page = with_table(PAGE.read_text("utf-8"), name, [stamp(name), "", *lines])
    PAGE.write_text(page, "utf-8")


def write_sweep(name, result):
    table, figure = SWEEPS[name]
    write_table(name, table(result))
    if figure:
        picture = ROOT / "docs" / "results" / "figures" / f"{name}.png"
        figure(result).savefig(picture, dpi=100)
        with Image.open(picture) as drawn:
            drawn.convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE).save(picture)


def main(names):
    for name in names:
        if name == "crashes":
            outcomes = {graph: crashes.attacks(graph) for graph in crashes.GRAPHS}
            write_table(name, [*crashes.table(outcomes), ""])
        else:
            with tempfile.TemporaryDirectory() as folder:
                write_sweep(name, sweep(STUDIES / f"{name}.toml", folder))


if __name__ == "__main__":
    main(sys.argv[1:] or FINDINGS)
