"""An agent's array with an item for each agent's id, in which the index NONE is an error."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sds_actors.errors import InputError

NOBODY = -1  # `NONE`, which NumPy would take for the last agent
NO_PEER = (
    "A PerPeer field has no item for NONE, which `peer` gives when nobody is in range. "
    "Test `if peer != NONE:` first."
)


def check_peer(index: Any) -> None:
    """Raises InputError if the index is NONE, or is several ids with NONE among them."""
    if isinstance(index, int | np.integer):
        if index == NOBODY:
            raise InputError(NO_PEER)
    elif isinstance(index, list | np.ndarray) and NOBODY in index:
        raise InputError(NO_PEER)


class PeerArray(np.ndarray[Any, Any]):
    """Only the field itself checks its indices. A sorted copy, say, is not indexed by agent."""

    _is_field = False

    @classmethod
    def field(cls, items: NDArray[Any]) -> "PeerArray":
        """The same memory, with the check."""
        array = items.view(cls)
        array._is_field = True
        return array

    def __getitem__(self, index: Any) -> Any:
        if self._is_field:
            check_peer(index)
        return super().__getitem__(index)

    def __setitem__(self, index: Any, value: Any) -> None:
        if self._is_field:
            check_peer(index)
        super().__setitem__(index, value)

    def __iter__(self) -> Iterator[Any]:
        return iter(np.asarray(self))

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        """What NumPy computes from it is an ordinary array or number."""
        return array[()] if return_scalar else array
