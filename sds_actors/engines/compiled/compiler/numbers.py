"""Operators and functions on single numbers: the type of each result, and its instructions.

numba's arithmetic is C's, and Python's is not. In a user's code, each operation here gives
Python's result or raises. Compiled code cannot tell an `int` from an `np.int64`, or a `float` from
an `np.float64`. So where those would differ it raises an ArithmeticError, on which `auto` starts
again in plain Python. The engine's own code takes the same instructions without the checks, which
compiles sooner than going through numba's tables.

An int8 to uint32 is *narrow*. NumPy keeps a result narrow and wraps it round, so here it stays
narrow too, and one that does not fit raises. A uint64 wraps round as it does in NumPy.
"""

import math
import operator as op
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from llvmlite import ir
from numba import types

from sds_actors.engines.compiled.compiler.complaints import Complaint
from sds_actors.engines.compiled.compiler.llvm_writer import REAL, WORD, Writer

BOOL, INT, UNSIGNED, FLOAT = types.boolean, types.int64, types.uint64, types.float64
Function = Callable[..., object]
Kinds = Sequence[types.Type]

IN_PLACE = {
    getattr(op, f"i{name}"): getattr(op, f"__{name}__")
    for name in "add sub mul truediv floordiv mod pow lshift rshift and or xor".split()  # noqa: SIM905
}
_RELATIONS = {op.lt: "<", op.le: "<=", op.eq: "==", op.ne: "!=", op.gt: ">", op.ge: ">="}
_SUMS = {op.add: "add", op.sub: "sub", op.mul: "mul"}
_BITS = {op.and_: "and_", op.or_: "or_", op.xor: "xor"}
_SIGNS = (op.neg, op.pos, op.invert, abs)
_ROUNDING = {round: "rint", math.floor: "floor", math.ceil: "ceil", math.trunc: "trunc"}
# Python takes these from the C library, as numba does. It has its own code for the rest of `math`.
_FROM_C = (
    *(math.sqrt, math.exp, math.expm1, math.log, math.log1p, math.log2, math.log10, math.fabs),
    *(math.sin, math.cos, math.tan, math.asin, math.acos, math.atan, math.erf, math.erfc),
    *(math.sinh, math.cosh, math.tanh, math.asinh, math.acosh, math.atanh),
)
ARITHMETIC = frozenset(
    {*_SUMS, *_SIGNS, op.truediv, op.floordiv, op.mod, op.pow, op.lshift, op.rshift}
)


class Operation(NamedTuple):
    """`write` takes a Writer and the values, which have been converted to `operands`."""

    operands: Kinds
    result: types.Type
    write: Callable[..., ir.Value]


def plain_operator(function: object) -> object:
    """`+` for `+=`, and so on."""
    return op.pow if function is pow else IN_PLACE.get(function, function)


def is_number(kind: types.Type) -> bool:
    return isinstance(kind, types.Boolean | types.Integer | types.Float)


def is_pythons(kind: types.Type) -> bool:
    """Does Python have a number of this type, and not only NumPy?"""
    return types.unliteral(kind) in (BOOL, INT, FLOAT)


def common_type(kinds: Kinds) -> types.Type | None:
    """The type that can stand for a number of any of these types, if there is one."""
    plain = {types.unliteral(each) for each in kinds}
    if len(plain) == 1:
        return plain.pop()
    special = [each for each in plain if not is_pythons(each)]
    if not special:
        return FLOAT if FLOAT in plain else INT
    is_narrow = isinstance(special[0], types.Integer) and special[0] != UNSIGNED
    return special[0] if is_narrow and len(special) == 1 and FLOAT not in plain else None


def engines_operation(function: object, kinds: Kinds) -> Operation | None:
    """None leaves it to numba."""
    function = plain_operator(function)
    is_usual = all(map(is_pythons, kinds)) or all(each == UNSIGNED for each in kinds)
    if not kinds or not is_usual or function is op.pow:
        return None
    return _conversion(function, kinds) or _operator(function, kinds)


