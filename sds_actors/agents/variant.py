"""The base class of every change to the protocol, a user's or a built-in one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Annotated, Any, ClassVar, TypeVar

import numpy as np

from sds_actors.agents.cycle import Agent
from sds_actors.agents.event_kinds import DECIDE
from sds_actors.agents.messages import NONE, RESTING
from sds_actors.errors import InputError

DEFINED: dict[str, type["Variant"]] = {}  # by class name; the latest definition counts

_NO_POSITION = (
    "A variant asks for its position, but agents do not move. "
    'Set network.topology.kind to "mobile" or "positions".'
)
_NO_DELAY = "A timer's delay is {}, but it is a time from 0 to 100,000,000."
FLOOD = (
    "There is a flood of {}: the messages and timers under way have passed the limit of a million, "
    "and 100 more for each agent. Does each one cause several more?"
)


@dataclass(frozen=True)
class Setting:
    """Says more about a field, as in `silence: Annotated[float, Setting(0, 1)] = 0.3`."""

    low: float | None = None
    high: float | None = None
    name: str | None = None  # in scenarios, if that is not the field's own


# `trust: PerPeer[float] = 1.0` gives each agent an array with an item for every agent's id.
PER_PEER = "per peer"
_Item = TypeVar("_Item", bool, int, float)
PerPeer = Annotated[_Item, PER_PEER]


class Variant(Agent):
    """An agent to subclass. Override its hooks, and annotate the fields that each agent keeps."""

    messages: ClassVar[tuple[str, ...] | Mapping[str, Any]] = ()
    timers: ClassVar[tuple[str, ...]] = ()
    events: ClassVar[tuple[str, ...]] = ()
    honest: ClassVar[bool] = True

    # Set on the class that stacks a run's variants: each name's kind, and its prototype content.
    declarations: ClassVar[dict[tuple[str, str], tuple[int, Any]]]

    decided_at: float = NONE

    def __init_subclass__(cls) -> None:
        DEFINED[cls.__name__] = cls

    @classmethod
    def check(cls, settings: Mapping[str, Any]) -> None:
        """Raise ValueError, with the repair, if these starting values do not go together."""

    def on_message(self, now: int, peer: int, message: str, content: Any) -> None:
        """Called when one of this variant's `messages` arrives."""

    def on_timer(self, now: int, timer: str) -> None:
        """Called when one of this variant's `timers` is due, unless the agent is down."""

    def tell(self, now: int, peer: int, message: str, content: Any = 0) -> None:
        """Send one of `messages`, with the network's latency, loss and faults."""
        kind, prototype = declared(self, "messages", message)
        if self.port.is_flooded():
            refuse(FLOOD, message)
        if peer != NONE:
            checked, uniform = checked_peer(peer, self.rules.agents), self.random()
            self.port.tell(
                now, kind, self.id, checked, self.phase_epoch, like(content, prototype), uniform
            )

    def broadcast(self, now: int, message: str, content: Any = 0) -> None:
        """`tell` every peer that the agent has at this moment, in order of their ids."""
        for index in range(self.port.count_peers(self.id, self.check_now(now))):
            self.tell(now, self.port.nth_peer(self.id, now, index), message, content)

    def position(self, now: int) -> tuple[float, float]:
        """Where the agent is, as `(x, y)`. It is an error unless agents move."""
        x, y = self.port.position(self.id, self.check_now(now))
        if x != x:
            refuse(_NO_POSITION, self.id)
        return x, y

    def check_now(self, now: int) -> int:
        """`Guarded` refuses any tick but the present one."""
        return now

    def set_timer(self, now: int, timer: str, delay: float) -> None:
        """Have one of `timers` fall due after `delay` units of time, and at least one tick."""
        kind, _ = declared(self, "timers", timer)
        ticks = ticks_of(delay, self.rules.per_unit, _NO_DELAY)
        if self.port.is_flooded():
            refuse(FLOOD, timer)
        self.port.set_timer(now + ticks, kind, self.id, self.phase_epoch)

    def log_event(self, now: int, event: str, value: float = 0.0) -> None:
        """Write one of `events` to the log, from level `changes` up."""
        index, _ = declared(self, "events", event)
        self.port.note_event(now, self.id, index, float(value))

    def to_time(self, now: int) -> float:
        """The tick `now` in units of time."""
        return now / self.rules.per_unit

    def decide(self, now: int) -> None:
        """Settle on its mapping for good. It stays active, and tests and asks no more."""
        if self.has_decided:
            return
        self.has_decided, self.decided_at = True, self.to_time(now)
        if not self.active:
            self.activate(now)
        self.port.note(now, self.id, DECIDE, NONE, self.mapping, 0)
        if self.phase != RESTING:
            self.rest(now)


# The next six functions check a user's values. The compiler has its own versions, which mostly
# decide from the types alone. A `complaint` is an error's text, with {} for the value.


def declared(variant: Variant | type[Variant], group: str, name: str) -> tuple[int, Any]:
    """The kind, and the prototype of the content, of a name in `messages`, `timers` or `events`."""
    try:
        return variant.declarations[group, name]
    except KeyError:
        raise InputError(f"{name!r} is not in the variant's {group}. Add it.") from None


def like(content: Any, prototype: Any) -> Any:
    """Content as its message declares it."""
    if isinstance(prototype, tuple) and type(content) is not type(prototype):
        raise InputError(f"A message holds {content!r}, but declares {type(prototype).__name__}.")
    return content


def whole(value: Any, complaint: str) -> int:
    """The value, if it is a whole number."""
    if type(value) is not int and not isinstance(value, Integral):
        refuse(complaint, value)
    return value if isinstance(value, int) else int(value)


def truth(value: Any, complaint: str) -> bool:
    """The value, if it is true or false. A cost or a coroutine would always count as true."""
    is_boolean = type(value) is bool or type(value) is np.bool_
    if not (is_boolean or (isinstance(value, Integral) and value in (0, 1))):
        getattr(value, "close", bool)()  # or Python warns that a coroutine was never awaited
        refuse(complaint, value)
    return bool(value)


def real(value: Any, complaint: str) -> float:
    """The value, if it is a number. NaN is not: both sides would lose every comparison."""
    if isinstance(value, str) or not hasattr(value, "__float__") or value != value:
        refuse(complaint, value)
    return float(value)


def refuse(complaint: str, value: object) -> None:
    """Raise InputError."""
    raise InputError(complaint.format(repr(value)))


def checked_peer(peer: int, agents: int) -> int:
    """The peer, if it is an agent's id or NONE."""
    number = whole(peer, "peer is {}, but it is an agent's id, a whole number.")
    if not NONE <= number < agents:
        refuse("peer is {}, which is no agent's id. Choose one with self.peer(now).", number)
    return number


def ticks_of(delay: float, per_unit: int, complaint: str) -> int:
    """A delay in units of time as ticks, of which it has at least one."""
    if not 0 <= real(delay, complaint) <= 1e8:
        refuse(complaint, delay)
    return max(1, int(delay * per_unit + 0.5))


# By built-in class: the phase hooks whose hints and timeouts it must see. A coroutine that awaits
# its own may share an agent with it in other phases. Any other `on_hint` is taken to need them all.
HEARS_IN: dict[type, tuple[str, ...]] = {}
_Class = TypeVar("_Class", bound=type)


def hears_in(*hooks: str) -> Callable[[_Class], _Class]:
    def note(cls: _Class) -> _Class:
        HEARS_IN[cls] = hooks
        return cls

    return note
