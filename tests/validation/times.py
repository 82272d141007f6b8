# ruff: noqa: RUF001, RUF002 (the letters of the formulas)
"""How long things take, and how often a cluster survives. Docstrings introduce the tables."""

import math
import re
import subprocess
import sys
from pathlib import Path

import numpy as np

from sds_actors import Scenario, simulate, theory
from tests.support import synthetic
from tests.validation.figures import SIGMAS, Figure, mean_time, repeated

INSTANT = {"clock.tick": 0.001, "network.latency": 0}
TABLE_A1 = {0.6: (36, 28, 25, 0, 0), 0.7: (66, 67, 64, 54, 31), 0.8: (89, 80, 78, 75, 67)}


def _perfect(agents, size, beta=0.0):
    return Scenario(agents=agents, problem={"size": size, "scores": [1], "background": beta})


def _until_all_active(scenario, runs, every):
    """On average the last agent joins half a sample before the halt."""
    halt = {"rule": "activation", "threshold": 1, "hold": 0, "sample_every": every}
    scenario = scenario.replace({"halt": halt | {"max_time": 10_000}, **INSTANT})
    return [result.time - every / 2 for result in repeated(scenario, runs)]


def first_hit(full):
    """First hit

    In lock-step, N agents first draw the best of S mappings after S/(N(1−β)²) iterations on
    average (published). With Poisson clocks, a share b = k/(r + k) is active by chance, and the
    time is S·r/(N(1−b)(1−qb)) (derived). Here N = 100, S = 5,000 and α = 1.
    """
    cases = {
        "lock-step, β 0.3": (0.3, {"clock.kind": "lockstep"}),
        "Poisson, β 0.3, latency 0.25, loss 0.2": (
            0.3,
            {"network.latency": 0.25, "network.loss": 0.2},
        ),
        **({"lock-step, β 0": (0.0, {"clock.kind": "lockstep"})} if full else {}),
    }
    for what, (beta, changes) in cases.items():
        halt = {"hold": 0, "threshold": 0.5, "sample_every": 20, "max_time": 5000}
        scenario = _perfect(100, 5000, beta).replace({"halt": halt, **changes})
        times = [each.discovery for each in repeated(scenario, 2000 if full else 300, watch=[0])]
        yield mean_time(what, theory.first_hit(scenario), times)


def linear_growth(full):
    """Time grows linearly with the search space

    Lock-step, 100 agents, α = 1, β = 0.1, until half of the swarm is on the match. Each further
    1,000 mappings should cost 1000/(N(1−β)²) iterations, whatever the size.
    """
    halt = {"hold": 0, "threshold": 0.5, "sample_every": 4}
    sizes, times = (1000, 2000, 4000, 8000, 16_000, 32_000)[: 6 if full else 3], {}
    for size in sizes:
        scenario = _perfect(100, size, 0.1).replace({"halt": halt, "clock.kind": "lockstep"})
        runs = range(size, size + (1000 if full else 200))
        seeded = (scenario.replace({"seed": seed}) for seed in runs)
        times[size] = np.array([simulate(each, engine="compiled").time for each in seeded])
    first = times[1000]
    for size in sizes[1:]:
        error = math.sqrt((times[size].var() + first.var()) / len(first))
        what = f"S {size:,}: mean time {times[size].mean():.1f}, per 1,000 beyond the first"
        gain, thousands = times[size].mean() - first.mean(), size / 1000 - 1
        yield Figure(what, 10 / 0.81, gain / thousands, SIGMAS * error / thousands, 1)


def de_meyer(full):
    """De Meyer's sum

    Published, for asynchronous agents with α = 1, β = 0, p = 1/S and negligible latency: all N are
    active after Σ N/((N−k)(k + (N−k)p)) units of time on average, k = 0 … N−1. Here S = 1,000 and
    the latency is 0.001.
    """
    for agents, runs in ((16, 200), (64, 200), (1000, 40)):
        terms = (agents / ((agents - k) * (k + (agents - k) / 1000)) for k in range(agents))
        times = _until_all_active(_perfect(agents, 1000), 4000 if full else runs, 1)
        yield mean_time(f"N {agents:,}", sum(terms), times)._replace(places=2)


def spread(full):
    """Spread by topology

    One of 1,024 agents starts on a perfect match; the time is until all are active. The expected
    values come from a separate simulation and are rounded, so 3% more is allowed.
    """
    for name, topology, expected, runs in (
        ("complete", "complete", 15, 30),
        ("random, degree 4", {"kind": "random", "degree": 4}, 22, 30),
        ("32×32 torus", "torus", 46, 30),
        ("ring, degree 2", {"kind": "ring", "degree": 2}, 1020, 6),
    ):
        scenario = synthetic(1, 0, agents=1024, start__active=1, network__topology=topology)
        times = _until_all_active(scenario, runs * (5 if full else 1), 1)
        yield mean_time(name, expected, times, slack=0.03 * expected)


def survival(full):
    """Survival of one agent's cluster

    Martin's table A.1. Lock-step, 1,000 agents, of which one starts active on the best mapping;
    random draws never find it. Given are the runs out of 100 in which the cluster is alive after
    1,001 iterations. Both columns are binomial samples.
    """
    # Away from the weakest match, a cluster's fate is sealed long before that.
    cells = [(a, b) for a in TABLE_A1 for b in range(5)] if full else [(0.6, 0), (0.7, 2), (0.8, 4)]
    for alpha, column in cells:
        time = 1001 if full else 40
        scenario = synthetic(alpha, column / 10, time=time, start__active=1, clock__kind="lockstep")
        scenario = scenario.replace({"halt.min_cluster": 0, "halt.sample_every": time})
        scenario = scenario.replace({"seed": round(100 * alpha) + column})  # independent cells
        alive = sum(
            any(cluster.mapping == 0 for cluster in result.clusters)
            for result in repeated(scenario, 100)
        )
        published = TABLE_A1[alpha][column]
        pooled = (alive + published) / 200
        allowed = SIGMAS * math.sqrt(200 * pooled * (1 - pooled))
        yield Figure(f"α {alpha}, β {column / 10}", published, alive, allowed, 0)


def walk_through(full):
    """The LOOK walk-through

    `examples/look.py` scripts the choices of three agents that look for `LOOK` in
    `ALLFOODSAREGOODANDTASTEYIFYOULOOKHUNGRYENOUGH`. Counted are the agents that end each turn in
    the expected state; a star marks an active one.
    """
    example = Path(__file__).parents[2] / "examples" / "look.py"
    lines = subprocess.check_output([sys.executable, example], text=True).splitlines()
    turns = ("7 23 36", "2* 12* 28*", "2* 12 28*", "2 28 28")
    for number, (turn, line) in enumerate(zip(turns, lines, strict=True), 1):
        states = re.findall(r"(\d+) (active|-)", line)
        found = [mapping + "*" * (state == "active") for mapping, state in states]
        same = sum(map(str.__eq__, found, turn.split()))
        yield Figure(f"turn {number}: `{turn}`", 3, same, 0, 0)
