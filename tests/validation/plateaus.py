# ruff: noqa: E501, RUF001, RUF002 (the text is Markdown, with the letters of its formulas)
"""Where the swarm settles. Each function's docstring introduces its table."""

import random

import numpy as np
import sds
import sds.variants

from sds_actors import simulate, theory
from tests.support import logged, synthetic
from tests.validation.figures import PLATEAU, Figure, settled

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


def _in_lockstep(rule, alpha, beta, time=250, **changes):
    return synthetic(alpha, beta, time=time, clock__kind="lockstep", **RULES[rule], **changes)


def _beside_theory(what, scenario, engine):
    predicted, (activation, cluster) = theory.plateau(scenario), settled(scenario, engine)
    yield Figure(f"{what}: a", predicted.activation, activation, PLATEAU)
    yield Figure(f"{what}: c", predicted.cluster, cluster, PLATEAU)


def lockstep(full, engine="compiled", time=250):
    """Lock-step plateaus

    Sampled after the test. *Folded* is the form that most papers use: an active agent asks during
    diffusion, and there is no third phase.

    | Relate rule | Plateau | Weakest match | Source |
    |---|---|---|---|
    | none | a = 2 − 1/α; c = (α(2−β) − 1)/(α − β) | 1/(2−β) | published |
    | context-free | α(1−a)(2 − a + a²) = 1; c = α(a−β)/(α−β) | 1/((1−β)(2−β+β²)) | derived |
    | context-sensitive | α(1−c)(2 − a + c²) = 1; a = c + β(1 − c/α) | 1/(2−β) | derived |
    | context-free, folded | a = 1 − 1/(2α); c = (2α(1−β) − 1)/(2(α−β)) | 1/(2(1−β)) | c published, a derived |
    | context-sensitive, folded | c = (α(2−β) − 1)/(2α − β) | 1/(2−β) | map published, fixed point derived |
    """
    for rule in RULES:
        for alpha, beta in [(0.8, 0.1), *[(0.9, 0.25), (1, 0)] * full]:
            scenario = _in_lockstep(rule, alpha, beta, time)
            yield from _beside_theory(f"{rule}, α {alpha}, β {beta}", scenario, engine)


def weakest_matches(full):
    """The weakest match

    At β = 0.1, a match just below the weakest loses its cluster, and one just above keeps it.
    These runs have 10,000 agents, since a cluster this small is at the mercy of chance.
    """
    scenarios = {rule: _in_lockstep(rule, 0.8, 0.1) for rule in RULES}
    scenarios["Poisson, loss 0.2"] = synthetic(time=250, network__loss=0.2, protocol__timeout=0.2)
    for name, scenario in list(scenarios.items())[0 if full else -1 :]:
        weakest = theory.weakest_match(scenario)
        for alpha in (weakest - 0.04, weakest + 0.04):
            near = scenario.replace({"agents": 10_000, "start.active": 2500})
            near = near.replace({"problem.scores": [alpha]})
            what = f"{name}, weakest {weakest:.3f}, α {alpha:.3f}"
            yield from _beside_theory(what, near, "compiled")


def after_relating(full):
    """Sampled after the relate rule

    On a perfect match with β = 0, both forms of the context-free rule leave about a quarter of the
    swarm active, so a fixed threshold of one half would never be met at that point of the cycle.
    """
    for rule in ("context-free", "context-free, folded"):
        result, log = logged(_in_lockstep(rule, 1, 0, 250 if full else 80), "changes", "compiled")
        related = sum(each["time"] > 50 for each in log("deactivate", reason="relate"))
        left = result.trace.activation[51:].mean() - related / 1000 / (result.time - 50)
        yield Figure(f"{rule}: a", 0.25, left, PLATEAU)


