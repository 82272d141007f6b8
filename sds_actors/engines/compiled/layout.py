"""How ordinary objects lie in memory for compiled code.

An object becomes a record, as a C struct is, and its `Shape` says what lies where. One of our
classes is laid out by its annotations (see `core/fields.py`). Where an annotation leaves the type
open, as for the space, and everywhere in a user's problem, the value itself decides.

A shape has types and no values. So a program serves all objects of one shape, and new data needs
no new compile.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from inspect import get_annotations, getattr_static, isfunction
from typing import Annotated, Any, ClassVar, Literal, TypeVar, get_args, get_origin

import numpy as np
from numpy.typing import NDArray

from sds_actors.core.code import is_ours, methods, names
from sds_actors.core.fields import SHARED, Many, Owned, is_numeric

_PLAIN: dict[object, type[np.generic]] = {bool: np.bool_, int: np.int64, float: np.float64}
_DEEPEST = 4  # objects within a user's objects

# For a protocol, the class that stands in for it. Its `of` makes one from any of the members.
STAND_INS: dict[object, type] = {}

_Value = TypeVar("_Value")


@dataclass(frozen=True)
class Number:
    dtype: np.dtype[Any]
    options: tuple[object, ...] = ()  # of a Literal, which is stored as an index


@dataclass(frozen=True)
class Array:
    """A record holds an array's address, its length along each axis, and maybe its strides."""

    item: np.dtype[Any]
    axes: int = 1
    # The engine's; a problem's array, or its list or tuple; an agent's own, or its `PerPeer`.
    use: Literal["engine", "data", "list", "memory", "peers"] = "engine"
    is_single: bool = False  # known to have one item
    is_strided: bool = False  # if so it is not copied: NumPy adds in the order of memory

    @cached_property
    def dtype(self) -> np.dtype[np.void]:
        parts = ("length", "stride") if self.is_strided else ("length",)
        sizes = [(f"{part}{axis}", np.int64) for part in parts for axis in range(self.axes)]
        return np.dtype([("address", np.int64), *sizes], align=True)


@dataclass(frozen=True)
class Constant:
    """A field whose value is compiled into the program."""

    value: object


@dataclass(frozen=True)
class Link:
    """A field that is one for the whole run, and so is held by the loop."""

    name: str  # of the loop's field


@dataclass(frozen=True, eq=False)
class Shape:
    """A class with the kind of each field. Equal shapes are one object."""

    cls: type
    fields: "dict[str, Kind]" = field(repr=False)

    @cached_property
    def stored(self) -> "dict[str, Stored]":
        """The fields in its record. Widest first leaves no gaps, so an agent fits a cache line."""
        found = {name: kind for name, kind in self.fields.items() if isinstance(kind, Stored)}
        return dict(sorted(found.items(), key=lambda each: -each[1].dtype.alignment))

    @cached_property
    def dtype(self) -> np.dtype[np.void]:
        return np.dtype([(name, kind.dtype) for name, kind in self.stored.items()], align=True)

    @cached_property
    def zeros(self) -> object:
        return np.zeros((), self.dtype).item()

    def offset(self, name: str) -> int:
        """Where in the record a field lies, in bytes."""
        assert self.dtype.fields
        return int(self.dtype.fields[name][1])

    def kind(self, name: str, expected: type[_Value]) -> _Value:
        """The kind of a field, which the caller knows to be a Number, an Array or so on."""
        found = self.fields[name]
        assert isinstance(found, expected)
        return found

    def constant(self, name: str, expected: type[_Value]) -> _Value:
        """The value of a field that is a Constant."""
        found = self.kind(name, Constant).value
        assert isinstance(found, expected)
        return found

    def within(self) -> "Iterator[Shape]":
        """This shape, and those of its fields at any depth."""
        yield self
        for kind in self.fields.values():
            inner = kind.value if isinstance(kind, Constant) else kind
            if isinstance(inner, Shape):
                yield from inner.within()


Stored = Number | Array | Shape
Kind = Stored | Constant | Link


def shape_of(value: object, depth: int = 0) -> Shape:
    """The shape of an object, whose values decide the fields that its class leaves open."""
    cls: type = type(value)
    found = {name: _inferred(getattr(value, name), depth) for name in _open_fields(value)}
    return _shape(cls, *((name, kind) for name, kind in found.items() if kind is not None))


def shape_for(cls: type, **given: Kind) -> Shape:
    """`given` has the kinds of the fields that the class leaves open, and of any to override."""
    return _shape(cls, *given.items())


@lru_cache(1024)
def _shape(cls: type, *chosen: tuple[str, Kind]) -> Shape:
    declared = {name: kind for name, kind in _declared(cls).items() if kind is not None}
    return Shape(cls, declared | dict(chosen))


