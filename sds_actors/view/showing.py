"""Figures and reports of whatever is given: a result, a log or a sweep."""

import os
import secrets
from collections.abc import Mapping, Sequence
from pathlib import Path

from matplotlib.figure import Figure

from sds_actors.core.outputs import check_output
from sds_actors.errors import InputError
from sds_actors.replaying.run_log import RunLog
from sds_actors.result import Result
from sds_actors.scenario.scenario import files_of
from sds_actors.study import Sweep, load_sweep
from sds_actors.view.charts.animation import gif
from sds_actors.view.charts.cells import Cells
from sds_actors.view.charts.run_charts import run_charts
from sds_actors.view.charts.style import WIDE
from sds_actors.view.charts.sweep_charts import plots_of, sweep_plots
from sds_actors.view.pages.rare_page import rare_page
from sds_actors.view.pages.run_page import run_page
from sds_actors.view.pages.sweep_page import sweep_page
from sds_actors.view.run_view import Run

Source = Result | RunLog | Sweep | str | os.PathLike[str]

_NARROWEST, _WIDEST = 3, 30  # inches


def figures(
    source: Source,
    *,
    width: float = WIDE,
    x: str | None = None,
    y: str | None = None,
    hue: str | None = None,
    panels: str | Sequence[str] = (),
    where: Mapping[str, object] | None = None,
) -> dict[str, Figure]:
    """matplotlib figures by name, of a result, a log or a sweep. `width` is in inches.

    The other arguments are for a sweep. `x` names the setting or the measure across, and `y` the
    one measure to draw. `hue` names the setting whose values get a colour each, and `panels` one
    or more whose values get a panel each. `where` keeps only some values of some settings.
    All the panels of a figure have the same axes.
    """
    if not _NARROWEST <= width <= _WIDEST:
        raise InputError(f"width is {width}, but it is in inches, from {_NARROWEST} to {_WIDEST}.")
    subject = _opened(source)
    if not isinstance(subject, Sweep):
        given = {"x": x, "y": y, "hue": hue, "panels": panels, "where": where}
        if option := next((name for name, value in given.items() if value), None):
            raise InputError(f"{option} chooses among a sweep's cells, but this is one run.")
        return run_charts(Run(subject), width)
    cells = Cells(subject, x=x, hue=hue, panels=panels, where=where)
    plots = sweep_plots(cells) if y is None else plots_of(cells, cells.measure(y, "y"))
    return {name: plot.figure(width) for name, plot in plots.items()}


def report(source: Source, out: str | Path, *, force: bool = False) -> None:
    """Write one self-contained page, or an animation if `out` ends in `.gif`.

    An existing file is replaced only with `force`, and an input of the run never is.
    """
    out, subject = Path(out), _opened(source)
    _check_name(out, subject, force)
    if out.suffix.lower() == ".gif":
        if not isinstance(subject, RunLog):
            raise InputError("An animation is made from the log of one run. Name that log.")
        _save(gif(subject), out)
    elif isinstance(subject, Sweep) and subject.rare is not None:
        _save(rare_page(subject).encode(), out)
    else:
        page = sweep_page(subject) if isinstance(subject, Sweep) else run_page(Run(subject))
        _save(page.encode(), out)


def check_page(out: Path, log: RunLog, force: bool) -> None:
    """Raise InputError unless a page about this log may be written to `out`."""
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The page is named {out}, but its name ends in .html.")
    _check_name(out, log, force)


def save_page(page: str, out: Path, log: RunLog, force: bool) -> None:
    check_page(out, log, force)
    _save(page.encode(), out)


def _opened(source: Source) -> Result | RunLog | Sweep:
    if isinstance(source, str | os.PathLike):
        return load_sweep(Path(source)) if os.path.isdir(source) else RunLog(Path(source))  # noqa: PTH112
    if not isinstance(source, Result | RunLog | Sweep):
        raise InputError(
            f"The source is a {type(source).__name__}. Give a Result, a RunLog, a Sweep or a path."
        )
    return source


def _check_name(out: Path, subject: Result | RunLog | Sweep, force: bool) -> None:
    if out.suffix.lower() not in (".html", ".htm", ".gif"):
        raise InputError(f"The report is named {out}, but its name ends in .html or .gif.")
    if isinstance(subject, Sweep):
        check_output(out, "report", force, digests=subject.digests)
    elif isinstance(subject, RunLog):
        digests = {digest for _, digest in subject.header.digests}
        check_output(out, "report", force, [subject.path], digests)
    else:
        check_output(out, "report", force, files_of(subject.scenario).values())


def _save(content: bytes, out: Path) -> None:
    """The file appears whole or not at all."""
    draft = out.with_name(f".{secrets.token_hex(4)}.part")
    try:
        try:
            draft.write_bytes(content)
            draft.replace(out)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"The report {out} cannot be written: {error.strerror}. Choose another place."
        ) from None
