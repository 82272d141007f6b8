"""The rival protocols on two options and a complete graph, beside answers derived for them.

The quick rows are small swarms in plain Python, since each mixture of rules would need a compile.
"""

import math

import numpy as np
from scipy.stats import binom

from sds_actors import Scenario
from tests.validation.figures import SIGMAS, Figure, error, repeated
from tests.validation.independent_contest import first_wins

_PEERS = {"voter": 1, "majority": 2}


def _contest(rule, agents, first, scores):
    """`first` agents start on mapping 0, the others on mapping 1, and it ends in consensus."""
    sides = [list(range(first)), list(range(first, agents))]
    return Scenario(
        agents=agents,
        problem={"size": 2, "scores": scores},
        protocol={"variant": rule},
        start=[{"agents": side, "mapping": mapping} for mapping, side in enumerate(sides)],
        halt={"rule": "cluster", "threshold": 1, "hold": 0},
    )


def _first_wins(rule, agents, first, scores, runs, formula):
    """`formula` holds for scores of 1. Below that, an independent simulation is the reference."""
    engine = "python" if agents <= 10 else "compiled"
    results = repeated(_contest(rule, agents, first, scores), runs, engine)
    wins = np.mean([each.reason == "converged" and each.winner.mapping == 0 for each in results])
    expected, noise = formula, 1 / runs
    if min(scores) < 1:
        expected = first_wins(_PEERS[rule], agents, first, scores, 10 * runs)
        noise += 1 / (10 * runs)
    what = f"{first} of {agents}, scores {scores[0]} and {scores[1]}, {runs:,} runs"
    return Figure(what, expected, wins, SIGMAS * math.sqrt(expected * (1 - expected) * noise))


def voter_wins(full):
    cases = [(10, 1, (0.4, 0.2), 500)]  # where Moran's formula, 0.5, would fail
    cases += [(50, 15, (1, 1), 4000), (50, 5, (0.9, 0.8), 10_000)] * full
    for agents, first, scores, runs in cases:
        yield _first_wins("voter", agents, first, scores, runs, first / agents)


def majority_wins(full):
    cases = [(10, 3, (1, 1)), *[(50, 22, (1, 1)), (50, 28, (1, 1)), (50, 22, (0.9, 0.8))] * full]
    for agents, first, scores in cases:
        runs, formula = 300 if agents <= 10 else 4000, binom.cdf(first - 1, agents - 1, 0.5)
        yield _first_wins("majority", agents, first, scores, runs, formula)


def _among_zealots(rule, agents, shares, time, runs):
    """For each run, the other agents' shares on the two options through its later half."""
    factions = [
        {"kind": "zealot", "share": share, "mapping": mapping}
        for mapping, share in enumerate(shares)
    ]
    halt = {"rule": "time", "max_time": time}
    scenario = Scenario(agents=agents, problem={"size": 2, "scores": [1, 1]}, halt=halt)
    scenario = scenario.replace({"protocol.variant": [rule, *factions]})
    for result in repeated(scenario, runs, "python" if agents <= 400 else "compiled"):
        yield [result.trace.share(mapping)[time // 2 :] for mapping in (0, 1)]


def voter_among_zealots(full):
    for agents, shares in [(40, (0.1, 0.3)), *[(1000, (0.02, 0.06)), (1000, (0.2, 0.05))] * full]:
        means = [first.mean() for first, _ in _among_zealots("voter", agents, shares, 200, 10)]
        what = f"N {agents:,}, zealots {shares[0]:.0%} and {shares[1]:.0%}"
        yield Figure(what, shares[0] / sum(shares), np.mean(means), SIGMAS * error(means))


def lead_among_zealots(full):
    cases = [("cross-inhibition", 400, 0.1)]
    if full:
        cases += [("cross-inhibition", 10_000, share) for share in (0.05, 0.1, 0.15, 0.25)]
        cases += [("voter", 10_000, 0.1)]
    for rule, agents, share in cases:
        runs = _among_zealots(rule, agents, (share, share), 160, 1 if agents <= 400 else 5)
        lead = np.mean([abs(first - second) for first, second in runs]) * (1 - 2 * share)
        expected = 0 if rule == "voter" else math.sqrt((1 - share) * max(1 - 5 * share, 0))
        yield Figure(f"`{rule}`, N {agents:,}, z {share}", expected, lead, 0.04)
