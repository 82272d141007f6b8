"""Writing LLVM instructions: raising, converting numbers, and calling back into Python.

Private to numba: a target context's `cast` and `get_function`, and its calling convention's
methods, which call a function or end one with a failing status.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.callconv import Status
from numba.core.imputils import fix_returning_optional
from numba.core.typing import Signature, signature

from sds_actors.engines.compiled.compiler.python_calls import python_caller
from sds_actors.errors import CompiledOverflow

WORD, REAL, BIT, ADDRESS = ir.IntType(64), ir.DoubleType(), ir.IntType(1), cgutils.voidptr_t

TOO_LARGE = (
    "A whole number has outgrown the 64 bits that compiled code gives it. Keep it smaller, "
    "use np.uint64 for arithmetic that wraps round, or run in plain Python."
)
_TOO_NARROW = (
    "A number does not fit the type {} that NumPy gives it. Convert with int(...) before "
    "computing, keep it in an array of int64, or run in plain Python."
)
_INEXACT = (
    "A whole number is too large to be held exactly as a float. Make it a float from the start, "
    "as in 0.0 or float(...), or run in plain Python."
)

Typed = tuple[types.Type, ir.Value]


@dataclass(frozen=True)
class Writer:
    """The place in a function at which instructions are being added."""

    context: BaseContext
    builder: ir.IRBuilder
    is_checked: bool = False  # must a result that would differ from Python's raise an error?

    def raise_if(self, condition: ir.Value, error: type[BaseException], *words: str) -> None:
        with self.builder.if_then(condition, likely=False):
            self.context.call_conv.return_user_exc(self.builder, error, words)

    def overflow_if(self, condition: ir.Value, words: str = TOO_LARGE) -> None:
        self.raise_if(condition, CompiledOverflow, words)

    def cast(self, value: ir.Value, given: types.Type, wanted: types.Type) -> ir.Value:
        """Convert as C does, with no check."""
        return self.context.cast(self.builder, value, given, wanted)

    def convert(self, value: ir.Value, given: types.Type, wanted: types.Type) -> ir.Value:
        """Convert as `int`, `float` or a store in an array does."""
        result, plain = self.cast(value, given, wanted), types.unliteral(given)
        if not self.is_checked or plain == wanted or not isinstance(wanted, types.Integer):
            return result
        words = TOO_LARGE if wanted == types.int64 else _TOO_NARROW.format(wanted)
        builder = self.builder
        if isinstance(plain, types.Float):
            real = self.cast(value, plain, types.float64)
            is_outside = builder.or_(
                builder.fcmp_unordered("<=", real, REAL(wanted.minval - 1.0)),
                builder.fcmp_unordered(">=", real, REAL(wanted.maxval + 1.0)),
            )
            with builder.if_then(is_outside, likely=False):
                self.call_python(int, [(types.float64, real)])  # it raises for NaN and infinity
            self.overflow_if(is_outside, words)
        elif isinstance(plain, types.Integer):
            before, after = self.widest(value, plain), self.widest(result, wanted)
            self.overflow_if(builder.icmp_signed("!=", before, after), words)
        return result

    def hold(self, value: ir.Value, given: types.Type, wanted: types.Type) -> ir.Value:
        """Give a value another type where Python would leave it alone, so it must not change."""
        if not self.is_checked or given == wanted:
            return self.cast(value, given, wanted)
        builder = self.builder
        if isinstance(given, types.BaseTuple) and isinstance(wanted, types.BaseTuple):
            parts = zip(cgutils.unpack_tuple(builder, value), given, wanted, strict=True)
            return self.context.make_tuple(builder, wanted, [self.hold(*each) for each in parts])
        result = self.convert(value, given, wanted)
        if isinstance(given, types.Integer) and isinstance(wanted, types.Float):
            self.overflow_if(self.is_rounded(value, given), _INEXACT)
        return result

    def check_exact(self, real: ir.Value) -> None:
        """Raise if this float, which Python may have as a whole number, may have been rounded."""
        builder, size = self.builder, self.call_c("llvm.fabs.f64", REAL, real)
        is_large = builder.fcmp_ordered(">=", size, REAL(2.0**53))
        is_finite = builder.fcmp_ordered("<", size, REAL(math.inf))
        self.overflow_if(builder.and_(is_large, is_finite), _INEXACT)

    def is_rounded(self, value: ir.Value, kind: types.Type) -> ir.Value:
        """Would this whole number change as a float?"""
        wide = types.int64 if kind.signed else types.uint64
        word = self.cast(value, kind, wide)
        real = self.cast(word, wide, types.float64)
        is_beyond = self.builder.fcmp_ordered(">=", real, REAL(float(wide.maxval)))
        differs = self.builder.icmp_signed("!=", word, self.cast(real, types.float64, wide))
        return self.builder.select(is_beyond, BIT(1), differs)  # beyond, `differs` is undefined

    def widest(self, value: ir.Value, kind: types.Type) -> ir.Value:
        """A whole number in 128 bits, where signed and unsigned ones can be compared."""
        extend = self.builder.sext if getattr(kind, "signed", False) else self.builder.zext
        return extend(value, ir.IntType(128))

    def call_numba(self, function: object, result: types.Type, args: Sequence[Typed]) -> ir.Value:
        """Apply numba's own version of an operator or of a function in `math`."""
        kinds, values = zip(*args, strict=True)
        return self.context.get_function(function, signature(result, *kinds))(self.builder, values)

    def attempt(
        self, symbol: str, call: Signature, args: Sequence[ir.Value]
    ) -> tuple[Status, ir.Value]:
        """Call a function of the program. The result is valid unless the status is an error."""
        convention, result = self.context.call_conv, call.return_type
        kind = convention.get_function_type(result, call.args)
        function = cgutils.get_or_insert_function(self.builder.module, kind, symbol)
        status, value = convention.call_function(self.builder, function, result, call.args, args)
        return status, value

    def call(self, symbol: str, call: Signature, args: Sequence[ir.Value]) -> ir.Value:
        """Call a function of the program, and fail if it does."""
        status, value = self.attempt(symbol, call, args)
        with self.builder.if_then(status.is_error, likely=False):
            self.context.call_conv.return_status_propagate(self.builder, status)
        return fix_returning_optional(self.context, self.builder, call, status, value)

    def call_c(self, name: str, result: ir.Type, *args: ir.Value) -> ir.Value:
        kind = ir.FunctionType(result, [each.type for each in args])
        function = cgutils.get_or_insert_function(self.builder.module, kind, name)
        return self.builder.call(function, args)

    def call_python(
        self,
        function: Callable[..., object],
        args: Sequence[Typed] = (),
        result: types.Type = types.none,
    ) -> ir.Value:
        """Have Python call something that can be pickled. Its exception is passed on.

        This takes the interpreter's lock, so it is for what is rare or exists only in Python.
        """
        builder = self.builder
        kinds, values = [kind for kind, _ in args], [value for _, value in args]
        caller = python_caller(self.context, builder.module, function, kinds, result)
        answer = cgutils.alloca_once(builder, self.context.get_value_type(result))
        with builder.if_then(builder.call(caller, [answer, *values]), likely=False):
            self.context.call_conv.return_exc(builder)
        return builder.load(answer)
