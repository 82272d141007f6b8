"""Raw memory for compiled code: lists that grow, and the few steps that Python cannot express."""

import ctypes
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sds_actors.agents.cycle import Agent
from sds_actors.core.fields import Counts, noinline
from sds_actors.engines.compiled.layout import Shape, address_of

CACHE_LINE = 64
_free = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)(("PyMem_RawFree", ctypes.pythonapi))


@dataclass
class Words:
    """A list of 64-bit words that compiled code enlarges by itself, so no variant can overrun it.

    It may start in an array that Python lends it. Once that is too short it moves to a block of its
    own, which `release` frees.
    """

    items: Counts = ()  # the lent array, or `block`
    used: int = 0
    block: Counts = ()

    def reserve(self, length: int) -> None:
        """Make `items` at least so long. That may move it, so read it anew afterwards."""
        if length > len(self.items):
            self.enlarge(length)

    @noinline
    def enlarge(self, length: int) -> None:
        lent, count = self.items, 0 if len(self.block) else len(self.items)
        self.items = self.block = enlarged(self.block, 2 * length + 512)
        for index in range(count):
            self.items[index] = lent[index]

    def claim(self, count: int) -> int:
        """Add `count` words to those in use. Returns where they begin. `items` may move."""
        at = self.used
        self.reserve(at + count)
        self.used = at + count
        return at


def take(words: Any) -> NDArray[np.int64]:
    """From Python: empty the record of a `Words`, and return what it held, to read."""
    (address, _), used, _ = words.item()
    words["used"] = 0
    return np.frombuffer(ctypes.string_at(address, 8 * used) if used else b"", np.int64)


def owned(shape: Shape, offset: int = 0) -> Iterator[int]:
    """The offset in a record of each block's address, for all `Words` within it."""
    if shape.cls is Words:
        yield offset + shape.offset("block")
    for name, kind in shape.stored.items():
        if isinstance(kind, Shape):
            yield from owned(kind, offset + shape.offset(name))


def release(record: NDArray[np.uint8], offsets: tuple[int, ...]) -> None:
    """Free the blocks that `owned` has found."""
    words = record.view(np.int64)
    for offset in offsets:
        if address := words.item(offset // 8):
            _free(address)


def aligned(length: int, dtype: np.dtype[Any]) -> NDArray[Any]:
    """Zeros that start on a cache line, so that no agent straddles two."""
    spare = np.zeros(length * dtype.itemsize + CACHE_LINE, np.uint8)
    skip = -address_of(spare) % CACHE_LINE
    return spare[skip : skip + length * dtype.itemsize].view(dtype)


# These exist only in compiled code, and `compiler/intrinsics.py` writes their instructions.


def enlarged(block: Counts, length: int) -> Counts:
    """A longer block with the same words at its start. The old one is no longer valid."""
    raise NotImplementedError


def prefetch(items: object, index: int) -> None:
    """Ask the processor to fetch an item that is needed soon. Any index is safe."""
    raise NotImplementedError


def resident(agents: object, index: int, loop: object) -> Agent:
    """One record of an array, as an agent of this loop."""
    raise NotImplementedError


def words_of(content: object) -> tuple[int, ...]:
    """A number or a NamedTuple as a message's content, padded to the widest in the program."""
    raise NotImplementedError


def words_at(items: Counts, at: int) -> tuple[int, ...]:
    """The content that lies at this word."""
    raise NotImplementedError


def put(items: Counts, at: int, words: tuple[int, ...]) -> None:
    """Write some words, from this one on."""
    raise NotImplementedError


def floats_at(items: Counts, at: int, length: int) -> NDArray[np.float64]:
    """Some words as an array of floats, which is valid until `items` moves."""
    raise NotImplementedError


def readonly(array: NDArray[np.float64]) -> NDArray[np.float64]:
    """The same array, such that a user's code that writes to it does not compile."""
    raise NotImplementedError


def lowest_bit(bits: int) -> int:
    """The index of the lowest bit that is set. One must be."""
    raise NotImplementedError
