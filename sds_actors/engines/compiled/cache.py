"""Compiled programs, kept in memory and on disk under the digest of their code.

A program is kept only if that digest describes all that the code reaches. Otherwise nothing would
show that it is out of date, so it serves one run and is compiled again for the next.
"""

import hashlib
import itertools
import os
import pickle
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numba
import numpy as np
from platformdirs import user_cache_path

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

_COMPILER = hashlib.sha256(
    b"".join(map(Path.read_bytes, sorted(Path(__file__).with_name("compiler").glob("*.py"))))
    + b"".join(Path(__file__).with_name(name).read_bytes() for name in ("layout.py", "status.py"))
).hexdigest()


class _Loaded(NamedTuple):
    code: MachineCode
    arrays: Sequence[object]  # which that code points to


_loaded: dict[str, _Loaded] = {}  # by digest
_compiles = itertools.count()
_refused: dict[str, str] = {}  # by digest: why it does not compile


def folder() -> Path:
    chosen = numba.config.CACHE_DIR
    return Path(chosen, "sds-actors") if chosen else user_cache_path("sds-actors")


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
                return Program(shape, *_compile(shape, "once", file=None))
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
    file = _file(key)
    stored = _read(file)
    return _Loaded(load(stored), ()) if stored else _compile(shape, file.stem, file)


def _file(key: str) -> Path:
    versions = sys.version, __version__, np.__version__, numba.__version__, _COMPILER
    name = hashlib.sha256(repr((versions, target(), key)).encode()).hexdigest()[:32]
    return folder() / f"{name}.program"


@cache
def _stock_file() -> Path:
    """Where the engine's functions are kept, for other programs to reuse."""
    sources = sorted(Path(__file__).parents[2].rglob("*.py"))
    return _file(hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest())


def _compile(shape: Shape, name: str, file: Path | None) -> _Loaded:
    from sds_actors.engines.compiled.compiler.building import build
    from sds_actors.engines.compiled.compiler.constants import copied_arrays

    _announce()
    stock = pickle.loads(stored) if (stored := _read(_stock_file())) else {}
    # A name stands for one piece of machine code in a process, and this may be its second compile.
    with rarer_collections(100_000), copied_arrays() as arrays:
        code = build(shape, f"{name}_{next(_compiles)}", stock)
    _write(_stock_file(), pickle.dumps(stock))
    if code.has_addresses:
        return _Loaded(code, arrays)
    if file:
        _write(file, code.to_bytes())
    return _Loaded(code, ())


def _read(file: Path) -> bytes | None:
    """Nothing, unless it is whole: LLVM aborts the process on damaged code."""
    with suppress(OSError):
        data = file.read_bytes()
        if hashlib.sha256(data[32:]).digest() == data[:32]:
            return data[32:]
    return None


def _write(file: Path, data: bytes) -> None:
    with suppress(OSError):  # with no room or no writable folder, the next process compiles again
        file.parent.mkdir(0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=file.parent) as scratch:
            Path(scratch, file.name).write_bytes(hashlib.sha256(data).digest() + data)
            Path(scratch, file.name).replace(file)
        for old in sorted(file.parent.glob("*.program"), key=os.path.getmtime)[:-KEPT]:
            old.unlink()


def _announce() -> None:
    is_watched = os.isatty(2) or "ipykernel" in sys.modules  # rich may stand in for stderr
    if is_watched and sys.stderr:
        print("Compiling these rules. This takes some seconds.", file=sys.stderr)
