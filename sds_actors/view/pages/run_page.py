"""One run as a report, and as a notebook's display."""

import html
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby
from typing import Any, NamedTuple

from sds_actors.errors import InputError
from sds_actors.problems.genome import compare_sequence
from sds_actors.problems.text import compare_text
from sds_actors.replaying.run_log import RunLog
from sds_actors.result import Cluster, Result
from sds_actors.scenario.problem_settings import FastaProblem, TextProblem
from sds_actors.view import outcome
from sds_actors.view.charts.run_charts import activation, run_charts
from sds_actors.view.charts.style import COLUMN, WIDE, time_unit
from sds_actors.view.pages import page
from sds_actors.view.player.story import packed
from sds_actors.view.run_view import Run
from sds_actors.view.words import shortened

_MOST_ROWS = 12  # of matches or clusters
_MOST_FRAMES = 2000


class _Stretch(NamedTuple):
    """Part of a found text that all agrees with the target, or all differs from it."""

    agrees: bool
    text: str


class _Finding(NamedTuple):
    cluster: Cluster
    place: str
    stretches: list[_Stretch]  # empty unless the problem is a text or a sequence


class _Recruitment(NamedTuple):
    """What the caption of the recruitment tree says."""

    place: str
    time: float
    members: int
    discoveries: int
    discoverer: str | int  # the first one's label, or else its id
    discovered: float
    generations: int


def run_page(run: Run) -> str:
    log, settings = run.log, run.scenario.to_dict(base_names=True)
    # With a single cluster, the chart of activation shows it already.
    left_out = ["clusters"] if len(run.ranking) < 2 else []
    return page.render(
        "run.html",
        **run_values(run),
        question=_question(settings["problem"]),
        source=log.path.name if log else None,
        images=page.images(run_charts(run, COLUMN, left_out)),
        track=run.result.track[:_MOST_FRAMES] if run.is_video else (),
        recruitment=_recruitment(run),
        staleness=log.staleness() if log and log.has("messages") else None,
        settings=page.settings_tables(settings),
    )


def notebook_display(source: Result | RunLog) -> str:
    """The player, if there is a log to play. Otherwise the outcome, a chart and the findings."""
    run = Run(source)
    if run.log and run.log.has("changes"):  # a frame keeps the player and the notebook apart
        framed = page.render("watch.html", **run_values(run), source=None, settings={})
        look = 'title="A run" width="100%" height="800" style="border: 0"'
        return f'<iframe {look} srcdoc="{html.escape(framed)}"></iframe>'
    return page.render(
        "notebook.html", **run_values(run), image=page.address(activation(run, WIDE))
    )


def run_values(run: Run) -> dict[str, Any]:
    """What every template of a run is given."""
    result = run.result
    findings = [
        _Finding(each, outcome.where(each, result), list(_stretches(each, run)))
        for each in run.findings[:_MOST_ROWS]
    ]
    return {
        **page.script(),
        "story": packed(run),
        "level": run.log and run.log.header.level,
        "run": run,
        "result": result,
        "outcome": outcome,
        "title": outcome.headline(result, is_missed=run.audit.is_missed),
        "unit": time_unit(run.lockstep),
        "findings": findings,
    }


def _question(problem: dict[str, Any]) -> str:
    """What the swarm was asked, from its `[problem]` table."""
    kind = problem["kind"]
    if kind == "synthetic":
        return f"A swarm among {problem['size']:,} mappings"
    if kind == "custom":
        return "A swarm on a custom problem"
    file, target = problem["file"], problem["target"]
    if not isinstance(file, str):  # it was given in place, or as an array
        file = {"text": "a text", "image": "a picture", "video": "a video"}[kind]
    if not isinstance(target, str):
        target = "a patch"
    elif kind in ("text", "fasta"):
        target = f"“{shortened(target, 60)}”"
    return f"Looking for {target} in {file}"


def _stretches(cluster: Cluster, run: Run) -> Iterator[_Stretch]:
    problem = run.scenario.problem
    atoms: Iterable[tuple[bool, str]] = []
    if isinstance(problem, TextProblem):
        atoms = compare_text(problem, cluster.found)
    elif isinstance(problem, FastaProblem):
        with suppress(InputError):  # the target's file may be gone
            atoms = compare_sequence(problem, cluster.found, is_dna=cluster.strand is not None)
    for agrees, stretch in groupby(atoms, lambda atom: atom[0]):
        yield _Stretch(agrees, "".join(found for _, found in stretch))


def _recruitment(run: Run) -> _Recruitment | None:
    if run.lineage is None:
        return None
    mapping, time, tree = run.lineage
    roots, members = tree.filter(generation=0), tree.filter("member")
    first = roots.row(0, named=True)
    return _Recruitment(
        place=run.name(mapping),
        time=time,
        members=len(members),
        discoveries=len(roots),
        discoverer=run.labels.get(first["agent"], first["agent"]),
        discovered=first["time"],
        generations=max(members["generation"], default=0),
    )
