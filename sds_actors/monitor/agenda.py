"""What a scenario schedules to be done between two ticks: changes, reseeds and placements.

Faults need no agenda, since they are functions of time. An entry is done only when time goes on
from its tick, so a run that halts there is the same with or without it.
"""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from sds_actors.assembly import Setup
from sds_actors.assembly.placements import Placement
from sds_actors.scenario.swarm_settings import Reseed


class Change(NamedTuple):
    """The problem moves on to its next state."""


Entry = Change | Reseed | Placement


class Agenda:
    """The entries from the tick `since` on. Each is due at the last tick before it holds."""

    def __init__(self, setup: Setup, since: int) -> None:
        tick = setup.timing.tick
        entries: list[tuple[int, Entry]] = [
            *((tick(time), Change()) for time in setup.problem.change_times),
            *((tick(each.time), each) for each in setup.scenario.reseeds),
            *((each.tick - 1, each) for each in setup.placements if each.tick),
        ]
        pending = (each for each in entries if each[0] >= since)
        self._entries = deque(sorted(pending, key=lambda each: each[0]))

    def first_by(self, tick: int) -> int:
        """This tick, or that of the next entry if it is sooner."""
        return min(tick, self._entries[0][0]) if self._entries else tick

    def take(self, now: int) -> Iterator[Entry]:
        """Remove and give the entries that are due."""
        while self._entries and self._entries[0][0] <= now:
            yield self._entries.popleft()[1]
