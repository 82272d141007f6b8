"""The command that reads a run back from its log."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from sds_actors.cli.options import (
    import_option,
    json_option,
    parse_changes,
    print_result,
    set_option,
)
from sds_actors.errors import InputError
from sds_actors.view.words import plain

if TYPE_CHECKING:
    from sds_actors.replaying.run_log import RunLog

inputs_option = click.option(
    "--inputs",
    type=click.Path(path_type=Path, exists=True, file_okay=False),
    metavar="FOLDER",
    help="The folder with the run's input files. Default: the log's own.",
)


@click.command()
@click.argument("log", type=click.Path(path_type=Path, readable=False))
@json_option
@click.option(
    "--rerun",
    is_flag=True,
    help="Also run the logged scenario again, and exit 1 unless the fingerprint is the same.",
)
@set_option
@inputs_option
@import_option
def replay(
    log: Path, as_json: bool, rerun: bool, changes: tuple[str, ...], inputs: Path | None
) -> None:
    """Give a run's result from its log alone.

    \b
    Example:
      sds-actors replay run.jsonl --rerun --inputs data
    """
    from sds_actors.replaying.run_log import RunLog

    if changes and not rerun:
        raise InputError("--set changes the scenario of a rerun. Add --rerun, or leave it out.")
    opened = RunLog(log, inputs)
    print_result(opened.result, as_json, scan=True, log=log, header=opened.header)
    if opened.result.fingerprint is None:
        click.echo(plain(f"{log} is incomplete: this is the run at its last sample."), err=True)
    if rerun:
        _confirm(opened, changes)


def _confirm(log: "RunLog", changes: tuple[str, ...]) -> None:
    logged = log.result.fingerprint
    if logged is None:
        raise InputError("An incomplete log has no fingerprint to confirm. Leave out --rerun.")
    found = log.rerun(changes=parse_changes(changes, None)).fingerprint
    if found != logged:
        click.echo(plain(f"The rerun differs: its fingerprint is {found}, not {logged}."), err=True)
        raise click.exceptions.Exit(1)
    click.echo(f"The rerun confirms the fingerprint {found}.", err=True)
