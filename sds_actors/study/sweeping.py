"""Running a study into a folder, from wherever it had got to."""

import secrets
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cache
from itertools import chain
from pathlib import Path

from sds_actors.core.digest import identity
from sds_actors.core.outputs import TABLES
from sds_actors.core.version import __version__
from sds_actors.errors import InputError
from sds_actors.scenario import Scenario
from sds_actors.scenario.settings import show
from sds_actors.study.jobs import RELEASE, Job
from sds_actors.study.payload import Payload
from sds_actors.study.pilot import Piloted, pilot
from sds_actors.study.plan import CHECKED_FIRST, Cell, Planner, digest_of, settings_of
from sds_actors.study.resuming import Resumption, check_judging
from sds_actors.study.saving import as_saved, moved, save, save_examples
from sds_actors.study.sequential import Design, designs, first_runs
from sds_actors.study.shards import checked_shard, deal, one_of_each
from sds_actors.study.spec import Study, first_seed
from sds_actors.study.store import Description, Store, reading, writing
from sds_actors.study.sweep_tables import (
    Rows,
    Sweep,
    read_sweep,
    runs_table,
    write_tables,
)
from sds_actors.study.terms import Terms
from sds_actors.study.workers import (
    MAX_WORKERS,
    Dispatcher,
    LazyPool,
    LocalPool,
    Pool,
    Runner,
    cores,
    pool_on,
)

MAX_CURVES = 1000  # cells of a study that has mean curves
_IN_A_CURVE, _IN_ALL_CURVES = 1000, 100_000  # the most runs
_BLOCK = 256  # replicates that every cell gets before any gets more
_GRAPH_BLOCK = 4  # few enough that a worker still has their random graphs for the next cell

OnProgress = Callable[[int, int], object]
Missing = tuple[Cell, range]  # some of these replicates are not stored


def sweep(
    study: Study | str | Path,
    out: str | Path | None = None,
    *,
    workers: int | None = None,
    executor: "Runner | None" = None,
    engine: str = "auto",
    shard: tuple[int, int] | None = None,
    on_progress: OnProgress | None = None,
    on_pilot: OnProgress | None = None,
) -> Sweep:
    """Make the runs that the folder `out` lacks, and write the study's tables there.

    `study` may be a file, or a sweep's folder, which is then also the default for `out`.
    The runs go to `workers` local processes, by default up to one for each core. With an
    `executor`, `workers` says how many jobs it can run at once. `shard=(k, n)` makes only the kth
    of n parts, for `merge` to join. `on_progress` sees the number of runs stored and the number
    planned so far, and `on_pilot` the same for the runs of the pilot, which come first.
    """
    sweeping = completed(study, out, workers, executor, engine, shard, on_progress, on_pilot)
    with sweeping as (store, tables):
        return read_sweep(store, tables | {"runs": runs_table(store)})


def merge(folders: Iterable[str | Path], out: str | Path) -> Sweep:
    """Join the parts of a study in the new folder `out`, as if one sweep had made them all."""
    with merged(folders, Path(out)) as (store, tables):
        return read_sweep(store, tables | {"runs": runs_table(store)})


