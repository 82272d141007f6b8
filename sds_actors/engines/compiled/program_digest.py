"""What a program is compiled from, so that the cache can tell when it must be compiled again.

A program consists of the classes in its `Shape` and all that their methods reach. The values of
fields are data, which a program is handed when it runs, so they are left out.
"""

from collections.abc import Collection
from enum import Enum
from functools import lru_cache, partial
from inspect import isfunction
from typing import NamedTuple

from sds_actors.core.code import Code, is_library, is_ours, is_standard, packages_defining
from sds_actors.core.digest import Digest, digest
from sds_actors.engines.compiled.layout import Constant, Shape


def _may_be_compiled(code: Code, classes: Collection[type]) -> bool:
    """Might the compiler read it, as a user's? `classes` are those that the program holds.

    That takes in other libraries, whose constants and `njit` functions become part of a program.
    """
    if isinstance(code, type) and not issubclass(code, (Enum, tuple)) and code not in classes:
        return not is_library(code)  # no program can use it, and it would lead through them all
    return not is_standard(code)


class _Ours(NamedTuple):
    digest: Digest
    users: tuple[Code, ...]  # the code that ours calls
    fields: dict[type, set[str]]


def program_digest(shape: Shape) -> Digest:
    """A user's part is read anew at each call, since a notebook may have changed a global."""
    ours = _our_part(shape)
    if not ours.users:
        return ours.digest
    return digest(
        ours.digest.value,
        ours.users,
        follows=partial(_may_be_compiled, classes=ours.fields),
        entries=ours.digest.mentioned,
        left_out=ours.fields,
    )


def has_users_code(shape: Shape) -> bool:
    return bool(_our_part(shape).users)


def users_packages(shape: Shape) -> set[str]:
    """Those that define the program's variants and its problem."""
    return {package for each in _our_part(shape).users for package in packages_defining(each)}


@lru_cache(256)
def _our_part(shape: Shape) -> _Ours:
    """This package's code as it was loaded, which may differ from its files by now."""
    shapes = list(shape.within())
    fields: dict[type, set[str]] = {}
    layout: list[object] = []
    for each in shapes:
        for base in each.cls.__mro__:
            fields.setdefault(base, set()).update(each.stored)
        layout.append(each.cls)
        for name, kind in each.fields.items():
            value = kind.value if isinstance(kind, Constant) else kind
            if isinstance(value, Shape):
                layout += name, shapes.index(value)
            else:
                layout += name, value if isfunction(value) else repr(value)
    entries = {name for cls in fields if is_ours(cls) for name in vars(cls) if name[:2] != "__"}
    found = digest(layout, follows=is_ours, entries=entries, left_out=fields)
    users = tuple(code for code in found.named if _may_be_compiled(code, fields))
    return _Ours(found._replace(undescribed=()), users, fields)
