"""A digest of a user's code and what it reads, so that stored runs are never of an older edit."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from types import FunctionType
from typing import Any

from sds_actors.core.code import Digest, is_installed

_NOTES = ("__doc__", "__module__", "__firstlineno__", "__slotnames__", "_abc_impl")


def identity(thing: object) -> str:
    """The same in every process. Comments, line numbers and installed libraries do not count."""
    return _Identity().read(thing)[:16]


class _Identity(Digest):
    def parts(self, thing: Any) -> list[Any]:
        if isinstance(thing, type | FunctionType) and is_installed(thing):
            return [thing.__module__, thing.__qualname__]
        return super().parts(thing)

    def other(self, thing: Any) -> list[Any]:
        match thing:
            case type():
                own = [pair for pair in vars(thing).items() if pair[0] not in _NOTES]
                return [thing.__name__, thing.__bases__, *own]
            case set() | frozenset():
                return sorted(map(identity, thing))
            case list() | tuple():
                return [type(thing), *thing]
            case property():
                return [thing.fget]
        if callable(thing) and hasattr(thing, "__wrapped__"):  # a static method, or a cache
            return [thing.__wrapped__]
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
