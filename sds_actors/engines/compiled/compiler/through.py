"""Calling through to NumPy itself, for each use that `exact.py` does not list.

The result's type must be known when the program is compiled, so the call is tried on samples. As
the program runs, `NumpyCall` checks that each result has that type.

Private to numba: the typing context that knows its versions of NumPy's functions.
"""

import operator as op
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core.registry import cpu_target
from numba.np.numpy_support import as_dtype

from sds_actors.core.fields import is_numeric
from sds_actors.engines.compiled.compiler.callbacks import NumpyCall, form_of, split
from sds_actors.engines.compiled.compiler.complaints import PLAIN, Complaint
from sds_actors.engines.compiled.compiler.llvm_writer import Writer
from sds_actors.engines.compiled.compiler.numbers import (
    FLOAT,
    IN_PLACE,
    INT,
    Kinds,
    Operation,
    is_number,
    is_pythons,
)
from sds_actors.engines.compiled.compiler.python_calls import constant_of
from sds_actors.engines.compiled.compiler.types import PeerItems

_CONVERT = (
    "Convert a number with int(...) or float(...), "
    "and an array with .astype(np.int64) or .astype(np.float64)"
)


def is_numpys(function: object) -> bool:
    """Is it one of NumPy's functions, types of number or methods of an array?"""
    home = getattr(getattr(function, "__objclass__", function), "__module__", None) or ""
    return home.partition(".")[0] == "numpy" or isinstance(function, np.ufunc | types.Number)


def uses_numpy(function: object, kinds: Kinds) -> bool:
    """Would Python have NumPy do this, as it does for an operator on an array?"""
    is_built_in = getattr(function, "__module__", None) in ("builtins", "_operator", "math")
    deciding = kinds[:1] if function is op.setitem else kinds
    return is_numpys(function) or (
        is_built_in and any(isinstance(each, types.Array) for each in deciding)
    )


def through_numpy(function: Any, kinds: Kinds, names: Sequence[str]) -> Operation:
    """Raises a Complaint if the type of the result is not certain, or cannot be held."""
    if isinstance(function, types.Number):
        function = as_dtype(function).type
    _check_known(function)
    _check_float32(function, kinds)
    result = _tried(function, kinds, names, as_numpys=False)
    if result is None:  # the samples do not suit it, as for a singular matrix
        result = _type_of(_sample(_numbas_result(function, kinds, names)))
    # Compiled code cannot tell an `int` from an `np.int64`, so both must give the same type.
    elif _tried(function, kinds, names, as_numpys=True) not in (result, None):
        raise Complaint(
            f"NumPy chooses this result's type by where each number came from. {_CONVERT}"
        )
    takes_peer = function in (op.getitem, op.setitem) and isinstance(kinds[0], PeerItems)
    made = NumpyCall(function, names, form_of(_sample(result)), takes_peer)
    if function in IN_PLACE and isinstance(kinds[0], types.Array):
        result = kinds[0]

    def write(writer: Writer, *values: ir.Value) -> ir.Value:
        return writer.call_python(made, list(zip(kinds, values, strict=True)), result)

    return Operation(kinds, result, write)


def _check_known(function: Any) -> None:
    """numba knows only functions that compute. Another, such as `np.save`, must not be tried.

    Inference has already refused a method that numba does not know.
    """
    try:
        if not _is_method(function):
            cpu_target.typing_context.resolve_value_type(function)
    except ValueError:
        raise Complaint(f"{function.__name__} is not available in compiled code. {PLAIN}") from None


def _is_method(function: object) -> bool:
    return getattr(function, "__objclass__", None) is np.ndarray


def _numbas_result(function: Any, kinds: Kinds, names: Sequence[str]) -> types.Type:
    """The type that numba's own version would give, if each array's items lay in order."""
    context = cpu_target.typing_context
    kinds = [each.copy(layout="C") if isinstance(each, types.Array) else each for each in kinds]
    if _is_method(function):
        callee = context.resolve_getattr(kinds.pop(0), function.__name__)
    else:
        callee = context.resolve_value_type(function)
    found = context.resolve_function_type(callee, *split(kinds, names))
    if found is None:
        raise Complaint(f"The call does not fit its function. {PLAIN}")
    return found.return_type


def _check_float32(function: object, kinds: Kinds) -> None:
    """NumPy rounds Python's number to a float32 that it meets, but not one of its own."""
    is_narrow = any(getattr(each, "dtype", each) == types.float32 for each in kinds)
    is_itemwise = isinstance(function, np.ufunc) or not is_numpys(function)
    has_number = FLOAT in kinds or INT in kinds
    if is_narrow and is_itemwise and has_number and function not in (op.getitem, op.setitem):
        raise Complaint(f"This mixes float32 with other numbers. {_CONVERT}")


def _tried(
    function: Callable[..., object], kinds: Kinds, names: Sequence[str], as_numpys: bool
) -> types.Type | None:
    """The type of the call's result on samples, or None if it fails on those."""
    args, named = split([_sample(each, as_numpys) for each in kinds], names)
    try:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            result = function(*args, **named)
    except Exception as error:
        if isinstance(error, TypeError | OverflowError) and not as_numpys:
            raise Complaint(f"NumPy would raise here: {str(error).rstrip('.')}") from None
        return None
    return _type_of(result)


def _sample(kind: types.Type, as_numpys: bool = False) -> object:
    """A value of this type. A number is the narrowest that Python may have there, or the widest."""
    if constant := constant_of(kind):
        return constant[0]
    if isinstance(kind, types.BaseTuple):
        return tuple(_sample(each, as_numpys) for each in kind)
    if isinstance(kind, types.SliceType):
        return slice(None)
    if isinstance(kind, types.List) and not isinstance(kind.dtype, types.Array):
        return [_sample(kind.dtype, as_numpys)] * 2
    if isinstance(kind, types.Array) and is_number(kind.dtype):
        array = np.ones((2,) * kind.ndim, as_dtype(kind.dtype))
        array.flags.writeable = kind.mutable
        return array
    if not is_number(kind):
        raise Complaint(f"NumPy is given or gives a {kind} here. {PLAIN}")
    one = as_dtype(kind).type(1)
    if as_numpys:  # a narrow number is wide in Python if it was computed from an np.int64
        return np.int64(1) if isinstance(kind, types.Integer) and kind.bitwidth < 64 else one
    return one.item() if is_pythons(kind) else one


def _type_of(value: object) -> types.Type:
    """An array may have any layout, since that may depend on its values."""
    if isinstance(value, tuple):
        return types.BaseTuple.from_types([_type_of(each) for each in value])
    if isinstance(value, np.ndarray) and is_numeric(value):
        return numba.typeof(value).copy(layout="A")
    if value is None or (np.isscalar(value) and is_numeric(np.asarray(value))):
        return numba.typeof(value)
    if isinstance(value, np.ndarray | np.generic):
        raise Complaint(f"NumPy gives {value.dtype} here, which does not compile. {_CONVERT}")
    raise Complaint(f"NumPy gives a {type(value).__name__} here. {PLAIN}")