def users_operation(function: object, kinds: Kinds) -> Operation | None:
    """None leaves it to numba. Raises a Complaint where Python and NumPy would not agree."""
    function = plain_operator(function)
    if any(isinstance(each, types.Optional) for each in kinds):
        if function in (op.eq, op.ne):
            raise Complaint(
                "This compares a value that may be None. "
                "Test `is None` first, and then compare its int(...) or float(...)"
            )
        if function in (bool, op.not_, op.truth, str):
            return None
        kinds = [each.type if isinstance(each, types.Optional) else each for each in kinds]
    kinds = [each.dtype if isinstance(each, types.IntEnumMember) else each for each in kinds]
    if not kinds or not all(map(is_number, kinds)):
        return None
    if function is round and len(kinds) > 1:
        raise Complaint(
            "Python and NumPy round to decimal places differently. Write round(x * 100) / 100"
        )
    if function is str and types.float32 not in kinds:
        return _by_python(str, kinds, types.unicode_type)
    found = _conversion(function, kinds) or _mathematics(function, kinds)
    return found or _operator(function, kinds)


# Conversions and `math`


def _conversion(function: object, kinds: Kinds) -> Operation | None:
    if len(kinds) != 1:
        return None
    if function is op.not_:
        return Operation([BOOL], BOOL, lambda writer, value: writer.builder.not_(value))
    if function in _ROUNDING:
        kind = types.unliteral(kinds[0])
        return Operation([kind], INT, partial(_round, _ROUNDING[function], kind))
    wanted = {bool: BOOL, op.truth: BOOL, int: INT, float: FLOAT}.get(function)
    if isinstance(function, types.Type) and is_number(function):  # as np.int64 is called
        wanted = function
    return wanted and Operation([wanted], wanted, lambda _, value: value)


def _round(how: str, kind: types.Type, writer: Writer, value: ir.Value) -> ir.Value:
    """NumPy's whole numbers go by way of a float, and Python's do not. So that must be exact."""
    return writer.convert(
        writer.call_c(f"llvm.{how}.f64", REAL, writer.hold(value, kind, FLOAT)), FLOAT, INT
    )


def _mathematics(function: object, kinds: Kinds) -> Operation | None:
    if not callable(function) or getattr(function, "__module__", None) != "math":
        return None
    reals = [FLOAT] * len(kinds)
    if function in (math.isnan, math.isinf, math.isfinite) and len(kinds) == 1:
        return Operation(
            reals, BOOL, lambda writer, x: writer.call_numba(function, BOOL, [(FLOAT, x)])
        )
    if function in _FROM_C and len(kinds) == 1:
        return Operation(reals, FLOAT, partial(_from_c, function))
    if function is math.pow and len(kinds) == 2:
        return Operation(reals, FLOAT, partial(_real_power, math.pow))
    try:
        sample = function(*(2.0 if isinstance(each, types.Float) else 2 for each in kinds))
    except TypeError as error:
        raise Complaint(f"The call does not fit its function: {error}") from None
    result = {bool: BOOL, int: INT, float: FLOAT}.get(type(sample))
    return result and _by_python(function, kinds, result)


def _by_python(function: Function, kinds: Kinds, result: types.Type) -> Operation:
    plain = [types.unliteral(each) for each in kinds]

    def write(writer: Writer, *values: ir.Value) -> ir.Value:
        return writer.call_python(function, list(zip(plain, values, strict=True)), result)

    return Operation(plain, result, write)


def _from_c(function: Function, writer: Writer, value: ir.Value) -> ir.Value:
    result = writer.call_numba(function, FLOAT, [(FLOAT, value)])
    _raise_as_python(function, writer, result, value)
    return result


def _raise_as_python(function: Function, writer: Writer, result: ir.Value, *args: ir.Value) -> None:
    """Where C gives infinity or NaN, Python may raise. So it is asked."""
    size = writer.call_c("llvm.fabs.f64", REAL, result)
    with writer.builder.if_then(writer.builder.fcmp_unordered("==", size, REAL(math.inf)), False):
        writer.call_python(function, [(FLOAT, each) for each in args])


# Operators


def _operator(function: object, kinds: Kinds) -> Operation | None:
    is_extreme = function in (min, max) and len(kinds) > 1
    is_binary = function in _RELATIONS or function in _BITS or function in ARITHMETIC
    if not (is_extreme or (is_binary and len(kinds) == (1 if function in _SIGNS else 2))):
        return None
    assert callable(function)
    plain = [types.unliteral(each) for each in kinds]
    if types.float32 in plain:
        raise Complaint(
            "NumPy would compute this in float32, or not, by where each number came from. "
            "Convert it with float(...), or its array with .astype(np.float64)"
        )
    if function in _RELATIONS:
        return Operation(plain, BOOL, partial(_compare, _RELATIONS[function], plain))
    if function is op.truediv:
        return Operation(plain, FLOAT, partial(_divide, plain))
    kind = _operand_type(kinds, is_extreme)
    if is_extreme:
        return Operation(plain, kind, partial(_extreme, function is min, plain, kind))
    if kind == FLOAT:
        is_for_whole = function in _BITS or function in (op.lshift, op.rshift, op.invert)
        return (
            None
            if is_for_whole
            else Operation([FLOAT] * len(kinds), FLOAT, partial(_real, function))
        )
    if kind == BOOL and function not in _BITS:
        kind = INT
    return Operation([kind] * len(kinds), kind, partial(_whole, function, kind))


