"""Python's and NumPy's functions, written out where numba lacks them or gives another result.

Each is compiled under the rules of the code that calls it.
"""

import sys
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from numba import types
from numpy.typing import NDArray

from sds_actors.engines.compiled.compiler.complaints import Complaint
from sds_actors.engines.compiled.compiler.numbers import is_number
from sds_actors.engines.compiled.compiler.types import Items

Reals = NDArray[np.float64]
_BLOCK = 128  # items, up to which NumPy does not halve a sum


def body_for(function: object, kinds: Sequence[types.Type]) -> Callable[..., object] | None:
    """What to compile in place of this function. A method's name is as in "array.sum"."""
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
    is_reals = len(kinds) == 1 and isinstance(first, types.Array) and first.dtype == types.float64
    if is_reals and (first.ndim == 1 or first.layout == "C"):
        return _REDUCTIONS.get(function)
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


def _array_sum(array: Reals) -> float:
    """Add in NumPy's order, so that the last bits agree.

    NumPy halves the array until a part is one block, and adds the halves' sums. Compiled code has
    no recursion, so arrays keep, for each level, the right half's end and the left half's sum.
    """
    values = array.ravel()
    if len(values) <= _BLOCK:
        return 0.0 + _block_sum(values, 0, len(values))
    ends, sums = np.empty(64, np.int64), np.empty(64)
    is_left_done = np.zeros(64, np.bool_)
    start, end, depth = 0, len(values), 0
    while True:
        while end - start > _BLOCK:
            ends[depth], is_left_done[depth] = end, False
            end, depth = start + (end - start) // 16 * 8, depth + 1
        total = _block_sum(values, start, end)
        while depth and is_left_done[depth - 1]:
            depth -= 1
            total = sums[depth] + total
        if not depth:
            return 0.0 + total
        sums[depth - 1], is_left_done[depth - 1] = total, True
        start, end = end, ends[depth - 1]


def _block_sum(values: Reals, start: int, end: int) -> float:
    """NumPy keeps eight running sums, adds those in pairs, and then adds what is left over."""
    whole, total = end - (end - start) % 8, 0.0
    if whole > start:
        lane = start, whole
        total = (
            (_lane(values, lane, 0) + _lane(values, lane, 1))
            + (_lane(values, lane, 2) + _lane(values, lane, 3))
        ) + (
            (_lane(values, lane, 4) + _lane(values, lane, 5))
            + (_lane(values, lane, 6) + _lane(values, lane, 7))
        )
    for at in range(whole, end):
        total += values[at]
    return total


def _lane(values: Reals, part: tuple[int, int], offset: int) -> float:
    total = 0.0
    for at in range(part[0] + offset, part[1], 8):
        total += values[at]
    return total


def _array_mean(array: Reals) -> float:
    return _array_sum(array) / array.size


_BUILT_INS: dict[object, Callable[..., object]] = {any: _any, all: _all, divmod: _divmod}
_REDUCTIONS: dict[object, Callable[[Reals], float]] = {
    np.sum: _array_sum,
    "array.sum": _array_sum,
    np.mean: _array_mean,
    "array.mean": _array_mean,
}
