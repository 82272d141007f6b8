"""Where the Python engines leave their notes. NumPy digests them in batches."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sds_actors.agents.awaiting import Call
from sds_actors.agents.event_kinds import COLUMNS
from sds_actors.agents.messages import NONE, OWN
from sds_actors.agents.stacking import Stack
from sds_actors.core.randomness import imprint
from sds_actors.log.content import to_words


class ListJournal:
    """A `world_port.Journal`. Its `note` and `stamp` are a list's own methods, for speed."""

    def __init__(self, stack: Stack) -> None:
        self._stack, self._padding = stack, [0] * stack.width
        self._rows: list[int] = []
        self._tests: list[int] = []
        self._fingerprint = 0
        self.note: Callable[[Iterable[int]], None] = self._rows.extend
        if stack.width:
            self.note = lambda row: self._rows.extend([*row, *self._padding])
        self.stamp: Callable[[Iterable[int]], None] = self._tests.extend

    def attach(self, kind: int, content: Any) -> None:
        content = content.content if isinstance(content, Call) else content
        words = to_words(content, 0.0 if kind == NONE else self._stack.messages[kind - OWN][1])
        self._rows[-self._stack.width :] = words + self._padding[len(words) :]

    def take_rows(self) -> NDArray[np.int64]:
        # In a box, a point lasts only while something holds its mapping, and the log needs it.
        self._taken = self._rows.copy()
        return _drain(self._rows, COLUMNS + self._stack.width)

    def fingerprint(self) -> int:
        terms = imprint(*_drain(self._tests, 4).view(np.uint64).T)
        self._fingerprint = (self._fingerprint + int(terms.sum())) % 2**64
        return self._fingerprint

    def tidy(self) -> None:
        """Fold the tests so far into the fingerprint, so that they take no memory."""
        if len(self._tests) > 10_000:
            self.fingerprint()


def _drain(numbers: list[int], columns: int) -> NDArray[np.int64]:
    rows = np.fromiter(numbers, np.int64, len(numbers)).reshape(-1, columns)
    numbers.clear()
    return rows
