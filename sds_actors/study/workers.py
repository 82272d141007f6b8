"""Where jobs run, and how they are kept running when a worker dies.

A `Pool` wraps an executor: local processes, a Dask cluster, or the caller's own. The `Dispatcher`
keeps two jobs for each worker in the pool, and hands in their rows as they arrive.

What must stay true: every replicate of every job gives exactly one row. A job that comes back
part done is queued again with the rest, and so is one whose worker died. Only a single run that
kills its worker while running alone becomes an error row. No row of a user's code is handed in
before its worker's proof has been checked.
"""

import os
import secrets
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from importlib import import_module
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING, TypeAlias, cast

from sds_actors.core.version import __version__
from sds_actors.engines.trial import cycles_after
from sds_actors.errors import InputError
from sds_actors.study.inputs import pack
from sds_actors.study.jobs import RELEASE, Job, Report, work, work_as
from sds_actors.study.measures import Row
from sds_actors.study.payload import Proof, check

if TYPE_CHECKING:
    from distributed import Client

Runner: TypeAlias = "Executor | Client"

MAX_WORKERS = 4096
_ALONE = 0.25  # seconds of CPU that a sweep of brief runs spends before it starts any worker
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
_COUNT_EVERY = 1.0  # seconds between two counts of the workers


HAND_IN_EVERY = 0.25  # seconds between two writes to the store
# A dead worker takes innocent jobs with it. One that was there twice runs alone from then on,
# and a single run that dies alone is to blame.
SUSPECT = 2

Finished = list[tuple[str, Row]]  # each with its cell's key


class Pool:
    """An executor that belongs to the caller, who also shuts it down."""

    def __init__(self, executor: Executor, workers: int | None) -> None:
        self.executor = executor
        self.workers = workers or cores()  # how many jobs it can run at once
        self._trial_cycles: dict[str, int] = {}  # by cell
        self._proven: set[tuple[str, Proof]] = set()  # each with its cell's key

    def submit(self, job: Job) -> Future[Report | None]:
        """The future holds None if the job's worker died."""
        return self.executor.submit(partial(work_as, RELEASE), self._packed(job))

    def _packed(self, job: Job) -> Job:
        job.payload.pack()
        cycles = self._trial_cycles.setdefault(job.key, cycles_after(len(self._trial_cycles)))
        return replace(job, trial_cycles=cycles)

    def check(self, job: Job, proof: Proof) -> None:
        """Raise InputError unless the job's worker has the same model as this process."""
        if (job.key, proof) not in self._proven:
            check(proof, job.payload, job.engine)
            self._proven.add((job.key, proof))

    def poll(self) -> None:
        """Called a few times a second while there are jobs."""

    def abandon(self, future: Future[Report | None]) -> None:
        future.cancel()

    def restart(self) -> None:
        """Called when a dead worker has broken the executor."""
        raise InputError(
            "A worker died and broke the executor. The finished runs are stored: "
            "sweep again with a new executor to resume."
        )

    def close(self) -> None:
        pass


class LocalPool(Pool):
    """Processes on this machine, which are replaced if one dies."""

    def __init__(self, workers: int) -> None:
        # Only this process has the writing end, so it is closed however this process ends.
        self._lifeline, self._held_end = Pipe(duplex=False)
        super().__init__(_processes(workers, self._lifeline), workers)

    def submit(self, job: Job) -> Future[Report | None]:
        with _ctrl_c_held():  # submitting starts the workers, which inherit this
            return super().submit(job)

    def abandon(self, future: Future[Report | None]) -> None:
        """Leaves the job for `close` to kill: loky fails on a cancelled future as it shuts down."""

    def restart(self) -> None:
        self.close()
        self.executor = _processes(self.workers, self._lifeline)

    def close(self) -> None:
        self.executor.shutdown(kill_workers=True)  # type: ignore[call-arg]


class LazyPool(LocalPool):
    """For brief runs: it makes them in this process until a worker is ready to take over.

    A worker needs about a second to start, so a short sweep is over sooner with none.
    """

    def __init__(self, workers: int) -> None:
        super().__init__(workers)
        self._spent, self._is_alone = 0.0, True
        self._most, self.workers = workers, 1
        self._ready: Future[None] | None = None

    def poll(self) -> None:
        if self._ready and self._ready.done():
            self._is_alone, self.workers = False, self._most

    def submit(self, job: Job) -> Future[Report | None]:
        if not self._is_alone:
            return super().submit(job)
        if self._spent >= _ALONE and self._most > 1 and not self._ready:
            with _ctrl_c_held():
                self._ready = self.executor.submit(_load_engine)
        future, start = Future[Report | None](), time.process_time()
        future.set_result(work(job))
        self._spent += time.process_time() - start
        return future


def _load_engine() -> None:
    import_module("sds_actors.engines.compiled.threads")


def cores() -> int:
    from loky import cpu_count

    return int(cpu_count())


def _processes(workers: int, lifeline: Connection) -> Executor:
    from loky import ProcessPoolExecutor

    executor: Executor = ProcessPoolExecutor(
        workers, initializer=_serve, initargs=(lifeline,), env=_ONE_THREAD
    )
    return executor


@contextmanager
def _ctrl_c_held() -> Iterator[None]:
    """Ctrl-C reaches the workers too, and would make one that is starting print a traceback."""
    if os.name != "posix":
        yield
        return
    from multiprocessing import resource_tracker

    resource_tracker.ensure_running()  # starting it later would lift the mask
    usual = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, usual)


