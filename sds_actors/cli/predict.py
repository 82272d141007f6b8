"""The `predict` command."""

import json
import os
from pathlib import Path
from typing import Any

import click

from sds_actors.cli.options import (
    folder_inputs_option,
    import_option,
    json_option,
    parse_changes,
    set_option,
)


@click.command()
@click.argument("scenario", type=click.Path(path_type=Path, readable=False))
@set_option
@folder_inputs_option
@import_option
@json_option
def predict(scenario: Path, changes: tuple[str, ...], inputs: Path | None, as_json: bool) -> None:
    """Print what theory expects of a scenario, or of each cell of a study, without running it.

    Where theory cannot say, the line gives the reason.

    \b
    Example:
      sds-actors predict lossy.toml --set protocol.on_timeout=stay
    """
    from sds_actors import Scenario, theory
    from sds_actors.scenario.nested_tables import read_table
    from sds_actors.view.terminal.forecast import as_text, to_json

    settings = parse_changes(changes, None)
    if inputs or os.path.isdir(scenario) or "sweep" in read_table(scenario):  # noqa: PTH112
        _predict_study(scenario, settings, inputs, as_json)
        return
    forecast = theory.forecast(Scenario.load(scenario, settings))
    click.echo(to_json(forecast) if as_json else as_text(forecast))


def _predict_study(path: Path, changes: dict[str, Any], inputs: Path | None, as_json: bool) -> None:
    from sds_actors.study import Study
    from sds_actors.study.plan import forecasts
    from sds_actors.view.terminal.forecast import to_json
    from sds_actors.view.terminal.sweep_summary import forecast_table

    study = Study.load(path, changes, inputs=inputs)
    if as_json:
        cells = [{"cell": labels, **json.loads(to_json(each))} for labels, each in forecasts(study)]
        click.echo(json.dumps(cells))
    else:
        click.echo(forecast_table(forecasts(study)))
