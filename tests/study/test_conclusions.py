"""Studies whose answers are known, and which halting rules get wrong."""

import pytest

from sds_actors import Scenario, Study
from sds_actors.view.terminal.sweep_summary import summary_table
from tests.study.support import quick

RELATING = {"protocol.relate": ["none", "context-sensitive"]}


@pytest.fixture
def swept(tmp_path):
    """Compares the values of the grid's first setting, or else the cases."""

    def run(grid, replicates, cases=None, **settings):
        compare = next(iter(grid), "case")
        scenario = Scenario(seed=1, **settings)
        study = Study(scenario, grid, replicates, compare=compare, cases=cases, plateau=False)
        return quick(study, tmp_path, engine="compiled")

    return run


def times(result):
    """For each value but the first, its verdict and its ratio."""
    return result.comparisons.filter(measure="median_time").select("verdict", "ratio").rows()


def test_a_rule_that_follows_a_change_sooner_is_faster(swept):
    changes = [{"time": 60, "scores": [0.85, 0.95]}]
    problem = {"size": 200, "scores": [0.85, 0.1], "changes": changes}
    ((verdict, ratio),) = times(swept(RELATING, 20, agents=50, problem=problem))
    assert (verdict, ratio < 0.6) == ("lower", True)


def test_settling_on_a_decoy_is_not_getting_there(swept):
    problem = {"size": 600, "scores": [0.95, *[0.85] * 3]}
    standard, sensitive = swept(RELATING, 30, agents=50, problem=problem).summary["median_time"]
    assert standard > 2 * sensitive


def test_liars_slow_a_swarm(swept):
    problem, liars = {"size": 500, "scores": [0.9, 0.75]}, {"kind": "liar", "mapping": 1}
    grid = {"protocol.variant.share": [0.0, 0.05]}
    ((verdict, ratio),) = times(
        swept(grid, 20, agents=60, problem=problem, protocol={"variant": liars})
    )
    assert (verdict, ratio > 2) == ("higher", True)


def test_slow_agents_do_not_make_a_swarm_more_accurate(swept):
    problem = {"size": 500, "scores": [0.9, 0.8]}
    result = swept({"clock.stragglers": [0.0, 0.04]}, 100, agents=50, problem=problem)
    assert set(result.comparisons["verdict"]) == {"unclear"}
    assert summary_table(result).startswith("No clear difference in how often the best leads at")


def test_a_cluster_that_has_collapsed_never_gets_there(swept):
    result = swept({"network.loss": [0, 0.65]}, 10, agents=300, problem={"size": 100})
    assert result.summary["converged"].to_list() == [1, 0]
    assert result.summary["level"].to_list() == pytest.approx([0.74, 0.05], abs=0.02)
    assert times(result) == [("unclear", None)]
    assert "Too few pairs to compare the time to" in summary_table(result)


def test_loss_slows_a_choice_among_few_options(swept):
    problem = {"size": 4, "scores": [0.8, 0.7, 0.6, 0.5]}
    result = swept({"network.loss": [0, 0.3, 1]}, 40, agents=200, problem=problem)
    assert times(result)[0] == ("higher", pytest.approx(1.5, abs=0.3))
    assert result.summary["converged"][2] < 0.4


def test_a_harmless_cut_changes_nothing_and_a_crash_adds_its_time(swept):
    period = {"start": 80, "end": 90}
    cases = [
        {},
        {"network.cuts": [period | {"links": [[0, 1]]}]},
        {"network.crashes": [period | {"share": 0.95}]},
    ]
    result = swept({}, 12, cases, agents=100, problem={"size": 100, "scores": [0.9]})
    assert times(result) == [("unclear", 1), ("higher", pytest.approx(2.9, abs=0.5))]


def test_a_larger_space_is_slower_although_most_pairs_tie(swept):
    grid = {"problem.size": [2000, 3200]}
    result = swept(grid, 60, agents=50, problem={"size": 9}, network={"loss": 0.1})
    assert times(result) == [("higher", pytest.approx(1.5, abs=0.25))]


def test_lock_step_under_several_latencies_is_one_cell(swept):
    grid = {"clock.kind": ["lockstep", "poisson"], "network.latency": [0.01, 0.5]}
    result = swept(grid, 6, agents=50, problem={"size": 50})
    first = "clock.kind = lockstep, network.latency = 0.01"
    assert result.summary["same_as"].to_list() == [first, first, None, None]
    assert result.summary["protocol.timeout"].to_list() == [None, None, 0.02, 1]
    assert result.comparisons["sentence"].str.contains("which ignores network.latency").all()
    printed = summary_table(result)
    assert "The 2 cells with clock.kind = lockstep are one scenario" in printed
    assert (printed.count("\nlockstep "), printed.count("protocol.timeout")) == (1, 1)
