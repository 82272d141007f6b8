"""Scoring clusters in full, releasing them, and halting on the outcome."""

import pytest

from sds_actors import Scenario, simulate
from sds_actors.assembly import assemble
from sds_actors.core.clusters import Census
from sds_actors.monitor.searching.verification import Verifier
from tests.problems.generated import landscape
from tests.support import logged, synthetic


def test_an_exact_match_halts_the_run():
    result = simulate(synthetic(1, agents=100, verify=True))
    assert (result.reason, result.best.score, result.scorings) == ("verified", 1, 1)


def test_a_cluster_is_scored_once_it_has_lasted():
    _, log = logged(synthetic(0.9, agents=100, time=9, verify={"hold": 4}), "samples")
    assert [record["time"] for record in log("verify")] == [4]


@pytest.mark.parametrize("release", [True, False])
def test_the_best_is_kept_whether_or_not_its_cluster_is(release):
    result = simulate(synthetic(0.9, agents=100, time=10, verify={"release": release}))
    assert (0 in [cluster.mapping for cluster in result.clusters]) != release
    assert (result.best.mapping, result.best.score, result.scorings) == (0, 0.9, 1)


@pytest.mark.parametrize("seed", range(5))
def test_release_frees_the_swarm_from_a_close_runner_up(seed):
    rivals = {"size": 2000, "scores": [0.98, 0.99]}
    plain = Scenario(seed=seed, agents=100, problem=rivals, start={"active": 100})
    assert simulate(plain, engine="compiled").best.mapping == 0
    result = simulate(plain.replace({"verify.patience": 16}), engine="compiled")
    assert (result.reason, result.best.mapping) == ("better-unlikely", 1)


def test_draws_that_nobody_tests_use_up_no_patience():
    """A new or released agent asks a peer before it tests anything."""
    setup = assemble(Scenario(agents=100, problem={"size": 50}, verify={"patience": 2}))
    verifier = Verifier(setup, setup.scenario.verify)
    assert [verifier.is_patient(draws) for draws in (199, 200)] == [True, False]
    assert verifier.release([7], Census(0, 100, 30, 30, {7: 30})) == [7]
    assert [verifier.is_patient(draws) for draws in (229, 230)] == [True, False]


def test_refining_climbs_to_the_peak():
    picture = landscape(1)
    scenario = Scenario(
        seed=1,
        agents=20,
        problem={"file": picture, "target": picture[60:76, 40:56]},
        start={"active": 20, "mapping": [61, 42]},
        verify={"refine": True},
    )
    result = simulate(scenario)
    assert (result.reason, result.time, result.best.mapping) == ("verified", 0, (60, 40))
