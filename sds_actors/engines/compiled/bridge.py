"""Lets numba run ordinary dataclasses.

An object becomes a block of memory laid out by its class's annotations. In compiled code it is
one pointer, its attributes are loads and stores, and its methods are compiled as they are. Calls
stay cheap and nothing is reference-counted, which numba's own records and structrefs do not give.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from functools import cache, wraps
from typing import Annotated, Any, get_args, get_origin, get_type_hints

import numba
import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate

from sds_actors.core.fields import POINTER, Many

# `_nrt=False` turns reference counting off. It is private to numba, so a test pins it.
OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}

# Everything else is inlined. These are long and seldom hot, so copies would only slow the compiler.
_CALLED = {"start", "churn", "fault", "in_flight", "visit"}

_SPAN = np.dtype([("address", np.int64), ("length", np.int64)], align=True)
_PLAIN = {int: np.int64, float: np.float64, bool: np.bool_}
_BYTE, _WORD = ir.IntType(8), ir.IntType(64)

# The class that stands in for each protocol, and how to make one from any of its members.
STAND_INS: dict[type, tuple[type, Callable[[Any], Any]]] = {}


class View(types.Type):  # type: ignore[misc]
    """numba's type for a pointer to an object of `cls`."""

    cls: type


@dataclass(frozen=True)
class Field:
    dtype: np.dtype[Any]  # how it is stored
    type: Any  # what numba reads it as
    to_cell: Callable[[Any, list[Any]], Any]  # the value to store; the list keeps arrays alive


def _field(hint: Any) -> Field:
    base, mark = get_args(hint) if get_origin(hint) is Annotated else (hint, None)
    if isinstance(mark, Many):
        item = np.dtype(mark.dtype)
        return Field(_SPAN, types.Array(numba.from_dtype(item), 1, "C"), _span_of(item))
    if mark == POINTER:
        return Field(np.dtype(np.int64), view_of(base), lambda value, kept: value)
    if base in _PLAIN:
        dtype = np.dtype(mark or _PLAIN[base])
        # Narrow numbers are widened as they are read, so arithmetic is as in Python.
        wide = types.uint64 if dtype == np.uint64 else numba.from_dtype(np.dtype(_PLAIN[base]))
        return Field(dtype, wide, lambda value, kept: value)
    cls, convert = STAND_INS.get(base, (base, lambda value: value))
    return Field(layout(cls), view_of(cls), lambda value, kept: cells(convert(value), cls, kept))


def _span_of(item: np.dtype[Any]) -> Callable[[Any, list[Any]], Any]:
    def span(value: Any, kept: list[Any]) -> tuple[int, int]:
        if not len(value):
            return 0, 0
        array = np.asarray(value)
        assert array.dtype == item
        kept.append(array)
        return address_of(array), len(array)

    return span


def address_of(array: np.ndarray[Any, Any]) -> int:
    return array.ctypes.data


@cache
def fields(cls: type) -> dict[str, Field]:
    """Functions are left out: compiled code gets them as methods."""
    assert is_dataclass(cls)
    hints = get_type_hints(cls, include_extras=True).items()
    found = [(name, _field(hint)) for name, hint in hints if get_origin(hint) is not Callable]
    # Widest first leaves no gaps, so that an agent fits one cache line.
    return dict(sorted(found, key=lambda each: -each[1].dtype.alignment))


@cache
def layout(cls: type) -> np.dtype[Any]:
    return np.dtype([(name, field.dtype) for name, field in fields(cls).items()], align=True)


def cells(value: Any, cls: type, kept: list[Any]) -> Any:
    """`value` as the nested tuple that fills a record of its layout. None stands for zeros."""
    if value is None:
        return _zeros(cls)
    return tuple([field.to_cell(getattr(value, name), kept) for name, field in fields(cls).items()])


@cache
def _zeros(cls: type) -> Any:
    return np.zeros((), layout(cls)).item()


