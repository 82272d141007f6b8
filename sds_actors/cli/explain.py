"""The command that finds when a run was decided."""

from pathlib import Path

import click

from sds_actors.cli.options import engine_option, import_option
from sds_actors.cli.replay import inputs_option
from sds_actors.view.words import number, percent, plain

_PATH = click.Path(path_type=Path, readable=False)


@click.command()
@click.argument("log", type=_PATH)
@click.option("--out", type=_PATH, metavar="PAGE", help="Also write a page, ending in .html.")
@click.option("--force", is_flag=True, help="Overwrite PAGE if it exists.")
@click.option("--workers", type=int, help="Local processes. Default: up to one for each core.")
@engine_option("auto")
@inputs_option
@import_option
def explain(
    log: Path, out: Path | None, force: bool, workers: int | None, engine: str, inputs: Path | None
) -> None:
    """Find when a run was won or lost, from the futures that it could have had.

    \b
    Example:
      sds-actors explain run.jsonl --out why.html
    """
    from sds_actors.replaying.run_log import RunLog
    from sds_actors.view import explanation
    from sds_actors.view.terminal.sweep_summary import sweep_progress

    opened = RunLog(log, inputs)
    if out:
        from sds_actors.view.showing import check_page

        check_page(out, opened, force)
    with sweep_progress() as (bar, _):
        found = explanation.explain(opened, engine=engine, workers=workers, on_progress=bar)
    click.echo(f"{plain(found.sentence)}\n\n{'time':>10}  {found.subject}")
    for time, chance, *ends in found.curve.iter_rows():
        interval = "-".join(percent(end, 0).removesuffix("%") for end in ends)
        click.echo(f"{number(time):>10}  {percent(chance, 0):>5} ({interval})")
    click.echo(
        f"\nIn brackets: 95% intervals, from {found.runs:,} futures in all. A future is right if a "
        f"best mapping leads at time {number(found.result.time)}."
    )
    if out:
        found.report(out, force=force)
        click.echo(plain(f"Wrote {out}."), err=True)
