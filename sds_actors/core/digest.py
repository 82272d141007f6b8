"""A digest of code and of all that it reaches, as this process has them now.

The compile cache, the study store and the workers all ask one question: is this the same model
as before? So the digest walks from some objects to everything that they can read. From a function
it goes to its instructions, defaults, globals and enclosed variables. From a module it goes to
the attributes that any of the code mentions. It takes other objects apart as `pickle` would.
A library's code counts by its name and the library's version.

Two things must stay true:

- Whatever could change a run changes the digest, or is listed in `undescribed`.
- The same code and data give the same digest in every process, so no address may reach it.
"""

import copyreg
import marshal
import random
import re
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum
from functools import cache, cached_property
from importlib import import_module
from inspect import get_annotations
from pathlib import Path
from types import FunctionType, GetSetDescriptorType, MappingProxyType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np
import xxhash

from sds_actors.core.code import (
    Code,
    enclosed,
    globals_of,
    home,
    imports,
    instructions,
    is_importable,
    is_library,
    is_ours,
    names,
    package_of,
    packages_defining,
    strings,
)
from sds_actors.core.libraries import OURS, PYTHON, library

PLAIN = frozenset({type(None), bool, int, float, complex, str, bytes})
# What Python notes in a class, which no run depends on. The last two hold its annotations.
_NOTES = frozenset(
    {"__doc__", "__module__", "__firstlineno__", "__slotnames__", "_abc_impl"}
    | {"__annotate_func__", "__annotations_cache__"}
)
# The generators behind `random` and `numpy.random`. Their state differs in every process, and
# scipy's distributions hold one even where nothing is drawn.
_GENERATORS = {id(getattr(each, "__self__", None)) for each in (random.random, np.random.random)}
_WITHOUT_SHARING = 2  # later versions of marshal's format show which equal strings are one object


class Digest(NamedTuple):
    value: str
    undescribed: tuple[str, ...]  # names of objects, such as a lock, of which only the type counts
    read: dict[str, object]  # the globals and attributes that were reached, by dotted name
    followed: tuple[Code, ...]  # the code that was read
    owners: tuple[object, ...]  # the objects of those classes
    named: tuple[Code, ...]  # the code that counts by its name
    libraries: dict[str, str]  # by package: the name and version of each distribution among that
    mentioned: frozenset[str]  # the names in the code that was followed


def digest(
    *things: object,
    follows: Callable[[Code], bool] | None = None,
    entries: Iterable[str] | None = None,
    left_out: Mapping[type, Collection[str]] = MappingProxyType({}),
) -> Digest:
    """Describe these objects.

    It `follows` the user's code, unless told otherwise, and any of the things that can be called
    is the user's. Every attribute of such a class or of its objects counts, except those that are
    `left_out`. With `entries`, which names the methods that will be called, an attribute counts
    only if code that they reach mentions it.
    """
    users = {package for each in things for package in packages_defining(each)}
    walk = _Walk(users, follows, entries, left_out)
    walk.visit("", things)
    walk.visit_attributes()
    walk.hashed.update("\n".join(sorted(walk.libraries.values())).encode())
    return Digest(
        walk.hashed.hexdigest(),
        tuple(walk.undescribed),
        walk.read,
        tuple(walk.followed),
        tuple(walk.owners),
        tuple(walk.named),
        walk.libraries,
        frozenset(walk.mentioned),
    )


def identity(thing: object) -> str:
    """A short digest of one object, by which a study knows its stored runs."""
    return digest(thing).value[:16]


@cache
def source_digest(files: str = "**/*.py") -> str:
    """Of this package's files, as they were at the first call. One version may have many."""
    paths = Path(__file__).parents[1].glob(files)
    texts = sorted(path.read_bytes().replace(b"\r", b"") for path in paths)
    return xxhash.xxh3_128_hexdigest(b"".join(texts))


class _Named(NamedTuple):
    """A part that has a name of its own, by which a message can point to it."""

    name: str
    value: object


@dataclass
class _Namespace:
    """The attributes of a module, class or object, which are visited once code mentions them."""

    name: str
    attributes: Mapping[str, object]
    done: set[str] = field(default_factory=set)