def _serve(lifeline: Connection) -> None:
    """A worker leaves Ctrl-C to the sweep, and does not outlive it."""

    def follow_parent() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv_bytes()  # nothing is ever sent, so this waits for the pipe to close
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow_parent, daemon=True).start()


def pool_on(runner: Runner, workers: int | None) -> Pool:
    """The pool for the caller's own executor or Dask client."""
    if not any(base.__module__.startswith("distributed.") for base in type(runner).__mro__):
        return Pool(cast(Executor, runner), workers)
    from distributed import Client

    if isinstance(runner, Client):
        return DaskPool(runner.get_executor(pure=False), runner, workers)  # type: ignore[no-untyped-call]
    try:  # an executor does not tell whose it is, and most programs have one client
        return DaskPool(runner, Client.current(), workers)  # type: ignore[no-untyped-call]
    except ValueError:
        return DaskPool(runner, None, workers)


class DaskPool(Pool):
    """A Dask cluster, whose workers come and go. Without its client, they cannot be counted."""

    def __init__(self, executor: Executor, client: "Client | None", workers: int | None) -> None:
        super().__init__(executor, workers)
        self._client, self._limit = client, workers
        self._due, self._is_empty = 0.0, False
        self._name = f"sds-actors-{secrets.token_hex(8)}"

    def submit(self, job: Job) -> Future[Report | None]:
        mark = [self._name, secrets.token_hex(8)]
        return self.executor.submit(_once, mark, RELEASE, self._packed(job))

    def poll(self) -> None:
        if not self._client or time.monotonic() < self._due:
            return
        with suppress(OSError, RuntimeError):  # the jobs will say that the scheduler is gone
            threads = sum(self._client.nthreads().values())  # type: ignore[no-untyped-call]
            if not (threads or self._is_empty):
                # They may yet come: from a batch queue, or because a cluster adapts to its jobs.
                words = "The Dask cluster has no workers. Waiting for one; Ctrl-C stops the sweep."
                print(words, file=sys.stderr)
            self._is_empty = not threads
            self.workers = self._limit or min(threads or self.workers, MAX_WORKERS)
        self._due = time.monotonic() + _COUNT_EVERY

    def close(self) -> None:
        if self._client and self._client.status == "running":
            with suppress(OSError, RuntimeError):
                self._client.set_metadata(self._name, {})  # type: ignore[no-untyped-call]


def _once(mark: list[str], release: str, job: Job) -> Report | None:
    """Dask silently repeats a job whose worker died. The repeat finds `mark` set, and gives None.

    So the dispatcher decides what to try again, as it does for local workers.
    """
    from distributed import get_client

    client = get_client()
    if client.get_metadata(mark, False):  # type: ignore[no-untyped-call]
        return None
    client.set_metadata(mark, True)  # type: ignore[no-untyped-call]
    return work_as(release, job)


@contextmanager
def dask_client(address: str) -> Iterator["Client"]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            "--scheduler needs Dask. Install it with: pip install distributed"
        ) from None
    try:
        client = Client(address, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise InputError(
            f"--scheduler is {address!r}, where no Dask scheduler answers ({error}). "
            "Give its address, such as tcp://127.0.0.1:8786."
        ) from None
    with client:
        yield client


class Dispatcher:
    """Feeds `jobs` to a pool, a few at a time."""

    def __init__(self, pool: Pool, jobs: Iterator[Job]) -> None:
        self._pool, self._jobs = pool, jobs
        self._waiting: deque[Job] = deque()
        self._suspects: deque[Job] = deque()
        self._running: dict[Future[Report | None], Job] = {}
        self._finished: Finished = []
        self._is_broken = False

    def rows(self) -> Generator[Finished, None, None]:
        """The runs as they finish, a few times a second."""
        due = 0.0
        try:
            while self._fill():
                for future in wait(self._running, HAND_IN_EVERY, FIRST_COMPLETED).done:
                    self._collect(future, self._running.pop(future))
                if time.monotonic() > due or not self._running:
                    finished, self._finished = self._finished, []
                    yield finished
                    due = time.monotonic() + HAND_IN_EVERY
        finally:
            for future in self._running:
                self._pool.abandon(future)

    def _fill(self) -> bool:
        """Submit as many jobs as fit. False once nothing is left to do."""
        self._pool.poll()
        if self._is_broken and not self._running:
            self._pool.restart()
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
        return self._waiting.popleft() if self._waiting else next(self._jobs, None)

    def _queue(self, job: Job) -> None:
        (self._suspects if job.deaths >= SUSPECT else self._waiting).append(job)

    def _collect(self, future: Future[Report | None], job: Job) -> None:
        try:
            report = future.result()
        except InputError as error:
            raise InputError(str(error)) from None  # without the worker's traceback
        except Exception as error:
            self._is_broken |= isinstance(error, BrokenExecutor)
            if not (isinstance(error, BrokenExecutor) or type(error).__name__ == "KilledWorker"):
                raise _stopped(error) from error
            report = None
        if report is None:
            self._retry(job)
            return
        rows, proof = report
        if proof:
            self._pool.check(job, proof)
        self._finished += [(job.key, row) for row in rows]
        if rows:
            self._split(replace(job, replicates=job.replicates[len(rows) :], contents={}))
        else:  # the worker lacks the input files
            self._queue(replace(job, contents=pack(job.inputs)))

    def _retry(self, job: Job) -> None:
        """Queue a job whose worker died, unless it is the one run that is to blame."""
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
