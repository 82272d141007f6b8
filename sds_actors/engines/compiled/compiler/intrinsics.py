"""The functions whose instructions we write ourselves, as Python could not say what they do.

Each entry of INTRINSICS takes the program's shape and the types of the arguments. It gives the type
of the result, and a function that takes a Writer and the arguments' values.

Private to numba: `cgutils`, and a target context's `make_tuple` and `get_constant_generic`.
"""

from collections import namedtuple
from collections.abc import Callable
from functools import partial

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils

from sds_actors.agents import messages, variant
from sds_actors.engines.compiled import memory
from sds_actors.engines.compiled.compiler.complaints import Complaint
from sds_actors.engines.compiled.compiler.llvm_writer import ADDRESS, BIT, REAL, WORD, Typed, Writer
from sds_actors.engines.compiled.compiler.numbers import BOOL, FLOAT, INT, is_number, is_pythons
from sds_actors.engines.compiled.compiler.spans import Span
from sds_actors.engines.compiled.compiler.types import View
from sds_actors.engines.compiled.compiler.views import array_at
from sds_actors.engines.compiled.event_queue import HEAD
from sds_actors.engines.compiled.layout import Shape
from sds_actors.errors import InputError

Written = tuple[types.Type, Callable[..., ir.Value | None]]
Intrinsic = Callable[..., Written]

INTRINSICS: dict[object, Intrinsic] = {}


def _writes(function: object) -> Callable[[Intrinsic], Intrinsic]:
    return partial(INTRINSICS.setdefault, function)


def fits(given: types.Type, wanted: types.Type) -> bool:
    """Can a place of the type `wanted` hold this value, and then act as it would in Python?"""
    ranks = (BOOL, INT, FLOAT)
    if isinstance(given, types.IntEnumMember):
        return bool(wanted == INT)
    if is_pythons(given) and wanted in ranks:
        return ranks.index(types.unliteral(given)) <= ranks.index(wanted)
    return bool(types.unliteral(given) == wanted)


# A message's content is a number or a NamedTuple of numbers. In memory it is a row of 64-bit words,
# as many as the widest content of the program needs.


def _content(root: Shape) -> types.UniTuple:
    return types.UniTuple(INT, root.kind("outbox", Shape).constant("stride", int) - HEAD)


def _parts(writer: Writer, kind: types.Type, value: ir.Value) -> list[Typed]:
    if isinstance(kind, types.BaseTuple):
        return list(zip(kind, cgutils.unpack_tuple(writer.builder, value), strict=True))
    return [(kind, value)]


def _joined(writer: Writer, kind: types.Type, parts: list[ir.Value]) -> ir.Value:
    if isinstance(kind, types.BaseTuple):
        return writer.context.make_tuple(writer.builder, kind, parts)
    return parts[0]


@_writes(memory.words_of)
def _words_of(root: Shape, kind: types.Type) -> Written:
    content = _content(root)

    def write(writer: Writer, value: ir.Value) -> ir.Value:
        words = [
            writer.builder.bitcast(writer.cast(part, each, FLOAT), WORD)
            if isinstance(each, types.Float)
            else writer.cast(part, each, INT)
            for each, part in _parts(writer, kind, value)
        ]
        return _joined(writer, content, words + [WORD(0)] * (len(content) - len(words)))

    return content, write


_MessageFields = namedtuple("_MessageFields", messages.Message.__annotations__)  # type: ignore[misc]


@_writes(messages.Message)
def _message(root: Shape, *kinds: types.Type) -> Written:
    """A compiled message is a tuple of whole numbers, with its content's words last."""
    *numbers, given = kinds
    content, write_content = _words_of(root, given)
    message = types.BaseTuple.from_types([*[INT] * len(numbers), content], _MessageFields)

    def write(writer: Writer, *values: ir.Value) -> ir.Value:
        head = [writer.cast(value, kind, INT) for value, kind in zip(values, numbers, strict=False)]
        return _joined(writer, message, [*head, write_content(writer, values[-1])])

    return message, write


@_writes(messages.decode)
def _decode(root: Shape, content: types.Type, prototype: types.Type) -> Written:
    def write(writer: Writer, words: ir.Value, value: ir.Value) -> ir.Value:
        pairs = zip(_parts(writer, prototype, value), _parts(writer, content, words), strict=False)
        parts = [
            writer.builder.bitcast(word, REAL) if kind == FLOAT else writer.cast(word, INT, kind)
            for (kind, _), (_, word) in pairs
        ]
        return _joined(writer, prototype, parts)

    return prototype, write


@_writes(variant.like)
def _like(root: Shape, content: types.Type, prototype: types.Type) -> Written:
    given, wanted = (
        list(each) if isinstance(each, types.BaseTuple) else [each] for each in (content, prototype)
    )
    classes = {getattr(each, "instance_class", None) for each in (content, prototype)}
    if len(classes) > 1 or len(given) != len(wanted) or not all(map(fits, given, wanted)):
        raise Complaint(
            "This content is not what the message declares, which by default is a whole number. "
            'Convert it, or declare it as in messages = {"name": float}, or with a NamedTuple'
        )
    return prototype, lambda writer, value, _: _joined(
        writer,
        prototype,
        [
            writer.cast(part, kind, to)
            for (kind, part), to in zip(_parts(writer, content, value), wanted, strict=True)
        ],
    )


@_writes(variant.declared)
def _declared(root: Shape, agent: View, group: types.StringLiteral, name: types.Type) -> Written:
    if not isinstance(name, types.StringLiteral):
        raise Complaint("The name must be written out here, in quotes")
    try:
        found = variant.declared(agent.shape.cls, group.literal_value, name.literal_value)
    except InputError as error:
        raise Complaint(str(error).removesuffix(".")) from None
    kind = numba.typeof(found)
    return kind, lambda writer, *_: writer.context.get_constant_generic(writer.builder, kind, found)


