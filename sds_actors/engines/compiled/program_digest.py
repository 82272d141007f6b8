"""What a program is compiled from, so that the cache can tell when it must be compiled again.

A program consists of the classes in its `Shape` and all that their methods reach. The values of
fields are data, which a program is handed when it runs, so they are left out.
"""

import sys
from collections.abc import Collection
from enum import Enum
from functools import lru_cache, partial
from inspect import isfunction
from typing import NamedTuple

from sds_actors.core.code import Code, home, is_installed, is_ours
from sds_actors.core.digest import Digest, digest
from sds_actors.engines.compiled.layout import Constant, Shape

# The cache knows these by their versions. Any other package may be a user's own, and be
# reinstalled under the same version, so its functions are read.
_VERSIONED = {"numpy", "numba", *sys.stdlib_module_names}


def _is_library(code: Code, classes: Collection[type]) -> bool:
    """Is its name enough? `classes` are those whose objects the program holds."""
    if is_ours(code) or (is_installed(code) and home(code)[0].partition(".")[0] in _VERSIONED):
        return True
    # Compiled code can use no other class, and its methods would lead through a whole library.
    is_unusable = isinstance(code, type) and not issubclass(code, (Enum, tuple))
    return is_unusable and code not in classes and is_installed(code)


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
        is_library=partial(_is_library, classes=ours.fields),
        entries=ours.digest.mentioned,
        left_out=ours.fields,
    )


def has_users_code(shape: Shape) -> bool:
    return bool(_our_part(shape).users)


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
    found = digest(
        layout, is_library=lambda code: not is_ours(code), entries=entries, left_out=fields
    )
    users = tuple(code for code in found.libraries if not _is_library(code, fields))
    return _Ours(found._replace(undescribed=()), users, fields)