class _Walk:
    def __init__(
        self,
        users: Collection[str],
        follows: Callable[[Code], bool] | None,
        entries: Iterable[str] | None,
        left_out: Mapping[type, Collection[str]],
    ) -> None:
        self.users, self.left_out, self.takes_all = users, left_out, entries is None
        self.follows = follows or (lambda code: not is_library(code, users))
        self.hashed = xxhash.xxh3_128()
        self.mentioned = {"__call__", *(entries or ())}
        self.undescribed: list[str] = []
        self.read: dict[str, object] = {}
        self.followed: list[Code] = []
        self.owners: list[object] = []
        self.named: list[Code] = []
        self.libraries: dict[str, str] = {}
        self._namespaces: list[_Namespace] = []
        # By id. Holding each object keeps its id from being given to another.
        self._seen: dict[int, tuple[int, object]] = {}

    def visit(self, name: str, thing: object) -> None:
        """Hash the thing and its parts. A loop does it, since data may be nested very deep."""
        pending = [(name, thing)]
        while pending:
            name, thing = pending.pop()
            if type(thing) is _Named:
                self.read[thing.name] = thing.value
                pending.append(thing)
            elif _is_plain(thing):
                self._hash(thing)
            elif id(thing) in self._seen:
                self._hash({"again": self._seen[id(thing)][0]})
            else:
                if not isinstance(thing, tuple | frozenset | MethodType):  # shared or not, at will
                    self._seen[id(thing)] = len(self._seen), thing
                parts = self._parts(name, thing)
                self._hash({"parts": len(parts)})
                pending += [(name, part) for part in parts]

    def visit_attributes(self) -> None:
        """Visit the attributes that code mentions, until they bring no more code."""
        is_growing = True
        while is_growing:
            is_growing = False
            for index, space in enumerate(self._namespaces):  # the list grows
                for key in sorted((space.attributes.keys() & self.mentioned) - space.done):
                    space.done.add(key)
                    self._hash((index, key))
                    self.visit("", _Named(f"{space.name}.{key}", space.attributes[key]))
                    is_growing = True

    def _hash(self, plain: object) -> None:
        self.hashed.update(marshal.dumps(plain, _WITHOUT_SHARING))  # type: ignore[arg-type]

    def _parts(self, name: str, thing: object) -> list[object]:
        if isinstance(thing, FunctionType):
            return self._function(thing)
        if isinstance(thing, type):
            return self._class(thing)
        if isinstance(thing, ModuleType):
            if self._enters(thing):
                self._namespaces.append(_Namespace(thing.__name__, vars(thing)))
            return ["module", thing.__name__]
        if isinstance(thing, MethodType):
            return ["method", thing.__func__, thing.__self__]
        if isinstance(thing, staticmethod | classmethod):
            return [type(thing).__name__, thing.__func__]
        if isinstance(thing, property):
            return ["property", thing.fget, thing.fset]
        if id(thing) in _GENERATORS:
            return ["generator", type(thing)]
        if isinstance(thing, GetSetDescriptorType):
            return ["descriptor", thing.__name__]
        if isinstance(thing, cached_property):
            return ["cached property", thing.func]
        if type(thing).__module__.startswith("numba.") and hasattr(thing, "__wrapped__"):
            return self._numba(name, thing)
        return self._data(thing) or self._object(name, thing)

    def _enters(self, code: Code) -> bool:
        if self.follows(code):
            self.followed.append(code)
            return True
        self.named.append(code)
        self._note_library(code)
        return False

    def _note_library(self, code: Code) -> bool:
        """False if it has none."""
        found = library(*home(code))
        if found and found not in (PYTHON, OURS):
            self.libraries[package_of(code)] = found
        return found is not None

    def _function(self, function: FunctionType) -> list[object]:
        code, module = function.__code__, home(function)[0]
        own: list[object] = [function.__defaults__, function.__kwdefaults__, vars(function)]
        for name, value in enclosed(function).items():
            own += name, _Named(f"{name} in {code.co_qualname}", value)
        if not self._enters(function):
            return ["function", module, code.co_qualname, *(own if _is_made(function) else [])]
        self.mentioned |= names(code) | strings(code)
        for name, value in globals_of(function).items():
            own += name, _Named(f"{module}.{name}", value)
        if not is_library(function, self.users):  # a library's imports would load ever more of it
            own += [module for name in imports(code) for module in _imported(name, function)]
        return ["function", instructions(code), *own]

    def _class(self, cls: type) -> list[object]:
        if not (self._enters(cls) or _is_made(cls)):
            return ["class", cls.__module__, cls.__qualname__]
        skipped = _NOTES.union(self.left_out.get(cls, ()))
        attributes = {key: each for key, each in vars(cls).items() if key not in skipped}
        with suppress(NameError):  # from Python 3.14 on, they are worked out only when asked for
            attributes["__annotations__"] = get_annotations(cls)
        if not (annotations := attributes.get("__annotations__")):
            attributes.pop("__annotations__", None)
        members: object = vars(cls).get("_fields"), vars(cls).get("_field_defaults")
        if issubclass(cls, Enum):
            members = {key: each.value for key, each in cls.__members__.items()}
        elif issubclass(cls, tuple):
            members = members, annotations
        return ["class", cls.__name__, cls.__bases__, members, *self._within(cls, attributes)]

    def _within(self, cls: type, attributes: Mapping[str, object]) -> list[object]:
        """The attributes of a class or of one of its objects, unless they wait for a mention."""
        if self.takes_all:
            named = (_Named(f"{cls.__name__}.{key}", each) for key, each in attributes.items())
            return [tuple(attributes), *named]
        self._namespaces.append(_Namespace(cls.__name__, attributes))
        return []

    def _numba(self, name: str, function: object) -> list[object]:
        """A function under one of numba's decorators.

        The compiler reads an `njit` function anew. Any other is machine code already, which holds
        the values that its globals had at the time.
        """
        parts = [type(function).__name__, vars(function).get("__wrapped__")]
        if hasattr(function, "nopython_signatures"):
            given = _given_signatures(function)
            options = [getattr(function, each, None) for each in ("targetoptions", "locals")]
            return [*parts, repr((given, options))]
        self.undescribed.append(name)
        return [*parts, repr(getattr(function, "types", None))]

    def _data(self, thing: object) -> list[object]:
        """The parts of a standard container or an array. Any other object has none."""
        kind = type(thing)
        if isinstance(thing, list | tuple) and kind in (list, tuple):
            return [kind.__name__, *thing]
        if isinstance(thing, Mapping) and kind in (dict, MappingProxyType):
            return ["dict", tuple(thing), tuple(thing.values())]
        if isinstance(thing, set | frozenset):
            return [kind.__name__, tuple(sorted(thing, key=_without_addresses))]
        if kind in (np.ndarray, np.memmap) or isinstance(thing, np.number):
            array = np.asarray(thing)
            if not array.dtype.hasobject:
                contents = xxhash.xxh3_128_digest(np.ravel(array).view(np.uint8).data)
                return [isinstance(thing, np.number), repr(array.dtype), array.shape, contents]
        return []

    def _object(self, name: str, thing: object) -> list[object]:
        kind = type(thing)
        is_users = self.follows(kind)
        parts: list[object] = [kind]
        if is_users:  # its `__getstate__` may leave out some of these
            self.owners.append(thing)
            parts += self._within(kind, _uncached(kind, getattr(thing, "__dict__", {})))
        with suppress(Exception):  # an object may refuse to be pickled in any way that it likes
            registered = copyreg.dispatch_table.get(kind)
            recipe = registered(thing) if registered else thing.__reduce_ex__(4)
            if not isinstance(recipe, str):
                rest = (part for part in recipe if not (is_users and isinstance(part, dict)))
                return [*parts, *(_settled(kind, part) for part in rest if part is not None)]
            if hasattr(thing, "__wrapped__"):  # as under `functools.cache`
                return [kind.__name__, thing.__wrapped__]
            if any(map(self._note_library, _modules_with(thing, recipe))):
                return ["built-in", getattr(thing, "__module__", None), recipe]
        self.undescribed.append(name or f"a {kind.__name__}")
        return parts