# The guards' checks of what a user's code gives. A value's type is known before the program runs.


def _refuse_type(complaint: types.StringLiteral, given: types.Type) -> Complaint:
    found = "None" if given == types.none else f"a value of type {given}"
    return Complaint(complaint.literal_value.format(found).removesuffix("."))


def _checked(
    wanted: types.Type, root: Shape, given: types.Type, complaint: types.StringLiteral
) -> Written:
    if not isinstance(given, types.Integer | types.Boolean):
        raise _refuse_type(complaint, given)

    def write(writer: Writer, value: ir.Value, _: ir.Value) -> ir.Value:
        if wanted == BOOL and given != BOOL:  # a count is no outcome
            is_count = writer.builder.icmp_unsigned(">", value, value.type(1))
            with writer.builder.if_then(is_count, likely=False):
                writer.call_python(variant.refuse, [(complaint, _), (given, value)])
        return writer.cast(value, given, wanted)

    return wanted, write


INTRINSICS[variant.whole] = partial(_checked, INT)
INTRINSICS[variant.truth] = partial(_checked, BOOL)


@_writes(variant.real)
def _real(root: Shape, given: types.Type, complaint: types.StringLiteral) -> Written:
    if not is_number(given):
        raise _refuse_type(complaint, given)

    def write(writer: Writer, value: ir.Value, _: ir.Value) -> ir.Value:
        number = writer.cast(value, given, FLOAT)
        is_nan = writer.builder.fcmp_unordered("uno", number, number)
        writer.raise_if(is_nan, InputError, complaint.literal_value.format("nan"))
        return number

    return FLOAT, write


@_writes(variant.refuse)
def _refuse(root: Shape, complaint: types.StringLiteral, given: types.Type) -> Written:
    def write(writer: Writer, words: ir.Value, value: ir.Value) -> None:
        writer.call_python(variant.refuse, [(complaint, words), (given, value)])
        writer.builder.assume(BIT(0))  # it has raised

    return types.none, write


def require_assigned(is_assigned: bool, name: str) -> None:
    """`pipeline.py` puts this before a read of a local that may not have been assigned."""


@_writes(require_assigned)
def _require_assigned(root: Shape, flag: types.Type, name: types.StringLiteral) -> Written:
    local = name.literal_value
    words = f"cannot access local variable {local!r} where it is not associated with a value"
    return types.none, lambda writer, is_assigned, _: writer.raise_if(
        writer.builder.not_(is_assigned), UnboundLocalError, words
    )


# Raw memory. `memory.py` says what each of these does.


@_writes(memory.enlarged)
def _enlarged(root: Shape, words: Span, _: types.Type) -> Written:
    def write(writer: Writer, span: ir.Value, length: ir.Value) -> ir.Value:
        builder = writer.builder
        old, size = builder.extract_value(span, 0), builder.mul(length, WORD(8))
        new = writer.call_c("PyMem_RawRealloc", ADDRESS, old, size)
        writer.raise_if(cgutils.is_null(builder, new), MemoryError)
        return cgutils.pack_struct(builder, [new, length])

    return words, write


@_writes(memory.prefetch)
def _prefetch(root: Shape, items: Span, _: types.Type) -> Written:
    def write(writer: Writer, span: ir.Value, index: ir.Value) -> None:
        address = writer.builder.bitcast(items.address(writer, span, index), ADDRESS)
        to_read, to_keep, as_data = map(ir.IntType(32), (0, 3, 1))
        writer.call_c("llvm.prefetch.p0", ir.VoidType(), address, to_read, to_keep, as_data)

    return types.none, write


@_writes(memory.resident)
def _resident(root: Shape, agents: Span, *_: types.Type) -> Written:
    def write(writer: Writer, span: ir.Value, index: ir.Value, loop: ir.Value) -> ir.Value:
        address = agents.checked_address(writer, span, index)
        return writer.builder.insert_value(loop, writer.builder.bitcast(address, ADDRESS), 0)

    return View(root.constant("agent", Shape), root), write


@_writes(memory.words_at)
def _words_at(root: Shape, words: Span, _: types.Type) -> Written:
    content = _content(root)

    def write(writer: Writer, span: ir.Value, at: ir.Value) -> ir.Value:
        indices = (writer.builder.add(at, WORD(step)) for step in range(len(content)))
        return _joined(writer, content, [words.load(writer, span, index) for index in indices])

    return content, write


@_writes(memory.put)
def _put(root: Shape, words: Span, _: types.Type, row: types.Type) -> Written:
    def write(writer: Writer, span: ir.Value, at: ir.Value, value: ir.Value) -> None:
        for step, (kind, part) in enumerate(_parts(writer, row, value)):
            words.store(
                writer, span, writer.builder.add(at, WORD(step)), writer.cast(part, kind, INT)
            )

    return types.none, write


@_writes(memory.lowest_bit)
def _lowest_bit(root: Shape, _: types.Type) -> Written:
    return INT, lambda writer, bits: writer.builder.cttz(bits, BIT(1))


@_writes(memory.floats_at)
def _floats_at(root: Shape, words: Span, *_: types.Type) -> Written:
    kind = types.Array(FLOAT, 1, "C")

    def write(writer: Writer, span: ir.Value, at: ir.Value, length: ir.Value) -> ir.Value:
        first = writer.builder.bitcast(words.checked_address(writer, span, at), REAL.as_pointer())
        return array_at(writer, kind, first, [length])

    return kind, write


@_writes(memory.readonly)
def _readonly(root: Shape, array: types.Array) -> Written:
    return array.copy(readonly=True), lambda writer, value: value
