"""The commands that run a study, repeat one of its runs, and merge its parts."""

import re
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

import click

from sds_actors.cli.options import (
    engine_option,
    folder_inputs_option,
    import_option,
    parse_changes,
    print_result,
    set_option,
)
from sds_actors.errors import InputError
from sds_actors.view.words import plain

if TYPE_CHECKING:
    from sds_actors.study import Study, Sweep
    from sds_actors.study.store import Store
    from sds_actors.study.sweep_tables import Rows

_PATH = click.Path(path_type=Path, readable=False)
Shard = tuple[int, int] | None


def _shard(_context: click.Context, _option: click.Parameter, text: str | None) -> Shard:
    if text is None:
        return None
    if not (found := re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", text)):
        raise InputError(f"--shard is {plain(text)!r}, but it is K/N, such as 3/10.")
    return int(found[1]), int(found[2])


@click.command()
@click.argument("study", type=_PATH)
@click.option(
    "--out",
    type=_PATH,
    metavar="DIR",
    help="The folder for the results. A sweep that was stopped resumes there.",
)
@click.option(
    "--shard",
    metavar="K/N",
    callback=_shard,
    help="Make only the Kth of N parts, counted from 1, for merge to join.",
)
@folder_inputs_option
@click.option("--workers", type=int, help="Local processes. Default: up to one for each core.")
@click.option("--scheduler", metavar="ADDRESS", help="Use this Dask cluster instead.")
@engine_option("auto")
@click.option("--seed", type=int, help="The study's seed. Default: the file's, or a random one.")
@set_option
@import_option
@click.option(
    "--row",
    type=click.IntRange(1),
    metavar="N",
    help="Only repeat the Nth run of runs.csv, on the actors.",
)
@click.option("--log", type=_PATH, metavar="FILE", help="With --row: log every message.")
@click.option("--force", is_flag=True, help="Overwrite the log if it exists.")
def sweep(
    study: Path,
    out: Path | None,
    shard: Shard,
    inputs: Path | None,
    workers: int | None,
    scheduler: str | None,
    engine: str,
    seed: int | None,
    changes: tuple[str, ...],
    row: int | None,
    log: Path | None,
    force: bool,
) -> None:
    """Run a scenario over a grid of settings, and summarise the runs.

    STUDY is a scenario file with a [sweep] table, or the folder of an earlier sweep, which is then
    resumed. The command writes DIR/runs.csv, DIR/summary.csv and a table for each question asked.
    It exits 1 if any run failed.

    \b
    Example:
      sds-actors sweep loss.toml --out results
      sds-actors sweep results --set sweep.replicates=100
    """
    from sds_actors.study import Study
    from sds_actors.study.sweeping import folder_for

    loaded = Study.load(study, parse_changes(changes, seed), inputs=inputs)
    out = folder_for(loaded, out)
    if row:
        _repeat(loaded, out, row, "actors" if engine == "auto" else engine, log, force)
    elif log:
        raise InputError("--log is for one run. Add --row N, or leave it out.")
    else:
        _sweep(loaded, out, workers, scheduler, engine, shard)


def _sweep(
    study: "Study", out: Path, workers: int | None, scheduler: str | None, engine: str, shard: Shard
) -> None:
    from sds_actors.study.sweeping import completed
    from sds_actors.study.workers import dask_client
    from sds_actors.view.terminal.sweep_summary import sweep_progress

    if scheduler:
        import logging

        logging.disable()  # Dask would log tracebacks before the message about a lost cluster
    cluster = dask_client(scheduler) if scheduler else nullcontext()
    try:
        with (
            cluster as executor,
            sweep_progress() as bars,
            completed(study, out, workers, executor, engine, shard, *bars) as (store, tables),
        ):
            result, error = _summarised(store, tables)
    except KeyboardInterrupt:
        click.echo("The finished runs are stored, and the same command resumes.", err=True)
        raise
    _print(result, error)


@click.command()
@click.argument("parts", nargs=-1, required=True, type=_PATH)
@click.option("--out", type=_PATH, required=True, metavar="DIR", help="A new folder for the whole.")
def merge(parts: tuple[Path, ...], out: Path) -> None:
    """Join the folders that sweep --shard made, and write the tables of the whole study.

    The parts are left as they are. It exits 1 if any run failed.

    \b
    Example:
      sds-actors merge parts/* --out results
    """
    from sds_actors.study.sweeping import merged

    # A Windows shell leaves the pattern to the program.
    folders: list[Path] = []
    for part in parts:
        matches = [] if part.exists() else sorted(part.parent.glob(part.name))
        folders += matches or [part]
    with merged(folders, out) as (store, tables):
        result, error = _summarised(store, tables)
    _print(result, error)


def _summarised(store: "Store", tables: "dict[str, Rows]") -> "tuple[Sweep, str | None]":
    """The sweep, and the error of a run that failed.

    The runs may not fit in memory, so `runs` has only the distinct ways in which they halted.
    """
    from sds_actors.study.sweep_tables import Rows, read_sweep, runs_table

    runs = runs_table(store)
    kept = {name: kind for name, kind in runs.columns.items() if re.match("reason$|halt", name)}
    places = [list(runs.columns).index(name) for name in kept]
    halts = dict.fromkeys(tuple(row[place] for place in places) for row in runs.rows)
    return read_sweep(store, tables | {"runs": Rows(kept, halts)}), store.first_error()


def _print(result: "Sweep", error: str | None) -> None:
    from sds_actors.view.terminal.sweep_summary import summary_table

    click.echo(summary_table(result))
    if error:
        click.echo(
            f"{result.errors:,} of the runs failed; runs.csv says why. One: {plain(error)}",
            err=True,
        )
        raise click.exceptions.Exit(1)


def _repeat(
    study: "Study", out: Path, number: int, engine: str, log: Path | None, force: bool
) -> None:
    from sds_actors import simulate
    from sds_actors.core.outputs import check_output
    from sds_actors.study import load_sweep

    swept = load_sweep(out)
    runs = swept.runs
    if log:  # other rows have inputs too
        check_output(log, "log", force, digests=swept.digests)
    if number > len(runs):
        raise InputError(f"--row is {number}, but {out} has {len(runs):,} runs.")
    row = runs.row(number - 1, named=True)
    result = simulate(
        study.scenario(row), engine=engine, log=log, log_level="messages", force=force
    )
    print_result(result, as_json=False)
    if row["fingerprint"] not in (None, result.fingerprint):
        raise InputError(
            f"Row {number} has the fingerprint {row['fingerprint']}, so the study, its code or its "
            "input files have changed since the sweep."
        )
