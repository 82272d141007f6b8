"""Splitting and `explain` beside exact chains, and beside plain sampling."""

import math
import tempfile
from functools import cache
from itertools import product
from typing import NamedTuple

import numba
import numpy as np
import scipy.linalg
import scipy.stats

from sds_actors import Scenario, Study, explain
from sds_actors.simulation import Replicates
from sds_actors.study import splitting
from tests.study.support import Here, quick
from tests.validation.figures import SIGMAS, error, marked

DEADLINE, TICK = 20, 0.005
VAST = {"size": 10**12, "background": 0}  # so that a lost match is not found again
COVERED = 0.93


def birth_and_death(agents, score, wait=0.0):
    """The chance that a cluster of the whole swarm dies by the deadline, with Poisson clocks.

    An agent that asks misses the beats in its `wait`.
    """
    size = np.arange(agents + 1)
    up = score * (agents - size) * size / (agents - 1) / (1 + wait)
    down = size * (1 - score)
    rates = np.diag(up[:-1], 1) + np.diag(down[1:], -1) - np.diag(up + down)
    return scipy.linalg.expm(rates * DEADLINE)[agents, 0]


@cache
def two_matches(agents, scores):
    """In lock-step: the pairs of sizes, and the chances of going from each to each."""
    states = [pair for pair in product(range(agents + 1), repeat=2) if sum(pair) <= agents]
    steps = np.zeros((len(states), agents + 1, agents + 1))
    for step, sizes in zip(steps, states, strict=True):
        step[0, 0] = 1
        joining = [score * size / (agents - 1) for score, size in zip(scores, sizes, strict=True)]
        each = [(scores[0], 0)] * sizes[0] + [(0, scores[1])] * sizes[1]
        for first, second in each + [joining] * (agents - sum(sizes)):
            moved = first * np.roll(step, 1, 0) + second * np.roll(step, 1, 1)
            step[:] = moved + (1 - first - second) * step
    return states, steps[:, *np.transpose(states)]


def rivals(agents, scores, sizes, seed=1):
    start = [{"active": size, "mapping": mapping} for mapping, size in enumerate(sizes)]
    problem, clock = {"scores": scores, **VAST}, {"kind": "lockstep"}
    return Scenario(seed=seed, agents=agents, problem=problem, start=start, clock=clock)


class Chance(NamedTuple):
    what: str
    known: float
    known_error: float
    cell: dict  # of `Sweep.rare`
    error: float  # the standard error of its chance

    HEADER = (
        "Case",
        "Known",
        "Splitting",
        "95% interval",
        "Runs",
        "Plain runs, for as small an error",
    )

    @property
    def agrees(self):
        gap = abs(self.cell["chance"] - self.known)
        return gap <= SIGMAS * math.hypot(self.error, self.known_error)

    def line(self):
        chance, low, high = (self.cell[f"chance{end}"] for end in ("", "_low", "_high"))
        plain = (1 - self.known) / self.known / (self.error / chance) ** 2
        known = f"{self.known:.2e}" + (f" ± {self.known_error:.1e}" if self.known_error else "")
        interval = f"{low:.1e} to {high:.1e}" if low else "none"
        runs = self.cell["runs"]
        saving = f"{float(f'{plain / runs:.2g}'):,.10g} times as many"
        return marked(self, [known, f"{chance:.2e}", interval, f"{runs:,}", saving])


def beside(what, known, scenario, rare, known_error=0.0):
    study = Study(scenario, deadline=DEADLINE, plateau=False, rare=rare)
    with tempfile.TemporaryDirectory() as folder:
        found = quick(study, folder, engine="compiled")
    cell = found.rare.row(0, named=True)
    return Chance(what, known, known_error, cell, error(found.runs["chance"].to_numpy()))


def dying(agents, score, particles=200):
    scenario = Scenario(
        seed=1,
        agents=agents,
        problem={"scores": [score], **VAST},
        start={"share": 1},
        clock={"tick": TICK},
        network={"latency": TICK},
    )
    # A round trip takes two ticks, and a beat in its last half tick still counts.
    exact = birth_and_death(agents, score, 1.5 * TICK)
    what = f"{agents} agents lose a match of {score}, {particles} particles"
    return beside(what, exact, scenario, {"falls_to": 0, "particles": particles})


def overtaken(agents, sizes, particles=200, scores=(0.9, 0.7)):
    states, steps = two_matches(agents, scores)
    is_there = np.array([2 * lesser >= agents for _, lesser in states])
    chances = is_there.astype(float)
    for _ in range(DEADLINE):
        chances = np.where(is_there, 1, steps @ chances)
    what = f"the lesser of two matches gets half of {agents} agents, {particles} particles"
    rare = {"rises_to": 0.5, "mapping": 1, "particles": particles}
    return beside(what, chances[states.index(sizes)], rivals(agents, scores, sizes), rare)


def on_a_ring(runs=10_000):
    scenario = Scenario(
        seed=1,
        agents=14,
        problem={"scores": [0.82], **VAST},
        start={"share": 1},
        network={"topology": {"kind": "ring", "degree": 4}, "loss": 0.2},
    )
    plain = Replicates(
        scenario.replace({"halt": {"rule": "time", "max_time": DEADLINE}}), settles=False
    )
    lost = [not plain.run(seed, "compiled").result.activation for seed in range(runs)]
    what = f"14 agents on a ring with 20% loss, beside {runs:,} plain runs"
    return beside(what, np.mean(lost), scenario, {"falls_to": 0, "particles": 100}, error(lost))


def rare_chances(full):
    yield dying(10, 0.8, particles=30)
    yield overtaken(12, (8, 2), particles=30)
    if full:
        yield dying(13, 0.8, particles=100)
        yield dying(24, 0.8)
        yield dying(36, 0.8)
        yield dying(100, 0.6, particles=100)
        yield overtaken(30, (22, 3), particles=100)
        yield on_a_ring()


