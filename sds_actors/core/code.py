"""What a function does, and whose it is. This is the only module that interprets bytecode.

Bytecode is read, and not source, because a function from a notebook or in a worker has no
source, and because a file may have been edited since it was loaded.
"""

import dis
import hashlib
import sys
from collections.abc import Container, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from inspect import isfunction, ismethod, ismodule, unwrap
from itertools import pairwise
from operator import attrgetter
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import NamedTuple

from sds_actors.core.libraries import OURS, library, standard_library

Code = FunctionType | type | ModuleType


def home(code: Code | FrameType) -> tuple[str, str]:
    """The name and the file of the module that defines it. Either may be empty."""
    if isinstance(code, FunctionType):  # `functools.wraps` overwrites a function's `__module__`
        names = code.__globals__
    elif isinstance(code, FrameType):
        names = code.f_globals
    elif isinstance(code, ModuleType):
        names = vars(code)
    else:
        names = getattr(sys.modules.get(code.__module__), "__dict__", {"__name__": code.__module__})
    return names.get("__name__") or "", names.get("__file__") or ""


def package_of(code: Code | FrameType) -> str:
    return home(code)[0].partition(".")[0]


def is_ours(code: Code) -> bool:
    """Is it part of this package?"""
    return package_of(code) == OURS


def is_standard(code: Code) -> bool:
    """Is it Python's, NumPy's, SciPy's, numba's or ours? Any other code may be a user's."""
    return standard_library(*home(code)) is not None


def is_library(code: Code | FrameType, users: Container[str] = ()) -> bool:
    """Is it known by a distribution and a version? All other code is the user's.

    `users` has the packages that define the variant, problem or measure in hand. They are the
    user's even if they are installed, since such code is often edited under one version.
    """
    find = standard_library if package_of(code) in users else library
    return find(*home(code)) is not None


def packages_defining(thing: object) -> set[str]:
    """The packages that have the code of a class, a function or any other callable."""
    if isinstance(thing, type):
        return set(map(package_of, thing.__mro__))
    if isinstance(thing, partial):
        return packages_defining(thing.func)
    if ismethod(thing):
        return {package_of(type(thing.__self__)), *packages_defining(thing.__func__)}
    if not callable(thing):
        return set()
    inner = unwrap(thing)  # a decorator stays its library's
    return {package_of(inner if isfunction(inner) else type(inner))}


def is_importable(code: FunctionType | type) -> bool:
    """Does its name lead to it? That of code which was made on request does not."""
    try:
        return attrgetter(code.__qualname__)(sys.modules[code.__module__]) is code
    except (KeyError, AttributeError):
        return False


def methods(cls: type) -> dict[str, FunctionType]:
    """The methods that the class itself defines, except special ones such as `__init__`."""
    return {name: each for name, each in vars(cls).items() if isfunction(each) and name[:2] != "__"}


def _nested(code: CodeType) -> Iterator[CodeType]:
    """The code, and that of the functions and comprehensions inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


@lru_cache(4096)
def names(code: CodeType) -> frozenset[str]:
    """The globals and attributes that the code mentions."""
    return frozenset(name for each in _nested(code) for name in each.co_names)


@lru_cache(4096)
def strings(code: CodeType) -> frozenset[str]:
    """The strings that the code spells out. `getattr` may use any of them as a name."""
    constants = [constant for each in _nested(code) for constant in each.co_consts]
    constants += [item for each in constants if isinstance(each, tuple) for item in each]
    return frozenset(each for each in constants if isinstance(each, str))


@lru_cache(4096)
def assigned(code: CodeType) -> frozenset[str]:
    """The attributes of `self` that a method sets."""
    own, found, is_updating = code.co_varnames[:1], set(), False
    for before, step in pairwise(dis.get_instructions(code)):
        # From Python 3.13 on, one instruction may load two variables.
        loaded = before.argval[-1:] if isinstance(before.argval, tuple) else (before.argval,)
        is_self = ("LOAD_FAST" in before.opname or before.opname == "LOAD_DEREF") and loaded == own
        if is_self and step.opname == "COPY":  # as `self.count += 1` begins
            is_updating = True
        if step.opname == "STORE_ATTR":
            if is_self or is_updating:
                found.add(step.argval)
            is_updating = False
    return frozenset(found)


def line_of_store(code: CodeType, attribute: str) -> int | None:
    """The first line that sets the attribute."""
    for step in dis.get_instructions(code):
        if step.opname == "STORE_ATTR" and step.argval == attribute and step.positions:
            return step.positions.lineno
    return None


@lru_cache(4096)
def imports(code: CodeType) -> tuple[str, ...]:
    """The modules that the code imports as it runs. A relative name begins with its dots."""
    found = []
    for each in _nested(code):
        steps = [step for step in dis.get_instructions(each) if step.opname != "EXTENDED_ARG"]
        for at, step in enumerate(steps):
            if step.opname == "IMPORT_NAME":
                found.append("." * steps[at - 2].argval + step.argval)
    return tuple(found)


class _Load(NamedTuple):
    code: CodeType
    line: int | None
    path: list[str]  # a global or enclosed variable, and the attributes that are taken from it


@lru_cache(4096)
def _loads(function: CodeType) -> list[_Load]:
    found = []
    for code in _nested(function):
        path: list[str] = []
        for step in dis.get_instructions(code):
            is_global = step.opname in ("LOAD_GLOBAL", "LOAD_NAME")
            if is_global or (step.opname == "LOAD_DEREF" and step.argval in function.co_freevars):
                path = [step.argval]
                found.append(_Load(code, step.positions and step.positions.lineno, path))
            elif step.opname in ("LOAD_ATTR", "LOAD_METHOD"):
                path.append(step.argval)
            elif step.opname != "EXTENDED_ARG":
                path = []
    return found


def enclosed(function: FunctionType) -> dict[str, object]:
    """The variables that it has from the functions around it."""
    found = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # not yet assigned
            found[name] = cell.cell_contents
    found.pop("__class__", None)  # only `super()` uses it
    return found


def globals_of(function: FunctionType) -> dict[str, object]:
    """The globals that it loads, with their present values. Built-ins are left out."""
    loaded = (load.path[0] for load in _loads(function.__code__))
    scope, outer = function.__globals__, function.__code__.co_freevars
    return {name: scope[name] for name in loaded if name in scope and name not in outer}


def reads(function: FunctionType) -> Iterator[tuple[CodeType, int | None, object]]:
    """Each outer value that a function loads, with the code and the line that load it.

    This looks inside modules, so `random.random` gives that function. It goes on into the user's
    other functions, but not into a library's.
    """
    functions, users = [function], packages_defining(function)
    for each in functions:  # the list grows
        outer = globals_of(each) | enclosed(each)
        for code, line, (name, *attributes) in _loads(each.__code__):
            if name not in outer:
                continue
            value = outer[name]
            while attributes and ismodule(value):
                value = getattr(value, attributes.pop(0), None)
            if isfunction(value) and not is_library(value, users) and value not in functions:
                functions.append(value)
            yield code, line, value


@lru_cache(4096)
def instructions(code: CodeType) -> bytes:
    """A hash of what the code does. Its name, comments and line numbers do not count."""

    def spelt(constant: object) -> object:
        if isinstance(constant, CodeType):
            return instructions(constant)
        return sorted(map(repr, constant)) if isinstance(constant, frozenset) else constant

    arguments = code.co_argcount, code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    steps = code.co_code, code.co_exceptiontable, code.co_names, code.co_freevars
    text = ascii((steps, arguments, [*map(spelt, code.co_consts)]))
    return hashlib.sha256(text.encode()).digest()
