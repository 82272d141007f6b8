"""One run as a report, and as a notebook's display."""

import html
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby
from typing import Any

from sds_actors.analysis.log import RunLog
from sds_actors.errors import InputError
from sds_actors.problems.genome import compare_sequence
from sds_actors.problems.text import compare_text
from sds_actors.result import Cluster, Result
from sds_actors.view.charts import run as run_charts
from sds_actors.view.charts.style import WIDE, time_unit
from sds_actors.view.pages import page
from sds_actors.view.player.story import packed
from sds_actors.view.run import Run
from sds_actors.view.words import connectivity, decisions, faulty, network_read, outcome, shortened

_ROWS = 12


def run_page(run: Run) -> str:
    log, settings = run.log, run.scenario.to_dict(base_names=True)
    repeats = ["clusters"] * (len(run.ranking) < 2)  # the activation chart has the largest
    return page.render(
        "run.html",
        **_common(run),
        title=_title(settings["problem"]),
        source=log.path.name if log else None,
        images=page.images(run_charts.run_charts(run, WIDE, repeats)),
        lineage=_lineage(run),
        staleness=log.staleness() if log and log.has("messages") else None,
        settings=page.settings_tables(settings),
    )


def notebook_display(source: Result | RunLog) -> str:
    run = Run(source)
    if run.log and run.log.has("changes"):  # a frame keeps the player and the notebook apart
        framed = page.render("watch.html", **_common(run), title="A run", source=None, settings={})
        look = 'title="A run" width="100%" height="800" style="border: 0"'
        return f'<iframe {look} srcdoc="{html.escape(framed)}"></iframe>'
    image = page.address(run_charts.activation(run, WIDE))
    return page.render("notebook.html", **_common(run), image=image)


def _common(run: Run) -> dict[str, Any]:
    result = run.result
    matches = result.matches or result.clusters
    return {
        **page.script(),
        "story": packed(run),
        "level": run.log and run.log.header.level,
        "run": run,
        "result": result,
        "outcome": outcome(result),
        "remarks": [each(result) for each in (decisions, faulty, network_read, connectivity)],
        "unit": time_unit(run.lockstep),
        "matches": [(each, list(_marked(each, run))) for each in matches[:_ROWS]],
        "more": max(len(matches) - _ROWS, 0),
    }


def _title(problem: dict[str, Any]) -> str:
    kind = problem["kind"]
    if kind == "synthetic":
        return f"A swarm among {problem['size']:,} mappings"
    if kind == "custom":
        return "A swarm on a custom problem"
    file, target = (problem[key] if isinstance(problem[key], str) else None for key in _NAMED)
    if kind in ("text", "fasta"):
        target = f"“{shortened(target or '', 60)}”"
    return f"Looking for {target or 'a patch'} in {file or _UNNAMED[kind]}"


_NAMED = ("file", "target")
_UNNAMED = {"text": "a text", "image": "a picture", "video": "a video"}


def _marked(cluster: Cluster, run: Run) -> Iterator[tuple[bool, str]]:
    """The found text in stretches that agree with the target, or differ from it."""
    problem: Any = run.scenario.problem
    atoms: Iterable[tuple[bool, str]] = []
    if problem.kind == "text":
        atoms = compare_text(problem, cluster.found)
    elif problem.kind == "fasta":
        with suppress(InputError):  # the target's file may be gone
            atoms = compare_sequence(problem, cluster.found, is_dna=cluster.strand is not None)
    for agrees, stretch in groupby(atoms, lambda atom: atom[0]):
        yield agrees, "".join(found for _, found in stretch)


def _lineage(run: Run) -> dict[str, Any] | None:
    if run.lineage is None:
        return None
    mapping, time, tree = run.lineage
    roots, members = tree.filter(generation=0), tree.filter("member")
    first = roots.row(0, named=True)
    labels = run.log.events("node").filter(agent=first["agent"])["label"] if run.log else ()
    return {
        "place": run.name(mapping),
        "time": time,
        "members": len(members),
        "discoverers": len(roots),
        "discoverer": next(iter(labels), first["agent"]),
        "discovered": first["time"],
        "generations": members["generation"].max(),
    }
