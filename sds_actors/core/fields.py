"""Field types for the classes that both engines run.

Python sees plain numbers and sequences. The compiled engine reads the annotations to lay the
same classes out in memory. A bare `int`, `float` or `bool` field needs no annotation here.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike


@dataclass(frozen=True)
class Many:
    """Marks a field as a one-dimensional array."""

    dtype: DTypeLike


POINTER = "pointer"  # marks a field whose value is shared, not owned

Int8 = Annotated[int, np.int8]
Int16 = Annotated[int, np.int16]
Int32 = Annotated[int, np.int32]
UInt64 = Annotated[int, np.uint64]
Float32 = Annotated[float, np.float32]

Bytes = Annotated[Sequence[int], Many(np.uint8)]
Int32s = Annotated[Sequence[int], Many(np.int32)]
Int64s = Annotated[Sequence[int], Many(np.int64)]
Float32s = Annotated[Sequence[float], Many(np.float32)]


def table(values: ArrayLike, dtype: DTypeLike) -> Any:
    """An array whose items are Python numbers: NumPy's own scalars are slow and overflow."""
    return np.ascontiguousarray(values, dtype).reshape(-1).data
