"""What several commands have in common."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from sds_actors import Result
    from sds_actors.replaying.header import Header

folder_inputs_option = click.option(
    "--inputs",
    type=click.Path(path_type=Path, readable=False),
    metavar="FOLDER",
    help="Where the input files of a sweep's folder are, if they have moved.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
set_option = click.option(
    "--set",
    "changes",
    multiple=True,
    metavar="NAME=VALUE",
    help="Change a setting, such as network.loss=0.2. May be repeated.",
)


def _import(_context: click.Context, _option: click.Parameter, files: tuple[Path, ...]) -> None:
    if not files:  # click calls this for every command, and the import is slow
        return
    from sds_actors.scenario.importing import import_file

    for file in files:
        import_file(file)


import_option = click.option(
    "--import",
    multiple=True,
    type=click.Path(path_type=Path, readable=False),
    metavar="FILE",
    callback=_import,
    expose_value=False,
    help="Run this Python file first, so that its variants and problems can be named.",
)


def engine_option(default: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    return click.option(
        "--engine",
        type=click.Choice(["actors", "python", "compiled", "auto"], case_sensitive=False),
        default=default,
        show_default=True,
        help="All engines give the same run; auto takes the compiled one for large jobs.",
    )


def parse_changes(changes: tuple[str, ...], seed: int | None) -> dict[str, Any]:
    """The settings that `--set` and `--seed` give, by their dotted names."""
    from sds_actors.scenario.nested_tables import parse_change

    return dict(map(parse_change, changes)) | ({} if seed is None else {"seed": seed})


def print_result(
    result: "Result",
    as_json: bool,
    *,
    scan: bool = False,
    log: Path | None = None,
    header: "Header | None" = None,
) -> None:
    """With `scan`, the summary also says whether the winner is the best, if that is cheap.

    `log` is where the run's log lies, and `header` is given if the result was read from it.
    """
    import json

    from sds_actors.view.better_match import audit
    from sds_actors.view.terminal.run_summary import summary

    if as_json:
        click.echo(json.dumps(result.to_dict()))
    else:
        click.echo(
            summary(
                result, audit(result, str(log) if log else None, header).sentences if scan else ()
            )
        )
