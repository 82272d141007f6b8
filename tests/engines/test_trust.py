"""Compiled code of a user's runs only once a trial has shown that it does what Python does."""

import asyncio
import random

import networkx as nx
import numpy as np
import pytest
import scipy.stats
import trio
from numba import njit

from sds_actors import CannotCompile, InputError, Scenario, compare_engines, simulate
from sds_actors.agents.event_kinds import SAMPLES
from sds_actors.assembly import assemble
from sds_actors.engines import trial, trust

pytestmark = pytest.mark.usefixtures("quick_compiles")

LIMIT = np.array([1.0])


@njit
def bonus(site):
    """The engines differ on purpose, wherever a problem has a site beyond 50."""
    return BONUS if site >= 50 else 0.0


BONUS = 0.0
bonus(0)  # the actors go on calling this machine code, but the compiler reads the function anew
BONUS = 0.5


class Sites:
    def __init__(self, count=50, best=0.9):
        self.hypotheses, self.best, self.scored = range(count), best, 0

    def test(self, site, chance):
        return chance < min((self.best if site == 7 else 0.2) + bonus(site), LIMIT[0])

    def score(self, site):
        self.scored += 1
        return 0.5


def scenario(problem, **tables):
    tables = {"agents": 100, "halt": {"rule": "time", "max_time": 5}} | tables
    return Scenario(seed=1, problem=problem, **tables)


@pytest.fixture(autouse=True)
def short_trials(monkeypatch):
    monkeypatch.setattr(trial, "CYCLES", 400)


@pytest.fixture
def trials(monkeypatch):
    """The lengths of the trials that are made, in a process that has made none."""
    made, usual = [], trust._verdict
    monkeypatch.setattr(trust, "_passed", {})
    monkeypatch.setattr(trust, "_verdict", lambda *given: made.append(given[2]) or usual(*given))
    return made


def test_code_that_differs_when_compiled_is_refused_with_its_line_and_a_repair():
    differing = scenario(Sites(99), halt={"rule": "time", "max_time": 1000})
    words = (
        r"agent \d+'s test event has passed = False in Python, and True compiled\. "
        r".*Sites\.test, at line \d+ of test_trust\.py \(`return chance <.*bonus\.recompile\(\)"
    )
    with pytest.raises(CannotCompile, match=words):
        simulate(differing, engine="compiled")

    async def inside_trio():
        simulate(differing, engine="compiled")

    with pytest.raises(CannotCompile, match=words):
        trio.run(inside_trio)
    with pytest.warns(UserWarning, match=words):
        result = simulate(differing, engine="auto", on_sample=lambda _: True)
    assert result.engine == "python"
    brief = scenario(Sites(99), agents=20)
    difference = compare_engines(brief)
    assert (difference.actors["passed"], difference.compiled["passed"]) == (False, True)
    bonus.recompile()
    assert simulate(brief, engine="compiled").fingerprint == simulate(brief).fingerprint


def test_there_is_one_trial_for_each_program_and_its_data_on_any_network(trials):
    networks = [{"topology": nx.path_graph(100)}, {"crashes": [{"agents": [99], "start": 1}]}]
    for problem in (Sites(), Sites(best=0.8)):
        for network in networks:
            simulate(scenario(problem, network=network), engine="compiled")
    assert len(trials) == 2


def test_new_settings_get_ever_shorter_trials_and_at_last_none(monkeypatch):
    made = []
    monkeypatch.setattr(trust, "_passed", {})
    monkeypatch.setattr(trust, "_verdict", lambda *given: made.append(given[2]))
    setup = assemble(scenario(Sites()))
    for data, settings in [*(("old", each) for each in range(12)), ("new", 0)]:
        model = trust.ModelDigests("program", data, settings, ())
        monkeypatch.setattr(trust, "model_of", lambda *_, model=model: model)
        trust.check_compiled(setup, SAMPLES)
    assert made == [400 // n for n in (*range(1, 11), 10)]


def test_a_trial_leaves_no_trace_in_trio_or_asyncio(trials):
    async def main(best):
        problem = Sites(best=best)
        return simulate(scenario(problem), engine="compiled").fingerprint, problem.scored

    first = trio.run(main, 0.7), asyncio.run(main(0.6))
    assert (trio.run(main, 0.7), asyncio.run(main(0.6))) == first
    assert len(trials) == 2


@pytest.mark.parametrize("is_undone", [False, True])
@pytest.mark.parametrize("changed", ["attribute", "global"])
def test_a_change_during_a_compiled_run_is_an_error(changed, is_undone, monkeypatch):
    monkeypatch.setitem(globals(), "LIMIT", LIMIT.copy())
    problem = Sites()

    def change(sample):
        step = {2: -0.5, 3: 0.5 * is_undone}.get(sample.time, 0)
        if changed == "global":
            LIMIT[0] += step
        else:
            problem.best += step

    with pytest.raises(InputError, match="changed during a compiled run"):
        simulate(scenario(problem), engine="compiled", on_sample=change)


class Noisy:
    hypotheses = range(10**6)

    def __init__(self):
        self.generator = np.random.default_rng(1)
        self.noise = self.generator.random()

    def test(self, site, chance):
        return site == 5 and self.generator.random() < 0.5


@pytest.mark.parametrize(
    "test",
    [
        lambda site, chance: site == 5 and random.random() < 0.5,
        lambda site, chance: site == 5 and np.random.rand() < 0.5,
        lambda site, chance: scipy.stats.norm.rvs() > 99,
        lambda site, chance: np.random.default_rng().random() < 0.5,
        Noisy().test,
    ],
)
def test_a_problem_that_draws_its_own_numbers_is_an_error(test):
    with pytest.raises(InputError, match="no run could repeat"):
        simulate(scenario({"hypotheses": range(10**6), "test": test}))


def test_a_problem_may_draw_its_data_and_seed_a_generator_with_its_chance():
    class Seeded(Noisy):
        def test(self, site, chance):
            return np.random.default_rng(int(chance * 2**32)).random() < self.noise

    runs = (simulate(scenario(Seeded(), agents=10)) for _ in range(2))
    assert len({each.fingerprint for each in runs}) == 1
