"""The commands that make one run: `run` and `search`."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sds_actors.cli.options import (
    engine_option,
    import_option,
    json_option,
    parse_changes,
    print_result,
    set_option,
)

if TYPE_CHECKING:
    from sds_actors import Result, Scenario
    from sds_actors.result import Sample

Command = Callable[..., None]
Display = AbstractContextManager["Callable[[Sample], None] | None"]


def _run_options(log_level: str) -> Callable[[Command], Command]:
    """Adds the options that `run` and `search` share. `log_level` is the default."""
    options = [
        click.option(
            "--seed",
            type=int,
            help="Repeat a run exactly. Default: the scenario's, or a random one.",
        ),
        set_option,
        import_option,
        json_option,
        click.option(
            "--log",
            type=click.Path(path_type=Path, readable=False),
            metavar="FILE",
            help="Write events as JSON lines; a name ending in .gz is gzipped.",
        ),
        click.option(
            "--log-level",
            type=click.Choice(["samples", "changes", "messages"], case_sensitive=False),
            default=log_level,
            show_default=True,
            help="Samples only; also activations and recruitments; also every test and message.",
        ),
        click.option("--force", is_flag=True, help="Overwrite the log if it exists."),
    ]

    def add(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return add


@click.command()
@click.argument("scenario", type=click.Path(path_type=Path, readable=False))
@engine_option("actors")
@_run_options("changes")
@click.option("--live", is_flag=True, help="Show activation, clusters and messages as they change.")
@click.option(
    "--pace",
    type=float,
    metavar="UNITS",
    help="As --live, slowed to so many units of time a second. The run stays the same.",
)
def run(
    scenario: Path,
    seed: int | None,
    changes: tuple[str, ...],
    live: bool,
    pace: float | None,
    **options: Any,
) -> None:
    """Run the simulation that a TOML file describes.

    \b
    Example:
      sds-actors run lossy.toml --set network.loss=0.3 --log run.jsonl
    """
    from sds_actors import Scenario

    # Its paths stay relative, so that messages and --json give them as the user did.
    loaded = Scenario.read(scenario, scenario.parent, parse_changes(changes, seed))
    _simulate(loaded, _display(loaded, live, pace), scan=True, **options)


def _display(scenario: "Scenario", live: bool, pace: float | None) -> Display:
    if not live and pace is None:
        from sds_actors.view.terminal.progress import progress

        return progress()
    from sds_actors.view.terminal.live_display import live as live_view

    return live_view(scenario, pace)


@click.command()
@click.argument("target")
@click.argument("file", type=click.Path(path_type=Path, readable=False))
@engine_option("auto")
@_run_options("samples")
def search(
    target: str, file: Path, seed: int | None, changes: tuple[str, ...], **options: Any
) -> None:
    """Find the best match for TARGET in FILE.

    FILE is a text, and TARGET a phrase; or a FASTA file, and TARGET a sequence or another FASTA
    file; or a picture, a video or a folder of frames, and TARGET the path of a picture. The search
    stops at an exact match, or once a better one is unlikely. It exits 1 if it finds nothing better
    than chance, and says whether there is no match or it is unsure.

    \b
    Example:
      sds-actors search "Curiouser" book.txt --set problem.ignore_case=true
    """
    from sds_actors.monitor.searching.search_settings import search_scenario
    from sds_actors.view.terminal.progress import progress

    scenario = search_scenario(target, file, parse_changes(changes, seed))
    result = _simulate(scenario, progress(), **options)
    if result.verdict != "match":
        raise click.exceptions.Exit(1)


def _simulate(
    scenario: "Scenario",
    display: Display,
    as_json: bool,
    scan: bool = False,
    **options: Any,
) -> "Result":
    """Make the run and print its result, also if it ends early. `display` gives `on_sample`."""
    from sds_actors import Interrupted, LogFailed, simulate

    try:
        with display as on_sample:
            result = simulate(scenario, on_sample=on_sample, **options)
    except (Interrupted, LogFailed) as early:
        print_result(early.result, as_json)
        raise
    print_result(result, as_json, scan=scan, log=options["log"])
    return result
