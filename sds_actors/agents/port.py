"""All that an agent has beyond its own state: its rules, the space, and a port."""

from dataclasses import dataclass
from typing import Any, Protocol

from sds_actors.agents.messages import Message
from sds_actors.core.fields import Float32s, Int64s

NO_RELATE, CONTEXT_FREE, CONTEXT_SENSITIVE = range(3)
RELATE_RULES = ("none", "context-free", "context-sensitive")


@dataclass(frozen=True, slots=True)
class Rules:
    """The settings that agents follow. Times are in ticks."""

    agents: int
    per_unit: int
    lockstep: bool
    periodic: bool
    gaps: Float32s  # equally likely, between two beats
    timeout: int
    stay: bool  # on a timeout, retest the old mapping
    offsets: int  # how many the target has
    # For the refinements:
    relate: int
    folded: bool
    tests: int
    any_passes: bool
    two_way: bool
    crowd: int
    steps: Int64s  # where a near miss can land; empty when off
    least_noise: float  # as shares of each axis of a box
    most_noise: float
    radius: float
    test_times: Int64s  # equally likely; empty when tests take no time


class Space(Protocol):
    def draw(self, uniform: float) -> int:
        """A mapping, each as likely as the next."""

    def holds(self, mapping: int) -> bool:
        """Is this a mapping at which the target fits?"""

    def passes(self, mapping: int, offset: int) -> bool:
        """Does the target's atom at this offset match?"""


class Port(Protocol):
    """An agent can send, set an alarm, draw and note. It never learns whether a message arrives."""

    # The network takes a message's delay and loss from `uniform`.

    def ask(
        self,
        now: int,
        asker: int,
        peer: int,
        epoch: int,
        number: int,
        purpose: int,
        content: Any,
        uniform: float,
    ) -> None:
        """Send a question."""

    def answer(
        self, now: int, question: Message, is_crowded: int, content: Any, uniform: float
    ) -> None:
        """Send the hint for a question."""

    def tell(
        self, now: int, kind: int, sender: int, to: int, epoch: int, content: Any, uniform: float
    ) -> None:
        """Send one of a variant's own messages."""

    def alarm(self, tick: int, kind: int, agent: int, epoch: int, number: int) -> None:
        """A beat or timeout whose epoch is old by then wakes nobody."""

    def set_timer(self, tick: int, kind: int, agent: int, epoch: int) -> None:
        """An alarm of a variant's own. It counts towards `is_flooded` until it is due."""

    def is_flooded(self) -> bool:
        """Are more messages and timers under way than any sound rule has?"""

    def draw_peer(self, agent: int, now: int, uniform: float) -> int:
        """One of the agent's peers, or NONE."""

    def count_peers(self, agent: int, now: int) -> int: ...

    def nth_peer(self, agent: int, now: int, index: int) -> int:
        """One of the peers that were just counted, in order of their ids."""

    def position(self, agent: int, now: int) -> tuple[float, float]:
        """The agent's own x and y, which are NaN unless agents move."""

    def draw_mapping(self, uniform: float) -> int: ...

    def note(self, now: int, agent: int, what: int, peer: int, mapping: int, detail: int) -> None:
        """Note a change of state."""

    def note_test(self, now: int, agent: int, mapping: int, passed: bool) -> None: ...

    def note_timeout(self, now: int, agent: int, epoch: int) -> None: ...

    def note_event(self, now: int, agent: int, event: int, value: float) -> None:
        """Note one of a variant's own events."""
