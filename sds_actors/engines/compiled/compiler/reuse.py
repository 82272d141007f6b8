"""Reusing the engine's functions from earlier compiles, so that an edit compiles only what it must.

A function's instructions follow from its code, its argument types, and the answers that the
compiler got while writing them. It asks two kinds of question: what an attribute is and where it
lies, and what a called function returns. So the instructions are stored with those answers, and
are used again only if every question gets the same answer now.

A call names its function by a *symbol*, which depends on that function's code and argument types
alone. So `conclude` is reused although the `test` that it calls has been compiled anew. Only the
engine's functions have symbols. One that calls any other function is never stored.
"""

import hashlib
import io
import pickle
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from types import FunctionType
from typing import NamedTuple

from numba import types
from numba.core.typing import Signature

from sds_actors.core.code import is_importable, is_ours
from sds_actors.core.digest import digest
from sds_actors.engines.compiled.compiler.complaints import Complaint
from sds_actors.engines.compiled.compiler.numbers import Kinds
from sds_actors.engines.compiled.compiler.types import Routine, View
from sds_actors.engines.compiled.compiler.views import attribute_of, stored_type
from sds_actors.engines.compiled.layout import Constant, Shape

# By key, oldest first: the stored versions of one function, each as its answers and its bitcode.
Stock = dict[str, list[tuple[bytes, bytes]]]
_MOST_FUNCTIONS, _MOST_VERSIONS = 600, 4
_ROOT = "loop"  # where each path starts


class Linked(NamedTuple):
    """How to call a function of the program."""

    symbol: str
    signature: Signature


@dataclass
class Questions:
    """What the compiler has asked while writing one function."""

    symbol: str | None  # None leaves the name to numba
    attributes: list[tuple[View, str]] = field(default_factory=list)
    calls: list[tuple[Callable[..., object], Kinds, Linked]] = field(default_factory=list)


class Reuse:
    """The stock, as one program sees it."""

    def __init__(self, root: Shape, stock: Stock) -> None:
        self._stock = stock
        self._shapes = dict(_by_path(root, _ROOT))
        self._paths = {shape: path for path, shape in reversed(self._shapes.items())}
        outbox = root.fields.get("outbox")  # intrinsics read its stride, and ask no question
        self._stride = outbox.fields["stride"] if isinstance(outbox, Shape) else None

    def symbol(self, function: FunctionType, args: Kinds) -> str | None:
        """A name that is the same in every program and process, if the function can have one."""
        if not is_importable(function) or not all(map(_is_settled, args)):
            return None
        text = repr((_code_digest(function), [self._described(each) for each in args]))
        return f"{function.__qualname__}.{hashlib.sha256(text.encode()).hexdigest()[:24]}"

    def key(self, symbol: str, direct: FunctionType) -> str:
        """`direct` is the function with each `super()` settled."""
        return f"{symbol} {_code_digest(direct)} {self._stride!r}"

    def find(
        self, key: str, compiled: Callable[[Callable[..., object], Kinds], Linked]
    ) -> tuple[types.Type, bytes] | None:
        """A function's result type and bitcode. This compiles, or reuses, all that it calls."""
        for version in reversed(self._stock.get(key, [])):
            try:
                result, attributes, calls = _Unpickler(version[0], self._shapes).load()
                is_current = all(self._answer(*asked) == was for asked, was in attributes) and all(
                    _outline(compiled(function, args)) == was for function, args, was in calls
                )
            except (KeyError, Complaint):  # this program lacks such an object or attribute
                continue
            if is_current:
                self._put(key, version)
                return result, version[1]
        return None

    def store(self, key: str, result: types.Type, asked: Questions, bitcode: bytes) -> None:
        attributes = [(each, self._answer(*each)) for each in dict.fromkeys(asked.attributes)]
        calls = [(function, args, _outline(linked)) for function, args, linked in asked.calls]
        answers = io.BytesIO()
        try:
            _Pickler(answers, self._paths).dump((result, attributes, calls))
        except pickle.PicklingError:
            return
        self._put(key, (answers.getvalue(), bitcode))

    def _put(self, key: str, version: tuple[bytes, bytes]) -> None:
        others = [each for each in self._stock.pop(key, []) if each != version]
        self._stock[key] = [*others, version][-_MOST_VERSIONS:]
        if len(self._stock) > _MOST_FUNCTIONS:
            del self._stock[next(iter(self._stock))]

    def _described(self, kind: types.Type) -> str:
        return self._paths[kind.shape] if isinstance(kind, View) else str(kind)

    def _answer(self, view: View, name: str) -> str:
        """All that the instructions for `view.name` depend on."""
        attribute = attribute_of(view, name)
        kind, holder = attribute.kind, attribute.holder
        if not isinstance(kind, Constant):
            held = self._described(stored_type(view, attribute))
            stored = None if isinstance(kind, Shape) else kind
            where = holder.cls.__name__, attribute.name, holder.offset(attribute.name)
            return repr((held, stored, where, attribute.is_shared))
        if isinstance(kind.value, FunctionType):
            return repr((kind.value.__module__, kind.value.__qualname__, attribute.is_method))
        return repr(kind.value)


class _Pickler(pickle.Pickler):
    """Stores a view as its path from the loop, such as "loop.network.peers"."""

    def __init__(self, file: io.BytesIO, paths: dict[Shape, str]) -> None:
        super().__init__(file)
        self._paths = paths

    def persistent_id(self, thing: object) -> str | None:
        if isinstance(thing, types.Type) and not _is_settled(thing):
            raise pickle.PicklingError
        return self._paths[thing.shape] if isinstance(thing, View) else None


class _Unpickler(pickle.Unpickler):
    """Gives each path the view that it has in this program."""

    def __init__(self, data: bytes, shapes: dict[str, Shape]) -> None:
        super().__init__(io.BytesIO(data))
        self._shapes = shapes

    def persistent_load(self, path: str) -> View:
        return View(self._shapes[path], self._shapes[_ROOT])


def _by_path(shape: Shape, path: str) -> Iterator[tuple[str, Shape]]:
    yield path, shape
    for name, kind in shape.fields.items():
        inner = kind.value if isinstance(kind, Constant) else kind
        if isinstance(inner, Shape):
            yield from _by_path(inner, f"{path}.{name}")


def _outline(linked: Linked) -> tuple[str, types.Type]:
    return linked.symbol, linked.signature.return_type


def _is_settled(kind: types.Type) -> bool:
    """Does its name say all about it? That of a function, or of a user's class, does not."""
    if isinstance(kind, types.BaseNamedTuple):
        return is_ours(kind.instance_class)
    return not isinstance(kind, Routine)


def _code_digest(function: FunctionType) -> str:
    """Its instructions and constants. Other functions count by name."""
    return digest(function, follows=lambda code: code is function).value