@numba.njit
def _chain_run(agents, score, seeds, times):
    """As in a swarm, each agent's next beat is drawn already when a reseed comes."""
    np.random.seed(seeds[0])
    beats, active = -np.log(np.random.random(agents)), np.ones(agents, np.bool_)
    size, now, used, lows = agents, 0.0, 0, [(0.0, float(agents))]
    while size:
        if used < len(times) and now >= times[used]:
            used += 1
            np.random.seed(seeds[used])
        agent = beats.argmin()
        now = beats[agent]
        if now > DEADLINE:
            break
        draw, gap = np.random.random(), np.random.exponential()
        passes = draw < (score if active[agent] else score * size / (agents - 1))
        size += int(passes) - int(active[agent])
        active[agent], beats[agent] = passes, now + gap
        if size < lows[-1][1]:
            lows.append((now, float(size)))
    return np.array(lows)


@cache
def estimates_of_the_chain(agents, score, particles, count):
    """The product's splitting, on runs of the bare chain, which are far cheaper than a swarm's."""

    def distances(seed, reseeds):
        seeds = np.array([seed, *(each.seed for each in reseeds)]) % 2**32
        return _chain_run(agents, score, seeds, np.array([each.time for each in reseeds])).T

    return [splitting.split(distances, particles, seed) for seed in range(count)]


class Coverage(NamedTuple):
    what: str
    exact: float
    chances: np.ndarray
    saving: float
    given: float  # the share of studies with an interval
    covered: float  # of those

    HEADER = (
        "Case",
        "Exact",
        "Mean of all, over exact",
        "Plain runs for each run",
        "Studies with an interval",
        "Of those, covered",
    )

    @property
    def agrees(self):
        is_unbiased = abs(self.chances.mean() - self.exact) <= SIGMAS * error(self.chances)
        return is_unbiased and (self.covered >= COVERED or not self.given)

    def line(self):
        ratios = self.chances / self.exact
        mean = f"{ratios.mean():.2f} ± {error(ratios):.2f}"
        saving = f"{float(f'{self.saving:.2g}'):,.10g}"
        covered = f"{self.covered:.1%}" if self.given else ""
        return marked(self, [f"{self.exact:.1e}", mean, saving, f"{self.given:.0%}", covered])


def coverage(agents, score, particles, count, replicates=20, studies=2000):
    found = estimates_of_the_chain(agents, score, particles, count)
    chances, exact = np.array([each.chance for each in found]), birth_and_death(agents, score)
    drawn = np.random.default_rng(0).choice(chances, (studies, replicates))
    given = [each for each in map(splitting.estimate, drawn.tolist()) if each.low is not None]
    covered = sum(each.low <= exact <= each.high for each in given) / max(len(given), 1)
    saving = exact * (1 - exact) / chances.var() / np.mean([each.runs for each in found])
    what = (
        f"{agents} agents, score {score}, {particles} particles, {replicates} of {count} estimates"
    )
    return Coverage(what, exact, chances, saving, len(given) / studies, covered)


def rare_intervals(full):
    yield coverage(13, 0.8, 30, 300, studies=500)
    if full:
        yield coverage(13, 0.8, 200, 400)
        yield coverage(24, 0.8, 200, 400)
        yield coverage(24, 0.8, 30, 1000, studies=20_000)
        yield coverage(24, 0.8, 30, 1000, replicates=60)


class Curves(NamedTuple):
    what: str
    points: int
    covered: int
    turns: list  # for each, the change as reported and as it is exactly

    HEADER = ("Case", "Points", "Covered", "Turns", "Their mean size", "Exactly")

    @property
    def agrees(self):
        is_covered = scipy.stats.binom.cdf(self.covered, self.points, 0.95) > 0.001
        return is_covered and all(abs(told - exact) < 0.1 for told, exact in self.turns)

    def line(self):
        sizes = (f"{each:.3f}" for each in np.abs(self.turns or [(0, 0)]).mean(axis=0))
        return marked(
            self,
            [str(self.points), f"{self.covered / self.points:.1%}", str(len(self.turns)), *sizes],
        )


def explained(runs, agents=16, scores=(0.9, 0.85), end=16):
    """In lock-step the two sizes are the whole state, so the chain gives each point exactly."""
    states, steps = two_matches(agents, scores)
    wins = np.array([float(best > max(lesser, 1)) for best, lesser in states])
    points, covered, turns = 0, 0, []

    def leads(result):
        shares = {each.index: each.share for each in result.clusters}  # of two agents or more
        return shares.get(0, 0) > shares.get(1, 0)

    for seed in range(runs):
        scenario = rivals(agents, scores, (2, 4), seed)
        scenario = scenario.replace({"halt": {"rule": "time", "max_time": end}})
        found = explain(scenario, leads, engine="compiled", executor=Here())
        exact = {}
        times = found.curve["time"].to_list()
        for time, held in zip(times, found.log.holdings(times), strict=True):
            chances = np.linalg.matrix_power(steps, end - int(time)) @ wins
            exact[time] = chances[states.index(((held == 0).sum(), (held == 1).sum()))]
        for time, _, low, high in found.curve.iter_rows():
            if 0.01 < exact[time] < 0.99:  # the others are covered too easily
                points, covered = points + 1, covered + (low <= exact[time] <= high)
        if turn := found.turn:
            turns.append((turn.after - turn.before, exact[turn.end] - exact[turn.start]))
    return Curves(
        f"{agents} agents with two matches, seeds 0 to {runs - 1}", points, covered, turns
    )


def explanations(full):
    yield explained(2)
    if full:
        yield explained(10)