@contextmanager
def completed(
    study: Study | str | Path,
    out: str | Path | None,
    workers: int | None,
    executor: "Runner | None",
    engine: str,
    shard: tuple[int, int] | None,
    on_progress: OnProgress | None,
    on_pilot: OnProgress | None,
) -> Iterator[tuple[Store, dict[str, Rows]]]:
    """The store and the tables of a sweep that has run to its end, with no runs in memory."""
    if not isinstance(study, Study | str | Path):
        raise InputError(f"The study is a {type(study).__name__}. Give a Study or a file's path.")
    check_workers(workers)
    study = study if isinstance(study, Study) else Study.load(study)
    folder, planner = folder_for(study, out), Planner(study, engine)
    _check_measures(study)
    if shard is not None:
        shard = checked_shard(shard)
        if _first_scenario(planner).seed is None:
            raise InputError("The parts of a study must share a seed. Give it one, or use --seed.")
    with writing(folder) as store, ExitStack() as stack:
        before, first = store.study, planner
        check_judging(store, planner.has_terms)
        if before.get("shard") and study.home and study.home.samefile(folder):
            shard = shard or (before["shard"]["number"], before["shard"]["count"])
        # The pool is opened only if there is a run to make.
        pool = cache(lambda: stack.enter_context(closing(opened_pool(first, workers, executor))))
        seed, piloted = _seed(planner, store), _known_terms(planner, store)
        if planner.has_terms and not piloted:
            piloted = pilot(planner, seed, JobMaker(planner, seed, {}, 0), pool(), on_pilot)
        if piloted and not planner.terms:
            planner = Planner(study, engine, piloted.terms)
        share = deal(planner, *shard) if shard else None
        description = _description(planner, seed, piloted, folder)
        description["shard"] = shard and _part_described(study, shard, share or {})
        job = JobMaker(planner, seed, description["measures"], description["curved"])
        resumption = Resumption(store, study, description, job)
        resumption.check_study(planner.first)
        _clear_tables(folder, before.get("tables", []), description["tables"])
        store.begin(description)
        save(description["saved"], folder)
        rounds = Rounds(planner, store, resumption, job, workers or cores(), on_progress)
        rounds.play(designs(planner, store, share), pool)
        stack.close()
        save_examples(store)
        yield store, write_tables(store)


@contextmanager
def merged(folders: Iterable[str | Path], out: Path) -> Iterator[tuple[Store, dict[str, Rows]]]:
    """As `completed`, for a merge. Nothing is committed to `out` unless all of it is."""
    if isinstance(folders, str | Path):
        raise InputError(f"folders is {show(folders)}, but it is a list of the parts' folders.")
    paths = [Path(folder) for folder in folders]
    if any(out.resolve().is_relative_to(path.resolve()) for path in paths):
        raise InputError(f"{out} is one of the parts, or inside one. Name a new folder.")
    parts = one_of_each(paths)
    description: Description = parts[0].description | {
        "shard": None,
        "saved": moved(parts[0].description["saved"], parts[0].folder, out),
        "engines": sorted({each for part in parts for each in part.description["engines"]}),
    }
    with writing(out) as store:
        if store.study:
            raise InputError(f"{out} holds a sweep already. Name a new folder.")
        store.begin(description)
        for part in parts:
            with reading(part.folder) as source:
                if clash := store.absorb(source):
                    raise InputError(f"{part.folder} cannot be merged: {clash}.")
        if not store.is_finished():
            raise InputError("The parts do not add up to the whole study. Sweep each one again.")
        store.commit()
        save(description["saved"], out)
        save_examples(store)
        yield store, write_tables(store)


def folder_for(study: Study, out: str | Path | None) -> Path:
    folder = study.home if out is None else Path(out)
    if folder is None:
        raise InputError("The sweep needs a folder for its results. Name one with --out DIR.")
    return folder


def _check_measures(study: Study) -> None:
    """A folder's study must not lose columns because its functions were not given again."""
    code = study.origin.code if study.origin else ()
    names = [each.name for each in code if each.setting == "measures"]
    if missing := [name for name in names if name not in study.own_measures]:
        raise InputError(
            f"{study.file} has measures that are Python functions: {', '.join(missing)}. "
            "Resume it from Python, with sweep(Study.load(folder, measures=...))."
        )


def _first_scenario(planner: Planner) -> Scenario:
    return planner.study.cell(planner.first[0].choice, planner.first[0].value)


def _seed(planner: Planner, store: Store) -> int:
    """The study's own, or the folder's, or a new one."""
    stated = _first_scenario(planner).seed
    return int(store.study.get("seed", secrets.randbelow(2**32))) if stated is None else stated


def _known_terms(planner: Planner, store: Store) -> Piloted | None:
    """The study's own, and the folder's where it states none. None if that leaves one open."""
    study, kept = planner.study, store.study.get("terms")
    if not kept or kept["is_blind"]:
        return Piloted(planner.terms) if planner.terms else None
    terms = Terms(study.deadline or kept["deadline"], study.stated_line or kept["line"])
    return Piloted(terms, kept["note"])


