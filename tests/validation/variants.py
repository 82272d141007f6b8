# ruff: noqa: RUF001 (the letters of the formulas)
"""The published variants: their plateaus, their robustness, and the quorum's decisions."""

from itertools import product

import numpy as np

from sds_actors import Variant, theory
from tests.support import synthetic
from tests.validation.figures import Figure, beside_theory, repeated, settled

# The variant, alpha, and the plateau and the weakest match by the formulas of docs/theory.md.
VARIANTS = {
    "`dual`": ("dual", 0.8, (0.783, 0.780), 0.374),
    "`active`": ("active", 0.8, (0.659, 0.639), 0.539),
    "`several-peers`, any of 2": ("several-peers", 0.8, (0.793, 0.792), 0.369),
    "`several-peers`, all of 2": (
        {"kind": "several-peers", "combine": "all"},
        0.9,
        (0.873, 0.869),
        0.8,
    ),
    "`hermit`, silence 0.3": ("hermit", 0.8, (0.643, 0.620), 0.613),
    "`optimist`, optimism 0.3": ("optimist", 0.5, (0.462, 0.213), 0.448),
}
ROBUSTNESS = {None: 0.614, "active": 0.543, "dual": 0.769}
# By decay and threshold: the published mean time of right runs, and their percentage.
QUORUM = {
    (0.8, 0.6): (52.9, 87.7),
    (0.8, 0.7): (91.4, 91.0),
    (0.9, 0.6): (101.9, 91.4),
    (0.9, 0.7): (181.8, 91.4),
}


def _swarms(full, **changes):
    """Each variant compiles, so the quick rows have one."""
    for what, (variant, alpha, *_) in list(VARIANTS.items())[: None if full else 1]:
        swarm = {"agents": 10_000, "time": 250, "protocol__variant": variant}
        yield what, synthetic(alpha, **swarm, **changes)


def variants_in_lockstep(full):
    for what, scenario in _swarms(full, clock__kind="lockstep"):
        yield beside_theory(f"{what}, α {scenario.problem.scores[0]}", scenario)


def variants_under_loss(full):
    for what, scenario in _swarms(full, started=0.5, network__loss=0.05):
        yield beside_theory(what, scenario.replace({"problem.scores": [0.9]}))


def variants_weakest(full):
    for what, scenario in _swarms(full, started=0.6, clock__kind="lockstep"):
        weakest = theory.weakest_match(scenario)
        near = [scenario.replace({"problem.scores": [weakest + gap]}) for gap in (-0.04, 0.04)]
        predicted = [theory.plateau(each).cluster for each in near]
        yield Figure(f"{what}: {weakest:.3f}", predicted, [settled(each)[1] for each in near])


def robustness(full):
    for variant, published in ROBUSTNESS.items():
        swarm = {"protocol__variant": variant, "clock__kind": "lockstep"}
        betas = (np.arange(50) + 0.5) / 50
        weakest = [theory.weakest_match(synthetic(1, beta, **swarm)) for beta in betas]
        yield Figure(
            f"`{variant}`" if variant else "standard", published, 2 - 2 * np.mean(weakest), 0.001
        )


class OneOnEach(Variant):
    """Agents 0 and 1 start active, on the mappings of those numbers."""

    def start(self):
        super().start()
        if self.id < 2:
            self.mapping = self.id
            self.activate(0)


def quorum(full):
    search = {"agents": 100, "started": 0, "problem__scores": [0.9, 0.8], "halt__max_time": 2000}
    for clock, ((decay, threshold), published) in product(("lockstep", "poisson"), QUORUM.items()):
        variants = [OneOnEach, {"kind": "quorum", "decay": decay, "threshold": threshold}]
        runs = repeated(synthetic(clock__kind=clock, protocol__variant=variants, **search), 1000)
        times = [run.time for run in runs if run.reason == "converged" and run.winner.mapping == 0]
        what = f"`{clock}`, decay {decay}, threshold {threshold}"
        yield Figure(
            what, published, (np.mean(times), len(times) / 10), (0.15 * published[0], 8), 1
        )
