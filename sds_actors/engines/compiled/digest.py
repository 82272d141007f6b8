"""A digest of all that a program is compiled from, as it was loaded, and not as it is on disk."""

import hashlib
import sys
from enum import Enum
from functools import lru_cache
from inspect import isfunction, ismodule
from types import CodeType, FunctionType
from typing import Any

import numpy as np

from sds_actors.agent.traits import HOOKS, ROUTED
from sds_actors.core.code import is_ours, names
from sds_actors.engines.compiled.layout import Constant, Shape

_LIBRARIES = {"numpy", "numba", "scipy", *sys.stdlib_module_names} - {"__main__"}
Classes = dict[type, set[str]]  # each with the names that are fields, and so data
_ENTRIES = {*HOOKS, *ROUTED, "cost", "draw"}


def digest(shape: Shape) -> str:
    """A user's part is read anew each time, since a notebook may have changed a global."""
    ours, classes, functions = _ours(shape)
    if not (classes or functions):
        return ours
    reader = _Reader(skip_ours=True)
    reader.read(functions)
    reader.read_classes(classes, set(_ENTRIES))
    return hashlib.sha256(ours.encode() + reader.hashed.digest()).hexdigest()


@lru_cache(256)
def _ours(shape: Shape) -> tuple[str, Classes, tuple[Any, ...]]:
    reader = _Reader(skip_ours=False)
    shapes = list(shape.within())
    classes: Classes = {}
    functions = []
    for each in shapes:
        for name, kind in each.fields.items():
            value = kind.value if isinstance(kind, Constant) else kind
            functions += [value] if isfunction(value) else []
            reader.add(name, shapes.index(value) if isinstance(value, Shape) else _named(value))
        for base in each.cls.__mro__[:-1]:
            classes.setdefault(base, set()).update(each.stored)
            reader.add(list(classes).index(base))
    users = {cls: data for cls, data in classes.items() if not is_ours(cls)}
    ours = {cls: data for cls, data in classes.items() if is_ours(cls)}
    reader.read_classes(ours, {name for cls in ours for name in vars(cls) if name[:2] != "__"})
    return reader.hashed.hexdigest(), users, tuple(functions)


def _named(value: Any) -> Any:
    return value.__qualname__ if isfunction(value) else value


class _Reader:
    def __init__(self, *, skip_ours: bool) -> None:
        self.hashed, self._skip_ours = hashlib.sha256(), skip_ours
        self._seen: dict[Any, int] = {}
        self._mentioned: set[str] = set()

    def add(self, *parts: object) -> None:
        self.hashed.update(repr(parts).encode(errors="replace"))

    def read_classes(self, classes: Classes, entries: set[str]) -> None:
        """Whatever attribute any of the code mentions. A field's starting value is data."""
        self._mentioned |= entries
        done: set[str] = set()
        while left := sorted(self._mentioned - done):
            done.update(left)
            for index, (cls, data) in enumerate(classes.items()):
                for name in left:
                    if name in vars(cls) and name not in data:
                        self.add(index, name)
                        self.read(vars(cls)[name])

    def read(self, value: Any) -> None:
        value = getattr(value, "py_func", getattr(value, "__func__", value))  # njit, staticmethod
        if isfunction(value):
            self._read_function(value)
        elif isinstance(value, tuple | dict):
            self.add(type(value).__name__, getattr(value, "_fields", len(value)))
            for item in value.items() if isinstance(value, dict) else value:
                self.read(item)
        elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
            self.add(value.dtype, value.shape)
            self.hashed.update(np.ascontiguousarray(value).data)
        elif isinstance(value, type):
            members = list(value) if issubclass(value, Enum) else getattr(value, "_fields", ())
            self.add(value.__qualname__, members, getattr(value, "_field_defaults", ()))
        elif isinstance(value, int | float | complex | str | bytes | range | np.generic | Enum):
            self.add(type(value).__name__, value)
        else:
            self.add(type(value).__qualname__, getattr(value, "__name__", None))

    def _read_function(self, function: FunctionType) -> None:
        home = (function.__module__ or "").partition(".")[0]
        if function in self._seen or home in _LIBRARIES or is_ours(function) == self._skip_ours:
            self.add(self._seen.get(function), function.__name__, home * (home in _LIBRARIES))
            return
        self._seen[function] = len(self._seen)
        code, mentioned = function.__code__, sorted(names(function.__code__))
        self._mentioned.update(mentioned)
        self.add(_text(code), getattr(function, "is_seldom", False))
        self.read((function.__defaults__, function.__kwdefaults__))
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            if name != "__class__":
                self._read_global(cell.cell_contents, mentioned, ())
        for name in mentioned:
            if name in function.__globals__:
                self.add(name)
                self._read_global(function.__globals__[name], mentioned, ())

    def _read_global(self, value: Any, mentioned: list[str], within: tuple[Any, ...]) -> None:
        self.read(value)
        if ismodule(value) and value not in within:
            is_library = value.__name__.partition(".")[0] in _LIBRARIES
            for name in () if is_library else mentioned:
                if name in vars(value):
                    self._read_global(vars(value)[name], mentioned, (*within, value))


@lru_cache(4096)
def _text(code: CodeType) -> str:
    constants = [
        _text(each)
        if isinstance(each, CodeType)
        else sorted(map(repr, each))
        if isinstance(each, frozenset)
        else repr(each)
        for each in code.co_consts
    ]
    counts = code.co_argcount, code.co_kwonlyargcount
    return repr((code.co_code, code.co_names, code.co_varnames, counts, constants))
