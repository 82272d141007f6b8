"""Two things that trio leaves to its user: a run from plain code, and errors that come alone."""

import signal
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from queue import SimpleQueue
from typing import TypeVar

import trio
from outcome import Outcome

from sds_actors.core.interrupts import Handler, asyncio_task, handlers, installed, intercepting
from sds_actors.errors import InputError

_Answer = TypeVar("_Answer")


def is_in_trio() -> bool:
    try:
        trio.lowlevel.current_task()
    except RuntimeError:
        return False
    return True


def run_trio(main: Callable[[], Awaitable[_Answer]]) -> _Answer:
    """As `trio.run`, but also where the caller is inside asyncio, as it is in a notebook.

    The caller's signal handlers go on being called. If one raises KeyboardInterrupt, trio delivers
    that at a place where it is safe.
    """
    if is_in_trio():
        raise InputError(
            "This must wait for the problem's async functions, which it cannot do inside trio. "
            "Call it before or after trio.run, or in a thread, with trio.to_thread.run_sync."
        )
    callers = handlers()

    @trio.lowlevel.enable_ki_protection
    async def with_handlers() -> _Answer:
        trios: Handler = handlers().get(signal.SIGINT, signal.default_int_handler)
        with installed(intercepting(callers, partial(trios, signal.SIGINT))):
            return await main()

    # trio puts its own handler only in the place of Python's.
    usual = {kind: signal.default_int_handler for kind in callers if kind == signal.SIGINT}
    try:
        with installed(usual):
            return _run_as_guest(with_handlers) if asyncio_task() else trio.run(with_handlers)
    except trio.TrioInternalError as error:
        if isinstance(error.__cause__, MemoryError):
            raise error.__cause__ from None
        raise


def _run_as_guest(main: Callable[[], Awaitable[_Answer]]) -> _Answer:
    """`trio.run` would take the signals that are meant for the caller's loop. A guest does not."""
    steps: SimpleQueue[Callable[[], object]] = SimpleQueue()
    outcomes: list[Outcome[_Answer]] = []
    trio.lowlevel.start_guest_run(
        main,
        run_sync_soon_threadsafe=steps.put,
        done_callback=outcomes.append,
        host_uses_signal_set_wakeup_fd=True,
    )
    _take_steps(steps, outcomes)
    return outcomes[0].unwrap()


@trio.lowlevel.enable_ki_protection
def _take_steps(steps: SimpleQueue[Callable[[], object]], outcomes: list[Outcome[_Answer]]) -> None:
    while not outcomes:
        steps.get()()


@asynccontextmanager
@trio.lowlevel.enable_ki_protection
async def plain_nursery() -> AsyncIterator[trio.Nursery]:
    """A nursery that raises its first error as itself, so that a user's `except` still works.

    Any others are a group at the start of that error's traceback, and a note counts them.
    """
    try:
        async with trio.open_nursery() as nursery:
            yield nursery
    except BaseExceptionGroup as group:
        failures = group.split(trio.Cancelled)[1]
        errors = failures.exceptions if failures else group.exceptions[:1]
        # A Ctrl-C goes first, or an `except Exception` would swallow it.
        first, *others = sorted(errors, key=lambda each: isinstance(each, Exception))
    else:
        return
    if others:
        _attach(others, first)
    raise first


def _attach(others: list[BaseException], error: BaseException) -> None:
    error.add_note(f"{len(others)} more failed at the same time, the first with {others[0]!r}.")
    while earlier := error.__cause__ or (None if error.__suppress_context__ else error.__context__):
        error = earlier
    error.__cause__ = BaseExceptionGroup("Other tasks failed at the same time", others)
