"""Giving a program its own copy of each global array that it reads.

numba copies a small array into the machine code, but only points to one that is large or has
gaps. That address would dangle once the user replaced the array, and would show later edits.

This relies on a private part of numba: every constant array is lowered by the target context's
`make_constant_array(builder, type, array)`.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.registry import cpu_target
from numpy.typing import NDArray


@contextmanager
def copied_arrays() -> Iterator[list[NDArray[np.generic]]]:
    """Collect the copies made meanwhile. Whoever keeps the program must keep them too."""
    context, copies = cpu_target.target_context, list[NDArray[np.generic]]()
    usual = context.make_constant_array
    # An array that several lines read is copied once. Holding it keeps its id its own.
    made: dict[int, tuple[object, NDArray[np.generic]]] = {}

    def lower(builder: ir.IRBuilder, kind: types.Array, array: NDArray[np.generic]) -> ir.Value:
        layout: Literal["C", "F"] = "F" if kind.layout == "F" else "C"
        if id(array) not in made:
            copies.append(np.array(array, order=layout))
            copies[-1].flags.writeable = False
            made[id(array)] = array, copies[-1]
        return usual(builder, kind.copy(layout=layout), made[id(array)][1])

    context.make_constant_array = lower
    try:
        yield copies
    finally:
        del context.make_constant_array
