"""A sweep in the terminal: its progress, and its summary as plain lines."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from sds_actors.view.words import plain

if TYPE_CHECKING:
    from sds_actors.study import Sweep

_ROWS = 200
_LABEL = 40  # characters

Cell = dict[str, Any]


def summary_table(sweep: "Sweep") -> str:
    return "\n".join(_lines(sweep))


def _lines(sweep: "Sweep") -> Iterator[str]:
    cells = sweep.summary.head(_ROWS).to_dicts()
    columns = {name: [_label(cell[name]) for cell in cells] for name in sweep.grid}
    columns |= {
        "errors": [str(cell["errors"] or "") for cell in cells],
        "converged": [_estimate(cell, "converged", ".0%") for cell in cells],
        "right": [_estimate(cell, "right", ".0%") for cell in cells],
        "median time": [_median(cell) for cell in cells],
        "settled": [_shown(cell["settled"], ".0%") for cell in cells],
        "plateau": [_shown(cell["plateau"], ".3f") for cell in cells],
        "theory": [_shown(cell["predicted_plateau"], ".3f") for cell in cells],
    }
    if not any(cell["median_time"] or cell["converged"] for cell in cells) and _is_timed(sweep):
        del columns["converged"], columns["median time"]
    shown = [[plain(name), *texts] for name, texts in columns.items() if any(texts)]
    widths = [max(map(len, column)) for column in shown]
    for row in zip(*shown, strict=True):
        yield "  ".join(map(str.ljust, row, widths)).rstrip()
    if len(sweep.summary) > _ROWS:
        yield f"... and {len(sweep.summary) - _ROWS:,} more cells."
    yield ""
    yield "In brackets: 95% intervals. A time after > lies beyond that, as runs were cut off."
    if any(cell["settled"] not in (None, 1) for cell in cells):
        yield "A plateau is the mean of the runs in which a cluster settled within the time limit."
    yield (
        f"Sweep: {sweep.done:,} runs, {sweep.replicates:,} to a cell, "
        f"engine {' and '.join(sweep.engines)}, seed {sweep.seed}."
    )
    yield f"Tables: {plain(sweep.folder / 'runs.csv')} and summary.csv."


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
        bar.update(bar.task_ids[0], completed=done)

    with bar:
        yield show