def _package(diffusion, alpha, beta, time):
    rng, swarm = random.Random(1), sds.Swarm(agent_count=1000)
    for agent in swarm.data[:250]:
        agent.active, agent.hyp = True, 0
    explore = sds.DH_uniform(hypotheses=range(10**12), rng=rng)
    test = sds.T_boolean(TM=lambda: lambda mapping: rng.random() < (beta if mapping else alpha))
    iterate = sds.I_sync(D=diffusion(DH=explore, swarm=swarm, rng=rng), T=test, swarm=swarm)
    trace = [iterate() or (swarm.activity, swarm.clusters[0] / 1000) for _ in range(time)]
    return np.mean(trace[50:], axis=0)


def package(full):
    """Beside the `sds` package

    Standard lock-step SDS, with version 2.0.1 of the package as the expected value.
    """
    for alpha, beta in [(0.8, 0.1), *[(0.9, 0.25), (0.7, 0)] * full]:
        theirs = _package(sds.D_passive, alpha, beta, 250)
        ours = settled(_in_lockstep("none", alpha, beta))
        for name, expected, measured in zip("ac", theirs, ours, strict=True):
            yield Figure(f"α {alpha}, β {beta}: {name}", expected, measured, PLATEAU)


def package_context_rules(full):
    """The `sds` package's context rules

    They update agents in place, so an agent may ask a peer that has already diffused. That is a
    different algorithm, whose cluster is known to lie 0.014 to 0.048 below the folded rules' when
    α < 1. Measured here is that gap.
    """
    diffusions = {
        "context-free, folded": sds.variants.D_context_free,
        "context-sensitive, folded": sds.variants.D_context_sensitive,
    }
    for rule, diffusion in diffusions.items():
        gap = settled(_in_lockstep(rule, 0.8, 0.1))[1] - _package(diffusion, 0.8, 0.1, 250)[1]
        yield Figure(f"{rule}, α 0.8, β 0.1: gap in c", 0.031, gap, 0.017)


def latency_and_loss(full, engine="compiled", time=250):
    """Poisson clocks with latency and loss

    Derived, for no relate phase and `on_timeout = "explore"`. Let q be the chance that a question
    is answered in time, w the mean wait (the round trip if answered, else the timeout), r = 1 + w,
    u = (1−α)/(qα) and k = β/(1−β). Averaged over time, a = 1 − r·u and c = (a − u·k)/(1 − u·k·q),
    and the weakest match is (r + k)/(r + k + q).
    """
    for alpha, beta, latency, loss, timeout, activation in LINKS:
        links = {"network__latency": latency, "network__loss": loss, "protocol__timeout": timeout}
        scenario = synthetic(alpha, beta, time=time, **links)
        delay = "{low} to {high}".format(**latency) if isinstance(latency, dict) else latency
        what = f"α {alpha}, β {beta}, latency {delay}, loss {loss}, timeout {timeout}"
        on_activation, on_cluster = _beside_theory(what, scenario, engine)
        yield from (on_activation._replace(expected=activation), on_cluster)


def without_a_formula(full):
    """Poisson clocks, where there is no formula

    The expected values come from a separate simulation. Unless stated, α = 0.8 and β = 0.1.
    """
    for rule in ("context-free", "context-sensitive"):
        activation, _ = settled(synthetic(1, 0, time=250, **RULES[rule]))
        yield Figure(f"{rule}, α 1, β 0: a", 0.38, activation, PLATEAU)
    lossy = synthetic(time=250, network__loss=0.5, protocol__timeout=0.2)
    for policy, expected in (("explore", 0.0), ("stay", 0.70)):
        _, cluster = settled(lossy.replace({"protocol.on_timeout": policy}))
        yield Figure(f"loss 0.5, timeout 0.2, `{policy}`: c", expected, cluster, PLATEAU)
    torus = synthetic(0.6, agents=1024, time=1000, network__topology="torus")
    (*_, last) = simulate(torus, engine="compiled").trace.largest_cluster
    yield Figure("32×32 torus, α 0.6: c at time 1,000", 0.0, last, PLATEAU)
