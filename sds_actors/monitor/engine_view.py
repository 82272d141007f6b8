"""What the monitor needs from an engine."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from sds_actors.agents.messages import NONE
from sds_actors.agents.port import Space


@dataclass(slots=True)
class Tally:
    cycles: int = 0
    draws: int = 0  # of fresh mappings
    sent: int = 0
    delivered: int = 0
    timers: int = 0  # of variants, that are set and not yet due
    elsewhere: int = 0  # what other threads have under way, as last counted
    discovery: int = NONE  # the tick at which a watched mapping first had an active agent

    def under_way(self, dropped: int) -> int:
        """The messages in flight and the timers. One thread's count of them may be negative."""
        return self.sent - self.delivered - dropped + self.timers


class Swarm(Protocol):
    """A swarm at rest between two ticks."""

    def survey(self) -> tuple[int, NDArray[np.int64]]:
        """How many honest agents are up, and the active ones' mappings, to do with at will."""

    def column(self, field: str) -> NDArray[Any]:
        """One field of every agent."""

    def points(self, mappings: NDArray[np.int64]) -> NDArray[np.float64]:
        """In a box, a row for each of these mappings, which agents hold or have just noted."""

    def tally(self) -> Tally: ...

    def dropped(self) -> list[int]:
        """The number of messages with each fate."""

    def fingerprint(self) -> int: ...

    def take_rows(self) -> NDArray[np.int64]:
        """What agents have noted since the last call."""

    def release(self, now: int, mappings: NDArray[np.int64]) -> None:
        """Send a release to each agent that is active on one of these sorted mappings."""

    def place(self, now: int, agents: NDArray[np.int64], mapping: int) -> None:
        """Have these agents become active on `mapping` in the next tick."""

    def reseed(self, streams: NDArray[np.uint64]) -> None:
        """Have each agent draw from now on from the stream that begins with this counter."""

    def forget_discovery(self) -> None:
        """Start the wait for a discovery anew."""

    def use(self, space: Space) -> None: ...
