"""Running a study into a folder, from wherever it had got to."""

import pickle
import secrets
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import closing, contextmanager
from pathlib import Path

from sds_actors.core.version import __version__
from sds_actors.errors import InputError
from sds_actors.scenario import Scenario
from sds_actors.scenario.settings import show
from sds_actors.study.clusters import DaskPool
from sds_actors.study.dispatch import Dispatcher
from sds_actors.study.grid import Study, first_seed
from sds_actors.study.jobs import Job
from sds_actors.study.plan import Cell, plan
from sds_actors.study.pools import MAX_WORKERS, LocalPool, Pool, cores
from sds_actors.study.results import Sweep, read_sweep
from sds_actors.study.resuming import check_same_study
from sds_actors.study.store import RUNS, SUMMARY, Store, writing
from sds_actors.study.tables import Table, runs_table, summary_table, write_csv

_BLOCK = 256  # replicates that every cell gets before any gets more
_GRAPH_BLOCK = 4  # few enough that a worker still has their random graphs for the next cell

OnProgress = Callable[[int, int], object]


def sweep(
    study: Study | str | Path,
    out: str | Path,
    *,
    workers: int | None = None,
    executor: Executor | None = None,
    engine: str = "auto",
    on_progress: OnProgress | None = None,
) -> Sweep:
    """Make the runs that the folder `out` lacks, and write runs.csv and summary.csv there.

    The runs go to `workers` local processes, by default one for each core. With an `executor`,
    `workers` says how many jobs it can run at once. `on_progress` sees the number of runs
    stored and the number planned.
    """
    with completed(study, Path(out), workers, executor, engine, on_progress) as (store, summary):
        return read_sweep(store, Path(out), runs_table(store), summary)


@contextmanager
def completed(
    study: Study | str | Path,
    folder: Path,
    workers: int | None,
    executor: Executor | None,
    engine: str,
    on_progress: OnProgress | None,
) -> Iterator[tuple[Store, Table]]:
    """The store and the summary of a sweep that has run to its end, with no runs in memory."""
    if not isinstance(study, Study | str | Path):
        raise InputError(f"The study is a {type(study).__name__}. Give a Study or a file's path.")
    if workers is not None and not (type(workers) is int and 1 <= workers <= MAX_WORKERS):
        raise InputError(f"workers is {show(workers)}, but it is from 1 to {MAX_WORKERS:,}.")
    study = study if isinstance(study, Study) else Study.load(study)
    cells = plan(study, engine)
    with writing(folder) as store:
        check_same_study(store, folder, study, cells)
        seed = _begin(store, study, cells)
        if store.count() < study.runs:
            for name in (RUNS, SUMMARY):  # they would pass for this study's
                (folder / name).unlink(missing_ok=True)
            with closing(_pool(cells, study.runs - store.count(), workers, executor)) as pool:
                jobs = _jobs(store, study, cells, seed, workers or cores())
                _store_all(Dispatcher(pool, jobs), store, study.runs, on_progress)
        summary = summary_table(store)
        summary = summary._replace(rows=list(summary.rows))
        write_csv(runs_table(store), folder / RUNS)
        write_csv(summary, folder / SUMMARY)
        yield store, summary


def _begin(store: Store, study: Study, cells: list[Cell]) -> int:
    """Returns the study's seed: its own, or the folder's, or a new one."""
    seed, base = study.cell(cells[0].choice).seed, study.base
    if seed is None:
        seed = (store.description() or {}).get("seed", secrets.randbelow(2**32))
    description = {
        "version": __version__,
        "seed": seed,
        "replicates": study.replicates,
        "plateau": study.plateau,
        "grid": study.labels,
        "scenario": base.to_dict(base_names=True) if isinstance(base, Scenario) else base,
        "engines": sorted({cell.engine for cell in cells}),
    }
    store.begin(description, cells)
    return seed


def _pool(cells: list[Cell], runs: int, workers: int | None, executor: Executor | None) -> Pool:
    if any(cell.engine == "compiled" for cell in cells):
        from sds_actors.engines.compiled.cache import entry_point

        entry_point()  # or else each worker would compile for itself
    if executor is None:
        return LocalPool(workers, runs)
    is_dask = type(executor).__module__.startswith("distributed.")
    return (DaskPool if is_dask else Pool)(executor, workers)


def _store_all(
    dispatcher: Dispatcher, store: Store, planned: int, on_progress: OnProgress | None
) -> None:
    done, report = store.count(), on_progress or (lambda done, planned: None)
    report(done, planned)
    with closing(dispatcher.rows()) as arrivals:
        for rows in arrivals:
            store.add(rows)
            done += len(rows)
            report(done, planned)


def _jobs(store: Store, study: Study, cells: list[Cell], seed: int, workers: int) -> Iterator[Job]:
    """The missing runs, made up only as the workers need them."""
    most = _GRAPH_BLOCK if any(cell.has_random_graph for cell in cells) else _BLOCK
    size = min(most, max(1, study.runs // (8 * workers)))
    token = secrets.token_hex(8)  # a worker may outlive this sweep, and must not mistake its truth
    for start in range(0, study.replicates, size):
        block = range(start, min(start + size, study.replicates))
        for cell in cells:
            stored = {row.replicate for row in store.rows(cell.key, block)}
            if missing := tuple(each for each in block if each not in stored):
                values = study.labels_of(cell.choice)
                problem = [values[name] for name in values if name.startswith("problem")]
                yield Job(
                    key=cell.key,
                    scenario=_pickled(study.cell(cell.choice)),
                    problem=f"{token} {problem}",
                    engine=cell.engine,
                    first_seed=first_seed(seed),
                    replicates=missing,
                    inputs=cell.inputs,
                    plateau=study.plateau,
                )


def _pickled(scenario: Scenario) -> bytes:
    import cloudpickle

    try:
        return bytes(cloudpickle.dumps(scenario))
    except (pickle.PicklingError, TypeError) as error:
        raise InputError(
            f"The scenario cannot be sent to a worker: {error}. "
            "Open files, locks and the like inside your functions."
        ) from None