@cache
def view_of(cls: type) -> Any:
    """numba's type for `cls`, with every method of the class ready to compile."""
    kind = type(f"{cls.__name__}View", (View,), {"cls": cls})
    extending.register_model(kind)(extending.models.OpaqueModel)
    for name, method in vars(cls).items():
        if inspect.isfunction(method) and not name.startswith("__"):
            add_method(kind, name, method)
    return kind(cls.__name__)


def add_method(kind: type, name: str, method: Callable[..., Any]) -> None:
    options = OPTIONS | {"forceinline": name not in _CALLED}
    extending.overload_method(kind, name, jit_options=options)(wraps(method)(lambda *_: method))


def add_function(function: Callable[..., Any], body: Callable[..., Any] | None = None) -> None:
    """Let compiled code call `function`, or run `body` in its place."""
    body = body or function
    extending.overload(function, jit_options=OPTIONS | {"forceinline": True})(
        wraps(body)(lambda *_: body)
    )


def viewer(cls: type) -> Any:
    """A compiled function that sees an address, or a record of an array, as an object."""

    def view(typing_context: Any, place: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            cast = builder.inttoptr if isinstance(place, types.Integer) else builder.bitcast
            return cast(args[0], cgutils.voidptr_t)

        return view_of(cls)(place), lower

    return extending.intrinsic(view)


@extending.infer_getattr
class _Attributes(AttributeTemplate):  # type: ignore[misc]
    key = View

    def generic_resolve(self, view: View, name: str) -> Any:
        field = fields(view.cls).get(name)
        return field and field.type


def _place(builder: Any, view: View, pointer: Any, name: str) -> tuple[Field, Any]:
    offset = layout(view.cls).fields[name][1]  # type: ignore[index]
    bytes_ = builder.bitcast(pointer, _BYTE.as_pointer())
    return fields(view.cls)[name], builder.gep(bytes_, [_WORD(offset)], inbounds=True)


def _typed(builder: Any, place: Any, kind: Any) -> Any:
    return builder.bitcast(place, kind.as_pointer())


@extending.lower_getattr_generic(View)
def _load(context: Any, builder: Any, view: View, pointer: Any, name: str) -> Any:
    field, place = _place(builder, view, pointer, name)
    if isinstance(field.type, View):
        is_owned = field.dtype.names is not None
        return place if is_owned else builder.load(_typed(builder, place, cgutils.voidptr_t))
    if isinstance(field.type, types.Array):
        return _load_array(context, builder, field.type, place)
    stored = numba.from_dtype(field.dtype)
    value = context.unpack_value(
        builder, stored, _typed(builder, place, context.get_data_type(stored))
    )
    return context.cast(builder, value, stored, field.type)


def _load_array(context: Any, builder: Any, kind: Any, place: Any) -> Any:
    item = context.get_data_type(kind.dtype)
    size = _WORD(context.get_abi_sizeof(item))
    array = context.make_array(kind)(context, builder)
    context.populate_array(
        array,
        data=builder.load(_typed(builder, place, item.as_pointer())),
        shape=[builder.load(_typed(builder, builder.gep(place, [_WORD(8)]), _WORD))],
        strides=[size],
        itemsize=size,
        meminfo=None,
    )
    return array._getvalue()


@extending.lower_setattr_generic(View)
def _store(context: Any, builder: Any, signature: Any, args: Any, name: str) -> None:
    field, place = _place(builder, signature.args[0], args[0], name)
    stored = numba.from_dtype(field.dtype)
    value = context.cast(builder, args[1], signature.args[1], stored)
    context.pack_value(
        builder, stored, value, _typed(builder, place, context.get_data_type(stored))
    )


@extending.intrinsic
def prefetch(typing_context: Any, record: Any) -> Any:
    """Ask the processor to fetch a record that is needed soon."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        flag = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, flag, flag, flag])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(
            function, [builder.bitcast(args[0], cgutils.voidptr_t), flag(1), flag(3), flag(1)]
        )
        return context.get_dummy_value()

    return types.none(record), lower
