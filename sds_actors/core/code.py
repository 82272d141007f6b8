"""What a function does, read from its bytecode, since a notebook's has no source to read."""

import dis
import hashlib
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from inspect import isfunction, ismodule
from itertools import pairwise
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

_PACKAGE = __name__.partition(".")[0] + "."
_PLAIN = (type(None), bool, int, float, complex, str, bytes, range)
_INSTALLED = (  # the folders that hold no user's code
    *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")),
    str(Path(__file__).parents[1] / "_")[:-1],
)


def is_ours(thing: type | FunctionType) -> bool:
    return (thing.__module__ or "").startswith(_PACKAGE)


def methods(cls: type) -> dict[str, FunctionType]:
    """Those that the class itself defines."""
    return {name: each for name, each in vars(cls).items() if isfunction(each) and name[:2] != "__"}


def nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested(constant)


@lru_cache(4096)
def names(code: CodeType) -> frozenset[str]:
    """The globals and attributes that it mentions."""
    return frozenset(name for each in nested(code) for name in each.co_names)


@lru_cache(4096)
def assigned(code: CodeType) -> frozenset[str]:
    """The attributes of `self` that a method sets."""
    own, found, is_updating = code.co_varnames[:1], set(), False
    for before, step in pairwise(dis.get_instructions(code)):
        loaded = before.argval[-1:] if isinstance(before.argval, tuple) else (before.argval,)
        is_self = ("LOAD_FAST" in before.opname or before.opname == "LOAD_DEREF") and loaded == own
        is_updating |= is_self and step.opname == "COPY"  # as `self.count += 1` begins
        if step.opname == "STORE_ATTR":
            found |= {step.argval} if is_self or is_updating else set()
            is_updating = False
    return frozenset(found)


def is_installed(thing: Any) -> bool:
    """Is this code, function, class or module a library's?"""
    if isinstance(thing, CodeType):
        return thing.co_filename.startswith((*_INSTALLED, "<frozen"))
    if getattr(thing, "__closure__", None):  # a library's decorator may hold the user's function
        return False
    module = thing if ismodule(thing) else sys.modules.get(thing.__module__)
    name, file = getattr(module, "__name__", ""), getattr(module, "__file__", None) or ""
    return name in sys.builtin_module_names or (name != "__main__" and file.startswith(_INSTALLED))


class Digest:
    """A hash of code as it was loaded, and of all that it reads. It is the same in every process.

    Comments and line numbers do not count. A subclass says how classes and other objects do.
    """

    def __init__(self) -> None:
        self._hashed, self._seen = hashlib.sha256(), dict[int, tuple[int, object]]()

    def read(self, *things: object) -> str:
        """The digest of all that has been read so far."""
        pending = list(things)
        while pending:
            each = pending.pop()
            if type(each) in _PLAIN:
                self._hashed.update(each if type(each) is bytes else f"{each!a},".encode())
            elif id(each) in self._seen:
                pending.append(f"again {self._seen[id(each)][0]}")
            else:
                if not isinstance(each, tuple | frozenset):  # Python shares these at will
                    self._seen[id(each)] = len(self._seen), each
                parts = self.parts(each)
                pending += [*parts, len(parts)]
        return self._hashed.hexdigest()

    def is_library(self, module: ModuleType) -> bool:
        """If so, what a function takes from it is known by name alone."""
        return is_installed(module)

    def parts(self, thing: Any) -> list[Any]:
        if isfunction(thing):
            return [
                _text(thing.__code__),
                thing.__defaults__,
                thing.__kwdefaults__,
                *self._in(thing),
            ]
        if isinstance(thing, np.ndarray) and not thing.dtype.hasobject:
            return [str(thing.dtype), thing.shape, thing.tobytes()]
        if isinstance(thing, dict):
            return list(thing.items())
        return [thing.__name__] if ismodule(thing) else self.other(thing)

    def other(self, thing: Any) -> list[Any]:
        raise NotImplementedError

    def _in(self, function: FunctionType) -> list[Any]:
        """The globals and outer variables that it reads, also by way of modules."""
        code, scopes, read = function.__code__, [function.__globals__], list[Any]()
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # not yet assigned
                read += [name, cell.cell_contents] if name != "__class__" else ()
        for scope in scopes:  # which grows
            for name in sorted(scope.keys() & names(code)):
                read += name, scope[name]
            for module in filter(ismodule, read):
                if not (any(vars(module) is each for each in scopes) or self.is_library(module)):
                    scopes.append(vars(module))
        return read


@lru_cache(4096)
def _text(code: CodeType) -> bytes:
    def spelt(constant: object) -> object:
        if isinstance(constant, CodeType):
            return _text(constant)
        return sorted(map(repr, constant)) if isinstance(constant, frozenset) else constant

    arguments = code.co_argcount, code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    text = ascii((code.co_code, code.co_names, arguments, [*map(spelt, code.co_consts)]))
    return hashlib.sha256(text.encode()).digest()
