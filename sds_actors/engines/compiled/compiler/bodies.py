"""Python's and NumPy's functions, written out where numba lacks them or gives another result.

Each is compiled under the rules of the code that calls it.
"""

import operator
import sys
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from numba import types
from numpy.typing import NDArray

from sds_actors.engines.compiled.compiler.complaints import Complaint
from sds_actors.engines.compiled.compiler.numbers import BOOL, FLOAT, IN_PLACE, INT, is_number
from sds_actors.engines.compiled.compiler.types import Items

Reals = NDArray[np.float64]
_BLOCK = 128  # items, up to which NumPy does not halve a sum; NumPy itself adds more


def body_for(function: object, kinds: Sequence[types.Type]) -> Callable[..., object] | None:
    """What to compile in place of this function. A method's first argument is its array."""
    if function is bisect_right and len(kinds) == 4:
        return _bisect_right
    if function in _BUILT_INS:
        return _BUILT_INS[function]
    first = kinds[0] if kinds else types.none
    if function is sum and len(kinds) in (1, 2):
        is_pythons = isinstance(first, Items) or not isinstance(first, types.Array)
        if (
            sys.version_info >= (3, 12)
            and is_pythons
            and getattr(first, "dtype", 0) == types.float64
        ):
            raise Complaint("Python's sum corrects its rounding of floats. Add them up in a loop")
        return _sum if len(kinds) == 1 else _sum_from
    if len(kinds) == 1 and is_number(getattr(first, "dtype", None)) and function in (min, max):
        return _min if function is min else _max
    return _for_arrays(function, *kinds) if isinstance(first, types.Array) else None


def _for_arrays(
    function: object, array: types.Array, *rest: types.Type
) -> Callable[..., object] | None:
    """As in `exact.py`, these are common in a rule, and the tests compare them with NumPy."""
    if not rest and (array.ndim == 1 or (array.ndim and array.layout == "C")):
        if function in (np.sum, np.ndarray.sum) and array.dtype == FLOAT:
            return _array_sum
        if function in (np.mean, np.ndarray.mean) and array.dtype in (BOOL, INT, FLOAT):
            return _array_mean
    if not rest or array.ndim != 1 or isinstance(array, Items):
        return None
    last = rest[-1]
    if function is operator.pow and array.dtype in (INT, FLOAT) and last == types.literal(2):
        return _square
    is_alike = isinstance(last, types.Array) and (last.ndim, last.dtype) == (1, array.dtype)
    if is_alike and array.mutable and not isinstance(last, Items):
        if function is operator.setitem and isinstance(rest[0], types.SliceType):
            return _assign
        if array.dtype in (INT, FLOAT):
            return _UPDATES.get(function)
    return None


def _bisect_right(values: Sequence[int], value: int, low: int, high: int) -> int:
    while low < high:
        middle = (low + high) >> 1
        is_before = value < values[middle]
        low, high = low if is_before else middle + 1, middle if is_before else high
    return low


def _any(values: Iterable[float]) -> bool:
    for value in values:  # noqa: SIM110
        if value:
            return True
    return False


def _all(values: Iterable[float]) -> bool:
    for value in values:  # noqa: SIM110
        if not value:
            return False
    return True


def _divmod(number: float, divisor: float) -> tuple[float, float]:
    return number // divisor, number % divisor


def _sum(values: Iterable[float]) -> float:
    return _sum_from(values, 0)


def _sum_from(values: Iterable[float], total: float) -> float:
    for value in values:
        total = total + value
    return total


def _min(values: Sequence[float]) -> float:
    if not len(values):
        raise ValueError("min() arg is an empty sequence")
    least = values[0]
    for value in values:
        least = value if value < least else least
    return least


def _max(values: Sequence[float]) -> float:
    if not len(values):
        raise ValueError("max() arg is an empty sequence")
    most = values[0]
    for value in values:
        most = value if value > most else most
    return most


def _square(array: Reals, _: int) -> Reals:
    return array * array


def _assign(target: Reals, index: slice, source: Reals) -> None:
    """The source is copied first, since the two may overlap."""
    part, items = target[index], source.copy()
    if len(part) != len(items):
        part[...] = items  # NumPy does this, and so raises its own error
        return
    for at in range(len(part)):
        part[at] = items[at]


def _updating(plain: Callable[[Reals, Reals], Reals]) -> Callable[[Reals, Reals], Reals]:
    """In `a[1:] += a[:-1]` NumPy reads the old items, where numba would read those just written."""

    def update(target: Reals, source: Reals) -> Reals:
        target[:] = plain(target, source)
        return target

    return update


def _array_sum(array: Reals) -> float:
    if array.size > _BLOCK:
        return float(array.sum(None))  # with an argument, NumPy does it
    return _block_sum(array)


def _array_mean(array: Reals) -> float:
    if not 0 < array.size <= _BLOCK:
        return float(array.mean(None))
    return _block_sum(array) / array.size


def _block_sum(array: Reals) -> float:
    """NumPy keeps eight running sums, adds those in pairs, and then adds what is left over."""
    values = array if array.ndim == 1 else array.ravel()
    whole, total = len(values) - len(values) % 8, 0.0
    if whole:
        total += (
            (_lane(values, 0, whole) + _lane(values, 1, whole))
            + (_lane(values, 2, whole) + _lane(values, 3, whole))
        ) + (
            (_lane(values, 4, whole) + _lane(values, 5, whole))
            + (_lane(values, 6, whole) + _lane(values, 7, whole))
        )
    for at in range(whole, len(values)):
        total += values[at]
    return total


def _lane(values: Reals, first: int, end: int) -> float:
    total = 0.0
    for at in range(first, end, 8):
        total += values[at]
    return total


_BUILT_INS: dict[object, Callable[..., object]] = {any: _any, all: _all, divmod: _divmod}
_UPDATES: dict[object, Callable[..., object]] = {
    each: _updating(IN_PLACE[each]) for each in (operator.iadd, operator.isub, operator.imul)
}
