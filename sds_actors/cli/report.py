"""The command that makes a run or a sweep something to look at."""

from pathlib import Path

import click

from sds_actors.cli.replay import inputs_option
from sds_actors.view.words import plain


@click.command()
@click.argument("source", metavar="LOG_OR_SWEEP", type=click.Path(path_type=Path, readable=False))
@click.option(
    "--out",
    required=True,
    type=click.Path(path_type=Path, readable=False),
    metavar="FILE",
    help="A page ending in .html, or for a picture or video an animation ending in .gif.",
)
@inputs_option
@click.option("--force", is_flag=True, help="Overwrite FILE if it exists.")
def report(source: Path, out: Path, inputs: Path | None, force: bool) -> None:
    """Show a run's log or a sweep's folder as one self-contained page.

    \b
    Example:
      sds-actors report run.jsonl --out run.html
    """
    from sds_actors.replaying.run_log import RunLog
    from sds_actors.view import showing

    showing.report(source if source.is_dir() else RunLog(source, inputs), out, force=force)
    click.echo(plain(f"Wrote {out}."), err=True)
