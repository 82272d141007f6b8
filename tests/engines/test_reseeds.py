"""A reseed leaves a run as it was up to its time, and gives it another future."""

import numpy as np
import pytest

from sds_actors import RunLog, simulate
from sds_actors.scenario.swarm_settings import Reseed
from sds_actors.simulation import Replicates
from tests.support import logged, synthetic

BASE = synthetic(agents=30, time=12, network__loss=0.2, network__churn={"up": 0.8, "spell": 2})


def reseeded(*pairs, base=BASE):
    return base.replace({"reseeds": [{"time": time, "seed": seed} for time, seed in pairs]})


def test_only_what_agents_draw_later_changes():
    (_, usual), (_, branch) = (logged(each, engine="python") for each in (BASE, reseeded((5, 1))))
    tests = [
        [(each["time"], each["agent"], each["passed"]) for each in log("test")]
        for log in (usual, branch)
    ]
    assert 5 < min(set(tests[0]) ^ set(tests[1]))[0] < 6
    assert usual("crash", "recover") == branch("crash", "recover")
    assert branch("reseed") == [{"event": "reseed", "time": 5, "seed": 1}]


def test_each_seed_and_time_has_its_own_future_and_the_last_of_a_tick_counts():
    def fingerprint(*pairs):
        return simulate(reseeded(*pairs), engine="python").fingerprint

    futures = [(), [(5, 1)], [(5, 2)], [(6, 1)], [(5, 1), (6, 1)]]
    assert len({fingerprint(*pairs) for pairs in futures}) == 5
    assert fingerprint((5, 1), (5, 2)) == fingerprint((5, 2))
    assert fingerprint((12, 1)) == fingerprint()


def test_replicates_that_share_a_reseed_are_still_independent():
    def passes(seed):
        base = synthetic(0.5, 0.5, agents=1, time=200, seed=seed, clock__kind="lockstep")
        _, log = logged(reseeded((0, 7), base=base), engine="python")
        return [each["mapping"] for each in log("test")]

    assert not np.intersect1d(passes(1), passes(2)).size


@pytest.mark.parametrize("clock", ["poisson", "lockstep"])
def test_it_delays_no_halt_and_reruns_from_its_log(clock, tmp_path):
    scenario = reseeded((3, 1), (500, 2), base=synthetic(0.9, agents=30, clock__kind=clock))
    result = simulate(scenario, engine="python", log=tmp_path / "log")
    assert (result.reason, result.scenario.halt.after) == ("converged", 0)
    assert RunLog(tmp_path / "log").rerun("compiled").fingerprint == result.fingerprint


def test_a_studys_branch_is_the_run_of_its_scenario():
    replicates = Replicates(reseeded((2, 1)), settles=False)
    branch = replicates.run(BASE.seed, "python", [Reseed(time=5, seed=9)]).result
    assert branch == simulate(reseeded((2, 1), (5, 9)), engine="python")
    assert len(replicates.run(BASE.seed, "python").result.scenario.reseeds) == 1
