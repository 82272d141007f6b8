"""What a phase that is a coroutine can await, and how such a coroutine talks to whoever runs it.

The coroutine yields the waits that it has newly begun, as `Begun`. It is resumed with one of its
waits that has ended. Making a `Wait` sends nothing: `awaiting.py` does that once it is yielded.
"""

from collections.abc import Awaitable, Generator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import Any, NamedTuple

from sds_actors.agents.messages import NONE
from sds_actors.errors import InputError


class Hint(NamedTuple):
    """A peer's answer. It is false if the peer was inactive, and then `mapping` is NONE."""

    peer: int
    mapping: int
    crowded: bool

    def __bool__(self) -> bool:
        return self.mapping != NONE


class Begun(list["Wait"]):
    """Its type tells it from whatever another library's `await` yields."""


@dataclass(slots=True, eq=False)
class Wait:
    """One `hint`, `call` or `sleep`."""

    what: str  # the name of that method
    ticks: int  # after which it ends with None
    peer: int | None = None  # None for a random one
    kind: int = 0  # of a call
    content: Any = None
    is_awaited: bool = False
    result: Any = None

    def __await__(self) -> Generator[Begun, "Wait", Any]:
        if self.is_awaited:
            raise InputError(f"One {self.what} is awaited twice. Keep its result, or make another.")
        self.is_awaited = True
        ended = yield Begun([self])
        while ended is not self:  # it was left over from a `gather` that failed
            ended = yield Begun()
        return self.result


def side_by_side(awaitables: tuple[Awaitable[Any], ...]) -> Generator[Any, Wait, list[Any]]:
    """Wait for all at once. Each may be a wait, or a coroutine with waits of its own."""
    results: list[Any] = [None] * len(awaitables)
    places: dict[Wait, int] = {}  # whose each open wait is
    with ExitStack() as stack:
        steps = [stack.enter_context(closing(each.__await__())) for each in awaitables]
        due: list[tuple[int, Wait | None]] = [(place, None) for place in range(len(steps))]
        left = len(steps)
        while True:
            begun = Begun()
            for place, ended in due:
                try:
                    new = steps[place].send(ended)
                except StopIteration as stop:
                    results[place], left = stop.value, left - 1
                    continue
                if type(new) is not Begun:
                    yield new  # to be refused
                begun += new
                places |= dict.fromkeys(new, place)
            if not left:
                return results
            ended = yield begun
            due = [(places.pop(ended), ended)] if ended in places else []


@dataclass(slots=True, eq=False)
class Gathering:
    """One `gather`."""

    awaitables: tuple[Awaitable[Any], ...]
    what: str = "gather"
    is_awaited: bool = False

    def __await__(self) -> Generator[Any, Wait, list[Any]]:
        self.is_awaited = True
        return side_by_side(self.awaitables)
