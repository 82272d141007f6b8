"""What a phase that is a coroutine can await, and how such a coroutine talks to whoever runs it.

The coroutine yields the waits that it has newly begun, as `Begun`. It is resumed with one of its
waits that has ended. Making a `Wait` sends nothing: `awaiting.py` does that once it is yielded.
"""

from collections.abc import Awaitable, Coroutine, Generator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from sds_actors.agents.messages import NONE
from sds_actors.errors import InputError

_MOST_LAST_WAITS = 1000


class Hint(NamedTuple):
    """A peer's answer. It is false if the peer was inactive, and then `mapping` is NONE."""

    peer: int
    mapping: int
    crowded: bool

    def __bool__(self) -> bool:
        return self.mapping != NONE


class Ended(BaseException):
    """Raised at a coroutine's `await` in order to end it."""


def end(steps: Generator[Any, Any, Any] | Coroutine[Any, Any, Any]) -> None:
    """Its `finally` runs. As under a cancellation in trio, any `await` there ends at once too."""
    with suppress(Ended, StopIteration):
        for _ in range(_MOST_LAST_WAITS):
            steps.throw(Ended())
        raise InputError(
            "A coroutine goes on waiting after a crash, a placement or the halt has ended it. "
            "Write `except Exception:` in the place of a bare `except:`."
        )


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
        return self._steps()

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"This {self.what} has no {name} yet. Put `await` before it.")

    def _steps(self) -> Generator[Begun, "Wait", Any]:
        ended = yield Begun([self])
        while ended is not self:  # it was left over from a `gather` that failed
            ended = yield Begun()
        return self.result


def side_by_side(awaitables: tuple[Awaitable[Any], ...]) -> Generator[Any, Wait, list[Any]]:
    """Wait for all at once. Each may be a wait, or a coroutine with waits of its own."""
    results: list[Any] = [None] * len(awaitables)
    going = {place: each.__await__() for place, each in enumerate(awaitables)}
    places: dict[Wait, int] = {}  # whose each open wait is
    due: list[tuple[int, Wait | None]] = [(place, None) for place in going]
    try:
        while True:
            begun = Begun()
            for place, ended in due:
                steps = going.pop(place)  # it is over, unless it yields
                try:
                    new = steps.send(ended)
                except StopIteration as stop:
                    results[place] = stop.value
                    continue
                going[place] = steps
                if type(new) is not Begun:
                    yield new  # to be refused
                begun += new
                places |= dict.fromkeys(new, place)
            if not going:
                return results
            ended = yield begun
            due = [(places.pop(ended), ended)] if ended in places else []
    finally:
        for steps in going.values():
            end(steps)


@dataclass(slots=True, eq=False)
class Gathering:
    """One `gather`."""

    awaitables: tuple[Awaitable[Any], ...]
    what: str = "gather"
    is_awaited: bool = False

    def __await__(self) -> Generator[Any, Wait, list[Any]]:
        self.is_awaited = True
        return side_by_side(self.awaitables)
