"""Has the swarm reached statistical equilibrium? It is judged by watching, with no model of it.

The test looks at the swarm once in each unit of time from `halt.after` on, whatever
`sample_every` is. From time to time it takes the later half of these looks, and in them the
mapping with the most agents: the leader. The swarm is at equilibrium if all of this holds:

1. The leader's cluster has lasted.
2. There is something to find. Where most mappings score alike, chance alone makes clusters, so
   there only a unanimous swarm counts.
3. Agents hear each other: a fair part of the cluster did not draw the mapping themselves.
4. It is steady. Its rise is over. Cut into five blocks, its share varies little, and neither end
   block stands out from the three between. No rival is growing. Enough agents have come and
   gone for a trend to have shown.
5. It stands clear of an even share of the active agents.
6. Nearly every agent has had the time to join it.

Looks and judgements both grow rarer as a run goes on, so a judgement has a bounded cost. Most are
of some dozens of numbers, for which plain lists are quicker than NumPy.
"""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from enum import Enum
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sds_actors.agents.cycle import EPOCHS_PER_CYCLE
from sds_actors.agents.messages import NONE
from sds_actors.core.clusters import by_lot

if TYPE_CHECKING:
    from sds_actors.assembly import Setup
    from sds_actors.monitor.engine_view import Swarm
    from sds_actors.monitor.history import History, Ints

FIRST_JUDGEMENT = 50  # in looks
REACHED = 0.9  # of its level: the share at which the winner is said to have converged
BLOCKS = 5
LASTING = 0.9  # the share of looks at which the leader must have a cluster
STEADY = 0.125  # the most that its blocks may scatter, as a part of its level
CONTENDER = 0.1  # of the leader's size: smaller clusters are not scored, to see whether they tie
TURNOVER = 10  # times the variance of its size: the agents that must have joined or left it
CLEAR = 3.0  # how far it must stand above an even share, in units of that scatter
CYCLES = 20  # that all but the slowest agents must have made,
SLOWEST = 0.01  # where these are the slowest
RECRUITED = 0.25  # the least part of the cluster that has its mapping from others


def _looks() -> list[int]:
    """Their times since `halt.after`: every unit at first, and never more than 0.2% apart."""
    times = list(range(1000))
    for doubling in range(1, 32):
        times += range(500 << doubling, 1000 << doubling, 1 << doubling)
    return times


_LOOKS = _looks()

Sizes = dict[int, int]  # of the clusters at one look, by mapping


class Equilibrium(NamedTuple):
    """Means over the later half of the run."""

    mapping: int
    level: float  # the winner's share of the swarm
    activation: float


class Contest(NamedTuple):
    """The clusters in the later half of a run. Each list has an item for each look."""

    ticks: list[int]
    clusters: list[Sizes]
    leader: int
    own: list[int]  # the leader's sizes
    risen_by: int  # the tick by which its rise was over
    ties: set[int]  # the mappings that score as the leader does, itself among them

    def tied(self) -> list[int]:
        """The ties' sizes added up, since agents drift between them for ever."""
        if len(self.ties) == 1:
            return self.own
        return [sum(sizes[each] for each in sizes.keys() & self.ties) for sizes in self.clusters]

    def rival(self) -> list[int]:
        """The size of the largest of the rest."""
        largest = [0] * len(self.clusters)
        for look, sizes in enumerate(self.clusters):
            for mapping, size in sizes.items():
                if mapping not in self.ties and size > largest[look]:
                    largest[look] = size
        return largest


class Obstacle(Enum):
    """Why the swarm is not at equilibrium, in the words that a result gives."""

    TOO_SOON = (
        "There was no time to reach equilibrium, which takes at least {first:g} units after "
        "halt.after. Raise halt.max_time."
    )
    NO_CLUSTER = "No cluster lasted."
    UNSTEADY = "The clusters were still changing. With a higher halt.max_time they may settle."
    EVEN = "No cluster stood clear of an even share of the active agents."
    SLOW_AGENTS = "Some agents had made too few cycles to have joined in. Raise halt.max_time."
    UNHEARD = (
        "The agents hardly hear each other: most of those in the largest cluster drew its mapping "
        "themselves."
    )
    BACKGROUND = (
        "The largest cluster formed by chance: most mappings score as it does. To wait for "
        "agreement among equal options, set halt.threshold."
    )


