"""The uses of NumPy that become machine code. NumPy itself makes every other (`through.py`).

numba has its own version of much of NumPy, which may round, wrap round or check in another way. So
a use is listed here only if it is common in a rule, and gives NumPy's very result and type.
`tests/engines/numpy_cases.py` makes its cases from this list.
"""

import operator as op
from collections.abc import Callable, Collection, Sequence

import numpy as np
from numba import types

from sds_actors.engines.compiled.compiler.numbers import BOOL, FLOAT, INT, Kinds, is_number

Test = Callable[[types.Type], bool]

ATTRIBUTES = ("shape", "size", "ndim", "dtype", "itemsize", "nbytes", "T")  # of an array

_WIDE, _PYTHONS = (INT, FLOAT), (BOOL, INT, FLOAT)
_WHOLE = (BOOL, INT, types.int8, types.int16, types.int32, types.uint8, types.uint16, types.uint32)
_PLAIN = (*_WHOLE, FLOAT)  # uint64 and float32 mix with others by rules of their own


def _number(*items: types.Type) -> Test:
    return lambda kind: types.unliteral(kind) in items


def _array(*items: types.Type) -> Test:
    """Its items lie in their own order. NumPy's results follow any other, and numba's do not."""
    return lambda kind: _row(*items)(kind) or (_is_in_order(kind) and kind.dtype in items)


def _row(*items: types.Type) -> Test:
    return lambda kind: _is_array(kind) and kind.ndim == 1 and kind.dtype in items


def _either(*items: types.Type) -> Test:
    return lambda kind: _number(*items)(kind) or _array(*items)(kind)


def _dtype(*items: types.Type) -> Test:
    return lambda kind: isinstance(kind, types.DTypeSpec) and kind.dtype in items


def _is_array(kind: types.Type) -> bool:
    return isinstance(kind, types.Array) and kind.ndim > 0


def _is_in_order(kind: types.Type) -> bool:
    return _is_array(kind) and kind.layout == "C"


def _is_shape(kind: types.Type) -> bool:
    return all(isinstance(each, types.Integer) for each in _parts(kind))


def _is_index(kind: types.Type) -> bool:
    """Numbers and slices, and so no mask and no array of indices."""
    return all(isinstance(each, types.Integer | types.SliceType) for each in _parts(kind))


def _is_numbers(kind: types.Type) -> bool:
    return isinstance(kind, types.List | types.UniTuple) and _number(*_PYTHONS)(kind.dtype)


def _parts(kind: types.Type) -> Kinds:
    return list(kind) if isinstance(kind, types.BaseTuple) else [kind]


def _both(*names: str) -> list[object]:
    """NumPy's functions of these names, and an array's methods."""
    return [getattr(home, name) for name in names for home in (np, np.ndarray)]


_ARITHMETIC = (op.add, op.sub, op.mul, op.truediv, np.minimum, np.maximum)
_MAKING = (np.zeros, np.ones, np.empty)

# Functions, and a test of each argument's type. A method's first argument is its array.
EXACT: Sequence[tuple[Collection[object], *tuple[Test, ...]]] = [
    ([op.getitem], _is_array, _is_index),
    ([op.setitem], _is_array, _is_index, is_number),
    ([op.contains], _array(*_PLAIN), _number(*_PLAIN)),
    ([len], _is_array),
    (_ARITHMETIC, _array(*_WIDE), _either(*_PLAIN)),
    (_ARITHMETIC, _either(*_PLAIN), _array(*_WIDE)),
    (_ARITHMETIC, _either(*_PLAIN), _number(FLOAT)),
    (_ARITHMETIC, _number(FLOAT), _either(*_PLAIN)),
    (_ARITHMETIC, _either(BOOL, INT), _number(INT)),
    ([op.iadd, op.isub, op.imul, op.itruediv], _array(FLOAT), _number(*_PYTHONS)),
    ([op.iadd, op.isub, op.imul], _array(INT), _number(BOOL, INT)),
    ([op.lt, op.le, op.eq, op.ne, op.gt, op.ge], _either(*_PLAIN), _either(*_PLAIN)),
    ([op.and_, op.or_, op.xor], _either(BOOL), _either(BOOL)),
    ([op.invert], _array(BOOL)),
    ([op.neg, np.abs], _either(*_WIDE)),
    ([np.sqrt, np.floor, np.ceil, np.isnan, np.isfinite], _either(FLOAT)),
    (_both("sum"), _array(*_WHOLE)),  # `bodies.py` adds floats
    (_both("min", "max", "argmin", "argmax", "any", "all"), _array(*_PLAIN)),
    ([np.count_nonzero], _array(*_PLAIN)),
    (_both("cumsum"), _row(*_WIDE)),
    (_MAKING, _is_shape),
    (_MAKING, _is_shape, _dtype(*_PLAIN)),
    ([np.full], _is_shape, _number(*_PYTHONS)),
    ([np.arange], _number(INT)),
    ([np.array], _is_numbers),
    ([np.asarray, np.ndarray.copy], _array(*_PLAIN)),
    ([np.ndarray.ravel], _is_in_order),
    ([np.ndarray.astype], _array(*_PLAIN), _dtype(FLOAT)),
    ([np.ndarray.astype], _array(*_WHOLE), _dtype(INT)),
    ([np.roll], _row(*_PLAIN), _number(INT)),
]
# These compute nothing with an array's items, whatever they are given.
_HANDLING = (
    *(op.is_, op.is_not, isinstance, iter, enumerate, zip, list, sorted),
    *(np.ndindex, np.ndenumerate, np.iinfo, np.finfo),
)


def is_exact(function: object, kinds: Kinds, names: Collection[str] = ()) -> bool:
    """Is this use on the list? `names` belong to the last arguments."""
    if function in _HANDLING:
        return True
    return set(names) <= {"dtype"} and any(
        len(tests) == len(kinds) and all(map(op.call, tests, kinds))
        for functions, *tests in EXACT
        if function in functions
    )
