"""The `predict` command."""

from pathlib import Path

import click

from sds_actors.cli.options import import_option, json_option, parse_changes, set_option


@click.command()
@click.argument("scenario", type=click.Path(path_type=Path, readable=False))
@set_option
@import_option
@json_option
def predict(scenario: Path, changes: tuple[str, ...], as_json: bool) -> None:
    """Print what theory expects of a scenario, without running it.

    Where theory cannot say, the line gives the reason.

    \b
    Example:
      sds-actors predict lossy.toml --set protocol.on_timeout=stay
    """
    from sds_actors import Scenario, theory
    from sds_actors.view.terminal.forecast import as_text, to_json

    forecast = theory.forecast(Scenario.load(scenario, parse_changes(changes, None)))
    click.echo(to_json(forecast) if as_json else as_text(forecast))
