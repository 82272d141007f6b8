"""Files of version 1, which every later version must open. Never regenerate them."""

from pathlib import Path

from sds_actors import RunLog, Scenario, simulate

FOLDER = Path(__file__).parents[1] / "fixtures" / "v1"
FINGERPRINT = "b42169b37da4d926"


def test_the_log_opens_whole():
    log = RunLog(FOLDER / "run.jsonl.gz")
    assert (log.result.reason, log.result.fingerprint) == ("converged", FINGERPRINT)
    assert log.result.best.found == "the lazy dog"
    assert len(log.events("send")) == log.result.messages.sent
    assert len(log.events("test")) == log.result.cycles


def test_the_scenario_and_the_log_still_give_the_same_run():
    assert simulate(Scenario.load(FOLDER / "scenario.toml")).fingerprint == FINGERPRINT
    assert RunLog(FOLDER / "run.jsonl.gz").rerun().fingerprint == FINGERPRINT
