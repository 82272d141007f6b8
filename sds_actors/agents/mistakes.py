"""Where in a user's code a mistake lies."""

import linecache
from pathlib import Path
from traceback import walk_tb
from types import CodeType

from sds_actors.core.code import assigned, is_library, is_ours, line_of_store, methods, package_of

# What these modules call, outside this package, is a user's variant or problem.
_CALLERS = "sds_actors.agents.", "sds_actors.problems.own_spaces"


def place(code: CodeType, number: int | None = None) -> str:
    """The function and its line. Code from a notebook has no source to quote."""
    number = number or code.co_firstlineno
    name, file = code.co_qualname.rpartition("<locals>.")[2], Path(code.co_filename).name
    line = linecache.getline(code.co_filename, number).strip()
    where = f"{name}, at line {number}"
    if file.endswith(".py"):
        where += f" of {file}"
    return f"{where} (`{line}`)" if line else where


def place_of_store(code: CodeType, attribute: str) -> str:
    return place(code, line_of_store(code, attribute))


def suspect(cls: type, complaint: str) -> str | None:
    """The user's method that a guard's complaint is likely about.

    It is not in the traceback, since the guard objects only after that method has returned.
    """
    own = [each for base in cls.__mro__ if not is_ours(base) for each in methods(base).items()]
    for name, function in own:
        if complaint.startswith(f"{name} returned"):
            return place(function.__code__)
    if complaint.startswith("A mapping"):
        for _, function in own:
            if "mapping" in assigned(function.__code__):
                return place_of_store(function.__code__, "mapping")
    return None


def blame(error: BaseException) -> str | None:
    """The innermost line of a user's code that had a part in this, as a sentence."""
    found, caller, users = None, "", set()
    for frame, number in walk_tb(error.__traceback__):
        code, module = frame.f_code, frame.f_globals.get("__name__", "")
        if caller.startswith(_CALLERS):
            users.add(package_of(frame))
        if module == f"{__package__}.guards":
            found = found or suspect(type(frame.f_locals["self"]), str(error))
        elif not is_library(frame, users):
            found = place(code, number)
        caller = module
    return found and f"In {found}."


def explained(error: BaseException) -> str:
    """The error in one line, with where it arose. Each engine notes what it knows of that."""
    where = " ".join(getattr(error, "__notes__", ())) or blame(error)
    return f"{str(error).removesuffix('.')}. {where}" if where else str(error)
