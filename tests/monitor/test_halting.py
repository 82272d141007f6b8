"""The monitor's rules."""

import numpy as np
import pytest

from sds_actors import InputError, Scenario, simulate
from sds_actors.assembly import assemble
from sds_actors.core.clusters import Census, count
from sds_actors.halting import RULES
from sds_actors.monitor.history import History
from sds_actors.truth import is_right
from tests.support import synthetic


def made(rule, scenario):
    return RULES[rule](assemble(scenario), History(scenario.agents))


def halts_at(rule, clusters, up=100, **changes):
    """The index of the first sample at which the rule is met, given each sample's clusters."""
    judge = made(rule, synthetic(agents=100, halt__rule=rule, halt__hold=2, **changes))
    censuses = (Census(100 * i, up, sum(each.values()), 0, each) for i, each in enumerate(clusters))
    return next((i for i, census in enumerate(censuses) if judge.converged(census)), None)


def test_activation_must_hold_without_a_break():
    assert halts_at("activation", [{0: n} for n in (50, 50, 49, 50, 50, 50)]) == 5


@pytest.mark.parametrize(
    ("up", "churn", "needed"), [(60, None, 30), (10, None, 25), (30, {"up": 0.3}, 15)]
)
def test_activation_counts_those_up_but_at_least_half_of_the_usual(up, churn, needed):
    sizes = [{0: n} for n in [needed - 1] * 3 + [needed] * 3]
    assert halts_at("activation", sizes, up, network__churn=churn) == 5


def test_a_lone_agent_is_no_cluster():
    assert halts_at("cluster", [{0: n} for n in (1, 1, 1, 2, 2, 2)], halt__threshold=0) == 5


def test_a_cluster_must_be_one_and_the_same():
    assert halts_at("cluster", [{1: 10}, {1: 10}, {2: 10}, {2: 10, 3: 40}, {2: 10}]) == 4
    assert halts_at("cluster", [{1: 9}] * 9) is None


def test_a_stable_cluster_has_stopped_growing():
    sizes = [{0: n} for n in (10, 20, 58, 60, 64, 65, 65)]
    assert halts_at("stable", sizes, halt__band=0.05) == 5


def test_the_time_rule_never_converges():
    assert halts_at("time", [{0: 100}] * 9) is None


@pytest.mark.parametrize("lone", [0, 100])
def test_census(lone):
    census = count(0, 200, np.array([7, 3, 7, 2**50, 3, 7, 9, *range(10, 10 + lone)]), 2)
    assert (census.active, census.largest, census.leading(2)) == (7 + lone, 3, [(7, 3), (3, 2)])


@pytest.mark.parametrize(("agents", "threshold"), [(1000, 0.05), (100, 0.1), (8, 0.5)])
def test_default_threshold(agents, threshold):
    assert assemble(synthetic(agents=agents)).scenario.halt.threshold == threshold


def test_hold_zero_halts_on_the_first_sample_that_meets_the_rule():
    assert simulate(synthetic(agents=100, halt__hold=0)).time == 0


def test_the_last_sample_is_at_the_time_limit():
    result = simulate(synthetic(agents=10, time=5, halt__sample_every=2))
    assert result.trace.time.tolist() == [0, 2, 4, 5]


@pytest.mark.parametrize("loss", [0, 0.2])
@pytest.mark.parametrize("relate", ["none", "context-free", "context-sensitive"])
@pytest.mark.parametrize("rule", ["cluster", "stable"])
def test_a_real_cluster_halts_the_run(rule, relate, loss):
    for seed in range(5):
        changes = {"protocol.relate": relate, "network.loss": loss, "halt.rule": rule}
        scenario = Scenario(seed=seed, problem={"size": 5000, "scores": [0.9]}).replace(changes)
        result = simulate(scenario, engine="compiled")
        assert (result.reason, result.best.mapping, result.best.score) == ("converged", 0, 0.9)


@pytest.mark.parametrize("agents", [3, 30, 300])
@pytest.mark.parametrize("background", [0.1, 0.25, 0.5])
@pytest.mark.parametrize("clock", ["poisson", "lockstep"])
def test_uniform_background_never_halts_it(clock, background, agents):
    for seed in range(3):
        noise = synthetic(background, background, agents=agents, seed=seed, started=0)
        result = simulate(
            noise.replace({"clock.kind": clock, "halt.max_time": 500}), engine="compiled"
        )
        assert result.reason == "time-limit"


def test_small_clusters_are_not_reported():
    scenario = synthetic(0.9, 0.5, time=3)
    many = simulate(scenario.replace({"halt.min_cluster": 0}), engine="compiled").clusters
    assert min(cluster.share for cluster in many) == 2 / 1000
    assert simulate(scenario, engine="compiled").clusters == many[:1]


@pytest.mark.parametrize("rule", ["cluster", "stable"])
def test_the_cluster_that_halts_a_run_is_reported(rule):
    halt = {"rule": rule, "threshold": 0.01, "hold": 0}
    result = simulate(synthetic(agents=200, started=0.01, halt=halt))
    assert (result.reason, result.best.share) == ("converged", 0.01)


def test_a_callback_sees_each_sample_and_may_halt():
    seen = []
    result = simulate(
        synthetic(agents=50, time=9), on_sample=lambda s: seen.append(s) or s.time == 4
    )
    assert (result.reason, result.time) == ("stopped", 4)
    assert [sample.activation for sample in seen] == result.trace.activation.tolist()
    assert seen[-1].messages == result.messages


