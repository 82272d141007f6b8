"""Process-wide state that a run borrows and gives back: Ctrl-C, and the cycle collector."""

import gc
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_pausing = threading.Lock()


@contextmanager
def deferred_interrupt(ask_to_stop: Callable[[], None]) -> Iterator[None]:
    """The first Ctrl-C asks the run to stop at a tick's end. A second one raises as usual.

    A handler of the application's own is left alone.
    """
    is_main = threading.current_thread() is threading.main_thread()
    usual = signal.default_int_handler
    kinds = [
        kind
        for kind in (signal.SIGINT, signal.SIGTERM)
        if is_main and signal.getsignal(kind) is usual
    ]

    def restore() -> None:
        for kind in kinds:
            signal.signal(kind, usual)

    def handle(*_: object) -> None:
        restore()
        ask_to_stop()

    for kind in kinds:
        signal.signal(kind, handle)
    try:
        yield
    finally:
        restore()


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
