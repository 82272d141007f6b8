"""Where in a user's code a mistake lies."""

import dis
import linecache
from collections.abc import Iterator
from contextlib import suppress
from inspect import isfunction, ismodule
from pathlib import Path
from traceback import walk_tb
from types import CodeType, FunctionType
from typing import Any

from sds_actors.core.code import INSTALLED, assigned, is_ours, methods, nested


def place(code: CodeType, number: int | None = None) -> str:
    """The function and its line. Code from a notebook has no source to quote."""
    number = number or code.co_firstlineno
    name, file = code.co_qualname.rpartition("<locals>.")[2], Path(code.co_filename).name
    line = linecache.getline(code.co_filename, number).strip()
    where = f"{name}, at line {number}" + f" of {file}" * file.endswith(".py")
    return f"{where} (`{line}`)" if line else where


def place_of_store(code: CodeType, attribute: str) -> str:
    steps = (each for each in dis.get_instructions(code) if each.opname == "STORE_ATTR")
    return place(code, _line(next(each for each in steps if each.argval == attribute)))


def _line(step: dis.Instruction) -> int | None:
    return step.positions.lineno if step.positions else None


def suspect(cls: type, complaint: str) -> str | None:
    """A guard objects only after the method that gave it a wrong value has ended."""
    own = [each for base in cls.__mro__ if not is_ours(base) for each in methods(base).items()]
    for name, function in own:
        if complaint.startswith(f"{name} returned"):
            return place(function.__code__)
    for _, function in own if complaint.startswith("A mapping") else ():
        if "mapping" in assigned(function.__code__):
            return place_of_store(function.__code__, "mapping")
    return None


def blame(error: BaseException) -> str | None:
    """The innermost line of a user's code that had a part in this, as a sentence."""
    found = None
    for frame, number in walk_tb(error.__traceback__):
        code, module = frame.f_code, frame.f_globals.get("__name__", "")
        if module == f"{__package__}.guards":
            found = found or suspect(type(frame.f_locals["self"]), str(error))
        elif not (module.startswith("sds_actors.") or _is_installed(code)):
            found = place(code, number)
    return found and f"In {found}."


def explained(error: BaseException) -> str:
    """The error in one line, with where it arose. Each engine notes what it knows of that."""
    where = " ".join(getattr(error, "__notes__", ())) or blame(error)
    return f"{str(error).removesuffix('.')}. {where}" if where else str(error)


def reads(function: FunctionType) -> Iterator[tuple[CodeType, int | None, Any]]:
    """The globals and enclosed values that it loads, also through modules and other functions."""
    functions = [function]
    for each in functions:
        scope = dict(each.__globals__)
        for name, cell in zip(each.__code__.co_freevars, each.__closure__ or (), strict=True):
            with suppress(ValueError):  # not yet assigned
                scope[name] = cell.cell_contents
        for code in nested(each.__code__):
            value = None
            for step in dis.get_instructions(code):
                if step.opname in ("LOAD_GLOBAL", "LOAD_DEREF") and step.argval != "__class__":
                    value = scope.get(step.argval)
                else:
                    is_part = ismodule(value) and step.opname in ("LOAD_ATTR", "LOAD_METHOD")
                    value = getattr(value, step.argval, None) if is_part else None
                if isfunction(value) and not (_is_installed(value.__code__) or value in functions):
                    functions.append(value)
                if value is not None:
                    yield code, _line(step), value


def _is_installed(code: CodeType) -> bool:
    return code.co_filename.startswith((*INSTALLED, "<frozen"))
