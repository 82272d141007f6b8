"""What a function does, read from its bytecode, since a notebook's has no source to read."""

import dis
import sysconfig
from collections.abc import Iterator
from functools import lru_cache
from inspect import isfunction
from itertools import pairwise
from pathlib import Path
from types import CodeType, FunctionType

_PACKAGE = __name__.partition(".")[0] + "."
INSTALLED = (  # the folders that hold no user's code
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


def is_installed(code: CodeType) -> bool:
    return code.co_filename.startswith((*INSTALLED, "<frozen"))
