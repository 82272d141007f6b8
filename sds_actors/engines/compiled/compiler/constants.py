"""Giving a program its own copy of each global array that it reads.

numba copies a small array into the machine code, but only points to one that is large or has
gaps. That address would dangle once the user replaced the array, and would show later edits.

A copy keeps the gaps between its items, since NumPy may add those in another order.

Private to numba: every constant array is lowered by the target context's
`make_constant_array(builder, type, array)`; and its `make_array`.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numpy.lib.array_utils import byte_bounds
from numpy.typing import NDArray

from sds_actors.engines.compiled.compiler.llvm_writer import WORD, Writer
from sds_actors.engines.compiled.compiler.views import array_at
from sds_actors.engines.compiled.layout import address_of

_WORDS = types.Array(types.int64, 1, "C", readonly=True)


@contextmanager
def copied_arrays() -> Iterator[list[NDArray[np.int64]]]:
    """Collect the copies made meanwhile. Whoever keeps the program must keep them too."""
    context, copies = cpu_target.target_context, list[NDArray[np.int64]]()
    usual = context.make_constant_array
    # An array that several lines read is copied once. Holding it keeps its id its own.
    made: dict[int, tuple[object, NDArray[np.int64]]] = {}

    def lower(builder: ir.IRBuilder, kind: types.Array, array: NDArray[np.generic]) -> ir.Value:
        low, high = byte_bounds(array)
        offset = address_of(array) - low
        if id(array) not in made:
            copies.append(words := np.zeros((high - low) // 8 + 1, np.int64))
            np.ndarray(array.shape, array.dtype, words, offset, array.strides)[...] = array
            made[id(array)] = array, words
        held = usual(builder, _WORDS, made[id(array)][1])
        start = context.make_array(_WORDS)(context, builder, held).data
        item = context.get_data_type(kind.dtype).as_pointer()
        first = cgutils.pointer_add(builder, start, offset, item)
        shape, strides = ([*map(WORD, each)] for each in (array.shape, array.strides))
        return array_at(Writer(context, builder), kind, first, shape, strides)

    context.make_constant_array = lower
    try:
        yield copies
    finally:
        del context.make_constant_array
