"""What is down or cut off at a given tick. Every engine runs these methods.

Every answer is a pure function of the tick, so it is the same on every engine and thread.
"""

from bisect import bisect_right
from dataclasses import dataclass

from sds_actors.agents.messages import NONE
from sds_actors.core.fields import Int32s, Int64s, noinline
from sds_actors.core.randomness import scatter

ALWAYS = 2**32
_LOOK_AHEAD = 32


@dataclass(frozen=True, slots=True)
class Flapping:
    """Things that are up or down for whole spells, each from a phase of its own."""

    key: int
    spell: int  # ticks
    up: int  # the chance of a spell being up, out of ALWAYS

    def is_down(self, thing: int, tick: int) -> bool:
        own = scatter(self.key, thing)
        return bool(scatter(own, (tick + own % self.spell) // self.spell) >= self.up)

    def next_change(self, thing: int, tick: int) -> int:
        """The next tick that is worth a look: the change, unless that is far off."""
        was_down = self.is_down(thing, tick)
        own: int = scatter(self.key, thing)
        tick -= (tick + own % self.spell) % self.spell
        for _ in range(_LOOK_AHEAD):
            tick += self.spell
            if self.is_down(thing, tick) != was_down:
                break
        return tick


@dataclass(frozen=True, slots=True)
class Timetable:
    """When each of some things is down. Thing `i` has `ticks[first[i]:first[i + 1]]`."""

    first: Int64s  # empty if nothing is ever down
    ticks: Int64s  # at which a thing goes down, returns, goes down, ...

    def is_down(self, thing: int, tick: int) -> bool:
        low = self.first[thing]
        return (bisect_right(self.ticks, tick, low, self.first[thing + 1]) - low) % 2 == 1

    def next_change(self, thing: int, tick: int) -> int:
        """The first after `tick`, or NONE."""
        high = self.first[thing + 1]
        at = bisect_right(self.ticks, tick, self.first[thing], high)
        return self.ticks[at] if at < high else NONE


@dataclass(frozen=True, slots=True)
class Outages:
    """When agents are down: at random, on a schedule, or both."""

    happen: bool
    churn: Flapping
    crashes: Timetable  # by agent

    def is_down(self, agent: int, tick: int) -> bool:
        if len(self.crashes.first) and self.crashes.is_down(agent, tick):
            return True
        return self.churn.up < ALWAYS and self.churn.is_down(agent, tick)

    @noinline
    def next_change(self, agent: int, tick: int) -> int:
        """The next tick that is worth a look, or NONE."""
        change = self.churn.next_change(agent, tick) if self.churn.up < ALWAYS else NONE
        scheduled = self.crashes.next_change(agent, tick) if len(self.crashes.first) else NONE
        if scheduled != NONE and (change == NONE or scheduled < change):
            return scheduled
        return change


@dataclass(frozen=True, slots=True)
class Cuts:
    """When single links are cut, both ways."""

    pairs: Int64s  # the sorted `pair_number` of each link that is ever cut
    first: Int64s  # by agent, and one more: where the pairs begin in which its id is the lower
    timetable: Timetable  # by place in `pairs`

    def place(self, agent: int, peer: int) -> int:
        if not len(self.pairs):
            return NONE
        pair, lower = pair_number(agent, peer), min(agent, peer)
        at = bisect_right(self.pairs, pair, self.first[lower], self.first[lower + 1]) - 1
        return at if at >= 0 and self.pairs[at] == pair else NONE

    def is_cut(self, agent: int, peer: int, tick: int) -> bool:
        at = self.place(agent, peer)
        return at != NONE and self.timetable.is_down(at, tick)

    def next_change(self, agent: int, peer: int, tick: int) -> int:
        at = self.place(agent, peer)
        return NONE if at == NONE else self.timetable.next_change(at, tick)


def pair_number(agent: int, peer: int) -> int:
    """The same either way round, and different for any other pair."""
    return min(agent, peer) << 32 | max(agent, peer)


def link_key(agent: int, peer: int) -> int:
    """What a link goes by in `Flapping`."""
    key: int = scatter(scatter(0, min(agent, peer)), max(agent, peer))
    return key


@dataclass(frozen=True, slots=True)
class Partitions:
    agents: int
    schedule: Int64s  # ticks at which the swarm splits, heals, splits, ...
    groups: Int32s  # for each partition in turn, each agent's group

    def separate(self, agent: int, peer: int, tick: int) -> bool:
        passed = bisect_right(self.schedule, tick, 0, len(self.schedule))
        if passed % 2 == 0:
            return False
        row = passed // 2 * self.agents
        return self.groups[row + agent] != self.groups[row + peer]
