# ruff: noqa: RUF001 (the letters of the formulas)
"""Where the swarm settles."""

import random
from itertools import islice

import networkx as nx
import numpy as np
import sds
import sds.variants

from sds_actors import theory
from tests.support import logged, synthetic
from tests.validation.figures import Figure, beside_theory, settled
from tests.validation.independent import Swarm

RULES = {
    "none": {},
    "context-free": {"protocol__relate": "context-free"},
    "context-sensitive": {"protocol__relate": "context-sensitive"},
    "context-free, folded": {"protocol__relate": "context-free", "protocol__folded": True},
    "context-sensitive, folded": {
        "protocol__relate": "context-sensitive",
        "protocol__folded": True,
    },
}
# Alpha, beta, latency, loss, timeout, and the activation by formula.
LINKS = [
    (0.8, 0.1, 0.01, 0.0, 0.2, 0.745),
    (0.8, 0.1, 0.01, 0.2, 0.2, 0.576),
    (0.9, 0.25, {"kind": "uniform", "low": 0.05, "high": 0.15}, 0.3, 0.5, 0.693),
    (0.85, 0.05, 0.5, 0.0, 2, 0.647),
]


def links(latency, loss, timeout, policy="explore"):
    return {
        "network__latency": latency,
        "network__loss": loss,
        "protocol__timeout": timeout,
        "protocol__on_timeout": policy,
    }


def in_lockstep(rule, alpha, beta, time=250, **changes):
    return synthetic(alpha, beta, time=time, clock__kind="lockstep", **RULES[rule], **changes)


def lockstep(full, engine="compiled", time=250):
    for rule in RULES:
        for alpha, beta in [(0.8, 0.1), *[(0.9, 0.25)] * full]:
            scenario = in_lockstep(rule, alpha, beta, time)
            yield beside_theory(f"{rule}, α {alpha}, β {beta}", scenario, engine)


def after_relating(full):
    for rule in ("context-free", "context-free, folded")[: 1 + full]:
        result, log = logged(in_lockstep(rule, 1, 0, 80), "changes", "compiled")
        related = sum(each["time"] > 50 for each in log("deactivate", reason="relate"))
        yield Figure(rule, 0.25, result.trace.activation[51:].mean() - related / 1000 / 30)


def latency_and_loss(full, engine="compiled", time=250):
    for alpha, beta, latency, loss, timeout, _ in LINKS:
        scenario = synthetic(alpha, beta, time=time, **links(latency, loss, timeout))
        delay = "{low} to {high}".format(**latency) if isinstance(latency, dict) else latency
        what = f"α {alpha}, β {beta}, latency {delay}, loss {loss}, timeout {timeout}"
        yield beside_theory(what, scenario, engine)


def poisson_rules(full):
    for rule, changes in RULES.items():
        for policy in ("explore", "stay"):
            scenario = synthetic(0.95, 0.15, time=250, **links(0.1, 0.15, 0.5, policy), **changes)
            yield beside_theory(f"{rule}, `{policy}`", scenario)


def weakest_matches(full):
    large = {"agents": 10_000, "time": 250}
    scenarios = {rule: in_lockstep(rule, 0.8, 0.1, **large) for rule in RULES if full}
    scenarios["Poisson, loss 0.2"] = synthetic(**large, **links(0.01, 0.2, 0.2))
    for name, scenario in scenarios.items():
        weakest = theory.weakest_match(scenario)
        near = [scenario.replace({"problem.scores": [weakest + gap]}) for gap in (-0.04, 0.04)]
        predicted = [theory.plateau(each).cluster for each in near]
        yield Figure(f"{name}: {weakest:.3f}", predicted, [settled(each)[1] for each in near])


def _package(diffusion, alpha, beta):
    rng, swarm = random.Random(1), sds.Swarm(agent_count=1000)
    for agent in swarm.data[:250]:
        agent.active, agent.hyp = True, 0
    explore = sds.DH_uniform(hypotheses=range(10**12), rng=rng)
    test = sds.T_boolean(TM=lambda: lambda mapping: rng.random() < (beta if mapping else alpha))
    iterate = sds.I_sync(D=diffusion(DH=explore, swarm=swarm, rng=rng), T=test, swarm=swarm)
    trace = [iterate() or (swarm.activity, swarm.clusters[0] / 1000) for _ in range(250)]
    return np.mean(trace[50:], axis=0)


def package(full):
    for alpha, beta in [(0.8, 0.1), *[(0.9, 0.25), (0.7, 0)] * full]:
        ours = settled(in_lockstep("none", alpha, beta))
        yield Figure(f"α {alpha}, β {beta}: a / c", _package(sds.D_passive, alpha, beta), ours)
    diffusions = {
        "context-free, folded": sds.variants.D_context_free,
        "context-sensitive, folded": sds.variants.D_context_sensitive,
    }
    for rule, diffusion in diffusions.items():
        gap = settled(in_lockstep(rule, 0.8, 0.1))[1] - _package(diffusion, 0.8, 0.1)[1]
        yield Figure(f"{rule}, α 0.8, β 0.1: gap in c", 0.031, gap, 0.017)


def neighbours(graph):
    graph = nx.convert_node_labels_to_integers(graph)
    return [list(graph[node]) for node in range(len(graph))]


def independent_plateaus(full):
    torus = neighbours(nx.grid_2d_graph(32, 32, periodic=True))
    cases = {
        "loss 0.5, `stay`": (
            {"loss": 0.5, "timeout": 0.2, "stay": True},
            links(0.01, 0.5, 0.2, "stay"),
        ),
        "context-sensitive, latency 0.3": (
            {"relate": "context-sensitive", "latency": 0.3, "timeout": 0.6},
            RULES["context-sensitive"] | links(0.3, 0, 0.6),
        ),
        "context-free": ({"relate": "context-free"}, RULES["context-free"]),
        "loss 0.2, `explore`": ({"loss": 0.2, "timeout": 0.2}, links(0.01, 0.2, 0.2)),
        "32×32 torus": ({"neighbours": torus}, {"network__topology": "torus"}),
    }
    for what, (theirs, ours) in islice(cases.items(), None if full else 2):
        samples = islice(Swarm(0.9, 0.1, 1024, 256, **theirs).samples(), 50, 250)
        measured = settled(synthetic(0.9, 0.1, agents=1024, time=250, **ours))
        yield Figure(what, np.mean(list(samples), axis=0), measured)