def test_activation_counts_the_agents_that_are_up_and_a_share_counts_all():
    seen, crashes = [], [{"start": 1, "share": 0.5}]
    scenario = synthetic(1, agents=10, started=1, time=2, network__crashes=crashes)
    trace = simulate(scenario, on_sample=seen.append).trace
    assert (seen[-1].up, seen[-1].activation, seen[-1].largest_cluster) == (5, 1, 0.5)
    assert (trace.activation[-1], trace.largest_cluster[-1]) == (1, 0.5)


@pytest.mark.parametrize("wrap", [lambda look: look, lambda look: lambda sample: look(sample)])
def test_an_async_callback_is_refused(wrap):
    async def look(sample):
        return False

    with pytest.raises(InputError, match="on_sample is async"):
        simulate(synthetic(agents=10, time=3), on_sample=wrap(look))


@pytest.mark.parametrize(
    ("changes", "after"),
    [
        ({"network.crashes": [{"start": 30, "share": 0.1}]}, 30),
        ({"network.crashes": [{"start": 30, "end": 45, "share": 0.1}]}, 45),
        ({"network.partitions": [{"start": 20, "end": 40}]}, 40),
        ({"problem.changes": [{"time": 25, "scores": [1]}]}, 25),
        ({"halt.after": 15}, 15),
    ],
)
def test_the_hold_begins_after_the_last_scheduled_event(changes, after):
    result = simulate(synthetic(0.9, agents=50, halt__rule="cluster").replace(changes))
    assert result.scenario.halt.after == after
    assert (result.converged_at, result.time) == (after + 1, after + 11)


@pytest.mark.parametrize("halt", [{"after": 0}, {"max_time": 20}])
def test_a_run_need_not_wait_for_a_fault(halt):
    crashes = [{"start": 30, "share": 0.9}]
    scenario = synthetic(0.9, agents=50, network__crashes=crashes, halt=halt | {"rule": "cluster"})
    assert simulate(scenario).time == 10


def test_a_limit_that_leaves_no_time_after_a_fault_is_named():
    crashes = [{"start": 15, "share": 0.1}]
    result = simulate(
        synthetic(agents=50, network__crashes=crashes, halt={"max_time": 20, "hold": 10})
    )
    assert "after time 15" in result.note


@pytest.mark.parametrize(("max_time", "is_named"), [(2, False), (100, True)])
def test_the_end_of_a_recording_is_named_if_it_was_the_limit(tmp_path, max_time, is_named):
    (tmp_path / "fixes.csv").write_text("time,agent,x,y\n0,a,0,0\n0,b,1,0\n100,a,1,1\n")
    topology = {"kind": "positions", "file": tmp_path / "fixes.csv", "range": 2, "at_end": "halt"}
    result = simulate(synthetic(agents=2, network__topology=topology, halt={"max_time": max_time}))
    assert ("at_end" in result.note) == is_named


@pytest.mark.parametrize(("threshold", "is_named"), [(0.5, False), (1, True)])
def test_too_few_agents_that_can_decide_are_named(threshold, is_named):
    variant, halt = {"kind": "quorum", "share": 0.5}, {"max_time": 2, "threshold": threshold}
    result = simulate(synthetic(agents=20, protocol__variant=variant, halt=halt))
    assert ("Just 10 have" in result.note) == is_named


def test_by_default_it_waits_for_the_agents_that_can_decide():
    half = synthetic(0.95, agents=20, protocol__variant={"kind": "quorum", "share": 0.5})
    result = simulate(half, engine="python")
    assert (result.reason, result.decisions.decided) == ("converged", 0.5)


@pytest.mark.parametrize("scores", [[1.0], [0.9]])
def test_a_search_waits_for_a_change_and_then_starts_anew(scores):
    problem = {"size": 300, "scores": scores, "changes": [{"time": 200, "scores": [0, 0.95]}]}
    result = simulate(Scenario(seed=1, agents=50, problem=problem, verify={"patience": 8}))
    assert (result.reason, result.winner.mapping) == ("better-unlikely", 1)


def test_the_winner_is_the_swarms_choice_and_not_the_best_score():
    problem = {"size": 5, "scores": [0.98, 0.99]}
    scenario = Scenario(seed=1, agents=1000, problem=problem, start={"active": 600})
    result = simulate(scenario.replace({"halt.rule": "cluster"}), engine="compiled")
    assert (result.winner.mapping, result.best.mapping) == (0, 1)
    assert not is_right(result)


def test_the_winner_met_the_rule_even_if_another_is_larger():
    rule = made("cluster", synthetic(agents=100, halt__hold=1))
    censuses = [Census(0, 100, 0, 0, {1: 20}), Census(100, 100, 0, 0, {1: 20, 2: 50})]
    assert [rule.converged(census) for census in censuses] == [False, True]
    assert rule.winner(censuses[1], 2) == 1


def test_a_tie_for_the_winner_goes_by_lot():
    tie = Census(0, 100, 0, 0, {0: 20, 1: 20, 2: 5})
    rules = (made("time", synthetic(agents=100, seed=seed)) for seed in range(12))
    assert {rule.winner(tie, 2) for rule in rules} == {0, 1}
