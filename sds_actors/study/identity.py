"""A digest of a user's code and what it reads, so that stored runs are never of an older edit."""

import hashlib
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from sds_actors.core import code

_PLAIN = (type(None), bool, int, float, complex, str, bytes, range)
_NOTES = ("__doc__", "__module__", "__firstlineno__", "__slotnames__", "_abc_impl")


def identity(thing: object) -> str:
    """The same in every process. Comments, line numbers and installed libraries do not count."""
    digest, seen, pending = hashlib.sha256(), dict[int, tuple[int, object]](), [thing]
    while pending:
        each = pending.pop()
        if type(each) in _PLAIN:
            digest.update(each if isinstance(each, bytes) else ascii(each).encode() + b",")
        elif id(each) in seen and not isinstance(each, tuple | frozenset | CodeType):
            pending.append(f"again {seen[id(each)][0]}")
        else:
            if not isinstance(each, tuple | frozenset | CodeType):  # Python shares these at will
                seen[id(each)] = len(seen), each
            parts = _parts(each)
            pending += [*parts, len(parts)]
    return digest.hexdigest()[:16]


def _parts(thing: Any) -> list[Any]:
    match thing:
        case ModuleType():
            return [thing.__name__]
        case type() | FunctionType() if is_installed(thing):
            return [thing.__module__, thing.__qualname__]
        case type():
            own = [pair for pair in vars(thing).items() if pair[0] not in _NOTES]
            return [thing.__name__, thing.__bases__, *own]
        case FunctionType():
            return _function(thing)
        case CodeType():
            return [thing.co_code, thing.co_consts, thing.co_names]
        case set() | frozenset():
            return sorted(map(identity, thing))
        case list() | tuple():
            return [type(thing), *thing]
        case np.ndarray() if not thing.dtype.hasobject:
            return [str(thing.dtype), thing.shape, thing.tobytes()]
        case property():
            return [thing.fget]
        case dict():
            return list(thing.items())
    if callable(thing) and hasattr(thing, "__wrapped__"):  # a static method, or a cache
        return [thing.__wrapped__]
    return _pickle(thing)


def _pickle(thing: object) -> list[Any]:
    with suppress(Exception):  # what cannot be pickled is known by its type
        return [_settled(thing, part) for part in thing.__reduce_ex__(2)]
    return [type(thing)]


def _settled(thing: object, part: object) -> object:
    """A part of its pickle, without what it has merely cached."""
    if isinstance(part, Mapping):
        kind = type(thing)
        return {
            key: each
            for key, each in part.items()
            if not isinstance(getattr(kind, str(key), None), cached_property)
        }
    return list(part) if isinstance(part, Iterator) else part


def _function(function: FunctionType) -> list[Any]:
    names = sorted(code.names(function.__code__))
    read = [function.__globals__[name] for name in names if name in function.__globals__]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # not yet assigned
            read.append(cell.cell_contents)
    modules = [each for each in read if isinstance(each, ModuleType) and not is_installed(each)]
    read += [vars(module).get(name) for module in modules for name in names]
    return [function.__code__, function.__defaults__, function.__kwdefaults__, *read]


def is_installed(thing: Any) -> bool:
    if getattr(thing, "__closure__", None):  # a library's decorator may hold the user's function
        return False
    module = thing if isinstance(thing, ModuleType) else sys.modules.get(thing.__module__)
    name, file = getattr(module, "__name__", ""), getattr(module, "__file__", None) or ""
    return name in sys.builtin_module_names or (
        name != "__main__" and file.startswith(code.INSTALLED)
    )
