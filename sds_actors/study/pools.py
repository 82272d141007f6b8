"""Where jobs run: local processes, a Dask cluster, or the caller's own executor."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager

from sds_actors.errors import InputError
from sds_actors.study.jobs import Job, Row, work

MAX_WORKERS = 4096
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")


class Pool:
    """An executor that belongs to the caller, who also shuts it down."""

    def __init__(self, executor: Executor, workers: int) -> None:
        self.executor, self.workers = executor, workers

    def submit(self, job: Job) -> Future[list[Row]]:
        return self.executor.submit(work, job)

    def abandon(self, future: Future[list[Row]]) -> None:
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

    def submit(self, job: Job) -> Future[list[Row]]:
        with _ctrl_c_held():  # submitting starts the workers, which inherit this
            return super().submit(job)

    def abandon(self, future: Future[list[Row]]) -> None:
        """Closing ends it. loky trips over a cancelled future as it kills its workers."""

    def mend(self) -> None:
        self.close()
        self.executor = _processes(self.workers)

    def close(self) -> None:
        self.executor.shutdown(kill_workers=True)  # type: ignore[call-arg]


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


@contextmanager
def dask_executor(address: str) -> Iterator[tuple[Executor, int]]:
    """The cluster's executor, and how many jobs it can run at once."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            "--scheduler needs Dask. In the sds-actors checkout, run: pip install '.[dask]'"
        ) from None
    try:
        client = Client(address, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise InputError(
            f"--scheduler is {address!r}, where no Dask scheduler answers ({error}). "
            "Give its address, such as tcp://127.0.0.1:8786."
        ) from None
    with client:
        threads = sum(client.nthreads().values())  # type: ignore[no-untyped-call]
        yield client.get_executor(pure=False), min(threads or cores(), MAX_WORKERS)  # type: ignore[no-untyped-call]
