"""Running a study into a folder, from wherever it had got to."""

import secrets
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sds_actors.core.version import __version__
from sds_actors.errors import InputError
from sds_actors.scenario import Scenario
from sds_actors.scenario.settings import show
from sds_actors.study.clusters import DaskPool
from sds_actors.study.folder import writing
from sds_actors.study.grid import Study
from sds_actors.study.identity import identity
from sds_actors.study.inquiries import first_runs
from sds_actors.study.plan import Planner, settings_of
from sds_actors.study.pools import MAX_WORKERS, LocalPool, Pool, ReluctantPool, cores
from sds_actors.study.results import Sweep, read_sweep
from sds_actors.study.resuming import Resumption
from sds_actors.study.rounds import OnProgress, Rounds
from sds_actors.study.store import Store
from sds_actors.study.tables import Table, answer_tables, runs_table, write_csv

MAX_CURVES = 1000  # cells of a study that has mean curves
_IN_A_CURVE, _IN_ALL_CURVES = 1000, 100_000  # the most runs


def sweep(
    study: Study | str | Path,
    out: str | Path,
    *,
    workers: int | None = None,
    executor: Executor | None = None,
    engine: str = "auto",
    on_progress: OnProgress | None = None,
) -> Sweep:
    """Make the runs that the folder `out` lacks, and write the study's tables there.

    The runs go to `workers` local processes, by default up to one for each core. With an
    `executor`, `workers` says how many jobs it can run at once. `on_progress` sees the number of
    runs stored and the number planned so far.
    """
    with completed(study, Path(out), workers, executor, engine, on_progress) as (store, tables):
        return read_sweep(store, Path(out), tables | {"runs": runs_table(store)})


@contextmanager
def completed(
    study: Study | str | Path,
    folder: Path,
    workers: int | None,
    executor: Executor | None,
    engine: str,
    on_progress: OnProgress | None,
) -> Iterator[tuple[Store, dict[str, Table]]]:
    """The store and the tables of a sweep that has run to its end, with no runs in memory."""
    if not isinstance(study, Study | str | Path):
        raise InputError(f"The study is a {type(study).__name__}. Give a Study or a file's path.")
    if workers is not None and not (type(workers) is int and 1 <= workers <= MAX_WORKERS):
        raise InputError(f"workers is {show(workers)}, but it is from 1 to {MAX_WORKERS:,}.")
    planner = Planner(study if isinstance(study, Study) else Study.load(study), engine)
    with writing(folder) as store:
        before = store.study
        description = _description(planner, before)
        resumption = Resumption(store, folder, planner.study, description)
        resumption.check_study(planner.first)
        _clear_tables(folder, before.get("tables", []), description["tables"])
        store.begin(description)
        rounds = Rounds(planner, store, resumption, workers or cores(), on_progress)
        rounds.play(lambda: _pool(planner, workers, executor))
        tables = answer_tables(store)
        for name, table in {"runs": runs_table(store), **tables}.items():
            write_csv(table, folder / f"{name}.csv")
        yield store, tables


def _description(planner: Planner, before: dict[str, Any]) -> dict[str, Any]:
    """The seed is the study's own, or the folder's, or a new one."""
    study, base = planner.study, planner.study.base
    first = study.cell(planner.first[0].choice, planner.first[0].value)
    has_curves = study.is_replicated and study.cells <= MAX_CURVES
    tables = {"comparisons": study.compare, "boundary": study.boundary, "curves": has_curves}
    return {
        "version": __version__,
        "seed": before.get("seed", secrets.randbelow(2**32)) if first.seed is None else first.seed,
        "replicates": study.replicates,
        "first_runs": first_runs(study),
        "curved": has_curves * min(_IN_A_CURVE, _IN_ALL_CURVES // study.cells),
        "plateau": study.plateau,
        "grid": study.labels,
        "cases": study.case_labels,
        "precision": study.precision,
        "compare": study.compare,
        "boundary": study.boundary and study.boundary.model_dump(),
        "measures": {name: f"{name} {identity(each)}" for name, each in study.measures.items()},
        "scenario": base.to_dict(base_names=True) if isinstance(base, Scenario) else base,
        "varied": study.varied,
        "fixed": settings_of(first),
        "engines": sorted({cell.engine for cell in planner.first}),
        "tables": ["runs", "summary", *(name for name, is_made in tables.items() if is_made)],
    }


def _clear_tables(folder: Path, old: list[str], new: list[str]) -> None:
    """The old ones would pass for this study's."""
    for name in new:
        if name not in old and (folder / f"{name}.csv").exists():
            raise InputError(f"{folder} has a {name}.csv that no sweep wrote. Move it away.")
    for name in old:
        (folder / f"{name}.csv").unlink(missing_ok=True)


def _pool(planner: Planner, workers: int | None, executor: Executor | None) -> Pool:
    if executor is None:
        is_brief = workers is None and all(cell.is_brief for cell in planner.first)
        return (ReluctantPool if is_brief else LocalPool)(
            min(workers or cores(), planner.study.runs)
        )
    is_dask = type(executor).__module__.startswith("distributed.")
    return (DaskPool if is_dask else Pool)(executor, workers)
