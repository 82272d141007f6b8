"""The engine's own arrays: an address and a length, with none of an ndarray's costs.

Private to numba: a target context's `enable_boundscheck` and `get_data_type`.
"""

import operator
from collections.abc import Sequence

from llvmlite import ir
from numba import extending, types

from sds_actors.engines.compiled.compiler.llvm_writer import WORD, Writer
from sds_actors.engines.compiled.compiler.numbers import FLOAT, INT, Operation


class Span(types.Type):
    """No index counts from the end, and items are read as Python's numbers would be."""

    def __init__(self, item: types.Type, is_single: bool = False) -> None:
        self.item, self.is_single = item, is_single
        self.wide = FLOAT if isinstance(item, types.Float) else INT
        super().__init__(f"span of one {item}" if is_single else f"span of {item}")

    def address(self, writer: Writer, span: ir.Value, index: ir.Value) -> ir.Value:
        """Where an item is. The index is not checked, and may lie outside."""
        builder, stored = writer.builder, writer.context.get_data_type(self.item)
        first = builder.bitcast(builder.extract_value(span, 0), stored.as_pointer())
        # With one item the index is never worked out, nor the random number behind it.
        return first if self.is_single else builder.gep(first, [index])

    def checked_address(self, writer: Writer, span: ir.Value, index: ir.Value) -> ir.Value:
        """The index is checked in a user's code, and under NUMBA_BOUNDSCHECK in ours too."""
        if writer.context.enable_boundscheck:
            is_outside = writer.builder.icmp_unsigned(">=", index, _length(writer, span))
            writer.raise_if(is_outside, IndexError, "index is out of bounds")
        return self.address(writer, span, index)

    def load(self, writer: Writer, span: ir.Value, index: ir.Value) -> ir.Value:
        value = writer.builder.load(self.checked_address(writer, span, index))
        mark_apart(value, str(self.item))
        return writer.cast(value, self.item, self.wide)

    def store(self, writer: Writer, span: ir.Value, index: ir.Value, value: ir.Value) -> None:
        address = self.checked_address(writer, span, index)
        store = writer.builder.store(writer.cast(value, self.wide, self.item), address)
        mark_apart(store, str(self.item))


@extending.register_model(Span)
class _AddressAndLength(extending.models.StructModel):
    def __init__(self, manager: object, kind: Span) -> None:
        super().__init__(manager, kind, [("data", types.voidptr), ("length", INT)])


def _length(writer: Writer, span: ir.Value) -> ir.Value:
    return writer.builder.extract_value(span, 1)


def span_operation(function: object, kinds: Sequence[types.Type]) -> Operation | None:
    """`len(span)`, `span[index]` or `span[index] = value`."""
    span = kinds[0] if kinds else None
    if not isinstance(span, Span):
        return None
    if function is len:
        return Operation([span], INT, _length)
    if function is operator.getitem and isinstance(kinds[1], types.Integer | types.Boolean):
        return Operation([span, INT], span.wide, span.load)
    if function is operator.setitem:
        return Operation([span, INT, span.wide], types.none, span.store)
    return None


def mark_apart(access: ir.Instruction, name: str) -> None:
    """Tell LLVM that this load or store overlaps only with others of the same name.

    It can then keep a field in a register across other stores, which saves lock-step a tenth.
    """
    module = access.module
    root = module.add_metadata([ir.MetaDataString(module, "sds")])
    kind = module.add_metadata([ir.MetaDataString(module, name), root, WORD(0)])
    access.set_metadata("tbaa", module.add_metadata([kind, kind, WORD(0)]))