def _operand_type(kinds: Kinds, keeps_value: bool) -> types.Type:
    if not keeps_value and any(isinstance(each, types.Float) for each in kinds):
        return FLOAT
    unwritten = [each for each in kinds if getattr(each, "literal_value", -1) < 0]
    if unwritten and all(each == UNSIGNED for each in unwritten):
        return UNSIGNED
    kind = common_type(kinds)
    if kind is None:
        names = " and ".join(sorted({str(types.unliteral(each)) for each in kinds}))
        raise Complaint(
            f"This mixes {names}, for which NumPy has rules of its own. "
            "Convert both with int(...), float(...) or np.uint64(...)"
        )
    return kind


def _compare(relation: str, kinds: Kinds, writer: Writer, *values: ir.Value) -> ir.Value:
    builder, pairs = writer.builder, list(zip(values, kinds, strict=True))
    if FLOAT not in kinds:
        if UNSIGNED in kinds:
            return builder.icmp_signed(relation, *(writer.widest(*each) for each in pairs))
        return builder.icmp_signed(relation, *(writer.cast(*each, INT) for each in pairs))
    reals = [writer.cast(*each, FLOAT) for each in pairs]
    for value, kind in pairs:
        if writer.is_checked and isinstance(kind, types.Integer):
            # Python compares exactly, and NumPy rounds first. That shows only in a tie.
            with builder.if_then(builder.fcmp_ordered("==", *reals), likely=False):
                writer.hold(value, kind, FLOAT)
    compare = builder.fcmp_unordered if relation == "!=" else builder.fcmp_ordered
    return compare(relation, *reals)


def _extreme(
    is_least: bool, kinds: Kinds, kind: types.Type, writer: Writer, *values: ir.Value
) -> ir.Value:
    """As in Python, the first stays unless a later one beats it. So NaN wins only if first."""
    best, *rest = (writer.hold(*each, kind) for each in zip(values, kinds, strict=True))
    for value in rest:
        is_better = _compare("<" if is_least else ">", [kind, kind], writer, value, best)
        best = writer.builder.select(is_better, value, best)
    return best


def _check_divisor(function: Function, kinds: Kinds, writer: Writer, divisor: ir.Value) -> None:
    if writer.is_checked:
        try:
            function(*(0.0 if each == FLOAT else 0 for each in kinds))
        except ZeroDivisionError as error:  # its words differ between releases of Python
            is_zero = writer.builder.not_(writer.cast(divisor, kinds[1], BOOL))
            writer.raise_if(is_zero, ZeroDivisionError, str(error))


def _divide(kinds: Kinds, writer: Writer, *values: ir.Value) -> ir.Value:
    _check_divisor(op.truediv, kinds, writer, values[1])
    # Python divides two whole numbers exactly, and only then rounds.
    to_float = writer.cast if FLOAT in kinds else writer.hold
    return writer.builder.fdiv(
        *(to_float(*each, FLOAT) for each in zip(values, kinds, strict=True))
    )


def _real(function: Function, writer: Writer, *values: ir.Value) -> ir.Value:
    if function in _SUMS:
        return getattr(writer.builder, f"f{_SUMS[function]}")(*values)
    if function is op.pow:
        return _real_power(pow, writer, *values)
    if function in (op.floordiv, op.mod):
        _check_divisor(function, [FLOAT, FLOAT], writer, values[1])
    return writer.call_numba(function, FLOAT, [(FLOAT, each) for each in values])


def _real_power(function: Function, writer: Writer, base: ir.Value, power: ir.Value) -> ir.Value:
    builder, result = writer.builder, writer.call_c("pow", REAL, base, power)
    # Or LLVM would make `x ** 2` into `x * x`, whose last bit sometimes differs.
    builder.module.get_global("pow").attributes.add("nobuiltin")
    if function is pow:
        fraction = builder.fcmp_ordered("!=", power, writer.call_c("llvm.floor.f64", REAL, power))
        is_complex = builder.and_(builder.fcmp_ordered("<", base, REAL(0)), fraction)
        words = "A negative number has a fractional power, which is complex. Use its abs(...)."
        writer.overflow_if(is_complex, words)
    _raise_as_python(function, writer, result, base, power)
    return result


