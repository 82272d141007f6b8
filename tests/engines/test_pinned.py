"""The rules have not changed. Conformance cannot tell, since both engines share them."""

import json
from pathlib import Path

import pytest

from sds_actors import simulate
from sds_actors.scenario.settings import Settings
from tests.engines.scenarios import NEWER, PINNED, scenario
from tests.support import setting_names

# Written by release 0.1.0: what each run gave, and what its omitted settings resolved to.
LINES = (Path(__file__).parents[1] / "fixtures/v1/fingerprints.jsonl").read_text().splitlines()


def pinned(seed, folder):
    pin = json.loads(LINES[seed])
    return scenario(seed, folder).replace(pin["resolved"] | {"halt.after": 0}), pin["outcome"]


@pytest.mark.parametrize("seed", PINNED)
def test_a_run_is_as_it_was_in_the_first_release(seed, tmp_path):
    settings, outcome = pinned(seed, tmp_path)
    result = simulate(settings)
    assert [result.fingerprint, result.reason, result.time, *result.messages] == outcome


def given(settings, prefix=""):
    for key in settings.model_fields_set:
        yield prefix + key
        value = getattr(settings, key)
        for table in value if isinstance(value, tuple) else [value]:
            if isinstance(table, Settings):
                yield from given(table, f"{prefix}{key}.")


def test_the_scenarios_set_every_setting(tmp_path):
    names = {name for seed in (*PINNED, *NEWER) for name in given(scenario(seed, tmp_path))}
    # These need a box, a cost or a test that waits. `test_own.py` holds both engines to them.
    own = "bounds cost draw best at_once".split()  # noqa: SIM905
    elsewhere = {"protocol.noise", "halt.radius", *(f"problem.{name}" for name in own)}
    assert set(setting_names()) - elsewhere <= names
