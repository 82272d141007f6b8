"""An object's attributes, as loads and stores in its record.

Private to numba: `arrayobj.populate_array`, and a target context's `make_array`, `get_data_type`,
`get_abi_sizeof`, `pack_value` and `data_model_manager`.
"""

from collections.abc import Sequence
from inspect import getattr_static, isfunction
from itertools import accumulate
from typing import NamedTuple

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.np.arrayobj import populate_array

from sds_actors.core.code import is_ours
from sds_actors.engines.compiled.compiler.complaints import NO_NONE, Complaint
from sds_actors.engines.compiled.compiler.llvm_writer import ADDRESS, WORD, Writer
from sds_actors.engines.compiled.compiler.numbers import BOOL, FLOAT, INT
from sds_actors.engines.compiled.compiler.spans import Span, mark_apart
from sds_actors.engines.compiled.compiler.types import Choice, Items, PeerItems, View
from sds_actors.engines.compiled.layout import Array, Constant, Kind, Link, Number, Shape

_MISSING = object()
_WIDE = {"b": BOOL, "i": INT, "f": FLOAT}


class Attribute(NamedTuple):
    """What `view.name` means. A shared field is held by the loop, and maybe under another name."""

    holder: Shape
    name: str
    kind: Kind
    is_shared: bool = False
    is_method: bool = False  # if so, `kind` is a Constant that holds the function


def attribute_of(view: View, name: str) -> Attribute:
    """Raises a Complaint if compiled code has no such attribute."""
    cls, kind = view.shape.cls, view.shape.fields.get(name)
    if isinstance(kind, Link):
        return Attribute(view.root, kind.name, view.root.fields[kind.name], is_shared=True)
    if kind is not None:
        return Attribute(view.shape, name, kind)
    value = getattr_static(cls, name, _MISSING)
    if isinstance(value, property):
        raise Complaint(f"self.{name} is a property. Make it a method")
    if value is _MISSING and is_ours(cls):
        raise Complaint(no_field(name))
    if value is _MISSING or not (
        is_ours(cls) or isinstance(value, staticmethod) or callable(value)
    ):
        raise Complaint(
            f"self.{name} is nothing that compiled code can hold. "
            "Make it a number, or a NumPy array of numbers"
        )
    return Attribute(view.shape, name, Constant(getattr(cls, name)), is_method=isfunction(value))


def no_field(name: str) -> str:
    return (
        f"self.{name} is no field that compiles. In the class, write `{name}: int = 0`, or for "
        f"several numbers `{name}: np.ndarray = np.zeros(8)` or `{name}: PerPeer[float] = 0.0`. "
        f"{NO_NONE}"
    )


def stored_type(view: View, attribute: Attribute) -> types.Type:
    """The type of an attribute that lies in a record."""
    kind = attribute.kind
    if isinstance(kind, Shape):
        return View(kind, view.root)
    if isinstance(kind, Array):
        item = numba.from_dtype(kind.item)
        if kind.use == "engine":
            return Span(item, kind.is_single)
        if kind.use == "list":
            return Items(item, kind.axes, "C")
        if kind.use == "peers":
            return PeerItems(item)
        layout = "A" if kind.is_strided else "C"
        return types.Array(item, kind.axes, layout, readonly=kind.use != "memory")
    assert isinstance(kind, Number)
    if kind.options:
        return Choice(kind.options)
    # The engine stores some numbers narrowly to save memory, but Python's are all wide.
    wide = _WIDE.get(kind.dtype.kind) if is_ours(attribute.holder.cls) else None
    return wide or numba.from_dtype(kind.dtype)


def load(writer: Writer, view: View, value: ir.Value, attribute: Attribute) -> ir.Value:
    """The value of an attribute that lies in a record."""
    context, builder = writer.context, writer.builder
    kind, result = attribute.kind, stored_type(view, attribute)
    if isinstance(kind, Shape):
        return builder.insert_value(value, _address(builder, value, attribute), 0)

    def word(stored: ir.Type, index: int = 0) -> ir.Value:
        address = _address(builder, value, attribute, index)
        loaded = builder.load(builder.bitcast(address, stored.as_pointer()))
        mark_apart(loaded, _label(attribute))
        return loaded

    if isinstance(result, Span):
        return cgutils.pack_struct(builder, [word(ADDRESS), word(WORD, 1)])
    if isinstance(kind, Array):
        first = word(context.get_data_type(result.dtype).as_pointer())
        sizes = [word(WORD, at) for at in range(1, kind.dtype.itemsize // 8)]
        return array_at(writer, result, first, sizes[: kind.axes], sizes[kind.axes :])
    assert isinstance(kind, Number)
    stored = numba.from_dtype(kind.dtype)
    number = context.data_model_manager[stored].from_data(
        builder, word(context.get_data_type(stored))
    )
    return writer.cast(number, stored, INT if kind.options else result)


def store(
    writer: Writer, value: ir.Value, attribute: Attribute, new: ir.Value, given: types.Type
) -> None:
    """Set a number, or one of the engine's arrays."""
    builder, kind = writer.builder, attribute.kind
    if isinstance(kind, Number):
        stored = numba.from_dtype(kind.dtype)
        if kind.options:
            new, given = writer.cast(new, given, Choice(kind.options)), INT
        model = writer.context.data_model_manager[stored]
        words = [model.as_data(builder, writer.hold(new, given, stored))]
    elif isinstance(given, Span):
        words = [builder.extract_value(new, index) for index in range(2)]
    else:
        return  # after `self.trust *= 0.9`, which has changed the agent's array in place
    for index, word in enumerate(words):
        address = builder.bitcast(
            _address(builder, value, attribute, index), word.type.as_pointer()
        )
        mark_apart(builder.store(word, address), _label(attribute))


def array_at(
    writer: Writer,
    kind: types.Array,
    first: ir.Value,
    shape: Sequence[ir.Value],
    strides: Sequence[ir.Value] = (),
) -> ir.Value:
    """An ndarray over memory that it does not own. With no strides, its items lie in order."""
    context, builder = writer.context, writer.builder
    size = WORD(context.get_abi_sizeof(context.get_data_type(kind.dtype)))
    if shape and not strides:
        strides = list(accumulate(shape[:0:-1], builder.mul, initial=size))[::-1]
    array = context.make_array(kind)(context, builder)
    populate_array(array, data=first, shape=shape, strides=strides, itemsize=size, meminfo=None)
    return array._getvalue()


def _address(
    builder: ir.IRBuilder, view: ir.Value, attribute: Attribute, word: int = 0
) -> ir.Value:
    record = builder.extract_value(view, 1 if attribute.is_shared else 0)
    offset = attribute.holder.offset(attribute.name) + 8 * word
    return builder.gep(record, [WORD(offset)], inbounds=True)


def _label(attribute: Attribute) -> str:
    return f"{attribute.holder.cls.__name__}.{attribute.name}"
