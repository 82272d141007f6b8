"""A sweep in the terminal: its progress, and its summary as plain lines."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from sds_actors.view import answers
from sds_actors.view.words import plain

if TYPE_CHECKING:
    from sds_actors.study import Sweep

_ROWS = 200
_LABEL = 40  # characters
_NAMED = (
    "converged",
    "right",
    "median_time",
    "messages_per_decision",
    "settled",
    "plateau",
    "cluster",
)

Cell = dict[str, Any]


def summary_table(sweep: "Sweep") -> str:
    parts = (_cells(sweep), _boundary(sweep), _comparisons(sweep), _footer(sweep))
    return "\n\n".join(filter(None, map("\n".join, parts)))


def _cells(sweep: "Sweep") -> Iterator[str]:
    cells = sweep.cells.head(_ROWS).to_dicts()
    if not cells:
        return
    columns = _labels(sweep, cells)
    if "precision" in sweep.questions:
        marks = {"capped": " (cap)", "unmeasured": " (unmeasured)"}
        columns["runs"] = [f"{each['runs']:,}{marks.get(each['precision'], '')}" for each in cells]
    columns |= {
        "errors": [str(cell["errors"] or "") for cell in cells],
        "converged": [_estimate(cell, "converged", ".0%") for cell in cells],
        "right": [_estimate(cell, "right", ".0%") for cell in cells],
        "median time": [_median(cell) for cell in cells],
        "messages": [_number(cell, "messages_per_decision") for cell in cells],
        "settled": [_shown(cell["settled"], ".0%") for cell in cells],
        "plateau": [_shown(cell["plateau"], ".3f") for cell in cells],
        "theory": [_shown(cell["predicted_plateau"], ".3f") for cell in cells],
    }
    if not any(cell["median_time"] or cell["converged"] for cell in cells) and _is_timed(sweep):
        del columns["converged"], columns["median time"]
    for name in sweep.measures:
        if name in ("decided", "decided_rightly", "agreement"):
            columns[name] = [_estimate(cell, name, ".0%") for cell in cells]
        elif name not in (*_NAMED, "first_decision", "last_decision"):
            columns[name] = [_number(cell, name) for cell in cells]
    yield from _aligned(columns)
    yield from _more(len(sweep.cells), "cells")
    yield ""
    yield "In brackets: 95% intervals. A time after > lies beyond that, as runs were cut off."
    if any(cell["settled"] not in (None, 1) for cell in cells):
        yield "A plateau is the mean of the runs in which a cluster settled within the time limit."
    yield from map(plain, answers.precision_notes(sweep))


def _boundary(sweep: "Sweep") -> Iterator[str]:
    if sweep.boundary is not None:
        cells = sweep.boundary.head(_ROWS).to_dicts()
        words = [plain(answers.crossing(sweep, cell)) for cell in cells]
        yield from _aligned(_labels(sweep, cells) | {"boundary, with its 95% interval": words})
        yield from _more(len(sweep.boundary), "cells")


def _comparisons(sweep: "Sweep") -> Iterator[str]:
    if sweep.comparisons is not None:
        yield "Paired by seed. All of these intervals hold together, with 95% confidence:"
        yield from (f"  {plain(each)}" for each in sweep.comparisons["sentence"].head(_ROWS))
        yield from _more(len(sweep.comparisons), "comparisons")


def _footer(sweep: "Sweep") -> Iterator[str]:
    is_stopped = sweep.questions.keys() & {"precision", "boundary"}
    yield (
        f"Sweep: {sweep.done:,} runs, {'up to ' if is_stopped else ''}{sweep.replicates:,} to a "
        f"cell, engine {' and '.join(sweep.engines)}, seed {sweep.seed}."
    )
    names = ("summary", "comparisons", "boundary", "curves")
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
    return [f"... and {count - _ROWS:,} more {noun}."] * (count > _ROWS)


def _is_timed(sweep: "Sweep") -> bool:
    """Runs that only stop at the time limit have no convergence to report."""
    halt = sweep.scenario.get("halt")
    return isinstance(halt, dict) and halt.get("rule") == "time"


def _label(value: object) -> str:
    text = plain(str(value).lower() if isinstance(value, bool) else value) or '""'
    return text if len(text) <= _LABEL else f"{text[: _LABEL - 18]}...{text[-15:]}"


def _shown(value: float | None, form: str) -> str:
    return "" if value is None else format(value, form)


def _estimate(cell: Cell, name: str, form: str) -> str:
    value, low, high = (_shown(cell[name + end], form) for end in ("", "_low", "_high"))
    return f"{value:>4} ({low.rstrip('%')}-{high.rstrip('%')})" if value else ""


def _number(cell: Cell, name: str) -> str:
    value, low, high = (cell[name + end] for end in ("", "_low", "_high"))
    if None in (value, low, high):
        return "" if value is None else answers.figure(value)
    between = " to " if low < 0 else "-"
    return f"{answers.figure(value)} ({answers.figure(low)}{between}{answers.figure(high)})"


def _median(cell: Cell) -> str:
    value, low, high = (_shown(cell[f"median_time{end}"], ".6g") for end in ("", "_low", "_high"))
    if not value and cell["censored"]:
        value = "censored"
    interval = f"{low}-{high}" if high else f">{low}"
    return f"{value} ({interval})" if low else value


@contextmanager
def sweep_progress() -> Iterator[Callable[[int, int], None] | None]:
    """A bar with the time remaining, on terminals only."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield None
        return
    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        "runs,",
        progress.TimeRemainingColumn(),
        "remaining",
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        speed_estimate_period=600,
    )

    def show(done: int, planned: int) -> None:
        if not bar.tasks:  # the runs of an earlier sweep say nothing about this one's speed
            bar.add_task("", completed=done, total=planned)
        bar.update(bar.task_ids[0], completed=done, total=planned)

    with bar:
        yield show
