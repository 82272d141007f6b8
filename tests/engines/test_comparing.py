"""`compare_engines` checks the run that a user gets, and the short schedule takes what it knows."""

from dataclasses import replace

import pytest

from sds_actors import Scenario, compare_engines
from sds_actors.assembly import assemble
from sds_actors.engines.compiled import lockstep
from sds_actors.engines.compiled.compiled_swarm import Compiled
from sds_actors.engines.compiled.threads import Threaded
from tests.support import synthetic

CLASSIC = synthetic(agents=12, time=4, clock__kind="lockstep")


def test_a_fault_of_the_threads_shows(monkeypatch):
    scenario = synthetic(agents=12, time=4)
    assert compare_engines(scenario, threads=2) is None
    monkeypatch.setattr(Threaded, "fingerprint", lambda _: 7)
    assert compare_engines(scenario, threads=1) is None
    assert int(compare_engines(scenario, threads=2).compiled["fingerprint"], 16) == 7


def test_a_fault_of_the_short_schedule_shows(monkeypatch):
    assert compare_engines(CLASSIC) is None
    usual = Compiled.fingerprint

    def wrong(swarm):
        return usual(swarm) + (swarm._program.shape.cls is lockstep.Lockstep)

    monkeypatch.setattr(Compiled, "fingerprint", wrong)
    assert set(compare_engines(CLASSIC).compiled) == {"event", "time", "fingerprint"}


@pytest.mark.parametrize(
    ("changes", "fits"),
    [
        ({"network.loss": 0.1, "network.topology": "ring"}, True),
        ({"start": [{"active": 1}, {"share": 0.2, "mapping": 1}]}, True),
        ({"start": [{"active": 1}, {"active": 1, "time": 2}]}, False),
        ({"network.churn": {"up": 0.9}}, False),
        ({"protocol.variant": "hermit"}, False),
        ({"protocol.tests": 2}, False),
        ({"problem.changes": [{"time": 2, "scores": [0.5]}]}, False),
        ({"clock.kind": "periodic"}, False),
    ],
)
def test_what_takes_the_short_schedule(changes, fits):
    setup = assemble(CLASSIC.replace(changes))
    logged = assemble(Scenario(**setup.scenario.to_dict()))
    assert lockstep.fits(setup, 0) == lockstep.fits(logged, 0) == fits


def test_a_new_setting_leaves_the_short_schedule():
    class Newer(Scenario):
        novelty: int = 0

    setup = assemble(CLASSIC)
    for novelty in (0, 1):
        newer = replace(setup, scenario=Newer(**CLASSIC.as_given(), novelty=novelty))
        assert lockstep.fits(newer, 0) == (not novelty)
