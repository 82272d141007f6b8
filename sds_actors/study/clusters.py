"""Dask clusters, whose workers come and go, and which repeat a lost job unasked."""

import secrets
import sys
import time
from collections.abc import Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager, suppress
from typing import Any

from sds_actors.errors import InputError
from sds_actors.study.jobs import Job, Row
from sds_actors.study.pools import MAX_WORKERS, Pool
from sds_actors.study.release import RELEASE, work_as

_ROLL_CALL = 1.0  # seconds between two counts of the workers


class DaskPool(Pool):
    def __init__(self, executor: Any, workers: int | None) -> None:
        super().__init__(executor, workers)
        self._client, self._limit = executor._client, workers
        self._due, self._is_empty = 0.0, False
        self._name = f"sds-actors-{secrets.token_hex(8)}"

    def submit(self, job: Job) -> Future[list[Row] | None]:
        return self.executor.submit(_once, [self._name, secrets.token_hex(8)], RELEASE, job)

    def tend(self) -> None:
        if time.monotonic() < self._due:
            return
        with suppress(OSError, RuntimeError):  # the jobs will say that the scheduler is gone
            threads = sum(self._client.nthreads().values())
            if not (threads or self._is_empty):
                # They may yet come: from a batch queue, or because a cluster adapts to its jobs.
                words = "The Dask cluster has no workers. Waiting for one; Ctrl-C stops the sweep."
                print(words, file=sys.stderr)
            self._is_empty = not threads
            self.workers = self._limit or min(threads or self.workers, MAX_WORKERS)
        self._due = time.monotonic() + _ROLL_CALL

    def close(self) -> None:
        if self._client.status == "running":
            with suppress(OSError, RuntimeError):
                self._client.set_metadata(self._name, {})


def _once(mark: list[str], release: str, job: Job) -> list[Row] | None:
    """None if a worker has died with this job. The sweep decides what to try again, not Dask."""
    from distributed import get_client

    client: Any = get_client()
    if client.get_metadata(mark, False):
        return None
    client.set_metadata(mark, True)
    return work_as(release, job)


@contextmanager
def dask_executor(address: str) -> Iterator[Executor]:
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
        yield client.get_executor(pure=False)  # type: ignore[no-untyped-call]
