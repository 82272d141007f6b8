"""Making the runs that the cells' inquiries want, round after round, and storing them."""

import secrets
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from itertools import chain

from sds_actors.study.dispatch import Dispatcher
from sds_actors.study.grid import first_seed
from sds_actors.study.inquiries import Inquiry, inquiries
from sds_actors.study.jobs import Job
from sds_actors.study.parcels import Parcel
from sds_actors.study.plan import CHECKED_FIRST, Cell, Planner
from sds_actors.study.pools import Pool
from sds_actors.study.resuming import Resumption
from sds_actors.study.store import Store

_BLOCK = 256  # replicates that every cell gets before any gets more
_GRAPH_BLOCK = 4  # few enough that a worker still has their random graphs for the next cell

OnProgress = Callable[[int, int], object]
Lack = tuple[Cell, range]  # some of these replicates are not stored


class Rounds:
    def __init__(
        self,
        planner: Planner,
        store: Store,
        resumption: Resumption,
        workers: int,
        on_progress: OnProgress | None,
    ) -> None:
        self._planner, self._study, self._store = planner, planner.study, store
        self._resumption, self._workers, self._on_progress = resumption, workers, on_progress
        self._token = secrets.token_hex(8)  # a worker may outlive this sweep and keep its truths
        self._wanted: dict[tuple[int, float | None], int] = {}  # by place and value
        self._claimed: dict[str, int] = {}  # by key, since cells may come to the same runs
        self._places: set[int] = set()
        self._planned = self._missing = self._made = 0

    def play(self, open_pool: Callable[[], Pool]) -> None:
        going: Iterable[Inquiry] = inquiries(self._planner, self._store)
        with ExitStack() as stack:
            pool = None
            while going:
                asked, going = going, []
                lacks: Iterable[Lack] = self._lacks(asked, going)
                if self._study.cells <= CHECKED_FIRST:  # so that progress starts from the truth
                    lacks = list(lacks)
                jobs = self._jobs(lacks)
                first = next(jobs, None)
                self._store.add(())
                if first:
                    pool = pool or stack.enter_context(closing(open_pool()))
                    self._store_all(pool, chain([first], jobs))
                    self._store.add(())

    def _lacks(self, asked: Iterable[Inquiry], going: list[Inquiry]) -> Iterator[Lack]:
        """Those that want another round are put in `going`."""
        for inquiry in asked:
            if wants := next(inquiry, None):
                going.append(inquiry)
            for cell, runs in wants or ():
                self._want(cell, runs)
                fresh = range(self._claimed.get(cell.key, 0), runs)
                self._claimed[cell.key] = max(fresh.start, runs)
                if missing := len(fresh) - len(self._store.replicates(cell.key, fresh)):
                    self._missing += missing
                    yield cell, fresh

    def _want(self, cell: Cell, runs: int) -> None:
        if more := runs - self._wanted.get((cell.place, cell.value), 0):
            self._resumption.check_cell(cell)
            self._store.want(cell, runs)
            self._wanted[cell.place, cell.value] = runs
            self._places.add(cell.place)
            self._planned += more

    def _store_all(self, pool: Pool, jobs: Iterator[Job]) -> None:
        self._report(pool)
        with closing(Dispatcher(pool, jobs).rows()) as arrivals:
            for rows in arrivals:
                self._store.add(rows)
                self._missing -= len(rows)
                self._made += len(rows)
                self._report(pool)

    def _report(self, pool: Pool) -> None:
        later = (self._study.cells - len(self._places)) * self._store.study["first_runs"]
        pool.progress = self._made / max(self._made + self._missing + later, 1)
        if self._on_progress:
            self._on_progress(self._planned - self._missing, self._planned + later)

    def _jobs(self, lacks: Iterable[Lack]) -> Iterator[Job]:
        """The missing runs, made up only as the workers need them."""
        runs = self._missing or self._study.runs
        is_random = any(cell.has_random_graph for cell in self._planner.first)
        size = min(_GRAPH_BLOCK if is_random else _BLOCK, max(1, runs // (8 * self._workers)))
        while lacks:
            turns, lacks = lacks, []
            for cell, replicates in turns:
                stored = self._store.replicates(cell.key, replicates[:size])
                if missing := tuple(each for each in replicates[:size] if each not in stored):
                    yield self._job(cell, missing)
                if replicates[size:]:
                    lacks.append((cell, replicates[size:]))

    def _job(self, cell: Cell, replicates: tuple[int, ...]) -> Job:
        study, stored = self._study, self._store.study
        measures = {stored["measures"][name]: each for name, each in study.measures.items()}
        scenario = study.cell(cell.choice, cell.value)
        classes = [each for role in scenario.protocol.variant or () for each in role.kind.__mro__]
        return Job(
            key=cell.key,
            parcel=Parcel((scenario, measures), [*classes, *measures.values()]),
            problem=f"{self._token} {cell.problem}",
            engine=cell.engine,
            first_seed=first_seed(stored["seed"], cell.value),
            replicates=replicates,
            inputs=cell.inputs,
            plateau=study.plateau,
            curved=stored["curved"],
        )