class EquilibriumTest:
    """The monitor counts the swarm at each of `looks`, and calls `judge` at the tick `due`."""

    def __init__(self, setup: Setup, history: History) -> None:
        self._setup, self._history = setup, history
        self.step = setup.timing.per_unit * setup.problem.pace  # the fewest ticks between looks
        after = setup.timing.tick(setup.scenario.halt.after or 0)
        self._origin = -(-after // self.step) * self.step  # so that looks fall on samples
        # After a later start, a first judgement at the origin notes the agents' cycles so far.
        self._wait_until(0 if self._origin else FIRST_JUDGEMENT)
        self._ticks: list[int] = []  # of the looks up to the last judgement
        self._clusters: list[Sizes] = []  # at each of them
        self.found: Equilibrium | None = None
        self._obstacle = Obstacle.TOO_SOON
        self._first_epochs: Ints | None = None
        self._members: Counter[int] = Counter()  # by leader, over all judgements
        self._recruits: Counter[int] = Counter()

    @property
    def why_not(self) -> str:
        first = FIRST_JUDGEMENT * self.step / self._setup.timing.per_unit
        return self._obstacle.value.format(first=first)

    @property
    def is_hopeless(self) -> bool:
        """Would waiting longer leave the verdict as it is?"""
        return self._obstacle in (Obstacle.BACKGROUND, Obstacle.UNHEARD)

    def next_look(self, now: int) -> int:
        return self._origin + self.step * _LOOKS[self._place_after(now)]

    def looks(self, now: int) -> list[int]:
        """The ticks of its looks after `now`, up to and including the next judgement."""
        times = _LOOKS[self._place_after(now) : self._look + 1]
        return [self._origin + self.step * time for time in times]

    def _place_after(self, now: int) -> int:
        return bisect_right(_LOOKS, (now - self._origin) // self.step)

    def _wait_until(self, time: int) -> None:
        """Plan the next judgement for the first look from this time on."""
        self._look = bisect_left(_LOOKS, time)
        self.due = self._origin + self.step * _LOOKS[self._look]

    def judge(self, swarm: Swarm) -> None:
        """Set `found`, or else the next `due`."""
        elapsed = _LOOKS[self._look]
        wait = max(elapsed + elapsed // 10, FIRST_JUDGEMENT)
        if elapsed:
            self._read_history()
            block = (self._look - bisect_left(_LOOKS, elapsed // 2)) // BLOCKS
            contest = self._contest(BLOCKS * block)
            verdict = self._verdict(swarm, contest) if isinstance(contest, Contest) else contest
            if isinstance(verdict, Equilibrium):
                self.found = verdict
                return
            self._obstacle = verdict
            if isinstance(contest, Contest):  # the later half must lie wholly after the rise
                wait = max(wait, 2 * (contest.risen_by - self._origin) // self.step)
        else:
            self._first_epochs = swarm.column("phase_epoch")
        self._wait_until(wait)

    def _read_history(self) -> None:
        """Add the looks since the last judgement."""
        ticks = self.looks(self._ticks[-1] if self._ticks else NONE)
        looks: dict[int, Sizes] = {tick: {} for tick in ticks}
        for tick, mapping, size in self._history.each_cluster(since=ticks[0]):
            if tick in looks:  # the others are samples between two looks
                looks[tick][mapping] = size
        self._ticks += ticks
        self._clusters += looks.values()

    def _contest(self, count: int) -> Contest | Obstacle:
        """Of the last `count` looks, if the leader's cluster has lasted through them."""
        later = self._clusters[-count:]
        totals = _totals(later)
        if not totals:
            return Obstacle.NO_CLUSTER
        most = max(totals.values())
        leader = by_lot(sorted(each for each in totals if totals[each] == most), self._setup.seed)
        course = [sizes.get(leader, 0) for sizes in self._clusters]
        own = course[-count:]
        if count - own.count(0) < LASTING * count:
            is_young = all(own[-count // BLOCKS :])
            return Obstacle.UNSTEADY if is_young else Obstacle.NO_CLUSTER
        contenders = sorted(each for each in totals if totals[each] >= CONTENDER * most)
        risen_by = _end_of_rise(self._ticks, course, most / count)
        ties = self._ties(leader, contenders)
        return Contest(self._ticks[-count:], later, leader, own, risen_by, ties)

    def _ties(self, leader: int, contenders: list[int]) -> set[int]:
        problem = self._setup.problem
        if len(contenders) == 1 or not problem.has_fixed_mappings:  # past ones have no score
            return {leader}
        score = problem.score(leader)
        return {each for each in contenders if problem.score(each) == score}

    def _verdict(self, swarm: Swarm, contest: Contest) -> Equilibrium | Obstacle:
        problem, agents = self._setup.problem, self._setup.population.honest
        looks = len(contest.ticks)
        if problem.is_background(contest.leader) and not self._is_unanimous(contest):
            return Obstacle.BACKGROUND
        if not self._is_recruited(swarm, contest.leader):
            return Obstacle.UNHEARD
        if contest.risen_by > contest.ticks[0]:
            return Obstacle.UNSTEADY

        tied = contest.tied()
        blocks = _block_means(tied)
        size = sum(blocks) / BLOCKS
        # A few agents can sit still by luck, so the scatter is at least that of counting them.
        counting = math.sqrt(max(size * (1 - size / agents), 0) * BLOCKS / looks)
        scatter = max(counting, math.sqrt(sum((each - size) ** 2 for each in blocks) / BLOCKS))
        if (
            scatter > STEADY * size
            or _has_trend(blocks, counting)
            or _is_growing(_block_means(contest.rival()))
        ):
            return Obstacle.UNSTEADY
        active, up = self._active_and_up(contest.ticks)
        if _is_sluggish(tied, int(up.sum()) / looks):
            return Obstacle.UNSTEADY
        even = len(contest.ties) * int(active.sum()) / looks / problem.size
        if size - even <= CLEAR * scatter:
            return Obstacle.EVEN
        if not self._all_have_had_time(swarm):
            return Obstacle.SLOW_AGENTS
        level = sum(contest.own) / looks / agents
        activation = float((active / np.maximum(up, 1)).sum()) / looks
        return Equilibrium(contest.leader, round(level, 6), round(activation, 6))

    def _active_and_up(self, ticks: list[int]) -> tuple[Ints, Ints]:
        counts = self._history.counts(since=ticks[0])
        rows = counts.tick.searchsorted(ticks)
        return counts.active[rows], counts.up[rows]

    def _is_unanimous(self, contest: Contest) -> bool:
        _, up = self._active_and_up(contest.ticks)
        return bool((up == contest.own).all())

    def _is_recruited(self, swarm: Swarm, leader: int) -> bool:
        """One look at a small cluster says little, so the counts of all judgements add up."""
        is_counted = swarm.column("active") & ~self._setup.population.faulty
        held, drawn = swarm.column("mapping")[is_counted], swarm.column("last_drawn")[is_counted]
        setup = self._setup
        is_member = setup.problem.clustered(held, swarm.points, setup.rules.radius) == leader
        self._members[leader] += int(np.count_nonzero(is_member))
        self._recruits[leader] += int(np.count_nonzero(is_member & (held != drawn)))
        return self._recruits[leader] >= RECRUITED * self._members[leader]

    def _all_have_had_time(self, swarm: Swarm) -> bool:
        epochs = swarm.column("phase_epoch")
        if self._first_epochs is not None:
            epochs = epochs - self._first_epochs
        is_counted = ~(swarm.column("down") | self._setup.population.faulty)
        behind = np.count_nonzero(is_counted & (epochs < CYCLES * EPOCHS_PER_CYCLE))
        return bool(behind <= SLOWEST * np.count_nonzero(is_counted))


def _totals(looks: list[Sizes]) -> Sizes:
    """The sum of each mapping's sizes."""
    totals: defaultdict[int, int] = defaultdict(int)
    for sizes in looks:
        for mapping in sizes:
            totals[mapping] += sizes[mapping]
    return totals


def _end_of_rise(ticks: list[int], sizes: list[int], settled: float) -> int:
    """The tick by which a cluster's rise to the size `settled` is over.

    The last tenth of a rise is slow, and hides in the noise. So it is given as long as the rise
    from 10% to 90% took, unless the size has stopped changing sooner.
    """
    small, large = (1 - REACHED) * settled, REACHED * settled
    began = reached = 0
    while sizes[reached] < large:
        if sizes[reached] <= small:
            began = reached + 1
        reached += 1
    still_since = len(sizes) - 1
    while still_since and sizes[still_since - 1] == sizes[-1]:
        still_since -= 1
    return min(2 * ticks[reached] - ticks[began], ticks[still_since])


def _block_means(sizes: list[int]) -> list[float]:
    length = len(sizes) // BLOCKS
    return [sum(sizes[at : at + length]) * (1 / length) for at in range(0, len(sizes), length)]


def _has_trend(blocks: list[float], noise: float) -> bool:
    """Does the first or the last block lie outside those between, by more than `noise`?"""
    first, *middle, last = blocks
    return min(first, last) < min(middle) - noise or max(first, last) > max(middle) + noise


def _is_sluggish(sizes: list[int], agents: float) -> bool:
    """Do agents come and go, but so seldom that the size would look steady whatever its trend?

    The squared steps count how many have come or gone. The yardstick is the size's variance.
    """
    moves = sum((after - before) ** 2 for before, after in pairwise(sizes))
    size = sum(sizes) / len(sizes)
    return 0 < moves < TURNOVER * size * (1 - size / agents)


def _is_growing(blocks: list[float]) -> bool:
    return blocks[-1] > max(blocks[:3])
