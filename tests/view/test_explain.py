"""`explain`. tests/validation holds its curves to exact ones."""

import numpy as np
import pytest
from click.testing import CliRunner

from sds_actors import InputError, Scenario, explain, simulate
from sds_actors.cli import commands
from sds_actors.study import statistics, turning
from tests.study.support import Here

# The best is seldom found in time, but wins once it is.
LUCKY = Scenario(
    seed=0,
    agents=12,
    problem={"size": 400, "scores": [1.0], "background": 0},
    clock={"kind": "lockstep"},
    halt={"rule": "time", "max_time": 20},
)


@pytest.fixture(autouse=True)
def few_futures(monkeypatch):
    monkeypatch.setattr(turning, "FUTURES", 30)
    monkeypatch.setattr(turning, "FRESH_FUTURES", 100)


@pytest.fixture(scope="module")
def lucky():
    """A run that finds the best between times 8 and 14."""
    for seed in range(200):
        found = simulate(LUCKY.replace({"seed": seed}), engine="python", watch=[0])
        if 8 < (found.discovery or 0) < 14:
            return found
    raise AssertionError


def test_it_finds_the_discovery_and_names_the_agent(lucky):
    found = explain(lucky.scenario, engine="compiled", executor=Here())
    assert found.turn.start < lucky.discovery <= found.turn.end == found.turn.start + 1
    assert found.turn.before < 0.5 < 0.95 < found.turn.after
    finder = found.events.filter(event="activate", mapping=0)["agent"][0]
    assert str(found).endswith(f"when agent {finder} found the best match (mapping 0).")
    assert found.curve.columns == ["time", "chance", "chance_low", "chance_high"]
    assert found.curve.row(-1) == (20, 1, 1, 1)


def test_the_command_writes_the_curve_above_the_player(lucky, tmp_path):
    log, page = tmp_path / "run.jsonl", tmp_path / "why.html"
    simulate(lucky.scenario, engine="python", log=log, log_level="samples")
    command = ["explain", str(log), "--out", str(page), "--engine", "compiled", "--workers", "1"]
    assert "rose from" in CliRunner().invoke(commands, command).stdout
    text = page.read_text("utf-8")
    assert text.index('alt="Chance of being right"') < text.index('class="player"')
    assert "exists already" in CliRunner().invoke(commands, command).stderr


def searched(chance, seed):
    rng = np.random.default_rng(seed)

    def chances(times, futures):
        hits = {time: rng.binomial(len(futures), chance(time)) for time in sorted(times)}
        return {time: statistics.share(each, len(futures)) for time, each in hits.items()}

    return turning.search(chances, 1000, 1, 5)[1]


def test_noise_is_no_turn_and_a_turn_is_not_overstated(monkeypatch):
    monkeypatch.undo()
    assert not any(searched(lambda time: 0.6 - 0.0006 * time, seed) for seed in range(50))
    turns = [
        searched(lambda t: 0.7 if t < 333 else 0.3 * (t < 1000) * (1000 - t) / 667, seed)
        for seed in range(50)
    ]
    assert all(turn.start < 333 <= turn.end for turn in turns)
    assert np.mean([turn.before - turn.after for turn in turns]) == pytest.approx(0.4, abs=0.015)


def test_a_run_that_only_ran_out_of_time_drifted():
    runs = (simulate(LUCKY.replace({"seed": seed}), engine="python") for seed in range(50))
    fruitless = next(run for run in runs if not run.activation)
    found = explain(fruitless, engine="compiled", executor=Here())
    assert found.turn is None
    assert found.sentence.startswith("The run drifted")


def test_a_run_that_was_never_in_doubt_says_so():
    brief = LUCKY.replace({"halt.max_time": 4})
    found = explain(brief, lambda result: result.cycles > 0, engine="compiled", executor=Here())
    assert found.turn is None
    assert found.events.is_empty()
    assert "never in much doubt" in found.sentence


@pytest.mark.parametrize(
    ("run", "outcome", "words"),
    [
        (LUCKY.replace({"seed": None}), None, "no seed"),
        (LUCKY.replace({"problem.scores": []}), None, "no right answer"),
        (LUCKY, "right", "a function"),
        (3, None, "Give a log"),
    ],
)
def test_what_cannot_be_explained_is_refused(run, outcome, words):
    with pytest.raises(InputError, match=words):
        explain(run, outcome, engine="python", executor=Here())


def test_a_log_that_does_not_repeat_is_refused(tmp_path):
    log = tmp_path / "run.jsonl"
    result = simulate(LUCKY, engine="python", log=log)
    log.write_text(log.read_text().replace(result.fingerprint, "0" * 16))
    with pytest.raises(InputError, match="does not repeat"):
        explain(log)