@lru_cache(1024)
def _declared(cls: type) -> dict[str, Kind | None]:
    """None marks a field that is left open. Functions are methods in compiled code."""
    ours = filter(is_ours, reversed(cls.__mro__))
    hints = {name: hint for base in ours for name, hint in get_annotations(base).items()}
    kept = (each for each in hints.items() if get_origin(each[1]) not in (Callable, ClassVar))
    return {name: _annotated(name, hint) for name, hint in kept}


def _annotated(name: str, hint: Any) -> Kind | None:
    base, *marks = get_args(hint) if get_origin(hint) is Annotated else (hint,)
    mark = marks[-1] if marks else None
    if mark == SHARED:
        return Link(name.lstrip("_"))
    if isinstance(mark, Many):
        return Array(np.dtype(mark.dtype))
    if isinstance(mark, Owned):
        return Array(mark.dtype, mark.axes, "peers" if mark.is_per_peer else "memory")
    if get_origin(base) is Literal:
        return Number(np.dtype(np.int16), get_args(base))
    if base in _PLAIN:
        return Number(np.dtype(mark or _PLAIN[base]))
    base = STAND_INS.get(base, base)
    return None if base is Any or getattr(base, "_is_protocol", False) else shape_for(base)


def _open_fields(value: object) -> list[str]:
    cls: type = type(value)
    if is_ours(cls):
        return [name for name, kind in _declared(cls).items() if kind is None]
    functions = (each for base in cls.__mro__ for each in methods(base).values())
    mentioned = {name for each in functions for name in names(each.__code__)}
    inherited = {name for name in mentioned if _is_data(value, name)}
    return sorted(inherited.union(getattr(value, "__dict__", ())))


def _is_data(value: object, name: str) -> bool:
    attribute = getattr_static(value, name, None)
    is_code = callable(attribute) or isinstance(attribute, property | staticmethod | classmethod)
    return attribute is not None and not is_code and hasattr(value, name)


def _inferred(value: object, depth: int) -> Kind | None:
    """None if compiled code cannot hold the value. That matters only if some line reads it."""
    if isfunction(value) or isinstance(value, str) or value is None:
        return Constant(value)
    if isinstance(value, int | float | np.generic | np.ndarray | list | tuple | range):
        return _numbers(value)
    is_plain = type(value).__module__.partition(".")[0] not in ("builtins", "pandas", "numpy")
    if depth < _DEEPEST and is_plain and not isinstance(value, type):
        return shape_of(value, depth + 1)
    return None


def _numbers(value: object) -> Number | Array | None:
    is_numpys = isinstance(value, np.ndarray | np.generic)
    if isinstance(value, np.ndarray) and type(value) not in (np.ndarray, np.memmap):
        return None  # a masked array or a matrix computes in its own way
    try:
        array = np.asarray(value[:1] if isinstance(value, range) else value)
    except ValueError:  # a ragged list
        return None
    # NumPy takes Python's numbers of 64 bits as uint64, which would wrap round.
    if not is_numeric(array) or (array.dtype == np.uint64 and not is_numpys):
        return None
    if not array.ndim:
        return Number(array.dtype)
    is_strided = array.flags.aligned and not array.flags.c_contiguous
    return Array(array.dtype, array.ndim, "data" if is_numpys else "list", is_strided=is_strided)


def cells(value: Any, kind: Kind, kept: list[Any]) -> Any:
    """`value` as the nested tuple that fills its record.

    The record points to arrays, which are added to `kept`. The caller must keep them alive.
    """
    if type(kind) is Number:
        return value
    if type(kind) is Array:
        if kind.is_strided:
            kept.append(array := np.asarray(value, kind.item))
            return address_of(array), *array.shape, *array.strides
        if kind.axes == 1 and not len(value):
            return 0, 0
        kept.append(array := np.ascontiguousarray(value, kind.item))
        return address_of(array), *array.shape
    assert isinstance(kind, Shape)
    if value is None:
        return kind.zeros
    if kind.cls in STAND_INS.values():
        value = kind.cls.of(value)  # type: ignore[attr-defined]
    return tuple([cells(getattr(value, name), each, kept) for name, each in kind.stored.items()])


def point_at_rows(fields: NDArray[np.void], rows: NDArray[Any]) -> None:
    """Have each of `fields` stand for one of `rows`, which the caller must keep alive."""
    fields["address"] = address_of(rows) + rows.strides[0] * np.arange(len(rows))
    for axis, length in enumerate(rows.shape[1:]):
        fields[f"length{axis}"] = length


def address_of(array: NDArray[Any]) -> int:
    address: int = array.ctypes.data  # __array_interface__ would describe every field
    return address
