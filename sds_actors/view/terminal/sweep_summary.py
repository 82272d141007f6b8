"""A study in the terminal: what theory expects, its progress, and its summary."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any

from sds_actors.study.measures import SAME_AS
from sds_actors.study.terms import percentage
from sds_actors.theory.distribution import Wait
from sds_actors.view import answers, rare_words
from sds_actors.view.words import duration, listed, percent, plain

if TYPE_CHECKING:
    from sds_actors.study import Sweep
    from sds_actors.study.measures import Measure
    from sds_actors.theory import Forecast

_ROWS = 200
_LABEL = 40  # characters
_PREDICTED = {  # each column, and the question to theory that it answers
    "converged": "convergence_time",
    "median time": "convergence_time",
    "best cluster": "plateau",
    "plateau": "plateau",
    "weakest match": "weakest_match",
}

Cell = dict[str, Any]
OnProgress = Callable[[int, int], None]


def summary_table(sweep: "Sweep") -> str:
    if sweep.shard:
        number, count = sweep.shard
        return (
            f"Part {number} of {count} is in {plain(sweep.folder)}: {sweep.done:,} runs, seed "
            f"{sweep.seed}. Join all the parts with: sds-actors merge FOLDER... --out DIR"
        )
    parts: Iterable[Iterable[str]] = (
        _boundary(sweep),
        _comparisons(sweep),
        map(plain, answers.warnings(sweep)),
        _cells(sweep),
        _footer(sweep),
    )
    if sweep.rare is not None:  # the few plain runs beside the estimates say little
        parts = _rare(sweep), map(plain, rare_words.rare_notes(sweep)), _footer(sweep)
    return "\n\n".join(filter(None, map("\n".join, parts)))


def forecast_table(cells: "Iterable[tuple[Cell, Forecast]]") -> str:
    """A row for each cell, and below it why theory cannot give what is left blank."""
    rows, blanks = [], dict[str, dict[str, None]]()  # by reason, the columns that it leaves blank
    remaining, titles = iter(cells), dict[str, str]()
    for labels, forecast in islice(remaining, _ROWS):
        rows.append({name: _label(each) for name, each in labels.items()} | _predicted(forecast))
        if isinstance(wait := forecast.answers.get("convergence_time"), Wait):
            line = percentage(wait.line)
            titles = {"converged": f"holds {line}", "median time": f"time to {line}"}
        for column, question in _PREDICTED.items():
            if reason := forecast.reasons.get(question):
                blanks.setdefault(reason, {})[column] = None
    names = sorted({name: None for row in rows for name in row}, key=_PREDICTED.__contains__)
    columns = {name: [row.get(name, "") for row in rows] for name in names}
    if len(blanks) == 1 and not any(any(columns[name]) for name in _PREDICTED):
        return f"Theory cannot say: {plain(next(iter(blanks)))}."
    lines = list(_aligned({titles.get(name, name): texts for name, texts in columns.items()}))
    if next(remaining, None):
        lines.append(f"These are the first {_ROWS} rows; --json gives all.")
    if blanks:
        lines += ["", "Where a value is missing, theory cannot say:"]
        for why, blank in blanks.items():
            lines.append(f"  {listed([titles.get(name, name) for name in blank])}: {plain(why)}.")
    return "\n".join(lines).lstrip("\n")


def _predicted(forecast: "Forecast") -> dict[str, str]:
    plateau, law = forecast.answers.get("plateau"), forecast.answers.get("convergence_time")
    weakest = forecast.answers.get("weakest_match")  # a score, not a share
    texts = (
        _shown(law and law.converged, 0),
        duration(law.median) if law else "",
        _shown(plateau and plateau.cluster, 1),
        _shown(plateau and plateau.activation, 1),
        "" if weakest is None else f"{weakest:.3f}",
    )
    return dict(zip(_PREDICTED, texts, strict=True))


def _cells(sweep: "Sweep") -> Iterator[str]:
    cells = _as_one(sweep, sweep.cells.head(_ROWS).to_dicts())
    if not cells:
        return
    columns = _labels(sweep, cells)
    for name in sweep.derived:
        columns[name] = ["" if cell[name] is None else _label(cell[name]) for cell in cells]
    if "precision" in sweep.questions:
        marks = {"capped": " (cap)", "unmeasured": " (unmeasured)"}
        columns["runs"] = [f"{each['runs']:,}{marks.get(each['precision'], '')}" for each in cells]
    columns["errors"] = [str(cell["errors"] or "") for cell in cells]
    for measure in map(sweep.measure, sweep.measures):
        if measure.heading and _says_something(sweep, measure, cells):
            is_unnamed = measure.name == "level" and answers.stands_in(sweep)
            columns["largest holds" if is_unnamed else measure.heading] = [
                _estimate(cell, measure) for cell in cells
            ]
        # This predicts the activation. With no plateau beside it, it would be read as the cluster.
        if measure.name == "plateau" and any(cell["plateau"] is not None for cell in cells):
            columns["theory"] = [_shown(cell["predicted_plateau"], 1) for cell in cells]
    yield from _aligned(columns)
    yield from _more(len(sweep.cells), "cells")
    yield ""
    yield "In brackets: 95% intervals."
    if not sweep.terms and any(cell["level"] for cell in cells):
        yield "A time is until the swarm reached that level. A lower level is reached sooner."
    if late_start := answers.late_start(sweep):
        yield late_start
    if any(">" in text for text in columns.get(sweep.measure("median_time").heading or "", ())):
        limit = "the deadline" if sweep.terms else "halt.max_time"
        yield f"A median after > is at least that, and runs were cut off by {limit}."
    if any(cell["plateau"] is not None and (sweep.terms or cell["settled"] < 1) for cell in cells):
        yield "A plateau is the activation at which runs first settled, over those that did."
    yield from map(plain, answers.precision_notes(sweep))


def _as_one(sweep: "Sweep", cells: list[Cell]) -> list[Cell]:
    """Cells that are one scenario get one row, with all their labels."""
    groups: dict[object, list[Cell]] = {}
    for place, cell in enumerate(cells):
        groups.setdefault(cell.get(SAME_AS) or place, []).append(cell)
    return [
        same[0]
        | {
            name: ", ".join(dict.fromkeys(_label(each[name]) for each in same))
            for name in sweep.grid
            if len(same) > 1
        }
        for same in groups.values()
    ]


def _says_something(sweep: "Sweep", measure: "Measure", cells: list[Cell]) -> bool:
    if measure.name == "settled":
        return not sweep.terms and any(cell["settled"] != cell["converged"] for cell in cells)
    if measure.name == "converged" or measure.bound:
        return not answers.is_timed(sweep)
    return True


def _boundary(sweep: "Sweep") -> Iterator[str]:
    if sweep.boundary is not None:
        cells = sweep.boundary.head(_ROWS).to_dicts()
        words = [plain(answers.crossing(sweep, cell)) for cell in cells]
        yield from _aligned(_labels(sweep, cells) | {"boundary, with its 95% interval": words})
        yield from _more(len(sweep.boundary), "cells")


def _rare(sweep: "Sweep") -> Iterator[str]:
    assert sweep.rare is not None
    cells = sweep.rare.head(_ROWS).to_dicts()
    yield f"{rare_words.rare_question(sweep)}:"
    yield from _aligned(_labels(sweep, cells) | rare_words.rare_columns(cells))
    yield from _more(len(sweep.rare), "cells")


def _comparisons(sweep: "Sweep") -> Iterator[str]:
    if sweep.comparisons is None or sweep.comparisons.is_empty():
        return
    clear = sweep.comparisons.filter(sweep.comparisons["verdict"] != "unclear")["sentence"]
    if len(clear):
        yield "Clear differences, paired by seed. They hold together, with 95% confidence:"
        yield from (f"  {plain(each)}" for each in clear.head(_ROWS))
        yield from _more(len(clear), "differences")
    yield from map(plain, answers.unclear_lines(sweep))


def _footer(sweep: "Sweep") -> Iterator[str]:
    if sweep.rare is None:
        yield answers.meaning_of_converged(sweep)
    made = "runs" if sweep.rare is None else "estimates"
    is_stopped = sweep.questions.keys() & {"precision", "boundary"}
    yield (
        f"Sweep: {sweep.done:,} {made}, {'up to ' if is_stopped else ''}{sweep.replicates:,} to a "
        f"cell, engine {' and '.join(sweep.engines)}, seed {sweep.seed}."
    )
    names = ("summary", "comparisons", "boundary", "curves", "rare")
    *most, last = (
        plain(sweep.folder / "runs.csv"),
        *(f"{name}.csv" for name in names if getattr(sweep, name) is not None),
    )
    yield f"Tables: {', '.join(most)} and {last}."


def _labels(sweep: "Sweep", cells: list[Cell]) -> dict[str, list[str]]:
    return {name: [_label(cell[name]) for cell in cells] for name in sweep.grid}


def _aligned(columns: dict[str, list[str]]) -> Iterator[str]:
    shown = [[plain(name), *texts] for name, texts in columns.items() if any(texts)]
    widths = [max(map(len, column)) for column in shown]
    for row in zip(*shown, strict=True):
        yield "  ".join(map(str.ljust, row, widths)).rstrip()


def _more(count: int, noun: str) -> list[str]:
    return [f"... and {count - _ROWS:,} more {noun}."] if count > _ROWS else []


def _label(value: object) -> str:
    text = plain(str(value).lower() if isinstance(value, bool) else value) or '""'
    return text if len(text) <= _LABEL else f"{text[: _LABEL - 18]}...{text[-15:]}"


def _shown(share: float | None, decimals: int) -> str:
    return "" if share is None else percent(share, decimals)


def _estimate(cell: Cell, measure: "Measure") -> str:
    value, low, high = (cell[measure.name + end] for end in ("", "_low", "_high"))
    if measure.brief is not None:
        return _shown(value, measure.brief)
    if value is None:
        if not (measure.bound and cell["censored"]):
            return ""
        return "censored" if low is None else f"censored (>{answers.figure(low)})"
    if measure.is_share:
        if low is None:
            return f"{percent(value, 0):>4}"
        ends = (percent(end, 0).removesuffix("%") for end in (low, high))
        return f"{percent(value, 0):>4} ({'-'.join(ends)})"
    if low is None:
        return answers.figure(value)
    if high is None:
        return f"{answers.figure(value)} (>{answers.figure(low)})"
    between = " to " if low < 0 else "-"
    return f"{answers.figure(value)} ({answers.figure(low)}{between}{answers.figure(high)})"


@contextmanager
def sweep_progress() -> Iterator[tuple[OnProgress | None, OnProgress | None]]:
    """Bars with the time remaining, on terminals only: for the study's runs, and the pilot's."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield None, None
        return
    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        "{task.description},",
        progress.TimeRemainingColumn(),
        "remaining",
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        speed_estimate_period=600,
    )

    def show(what: str, done: int, planned: int) -> None:
        if not bar.tasks or bar.tasks[-1].description != what:
            for task in bar.task_ids:
                bar.remove_task(task)
            # The runs of an earlier sweep say nothing about this one's speed.
            bar.add_task(what, completed=done, total=planned)
        bar.update(bar.task_ids[0], completed=done, total=planned)

    with bar:
        yield partial(show, "runs"), partial(show, "runs of the pilot")
