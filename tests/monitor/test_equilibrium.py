"""The default halting rule: when it says yes, when it says no, and what it measures."""

import networkx as nx
import numpy as np
import pytest

from sds_actors import Scenario, replay, simulate
from sds_actors.simulation import Replicates
from tests.support import synthetic

USUAL = Scenario(seed=1, agents=100, problem={"size": 200, "scores": [0.9]})
SENSITIVE = {"protocol.relate": "context-sensitive"}
FOUR = {"problem": {"size": 4, "scores": [0.9, 0.7, 0.6, 0.5]}}


def runs(changes, seeds=4):
    seeded = (USUAL.replace(changes | {"seed": seed}) for seed in range(seeds))
    return [simulate(each, engine="compiled") for each in seeded]


@pytest.mark.parametrize(
    ("halt", "rule"),
    [({}, "equilibrium"), ({"threshold": 0.3}, "cluster"), ({"hold": 5}, "cluster")],
)
def test_it_is_the_default_unless_a_finish_line_is_given(halt, rule):
    result = simulate(USUAL.replace({"halt": halt}), engine="compiled")
    assert (result.scenario.halt.rule, result.reason) == (rule, "converged")
    assert (result.level is None) == (rule == "cluster")


def test_a_run_converges_at_its_first_sample_with_nine_tenths_of_the_level(tmp_path):
    result = simulate(USUAL, log=tmp_path / "log", log_level="samples", engine="python")
    trace, share = result.trace, result.trace.share(result.winner)
    first = np.argmax(share >= 0.9 * result.level)
    assert (result.converged_at, result.messages_to_converge) == (
        trace.time[first],
        trace.sent[first],
    )
    assert result.level == pytest.approx(0.887, abs=0.03)
    assert result.time >= 2 * result.converged_at
    logged = replay(tmp_path / "log")
    assert (logged.converged_at, logged.level) == (result.converged_at, result.level)
    assert logged.trace.share(0).tolist() == share.tolist()


@pytest.mark.parametrize("changes", [{}, {"network.loss": 0.3}, {"halt.after": 7.5}])
def test_neither_the_samples_nor_the_engine_change_the_verdict(changes):
    def verdict(every, engine, **options):
        result = simulate(
            USUAL.replace(changes | {"halt.sample_every": every}), engine=engine, **options
        )
        return result.reason, result.time, result.level, result.fingerprint

    verdicts = {verdict(every, "compiled") for every in (0.25, 0.7, 1, 20, 500)}
    assert verdicts == {verdict(3, "actors"), verdict(1, "compiled", threads=2)}
    assert len(verdicts) == 1


@pytest.mark.parametrize(
    "changes",
    [
        {"problem.scores": [0.9, 0.9]},
        {"problem.scores": [0.9] * 3 + [0.3], "problem.size": 4},
        {"problem.scores": [1] * 12, **SENSITIVE},
        {"problem": {"size": 2, "scores": [0.9], "background": 0.5}, **SENSITIVE},
        {"network.topology": nx.star_graph(99)},
        {"network.loss": 0.3, **FOUR},
        {"agents": 3, "problem.size": 20},
        {"problem.changes": [{"time": 80, "scores": [0.6, 0.95]}]},
    ],
)
def test_a_swarm_that_settles_converges_on_a_best_match(changes):
    for result in runs(changes):
        best = max(changes.get("problem.changes", [dict(result.scenario.problem)])[0]["scores"])
        assert (result.reason, result.winner.score) == ("converged", best)
        assert result.converged_at >= result.scenario.halt.after


@pytest.mark.parametrize(
    ("changes", "why"),
    [
        ({"problem.scores": [0.4]}, "No cluster lasted"),
        ({"problem": {"size": 5, "scores": [], "background": 0.8}}, "by chance"),
        ({"network.loss": 1, **FOUR}, "hardly hear"),
        ({"network.loss": 0.9, **FOUR}, "hardly hear"),
        (
            {"network.topology": "ring", "agents": 1500, "problem.size": 10**6, "start.active": 5},
            "changing",
        ),
        (
            {
                "clock.stragglers": 0.1,
                "clock.slowdown": 100,
                "problem.scores": [1],
                "start.share": 1,
            },
            "cycles",
        ),
        ({"halt.after": 380}, "no time"),
    ],
)
def test_a_swarm_that_does_not_says_why(changes, why):
    for result in runs(changes | {"halt.max_time": 400}, seeds=2):
        assert (result.reason, result.converged_at, result.level) == ("time-limit", None, None)
        assert why in result.note


def test_the_even_start_of_a_slow_swarm_is_no_equilibrium():
    five = {"size": 5, "scores": [0.9, 0.8, 0.7, 0.6, 0.5]}
    slow = {"problem": five, "protocol.variant": "majority", "network.loss": 0.6}
    for seed in (0, 9, 11, 15):
        scenario = USUAL.replace(slow | {"seed": seed, "halt.max_time": 100})
        assert simulate(scenario, engine="python").reason == "time-limit"


def test_a_swarm_that_settles_on_the_worse_option_has_converged():
    problem = {"size": 2, "scores": [1, 0.9999]}
    (result,) = runs({"problem": problem, "start": {"share": 1, "mapping": 1}}, seeds=1)
    assert (result.reason, result.winner.mapping) == ("converged", 1)


@pytest.mark.parametrize(
    "changes",
    [
        {"problem": {"size": 20, "scores": [0.95], "background": 0.7}, "network.loss": 0.4},
        {"clock.stragglers": 0.2, "clock.slowdown": 20},
        {"network.latency": 30, "problem": {"size": 50, "scores": [0.998]}},
        {"network.loss": 0.7, "protocol.on_timeout": "stay"},
    ],
)
def test_times_and_levels_are_those_of_long_runs(changes):
    halted, long = [], []
    for result in runs(changes, seeds=40):
        longer = {"halt.rule": "time", "halt.max_time": 2 * result.time}
        trace = simulate(result.scenario.replace(longer), engine="compiled").trace
        share = trace.share(result.winner)
        level = share[len(share) // 2 :].mean()
        halted.append((result.converged_at, result.level))
        long.append((trace.time[np.argmax(share >= 0.9 * level)], level))
    assert np.median(halted, 0)[0] == pytest.approx(np.median(long, 0)[0], rel=0.05)
    assert np.mean(halted, 0)[1] == pytest.approx(np.mean(long, 0)[1], abs=0.01)


@pytest.mark.parametrize("engine", ["python", "compiled"])
def test_under_another_rule_a_study_goes_on_to_the_same_equilibrium(engine):
    stated = USUAL.replace({"halt.threshold": 0.2})
    result, found, trace = Replicates(stated).run(stated.seed, engine)
    assert result == simulate(stated, engine=engine)
    usual = simulate(USUAL, engine=engine)
    assert (found.level, trace.time[-1]) == (usual.level, usual.time)


def test_after_a_crash_it_is_the_survivors():
    crashed = synthetic(1, agents=100, network__crashes=[{"start": 80, "share": 0.5}])
    assert Replicates(crashed).run(crashed.seed, "compiled").equilibrium[1:] == (0.5, 1)


@pytest.mark.parametrize("engine", ["python", "compiled"])
def test_discovery_counts_from_the_last_change(engine):
    def discovery(before):
        problem = {"size": 500, "scores": before, "changes": [{"time": 100, "scores": [0, 0, 1]}]}
        return simulate(USUAL.replace({"problem": problem}), engine=engine, watch=[2]).discovery

    assert 0 < discovery([0.9, 0, 0.4]) < 60
    assert discovery([0, 0, 0.9]) == 0
