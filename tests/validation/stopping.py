"""Do intervals still cover when a study stops early?

Many real runs of a scenario stand for all of its runs, so the true values are known. Each simulated
study draws from them, and is judged by the sweep's own rules.
"""

import tempfile
from pathlib import Path

import numpy as np
from scipy.special import expit
from scipy.stats import binom

from sds_actors import Scenario, Study, sweep
from sds_actors.study import comparisons, mean_curves, measures, sequential, statistics
from sds_actors.study.boundary import Search
from sds_actors.study.store import reading
from sds_actors.study.terms import Terms

POOL = 3000
OWN = {
    "discovery_time": lambda result: result.discovery,  # skewed, like a waiting time
    "last_cluster": lambda result: result.trace.largest_cluster[-1],
}
BASE = Scenario(seed=1, agents=50, problem={"size": 1000})
TERMS = Terms(deadline=300, line=0.25)
LOSSES = [0.0, 0.3]
REACHES = {
    "converged": 0.05,
    "median_time": 6,
    "messages_per_decision": 600,
    "plateau": 0.005,
    "level": 0.02,
    "discovery_time": 5,
    "last_cluster": 0.03,
}


def covers(estimate, truth):
    _, low, high = estimate
    return (low is None or low <= truth + 1e-9) and (high is None or truth - 1e-9 <= high)


def drawn(cell, picks):
    return {name: each.at(picks) for name, each in cell.items()}


def records(cell):
    own = [
        name for name in cell if name not in (*measures.MEASURES, measures.HALTED, measures.DRIFT)
    ]
    known = measures.of_study(own, False, TERMS)
    return {name: each for name, each in known.items() if name in cell}


def share_coverage(reach, chances):
    """Exact, for each true chance: every way to each stop is added up."""
    going, made, covered = np.ones((len(chances), 1)), 0, np.zeros(len(chances))
    for runs in sequential.interim_sizes(Study(BASE, precision={"converged": reach})):
        more = binom.pmf(np.arange(runs - made + 1), runs - made, chances[:, None])
        going, made = np.array(list(map(np.convolve, going, more))), runs
        value, low, high = np.array([statistics.share(hits, runs) for hits in range(runs + 1)]).T
        stops = np.maximum(value - low, high - value) <= reach
        covered += (going * stops * (low <= chances[:, None]) * (chances[:, None] <= high)).sum(1)
        going *= ~stops
        if stops.all():
            return covered
    raise AssertionError("The cap came first.")


def precision_coverage(cell, name, studies, rng):
    truth, hits = cell[name].estimate().value, 0
    study = Study(BASE, replicates=2000, precision={name: REACHES[name]}, measures=OWN)
    for _ in range(studies):
        picks = rng.integers(POOL, size=study.replicates)
        for runs in sequential.interim_sizes(study):
            sample = drawn({name: cell[name]}, picks[:runs])
            if sequential.precision(sample, study.precision) != "capped":
                break
        hits += covers(sample[name].estimate(is_stopped=True), truth)
    return hits / studies


def compared(cells, picks):
    """All of one study's intervals, each with its measure."""
    first, *rest = map(drawn, cells, picks)
    found = [pairs for other in rest for pairs in comparisons.pair(records(first), first, other)]
    tail = statistics.TAIL / len(found)
    return [(each.measure.name, _decisive(each, tail), each.verdict(tail)) for each in found]


def _decisive(pairs, tail):
    return (pairs.ratio if pairs.kind is measures.Kind.MEDIAN else pairs.difference)(tail)


def false_differences(cell, values, runs, studies, rng):
    """Of variants that are alike but draw differently, so that pairing does not help."""
    draws = (rng.integers(POOL, size=(values, runs)) for _ in range(studies))
    found = (compared([cell] * values, picks) for picks in draws)
    return np.mean([any(verdict != "unclear" for *_, verdict in each) for each in found])


def difference_coverage(cells, runs, studies, rng):
    """The share of studies in which every interval that gives a verdict covers."""
    truths = {name: each.value for name, each, _ in compared(cells, [np.arange(POOL)] * 2)}
    found = (compared(cells, [rng.integers(POOL, size=runs)] * 2) for _ in range(studies))
    return np.mean(
        [all(truths[n] is None or covers(e, truths[n]) for n, e, _ in each) for each in found]
    )


def band_coverage(packed, runs, studies, rng):
    """The lowest, over the times and the three curves."""
    truth = np.array(list(mean_curves.mean_curve(packed, 1, True)))[:, 1::3]
    hits, counts = np.zeros_like(truth), np.zeros_like(truth)
    for _ in range(studies):
        sample = [packed[each] for each in rng.integers(len(packed), size=runs)]
        table = np.array(list(mean_curves.mean_curve(sample, 1, True)))[: len(truth)]
        known = truth[: len(table)]
        hits[: len(table)] += (table[:, 2::3] <= known + 1e-9) & (known <= table[:, 3::3] + 1e-9)
        counts[: len(table)] += 1
    return (hits / counts)[counts == studies].min()


def searched(search, scores):
    """The crossing and the runs that it took. `scores(value, count)` makes runs."""
    rounds, made = search.rounds(), {}
    wanted = next(rounds)
    while True:
        for value, runs in wanted.items():
            old = made.get(value, [])
            made[value] = np.append(old, scores(value, runs - len(old)))
        try:
            wanted = rounds.send(made)
        except StopIteration as stop:
            return stop.value, sum(wanted.values())


SHARE = Search((0, 1), 0.005, 5000, level=0.5)
# A search, and the scores of runs at a distance from the true crossing.
SHAPES = {
    "a steep share": (SHARE, lambda d, n, rng: (rng.random(n) < expit(-d / 0.008)) - 0.5),
    "a step": (SHARE, lambda d, n, rng: np.full(n, (d > 0) - 0.5)),
    "a gentle share, capped": (
        SHARE._replace(most=500),
        lambda d, n, rng: (rng.random(n) < expit(d / 0.1)) - 0.5,
    ),
    "a share at 95%": (
        SHARE._replace(level=0.95, within=0.01),
        lambda d, n, rng: (rng.random(n) < expit(np.log(19) - d / 0.008)) - 0.95,
    ),
    "a mean of all or nothing": (
        SHARE._replace(level=None, within=0.01),
        lambda d, n, rng: (rng.random(n) < expit(d / 0.01 - np.log(9))) - 0.1,
    ),
    "a skewed mean": (
        SHARE._replace(level=None, within=0.03),
        lambda d, n, rng: rng.exponential(np.exp(8 * d), n) - 1,
    ),
}


def boundary_coverage(shape, studies, rng):
    (search, scores), hits = SHAPES[shape], 0
    for truth in rng.uniform(0.1, 0.9, studies):
        found, _ = searched(search, lambda value, n, truth=truth: scores(value - truth, n, rng))
        hits += found.outcome in ("found", "capped") and covers(found[1:], truth)
    return hits / studies


def populations():
    study = Study(BASE, {"network.loss": LOSSES}, POOL, measures=OWN, **TERMS._asdict())
    with tempfile.TemporaryDirectory() as folder:
        sweep(study, folder, workers=1)
        with reading(Path(folder)) as store:
            return [list(store.rows(each.key, each.replicates)) for each in store.points()]
