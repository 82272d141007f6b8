"""Compile the loop once per installation, and never run stale code."""

import hashlib
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

import numba
from numba.core import event

from sds_actors.core.interrupts import unswallowed_interrupt
from sds_actors.engines.compiled import loop
from sds_actors.engines.compiled.bridge import OPTIONS

# A test checks that this covers every module the loop imports.
SOURCES = (
    "engines/compiled/*.py",
    "agent/*.py",
    "core/*.py",
    "network/fa*.py",
    "network/network.py",
    "network/peers.py",
    "problems/spaces.py",
    "monitor/swarm.py",
)
_PACKAGE = Path(__file__).parents[2]
_SIGNATURE = (numba.int64, numba.int64, numba.int64)


def source_digest() -> str:
    """numba notices edits only in the entry point's own file."""
    hashed = hashlib.sha256(f"{numba.config.BOUNDSCHECK}".encode())
    for file in sorted(file for pattern in SOURCES for file in _PACKAGE.glob(pattern)):
        hashed.update(file.read_bytes())
    return hashed.hexdigest()[:16]


class _Announcer(event.Listener):  # type: ignore[misc]
    announced = False

    def on_start(self, _: object) -> None:
        is_watched = os.isatty(2) or "ipykernel" in sys.modules  # rich may stand in for stderr
        if is_watched and sys.stderr and not self.announced:
            print("Compiling the engine. This takes about 15 s, once.", file=sys.stderr)
        self.announced = True

    def on_end(self, _: object) -> None:
        pass


@cache
def entry_point() -> Callable[[int, int, int], int]:
    loop.run.__qualname__ = f"run_{source_digest()}"
    compiled = numba.njit(nogil=True, **OPTIONS)(loop.run)
    with suppress(RuntimeError):  # there is no writable cache folder
        compiled.enable_caching()
    with event.install_listener("numba:compile", _Announcer()), unswallowed_interrupt():
        try:
            compiled.compile(_SIGNATURE)
        except OSError:  # the cache could not be read or saved
            if not compiled.signatures:
                compiled = numba.njit(_SIGNATURE, nogil=True, **OPTIONS)(loop.run)
    function: Callable[[int, int, int], int] = compiled.get_overload(_SIGNATURE)
    return function
