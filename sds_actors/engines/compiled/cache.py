"""Compiled programs, kept in memory and on disk under the digest of their code.

A program is kept only if that digest describes all that the code reaches. Otherwise nothing would
show that it is out of date, so it serves one run and is compiled again for the next.

A stored program is code that will be run. So the disk is used only if nobody else can write there.
"""

import hashlib
import itertools
import os
import pickle
import stat
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numba
import numpy as np
from platformdirs import user_cache_path

from sds_actors.core.digest import source_digest
from sds_actors.core.interrupts import rarer_collections, unswallowed_interrupt
from sds_actors.core.version import __version__
from sds_actors.engines.compiled.compiler.machine_code import (
    COMPILER_LOCK,
    MachineCode,
    load,
    target,
)
from sds_actors.engines.compiled.layout import Shape
from sds_actors.engines.compiled.program import Program
from sds_actors.engines.compiled.program_digest import program_digest
from sds_actors.errors import CannotCompile

KEPT = 300  # programs on disk
_KEPT_WITH_ARRAYS = 4  # in memory; each holds copies of large arrays

_COMPILER = source_digest("engines/compiled/**/*.py")


class _Loaded(NamedTuple):
    code: MachineCode
    arrays: Sequence[object]  # which that code points to


_loaded: dict[str, _Loaded] = {}  # by digest
_compiles = itertools.count()
_refused: dict[str, str] = {}  # by digest: why it does not compile


def folder() -> Path | None:
    """Made now if need be. None if there is no folder that only this user can write to."""
    chosen = numba.config.CACHE_DIR
    with suppress(OSError, RuntimeError):  # the second, if the user has no home folder
        found = Path(chosen, "sds-actors") if chosen else user_cache_path("sds-actors")
        if not (chosen or found.is_absolute()):  # "~", where older platformdirs find no home
            return None
        for each in (found.parent, found) if chosen else (found,):
            each.mkdir(0o700, parents=True, exist_ok=True)
            if not _is_private(each.stat()):
                return None
        return found
    return None


def _is_private(status: os.stat_result) -> bool:
    if os.name != "posix":  # Windows has no such bits, and guards each user's folder itself
        return True
    return status.st_uid == os.geteuid() and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


def program_for(shape: Shape) -> Program:
    """The program, compiled now unless it is kept. Raises CannotCompile."""
    if numba.config.DISABLE_JIT:
        raise CannotCompile("NUMBA_DISABLE_JIT is set, which turns the compiler off. Unset it.")
    digest = program_digest(shape)
    key = digest.value
    if key in _loaded:
        return Program(shape, *_loaded[key])
    with COMPILER_LOCK, unswallowed_interrupt():
        if key in _refused:
            raise CannotCompile(_refused[key])
        try:
            if digest.undescribed:
                return Program(shape, *_compile(shape, key, is_kept=False))
            loaded = _loaded.get(key) or _load(shape, key)  # another thread may have been first
        except CannotCompile as error:
            _refused[key] = str(error)
            raise
        _loaded[key] = loaded
        with_arrays = [old for old, each in _loaded.items() if each.arrays]
        for old in with_arrays[:-_KEPT_WITH_ARRAYS]:
            del _loaded[old]
    return Program(shape, *loaded)


def _load(shape: Shape, key: str) -> _Loaded:
    """From the disk if it is there, and else from the compiler."""
    stored = _read(key)
    return _Loaded(load(stored), ()) if stored else _compile(shape, key, is_kept=True)


def _compile(shape: Shape, key: str, is_kept: bool) -> _Loaded:
    from sds_actors.engines.compiled.compiler.building import build
    from sds_actors.engines.compiled.compiler.constants import copied_arrays

    _announce()
    # The stock has the engine's functions from other programs of the same source.
    stock = pickle.loads(stored) if (stored := _read(source_digest())) else {}
    # A name stands for one piece of machine code in a process, and this may be its second compile.
    with rarer_collections(100_000), copied_arrays() as arrays:
        code = build(shape, f"{key}_{next(_compiles)}", stock)
    _write(source_digest(), pickle.dumps(stock))
    if code.has_addresses:
        return _Loaded(code, arrays)
    if is_kept:
        _write(key, code.to_bytes())
    return _Loaded(code, ())


def _file(key: str) -> Path | None:
    versions = sys.version, __version__, np.__version__, numba.__version__, _COMPILER
    name = hashlib.sha256(repr((versions, target(), key)).encode()).hexdigest()[:32]
    kept = folder()
    return kept and kept / f"{name}.program"


def _read(key: str) -> bytes | None:
    """Nothing, unless it is whole: LLVM aborts the process on damaged code."""
    if file := _file(key):
        with suppress(OSError):
            data = file.read_bytes()
            if hashlib.sha256(data[32:]).digest() == data[:32]:
                return data[32:]
    return None


def _write(key: str, data: bytes) -> None:
    if not (file := _file(key)):
        return
    with suppress(OSError):  # with no room, the next process compiles again
        with tempfile.TemporaryDirectory(dir=file.parent) as scratch:
            Path(scratch, file.name).write_bytes(hashlib.sha256(data).digest() + data)
            Path(scratch, file.name).replace(file)
        for old in sorted(file.parent.glob("*.program"), key=os.path.getmtime)[:-KEPT]:
            old.unlink()


def _announce() -> None:
    is_watched = os.isatty(2) or "ipykernel" in sys.modules  # rich may stand in for stderr
    if is_watched and sys.stderr:
        unkept = "" if folder() else " To keep them, set NUMBA_CACHE_DIR to a private folder."
        print(f"Compiling these rules. This takes some seconds.{unkept}", file=sys.stderr)
