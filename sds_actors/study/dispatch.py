"""Keeping the workers busy with a few jobs at a time, whatever becomes of a worker."""

import time
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from dataclasses import replace

from sds_actors.core.version import __version__
from sds_actors.errors import InputError
from sds_actors.study.inputs import pack
from sds_actors.study.jobs import Job, Row
from sds_actors.study.pools import Pool

HAND_IN = 0.25  # seconds between two writes to the store
# A dead worker takes innocent jobs with it. One that was there twice runs alone from then on,
# and a single run that dies alone is to blame.
SUSPECT = 2

Finished = list[tuple[str, Row]]  # each with its cell's key


class Dispatcher:
    def __init__(self, pool: Pool, jobs: Iterator[Job]) -> None:
        self._pool, self._jobs = pool, jobs
        self._again: deque[Job] = deque()
        self._suspects: deque[Job] = deque()
        self._running: dict[Future[list[Row] | None], Job] = {}
        self._finished: Finished = []
        self._is_broken = False

    def rows(self) -> Generator[Finished, None, None]:
        """The runs as they finish, a few times a second."""
        due = 0.0
        try:
            while self._fill():
                for future in wait(self._running, HAND_IN, FIRST_COMPLETED).done:
                    self._collect(future, self._running.pop(future))
                if time.monotonic() > due or not self._running:
                    finished, self._finished = self._finished, []
                    yield finished
                    due = time.monotonic() + HAND_IN
        finally:
            for future in self._running:
                self._pool.abandon(future)

    def _fill(self) -> bool:
        """False once nothing is left to do."""
        self._pool.tend()
        if self._is_broken and not self._running:
            self._pool.mend()
            self._is_broken = False
        while not self._is_broken and (job := self._next()):
            try:
                self._running[self._pool.submit(job)] = job
            except BrokenExecutor:
                self._queue(job)
                self._is_broken = True
            except RuntimeError as error:
                raise _stopped(error) from error
        return bool(self._running) or self._is_broken

    def _next(self) -> Job | None:
        if self._suspects or any(job.deaths >= SUSPECT for job in self._running.values()):
            return None if self._running else self._suspects.popleft()
        if len(self._running) >= 2 * self._pool.workers:
            return None
        return self._again.popleft() if self._again else next(self._jobs, None)

    def _queue(self, job: Job) -> None:
        (self._suspects if job.deaths >= SUSPECT else self._again).append(job)

    def _collect(self, future: Future[list[Row] | None], job: Job) -> None:
        try:
            rows = future.result()
        except InputError as error:
            raise InputError(str(error)) from None  # without the worker's traceback
        except Exception as error:
            self._is_broken |= isinstance(error, BrokenExecutor)
            if not (isinstance(error, BrokenExecutor) or type(error).__name__ == "KilledWorker"):
                raise _stopped(error) from error
            rows = None
        if rows is None:
            self._mourn(job)
            return
        self._finished += [(job.key, row) for row in rows]
        if rows:
            self._split(replace(job, replicates=job.replicates[len(rows) :], contents={}))
        else:
            self._queue(replace(job, contents=pack(job.inputs)))

    def _mourn(self, job: Job) -> None:
        if job.deaths >= SUSPECT and len(job.replicates) == 1:
            why = "The worker died during this run, perhaps for lack of memory."
            self._finished.append((job.key, job.failed(job.replicates[0], why)))
        else:
            self._split(replace(job, deaths=job.deaths + 1))

    def _split(self, job: Job) -> None:
        """In halves, so that slow runs spread over the workers and a deadly one is singled out."""
        middle = len(job.replicates) // 2
        for half in filter(None, (job.replicates[:middle], job.replicates[middle:])):
            self._queue(replace(job, replicates=half))


def _stopped(error: Exception) -> InputError:
    cause = f"{type(error).__name__}: {error}".partition(". ")[0].rstrip(": ")
    return InputError(
        f"The workers cannot go on ({cause}). Check that they are still there, with version "
        f"{__version__} of sds-actors and any code of your own. The finished runs are stored, "
        "and the same sweep resumes."
    )
