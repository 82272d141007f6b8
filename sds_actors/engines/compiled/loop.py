"""What every schedule of the compiled engine has: the agents, one way in, and ways to count them.

A `Loop` is one record in memory. `compiled_swarm.py` fills it, and then has it do one `Job` at a
time by calling `run`, the only function of a program that Python can call. A job takes one whole
number and gives one back. Anything longer goes through the fields `given` and `wanted`.

`ticking.py` and `lockstep.py` are the two schedules. They decide which agent reads which message
next, and nothing else: the rules are the methods of `Agent` and `World`, which the actors run too.

What must stay true:

- Between two jobs the swarm is at rest: the tick `now` is finished, and the next has not begun.
- A job returns within a slice of work, even short of its goal, because Ctrl-C must wait for it.
  Python then asks again. Where a slice ends makes no difference to the run.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from sds_actors.core.fields import Counts, Int64s, Many, noinline
from sds_actors.engines.compiled.box_points import PointTable
from sds_actors.engines.compiled.memory import Words, put, resident
from sds_actors.engines.compiled.parts import ArrayJournal
from sds_actors.engines.world import World


class Job(IntEnum):
    """What Python may ask of a loop. Those from START on are the schedule's `prepare`."""

    ADVANCE = 0  # let time pass up to the tick in the argument
    SAMPLE = 1  # pass the ticks in `given`, and `count` at each with this argument
    SURVEY = 2
    START = 3  # start every agent
    RELEASE = 4  # send a release to each agent that is active on a mapping in `given`
    IMPORT = 5  # file the messages in `given`, which another thread's agents have sent
    LOOK_UP = 6  # copy the points of the mappings in `given` to `wanted`
    PLACE = 7  # place the agents in `given` on the mapping in the argument


SLICE = 500_000  # messages, ticks and agents counted
_SLICE_WORDS = 2**16  # of the journal
_GOLDEN = 0x61C8864680B583EB  # spreads mappings that lie side by side

# Agents' records. Their layout depends on the variants, so each program's shape supplies it.
Agents = Annotated[NDArray[np.void], Many(np.void)]


@dataclass(slots=True)
class Loop(World):
    journal: ArrayJournal
    points: PointTable
    agents: Agents
    agent: object  # stands for a constant of the program: the agents' shape
    low: int  # the first agent's id
    now: int  # the tick in hand, or the last one finished
    budget: int  # what is left of the slice
    given: Int64s
    wanted: Counts
    # For the monitor:
    up: int  # honest agents that were up at the last survey
    held: Counts  # the active ones' mappings
    sizes: Counts  # a hash table of mappings and their clusters' sizes, empty between samples
    smallest: int  # the least cluster that its history keeps
    counts: Words  # entries for that history, not yet collected
    clusters: Words

    def run(self, job: int, argument: int) -> int:
        """Do a job. Those that let time pass return the tick that they have reached."""
        if job == Job.SURVEY:
            return self.survey()
        if job >= Job.START:
            self.prepare(job, argument)
            return 0
        # Both jobs share one call of `advance`, since each call would be compiled in full.
        self.budget = SLICE
        for stop in range(len(self.given) if job == Job.SAMPLE else 1):
            until = self.given[stop] if job == Job.SAMPLE else argument
            self.advance(until)
            if job == Job.ADVANCE or self.now < until or not self.count(argument):
                break
        return self.now

    def advance(self, until: int) -> None:
        """Let time pass up to `until`, or for as long as `may_go_on`."""
        raise NotImplementedError

    def prepare(self, job: int, argument: int) -> None:
        """Do one of the jobs in which no time passes."""
        raise NotImplementedError

    def may_go_on(self) -> bool:
        is_full = self.journal.rows.used >= _SLICE_WORDS or self.points.is_full()
        return self.budget > 0 and not is_full

    @noinline
    def survey(self) -> int:
        """Set `up` and fill `held`. Returns how many honest agents are active."""
        active = up = 0
        for index in range(len(self.agents)):
            agent = resident(self.agents, index, self)
            is_honest = 1 - self.faulty[index + self.low]
            # With no `if`, which the processor would often guess wrong.
            self.held[active] = agent.mapping
            active += agent.active & is_honest
            up += (not agent.down) & is_honest
        self.up = up
        return active

    @noinline
    def count(self, too_large: int) -> bool:
        """Take a census for the monitor's history, unless a cluster has `too_large` agents or more.

        This repeats `core.clusters.count`, since in a small swarm a call from Python costs more
        than the cycles between two samples. Returns whether the census was kept.
        """
        sizes, held, active, largest = self.sizes, self.held, self.survey(), 0
        for index in range(active):
            mapping = held[index]
            at = (mapping * _GOLDEN >> 32) * 2 & (len(sizes) - 1)
            while sizes[at + 1] and sizes[at] != mapping:
                at = (at + 2) & (len(sizes) - 1)
            sizes[at], held[index] = mapping, at  # from here on `held` says what to clear
            sizes[at + 1] += 1
            largest = max(largest, sizes[at + 1])
        is_kept = largest < too_large
        for index in range(active):
            at = held[index]
            if is_kept and sizes[at + 1] >= self.smallest:
                row = self.clusters.claim(3)
                put(self.clusters.items, row, (self.now, sizes[at], sizes[at + 1]))
            sizes[at + 1] = 0
        if is_kept:
            row = self.counts.claim(5)
            put(self.counts.items, row, (self.now, self.up, active, largest, self.tally.sent))
        self.budget -= len(self.agents)
        return is_kept
