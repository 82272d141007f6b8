"""Whom an agent can ask. Every engine runs these methods."""

import math
from bisect import bisect_right
from dataclasses import dataclass
from typing import Protocol

from sds_actors.agents.messages import NONE
from sds_actors.core.fields import Int32s, Int64s


class Peers(Protocol):
    def pick(self, agent: int, tick: int, uniform: float) -> int:
        """One of the agent's peers, each as likely as the next, or NONE."""

    def in_touch(self, agent: int, peer: int, tick: int) -> bool:
        """Are two agents that were peers a moment ago still peers?"""

    def count_peers(self, agent: int, tick: int) -> int: ...

    def nth_peer(self, agent: int, tick: int, index: int) -> int:
        """In order of their ids. It must follow `count_peers` for the same agent and tick."""

    def position(self, agent: int, tick: int) -> tuple[float, float]:
        """Its x and y, which are NaN unless agents move."""


class Unplaced:
    """Agents that have peers, but no position."""

    __slots__ = ()

    def position(self, agent: int, tick: int) -> tuple[float, float]:
        return math.nan, math.nan


@dataclass(frozen=True, slots=True)
class Everyone(Unplaced):
    agents: int

    def pick(self, agent: int, tick: int, uniform: float) -> int:
        if self.agents == 1:
            return NONE
        other = int(uniform * (self.agents - 1))
        return other + (other >= agent)

    def count_peers(self, agent: int, tick: int) -> int:
        return self.agents - 1

    def nth_peer(self, agent: int, tick: int, index: int) -> int:
        return index + (index >= agent)

    def in_touch(self, agent: int, peer: int, tick: int) -> bool:
        return True


@dataclass(frozen=True, slots=True)
class Neighbours(Unplaced):
    """Row `i` is `members[first[i]:first[i + 1]]`, sorted."""

    first: Int64s
    members: Int32s

    def pick(self, agent: int, tick: int, uniform: float) -> int:
        low = self.first[agent]
        degree = self.first[agent + 1] - low
        return self.members[low + int(uniform * degree)] if degree else NONE

    def count_peers(self, agent: int, tick: int) -> int:
        return self.first[agent + 1] - self.first[agent]

    def nth_peer(self, agent: int, tick: int, index: int) -> int:
        return self.members[self.first[agent] + index]

    def in_touch(self, agent: int, peer: int, tick: int) -> bool:
        return True


@dataclass(frozen=True, slots=True)
class Contacts(Unplaced):
    """An agent's time is cut into stretches, each with its own row of neighbours."""

    first: Int64s  # each agent's first stretch
    starts: Int64s  # each stretch's first tick; an agent's first stretch starts at 0
    rows: Neighbours
    shift: int  # the tick at which the trace begins
    period: int  # the trace repeats after this many ticks

    def stretch(self, agent: int, tick: int) -> int:
        low, high = self.first[agent], self.first[agent + 1]
        return bisect_right(self.starts, (tick - self.shift) % self.period, low, high) - 1

    def pick(self, agent: int, tick: int, uniform: float) -> int:
        return self.rows.pick(self.stretch(agent, tick), tick, uniform)

    def count_peers(self, agent: int, tick: int) -> int:
        return self.rows.count_peers(self.stretch(agent, tick), tick)

    def nth_peer(self, agent: int, tick: int, index: int) -> int:
        return self.rows.nth_peer(self.stretch(agent, tick), tick, index)

    def in_touch(self, agent: int, peer: int, tick: int) -> bool:
        row = self.stretch(agent, tick)
        low = self.rows.first[row]
        after = bisect_right(self.rows.members, peer, low, self.rows.first[row + 1])
        return after > low and self.rows.members[after - 1] == peer
