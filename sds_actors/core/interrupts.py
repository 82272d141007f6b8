"""Process-wide state that a run borrows and gives back: Ctrl-C, and the cycle collector."""

import gc
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import count
from types import FrameType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import asyncio

Handler = Callable[[int, FrameType | None], object]

_pausing = threading.Lock()
_thread = threading.local()


def handlers() -> dict[int, Handler]:
    """The Python functions that now handle Ctrl-C and SIGTERM. Only the main thread has any."""
    if threading.current_thread() is not threading.main_thread():
        return {}
    found = {kind: signal.getsignal(kind) for kind in (signal.SIGINT, signal.SIGTERM)}
    return {kind: handler for kind, handler in found.items() if callable(handler)}


@contextmanager
def installed(new: Mapping[int, Handler]) -> Iterator[None]:
    """Have these handlers for a while. It is for calls that block, so no other task sees them."""
    old = {kind: signal.getsignal(kind) for kind in new}
    try:
        for kind, handler in new.items():
            signal.signal(kind, handler)
        yield
    finally:
        for kind, previous in old.items():
            signal.signal(kind, previous)


def intercepting(
    given: Mapping[int, Handler], instead: Callable[[FrameType | None], object]
) -> dict[int, Handler]:
    """Handlers that call these, and then `instead` if one has raised KeyboardInterrupt."""

    def handle(handler: Handler, kind: int, frame: FrameType | None) -> None:
        try:
            handler(kind, frame)
        except KeyboardInterrupt:
            pass
        else:
            return
        instead(frame)

    return {kind: partial(handle, handler) for kind, handler in given.items()}


@contextmanager
def deferred_interrupt(ask_to_stop: Callable[[], None]) -> Iterator[None]:
    """The first Ctrl-C calls `ask_to_stop` in place of raising. A second one raises as usual.

    It is for calls that block. The application's own handlers still run, and a signal counts as
    Ctrl-C only if its handler would have interrupted the caller.
    """
    presses = count()

    def defer(_frame: FrameType | None) -> None:
        if next(presses):
            raise KeyboardInterrupt
        ask_to_stop()

    callers = {kind: partial(_at_once, handler) for kind, handler in handlers().items()}
    with installed(intercepting(callers, defer)):
        yield


def _at_once(handler: Handler, kind: int, frame: FrameType | None) -> None:
    """`asyncio.run` cancels its task at a Ctrl-C, which a call that blocks would never notice."""
    task = asyncio_task()
    before = task.cancelling() if task else 0
    handler(kind, frame)
    if task and task.cancelling() > before:
        raise KeyboardInterrupt


def asyncio_task() -> "asyncio.Task[object] | None":
    """The one that is running, if any is."""
    if "asyncio" not in sys.modules:  # importing it would slow the command line's start
        return None
    try:
        task: asyncio.Task[object] | None = sys.modules["asyncio"].current_task()
    except RuntimeError:
        return None
    return task


def check_interrupt() -> None:
    """A user's long compiled loop calls this. Entering it gives signal handlers their turn."""
    if (ended := getattr(_thread, "ended", None)) and ended.is_set():
        raise KeyboardInterrupt


@contextmanager
def interruptible_pool(threads: int) -> Iterator[ThreadPoolExecutor]:
    """No signal reaches its threads, so `check_interrupt` stops any still busy at the end."""
    ended = threading.Event()
    with ThreadPoolExecutor(threads, "", setattr, (_thread, "ended", ended)) as pool:
        try:
            yield pool
        finally:
            ended.set()


@contextmanager
def unswallowed_interrupt() -> Iterator[None]:
    """Python only prints a Ctrl-C that lands in a callback from C, and numba then trips over."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    usual, swallowed = sys.unraisablehook, threading.Event()

    def notice(unraisable: "sys.UnraisableHookArgs") -> None:
        if unraisable.exc_type is KeyboardInterrupt:
            swallowed.set()
        else:
            usual(unraisable)

    sys.unraisablehook = notice
    try:
        yield
    finally:
        sys.unraisablehook = usual
        if swallowed.is_set():
            raise KeyboardInterrupt from None


@contextmanager
def rarer_collections(objects: int) -> Iterator[None]:
    """Agents make no cyclic garbage, yet the collector would walk them all again and again."""
    if not _pausing.acquire(blocking=False):  # a run in another thread will put it back
        yield
        return
    usual = gc.get_threshold()
    try:
        gc.set_threshold(usual[0] and max(usual[0], objects), *usual[1:])
        yield
    finally:
        gc.set_threshold(*usual)
        _pausing.release()
