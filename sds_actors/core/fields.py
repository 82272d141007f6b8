"""Field types for the classes that every engine runs.

Python sees plain numbers and sequences. The compiled engine reads the annotations to lay the
same classes out in memory. A bare `int`, `float` or `bool` field needs no annotation here.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike


@dataclass(frozen=True)
class Many:
    """Marks a field as a one-dimensional array."""

    dtype: DTypeLike


@dataclass(frozen=True)
class Owned:
    """Marks a field as a NumPy array of an agent's own, which its variant may write to."""

    dtype: np.dtype[Any]
    axes: int
    is_per_peer: bool = False


# Marks a field that is one for the whole run. Compiled, it is the loop's field of that name.
SHARED = "shared"
_Value = TypeVar("_Value")
Shared = Annotated[_Value, SHARED]

Int8 = Annotated[int, np.int8]
Int16 = Annotated[int, np.int16]
Int32 = Annotated[int, np.int32]
UInt64 = Annotated[int, np.uint64]
Float32 = Annotated[float, np.float32]

Bytes = Annotated[Sequence[int], Many(np.uint8)]
Int32s = Annotated[Sequence[int], Many(np.int32)]
Int64s = Annotated[Sequence[int], Many(np.int64)]
Float32s = Annotated[Sequence[float], Many(np.float32)]
Float64s = Annotated[Sequence[float], Many(np.float64)]
Counts = Annotated[Any, Many(np.int64)]  # these two are written to
Reals = Annotated[Any, Many(np.float64)]


def is_numeric(value: object) -> bool:
    """Is this a plain NumPy array, of booleans or of numbers that compiled code can hold?"""
    if type(value) is not np.ndarray:
        return False
    return value.dtype.isnative and value.dtype.char in "?fd" + np.typecodes["AllInteger"]


def table(values: ArrayLike, dtype: DTypeLike) -> Any:
    """An array whose items are Python numbers: NumPy's own scalars are slow and overflow."""
    return np.ascontiguousarray(values, dtype).reshape(-1).data


_Function = TypeVar("_Function", bound=Callable[..., Any])


def noinline(function: _Function) -> _Function:
    """Compile a long function that is seldom hot once, and not into each of its callers."""
    function.is_noinline = True  # type: ignore[attr-defined]
    return function


def allocating(function: _Function) -> _Function:
    """Let a compiled function make or return arrays, or take them from a user's code."""
    function.allocates = True  # type: ignore[attr-defined]
    return function
