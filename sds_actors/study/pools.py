"""Where jobs run: local processes, or the caller's own executor."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from functools import partial

from sds_actors.errors import InputError
from sds_actors.study.jobs import Job, Row, work
from sds_actors.study.release import RELEASE, work_as

MAX_WORKERS = 4096
# A worker takes over a second to start. These are seconds of CPU that a sweep spends without any:
# at least, and at most if it is over a fifth done.
_ALONE, _ALONE_AT_MOST = 1.0, 8.0
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")


class Pool:
    """An executor that belongs to the caller, who also shuts it down."""

    def __init__(self, executor: Executor, workers: int | None) -> None:
        self.executor = executor
        self.workers = workers or cores()  # how many jobs it can run at once
        self.progress = 0.0  # the share of the runs, of those planned so far, that it has made

    def submit(self, job: Job) -> Future[list[Row] | None]:
        """The future holds None if the job's worker died."""
        return self.executor.submit(partial(work_as, RELEASE), job)

    def tend(self) -> None:
        """Called a few times a second while there are jobs."""

    def abandon(self, future: Future[list[Row] | None]) -> None:
        future.cancel()

    def mend(self) -> None:
        """Called when a dead worker has broken the executor."""
        raise InputError(
            "A worker died and broke the executor. The finished runs are stored: "
            "sweep again with a new executor to resume."
        )

    def close(self) -> None:
        pass


class LocalPool(Pool):
    def __init__(self, workers: int) -> None:
        super().__init__(_processes(workers), workers)

    def submit(self, job: Job) -> Future[list[Row] | None]:
        with _ctrl_c_held():  # submitting starts the workers, which inherit this
            return super().submit(job)

    def abandon(self, future: Future[list[Row] | None]) -> None:
        """Closing ends it. loky trips over a cancelled future as it kills its workers."""

    def mend(self) -> None:
        self.close()
        self.executor = _processes(self.workers)

    def close(self) -> None:
        self.executor.shutdown(kill_workers=True)  # type: ignore[call-arg]


class ReluctantPool(LocalPool):
    """For brief runs: it makes them in this process, and starts workers only if the sweep lasts."""

    def __init__(self, workers: int) -> None:
        super().__init__(workers)
        self._spent, self._is_alone = 0.0, True
        self._most, self.workers = workers, 1

    def tend(self) -> None:
        if self._spent > (_ALONE if self.progress < 1 / 5 else _ALONE_AT_MOST):
            self._is_alone, self.workers = False, self._most

    def submit(self, job: Job) -> Future[list[Row] | None]:
        if not self._is_alone:
            return super().submit(job)
        future, start = Future[list[Row] | None](), time.process_time()
        future.set_result(work(job))
        self._spent += time.process_time() - start
        return future


def cores() -> int:
    from loky import cpu_count

    return int(cpu_count())


def _processes(workers: int) -> Executor:
    from loky import ProcessPoolExecutor

    executor: Executor = ProcessPoolExecutor(
        workers, initializer=_serve, initargs=(os.getpid(),), env=_ONE_THREAD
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


def _serve(parent: int) -> None:
    """A worker leaves Ctrl-C to the sweep, and does not outlive it."""

    def follow_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow_parent, daemon=True).start()