def _description(planner: Planner, seed: int, piloted: Piloted | None, folder: Path) -> Description:
    study, base, first = planner.study, planner.study.base, _first_scenario(planner)
    terms = piloted and piloted.terms._asdict() | {
        "note": piloted.note,
        "is_blind": piloted.is_blind,
        "last_event": planner.last_event,
    }
    kept_terms = piloted.terms if piloted and not piloted.is_blind else None
    has_curves = study.is_replicated and study.cells <= MAX_CURVES
    tables = {"comparisons": study.compare, "boundary": study.boundary, "curves": has_curves}
    tables["rare"] = bool(study.rare)
    measures = {name: identity(each) for name, each in study.own_measures.items()}
    return {
        "version": __version__,
        "release": RELEASE,
        "seed": seed,
        "terms": terms,
        "replicates": study.replicates,
        "first_runs": first_runs(study),
        "curved": min(_IN_A_CURVE, _IN_ALL_CURVES // study.cells) if has_curves else 0,
        "plateau": study.plateau,
        "decides": study.decides,
        "grid": study.labels,
        "cases": study.case_labels,
        "precision": study.precision,
        "compare": study.compare,
        "boundary": study.boundary and study.boundary.model_dump(),
        "branch_at": study.branch_at,
        "rare": study.rare and study.rare.model_dump(),
        "measures": {name: f"{name} {digest}" for name, digest in measures.items()},
        "scenario": base.to_dict(base_names=True) if isinstance(base, Scenario) else base,
        "varied": study.varied,
        "fixed": settings_of(first),
        "cells": digest_of([cell.key for cell in planner.first]),
        "saved": as_saved(planner, seed, kept_terms, measures, folder),
        "engines": sorted({cell.engine for cell in planner.first}),
        "tables": ["runs", "summary", *(name for name, is_made in tables.items() if is_made)],
    }


def _part_described(study: Study, shard: tuple[int, int], share: dict[int, range]) -> Description:
    runs = len(share) * first_runs(study) if study.is_sequential else sum(map(len, share.values()))
    return {"number": shard[0], "count": shard[1], "cells": len(share), "first_runs": runs}


def _clear_tables(folder: Path, old: list[str], new: list[str]) -> None:
    """The old ones would pass for this study's."""
    for name in new:
        if name not in old and (folder / f"{name}.csv").exists():
            raise InputError(f"{folder} has a {name}.csv that no sweep wrote. Move it away.")
    for name in TABLES:  # `old` comes from a file that anyone may have written: it makes no path
        if name.removesuffix(".csv") in old:
            (folder / name).unlink(missing_ok=True)


def check_workers(workers: object) -> None:
    if workers is not None and not (type(workers) is int and 1 <= workers <= MAX_WORKERS):
        raise InputError(f"workers is {show(workers)}, but it is from 1 to {MAX_WORKERS:,}.")


def opened_pool(planner: Planner, workers: int | None, executor: "Runner | None") -> Pool:
    if executor is None:
        is_brief = workers is None and all(cell.is_brief for cell in planner.first)
        return (LazyPool if is_brief else LocalPool)(min(workers or cores(), planner.study.runs))
    return pool_on(executor, workers)


class JobMaker:
    """Makes the job for some replicates of a cell. `recipes` names the measures to be taken."""

    def __init__(self, planner: Planner, seed: int, recipes: dict[str, str], curved: int) -> None:
        self._planner, self._seed, self._curved = planner, seed, curved
        own = planner.study.own_measures
        self._measures = {recipe: own[name] for name, recipe in recipes.items()}
        self._token = secrets.token_hex(8)  # a worker may outlive this sweep and keep its truths

    def __call__(self, cell: Cell, replicates: tuple[int, ...]) -> Job:
        planner = self._planner
        return Job(
            key=cell.key,
            payload=Payload(planner.scenario(cell), self._measures),
            problem=f"{self._token} {cell.problem}",
            engine=cell.engine,
            may_fall_back=cell.may_fall_back,
            first_seed=first_seed(self._seed, cell.value),
            replicates=replicates,
            inputs=cell.inputs,
            plateau=planner.study.plateau,
            changes=cell.changes,
            events=cell.events,
            line=planner.terms.line if planner.terms else None,
            branch_at=planner.study.branch_at,
            goal=cell.goal,
            curved=self._curved,
        )


class Rounds:
    """Makes the runs that the cells' designs want, round after round, and stores them."""

    def __init__(
        self,
        planner: Planner,
        store: Store,
        resumption: Resumption,
        job: JobMaker,
        workers: int,
        on_progress: OnProgress | None,
    ) -> None:
        self._planner, self._study, self._store = planner, planner.study, store
        self._resumption, self._workers, self._on_progress = resumption, workers, on_progress
        self._job = job
        self._wanted: dict[tuple[int, float | None], int] = {}  # by place and value
        # How far the replicates from a start are in hand, by key: cells may come to the same runs.
        self._claimed: dict[tuple[str, int], int] = {}
        self._places: set[int] = set()
        self._planned = self._missing = 0

    def play(self, going: Iterable[Design], pool: Callable[[], Pool]) -> None:
        """Until no design wants more."""
        while going:
            asked, going = going, []
            missing_runs: Iterable[Missing] = self._missing_runs(asked, going)
            if self._study.cells <= CHECKED_FIRST:  # so that progress starts from the truth
                missing_runs = list(missing_runs)
            jobs = self._jobs(missing_runs)
            first = next(jobs, None)
            self._store.commit()
            if first:
                self._store_all(pool(), chain([first], jobs))
                self._store.commit()

    def _missing_runs(self, asked: Iterable[Design], going: list[Design]) -> Iterator[Missing]:
        """Those that want another round are put in `going`."""
        for design in asked:
            if wants := next(design, None):
                going.append(design)
            for cell, replicates in wants or ():
                self._want(cell, replicates)
                claim = cell.key, replicates.start
                fresh = range(self._claimed.get(claim, replicates.start), replicates.stop)
                self._claimed[claim] = max(fresh.start, fresh.stop)
                if missing := len(fresh) - len(self._store.replicates(cell.key, fresh)):
                    self._missing += missing
                    yield cell, fresh

    def _want(self, cell: Cell, replicates: range) -> None:
        runs = len(replicates)
        if more := runs - self._wanted.get((cell.place, cell.value), 0):
            self._resumption.check_cell(cell)
            self._store.want(cell, replicates)
            self._wanted[cell.place, cell.value] = runs
            self._places.add(cell.place)
            self._planned += more

    def _store_all(self, pool: Pool, jobs: Iterator[Job]) -> None:
        self._report()
        with closing(Dispatcher(pool, jobs).rows()) as arrivals:
            for rows in arrivals:
                self._store.add(rows)
                self._missing -= len(rows)
                self._report()

    def _report(self) -> None:
        described = self._store.study
        if described["shard"]:
            later = max(described["shard"]["first_runs"] - self._planned, 0)
        else:  # the runs of cells whose turn has not come
            later = (self._study.cells - len(self._places)) * described["first_runs"]
        if self._on_progress:
            self._on_progress(self._planned - self._missing, self._planned + later)

    def _jobs(self, missing_runs: Iterable[Missing]) -> Iterator[Job]:
        """The missing runs, made up only as the workers need them."""
        runs = self._missing or self._study.runs
        is_random = any(cell.has_random_graph for cell in self._planner.first)
        size = min(_GRAPH_BLOCK if is_random else _BLOCK, max(1, runs // (8 * self._workers)))
        while missing_runs:
            turns, missing_runs = missing_runs, []
            for cell, replicates in turns:
                stored = self._store.replicates(cell.key, replicates[:size])
                if missing := tuple(each for each in replicates[:size] if each not in stored):
                    yield self._job(cell, missing)
                if replicates[size:]:
                    missing_runs.append((cell, replicates[size:]))