def _is_made(code: FunctionType | type) -> bool:
    """Did a library make it on request, as a decorator does? Then it may hold the user's code."""
    if is_ours(code) or not is_library(code) or code.__module__ == "builtins":
        return False
    return not (is_importable(code) and is_library(sys.modules[code.__module__]))


def _given_signatures(function: Any) -> list[object]:
    """Those that `njit` was given. Without any, it has those of its calls, which must not count."""
    try:
        for known in function.signatures[:1]:
            function.compile(known)  # does nothing, or refuses because signatures were given
    except RuntimeError:
        return list(function.nopython_signatures)
    return []


def _imported(name: str, function: FunctionType) -> list[ModuleType]:
    """The module that a function imports as it runs, and the package around that."""
    try:
        module = import_module(name, function.__globals__.get("__package__"))
        return [module, import_module(module.__name__.partition(".")[0])]
    except Exception:  # the function will fail alike, or allows for it
        return []


def _is_plain(thing: object) -> bool:
    """Is it a number, a string, or a flat list of those? Such a list is hashed in one step."""
    if type(thing) is list or type(thing) is tuple:
        return PLAIN.issuperset(map(type, thing))
    return type(thing) in PLAIN


def _modules_with(thing: object, name: str) -> list[ModuleType]:
    """The modules that have it under this name. Some ufuncs do not say which is theirs."""
    stated = getattr(thing, "__module__", None)
    modules = [sys.modules.get(stated)] if stated else list(sys.modules.values())
    found = [each for each in modules if isinstance(each, ModuleType)]
    return [each for each in found if vars(each).get(name) is thing]


def _without_addresses(member: object) -> str:
    """An order for a set's members that is the same in every process."""
    return re.sub(r" at 0x\w+", "", repr((member, getattr(member, "__dict__", None))))


def _uncached(kind: type, state: Mapping[str, object]) -> dict[str, object]:
    """An object's attributes, without those that it works out when they are first used."""
    return {
        key: each
        for key, each in state.items()
        if not isinstance(getattr(kind, str(key), None), cached_property)
    }


def _settled(kind: type, part: object) -> object:
    """One part of an object's recipe for `pickle`, as plain data."""
    if isinstance(part, dict):
        return _uncached(kind, part)
    return list(part) if isinstance(part, Iterator) else part