def _whole(function: Function, kind: types.Type, writer: Writer, *values: ir.Value) -> ir.Value:
    if function in _BITS:
        return getattr(writer.builder, _BITS[function])(*values)
    if kind == UNSIGNED:
        return _unsigned(function, writer, *values)
    result = _signed(function, writer, *(writer.cast(each, kind, INT) for each in values))
    return writer.convert(result, INT, kind)


def _unsigned(function: Function, writer: Writer, *values: ir.Value) -> ir.Value:
    builder, first, last = writer.builder, values[0], values[-1]
    if function in _SUMS:
        return getattr(builder, _SUMS[function])(*values)
    if function in (op.lshift, op.rshift):
        shifted = (builder.shl if function is op.lshift else builder.lshr)(*values)
        return builder.select(builder.icmp_unsigned("<", last, WORD(64)), shifted, WORD(0))
    if function in (op.floordiv, op.mod):
        _check_divisor(function, [UNSIGNED, UNSIGNED], writer, last)
        return (builder.udiv if function is op.floordiv else builder.urem)(*values)
    if function is op.pow:
        raise Complaint("A uint64 has no power in compiled code. Multiply, or use int(...)")
    if function in (op.neg, op.invert):
        return builder.neg(first) if function is op.neg else builder.not_(first)
    return first


def _signed(function: Function, writer: Writer, *values: ir.Value) -> ir.Value:
    builder, first, last = writer.builder, values[0], values[-1]
    if function in _SUMS and not writer.is_checked:
        return getattr(builder, _SUMS[function])(*values)
    if function in _SUMS:
        pair = getattr(builder, f"s{_SUMS[function]}_with_overflow")(*values)
        writer.overflow_if(builder.extract_value(pair, 1))
        return builder.extract_value(pair, 0)
    if function in (op.neg, abs):
        negated = _signed(op.sub, writer, WORD(0), first)
        is_negative = builder.icmp_signed("<", first, WORD(0))
        return negated if function is op.neg else builder.select(is_negative, negated, first)
    if function in (op.pos, op.invert):
        return first if function is op.pos else builder.not_(first)
    if function in (op.lshift, op.rshift):
        return _shift(function is op.lshift, writer, first, last)
    if function is op.pow:
        _check_power(writer, first, last)
    else:
        _check_divisor(function, [INT, INT], writer, last)
    if function is op.floordiv and writer.is_checked:
        is_least = builder.icmp_signed("==", first, WORD(INT.minval))
        writer.overflow_if(builder.and_(is_least, builder.icmp_signed("==", last, WORD(-1))))
    return writer.call_numba(function, INT, [(INT, first), (INT, last)])


def _shift(is_left: bool, writer: Writer, value: ir.Value, count: ir.Value) -> ir.Value:
    builder = writer.builder
    if not writer.is_checked:
        return (builder.shl if is_left else builder.ashr)(value, count)
    words = "A shift count is negative, which Python refuses and NumPy does not."
    writer.overflow_if(builder.icmp_signed("<", count, WORD(0)), words)
    is_far = builder.icmp_signed(">", count, WORD(63))
    count = builder.select(is_far, WORD(63), count)
    if not is_left:
        return builder.ashr(value, count)
    result = builder.shl(value, count)
    is_cut = builder.icmp_signed("!=", builder.ashr(result, count), value)
    is_gone = builder.and_(is_far, builder.icmp_signed("!=", value, WORD(0)))
    writer.overflow_if(builder.or_(is_cut, is_gone))
    return result


def _check_power(writer: Writer, base: ir.Value, power: ir.Value) -> None:
    builder = writer.builder
    words = "A whole number has a negative power. Make it a float, as in 2.0 ** -n."
    writer.overflow_if(builder.icmp_signed("<", power, WORD(0)), words)
    # numba takes a huge power through floats, and so loses whether it is odd.
    writer.overflow_if(builder.icmp_signed(">", power, WORD(2**53)))
    estimate = writer.call_c(
        "llvm.pow.f64", REAL, *(builder.sitofp(x, REAL) for x in (base, power))
    )
    size = writer.call_c("llvm.fabs.f64", REAL, estimate)
    writer.overflow_if(builder.fcmp_ordered(">", size, REAL(0.999 * 2.0**63)))
