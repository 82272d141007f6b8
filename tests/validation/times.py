# ruff: noqa: RUF001 (the letters of the formulas)
"""How long things take, and how often a cluster survives."""

import io
import math
import re
import runpy
from contextlib import redirect_stdout
from pathlib import Path

import networkx as nx
import numpy as np

from sds_actors import Scenario, theory
from tests.support import synthetic
from tests.validation.figures import SIGMAS, Figure, error, mean_time, repeated
from tests.validation.independent import Swarm
from tests.validation.plateaus import neighbours

INSTANT = {"clock.tick": 0.001, "network.latency": 0}
TABLE_A1 = {0.6: (36, 28, 25, 0, 0), 0.7: (66, 67, 64, 54, 31), 0.8: (89, 80, 78, 75, 67)}


def _perfect(agents, size, beta=0.0):
    return Scenario(agents=agents, problem={"size": size, "scores": [1], "background": beta})


def _until_all_active(scenario, runs):
    """On average the last agent joins half a sample before the halt."""
    halt = {"rule": "activation", "threshold": 1, "hold": 0, "max_time": 10_000}
    return [result.time - 0.5 for result in repeated(scenario.replace({"halt": halt}), runs)]


def first_hit(full):
    cases = {
        "lock-step": {"clock.kind": "lockstep"},
        "Poisson, latency 0.25, loss 0.2": {"network.latency": 0.25, "network.loss": 0.2},
        "context-free, loss 0.3, `stay`": {
            "protocol.relate": "context-free",
            "protocol.on_timeout": "stay",
            "network.loss": 0.3,
        },
    }
    for what, changes in list(cases.items())[: 3 if full else 2]:
        halt = {"hold": 0, "threshold": 0.12, "sample_every": 20, "max_time": 5000}
        scenario = _perfect(100, 5000, 0.2).replace({"halt": halt, **changes})
        times = [each.discovery for each in repeated(scenario, 500, watch=[0])]
        yield mean_time(what, theory.first_hit(scenario), times)


def de_meyer(full):
    for agents, runs in [(64, 300), *[(16, 4000), (1000, 1000)] * full]:
        terms = (agents / ((agents - k) * (k + (agents - k) / 1000)) for k in range(agents))
        times = _until_all_active(_perfect(agents, 1000).replace(INSTANT), runs)
        yield mean_time(f"N {agents:,}", sum(terms), times)._replace(places=2)


def spread(full):
    graphs = {
        "16×16 torus": ("torus", nx.grid_2d_graph(16, 16, periodic=True)),
        "complete": ("complete", nx.complete_graph(256)),
        "random, degree 4": ({"kind": "random", "degree": 4}, nx.random_regular_graph(4, 256, 1)),
        "ring": ("ring", nx.cycle_graph(256)),
    }
    for name, (topology, graph) in list(graphs.items())[: 4 if full else 1]:
        peers, theirs = neighbours(graph), []
        for seed in range(60):
            samples = Swarm(1, 0, 256, 1, neighbours=peers, seed=seed).samples()
            theirs.append(next(time for time, (a, _) in enumerate(samples, 1) if a == 1) - 0.5)
        scenario = synthetic(1, 0, agents=256, start__active=1, network__topology=topology)
        ours = _until_all_active(scenario, 60)
        allowed = SIGMAS * math.hypot(error(theirs), error(ours))
        yield Figure(name, np.mean(theirs), np.mean(ours), allowed, 1)


def _survivors(alpha, column):
    # Away from the weakest match, a cluster's fate is sealed long before the published time.
    time = 1001 if alpha < 0.7 else 60
    scenario = synthetic(alpha, column / 10, time=time, start__active=1, clock__kind="lockstep")
    scenario = scenario.replace({"halt.min_cluster": 0, "halt.sample_every": time})
    scenario = scenario.replace({"seed": round(100 * alpha) + column})  # independent cells
    return sum(any(each.mapping == 0 for each in run.clusters) for run in repeated(scenario, 100))


def survival(full):
    for alpha in TABLE_A1 if full else [0.8]:
        alive = np.array([_survivors(alpha, column) for column in range(5)])
        pooled = (alive + TABLE_A1[alpha]) / 200
        allowed = SIGMAS * np.sqrt(200 * pooled * (1 - pooled))
        yield Figure(f"α {alpha}", TABLE_A1[alpha], alive, allowed, 0)


def walk_through(full):
    example = Path(__file__).parents[2] / "examples" / "look.py"
    with redirect_stdout(io.StringIO()) as printed:
        runpy.run_path(example, run_name="__main__")
    lines = printed.getvalue().splitlines()
    turns, same = ("7 23 36", "2* 12* 28*", "2* 12 28*", "2 28 28"), []
    for turn, line in zip(turns, lines, strict=True):
        states = re.findall(r"(\d+) (active|-)", line)
        found = [mapping + "*" * (state == "active") for mapping, state in states]
        same.append(sum(map(str.__eq__, found, turn.split())))
    yield Figure(", ".join(f"`{turn}`" for turn in turns), [3] * 4, same, 0, 0)
