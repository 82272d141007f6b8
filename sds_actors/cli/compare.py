"""The command that checks a scenario's run on one engine against the other."""

from pathlib import Path

import click

from sds_actors.cli.options import import_option, parse_changes, set_option
from sds_actors.view.words import plain


@click.command()
@click.argument("scenario", type=click.Path(path_type=Path, readable=False))
@click.option("--seed", type=int, help="Default: the scenario's, or a random one.")
@set_option
@import_option
def compare(scenario: Path, seed: int | None, changes: tuple[str, ...]) -> None:
    """Run a scenario on the actors and compiled, and name the first event in which they differ.

    It exits 1 if there is one.

    \b
    Example:
      sds-actors compare run.toml --import my_rules.py
    """
    from sds_actors import Scenario, compare_engines

    difference = compare_engines(Scenario.load(scenario, parse_changes(changes, seed)))
    for line in str(difference or "Both engines make the same run.").splitlines():
        click.echo(plain(line))
    if difference:
        raise click.exceptions.Exit(1)
