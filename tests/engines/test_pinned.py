"""The rules have not changed. Conformance cannot tell, since both engines share them."""

import json
from pathlib import Path

import pytest

from sds_actors import RunLog, Scenario, simulate
from sds_actors.scenario.settings import Settings
from tests.engines.scenarios import NEWER, PINNED, RECORDED, SCHEDULED, scenario
from tests.support import setting_names

FIXTURES = Path(__file__).parents[1] / "fixtures"


def pins(name):
    """What each run gave in its release, and what its omitted settings resolved to."""
    return [json.loads(line) for line in (FIXTURES / name).read_text().splitlines()]


FIRST, SECOND = pins("v1/fingerprints.jsonl"), pins("v2/fingerprints.jsonl")


def pinned(seed, folder):
    pin = FIRST[seed]
    return scenario(seed, folder).replace(pin["resolved"] | {"halt.after": 0}), pin["outcome"]


@pytest.mark.parametrize("seed", PINNED)
def test_a_run_is_as_it_was_in_the_first_release(seed, tmp_path):
    settings, outcome = pinned(seed, tmp_path)
    result = simulate(settings, engine="python")
    assert [result.fingerprint, result.reason, result.time, *result.messages] == outcome


def outcome_of(result):
    winner = result.winner and result.winner.index
    return [result.fingerprint, result.reason, result.time, winner, *result.messages]


@pytest.mark.parametrize(("seed", "pin"), [*zip(NEWER, SECOND, strict=True)], ids=NEWER)
def test_a_run_is_as_it_was_in_the_second_release(seed, pin, tmp_path):
    settings = scenario(seed, tmp_path).replace(pin["resolved"])
    assert outcome_of(simulate(settings, engine="python")) == pin["outcome"]


@pytest.mark.parametrize("pin", pins("v2/scenarios.jsonl"), ids=lambda pin: str(pin["changes"]))
def test_the_defaults_of_the_second_release_give_its_runs_if_they_are_stated(pin):
    settings = Scenario(**pin["scenario"]).replace(pin["changes"] | pin["resolved"])
    assert outcome_of(simulate(settings, engine="python")) == pin["outcome"]


def test_a_log_made_under_the_defaults_of_the_second_release_reruns():
    log = RunLog(FIXTURES / "v2/defaults.jsonl.gz")
    assert outcome_of(log.rerun("actors")) == outcome_of(log.result)


@pytest.mark.parametrize("pin", pins("v3/scenarios.jsonl"), ids=lambda pin: str(pin["changes"]))
def test_a_run_is_as_it_was_in_the_third_release(pin):
    result = simulate(Scenario(**pin["scenario"]).replace(pin["changes"]), engine="python")
    assert [*outcome_of(result), result.converged_at, result.level] == pin["outcome"]


@pytest.mark.parametrize("name", ["defaults", "fixes"])
def test_a_log_of_the_third_release_reruns(name):
    log = RunLog(FIXTURES / f"v3/{name}.jsonl.gz")
    assert outcome_of(log.rerun("actors")) == outcome_of(log.result)


@pytest.mark.parametrize(("name", "faulty"), [("factions", 5), ("overlap", 4)])
def test_a_log_whose_shares_are_now_dealt_otherwise_opens_with_its_own(name, faulty):
    log = RunLog(FIXTURES / f"v3/{name}.jsonl.gz")
    assert (log.result.faulty, len(log.events("faulty"))) == (faulty, faulty)


def given(settings, prefix=""):
    for key in settings.model_fields_set:
        yield prefix + key
        value = getattr(settings, key)
        for table in value if isinstance(value, tuple) else [value]:
            if isinstance(table, Settings):
                yield from given(table, f"{prefix}{key}.")


def test_the_scenarios_set_every_setting(tmp_path):
    names = {
        name
        for seed in (*PINNED, *NEWER, *RECORDED, *SCHEDULED)
        for name in given(scenario(seed, tmp_path))
    }
    # These need a box, a cost or a test that waits. `test_own.py` holds both engines to them.
    own = "bounds cost draw best names at_once".split()  # noqa: SIM905
    elsewhere = {"protocol.noise", "halt.radius", *(f"problem.{name}" for name in own)}
    assert set(setting_names()) - elsewhere <= names
