"""The live view fits its terminal, keeps its pace, and leaves the run alone."""

import json
import signal
from types import SimpleNamespace

import pytest

from sds_actors import Interrupted, Scenario, simulate
from sds_actors.view.terminal import live_display
from tests.replay.runs import noisy
from tests.replay.test_replay import run_command
from tests.view.test_run_report import HOSTILE, SPELT


@pytest.fixture
def clock(monkeypatch):
    """Time that passes only in sleep."""
    clock = SimpleNamespace(now=100.0, monotonic=lambda: clock.now)
    clock.sleep = lambda seconds: setattr(clock, "now", clock.now + seconds)
    monkeypatch.setattr(live_display, "time", clock)
    return clock


def test_a_paced_run_is_the_same_run(tmp_path, clock):
    path, text = tmp_path / "run.toml", json.dumps(HOSTILE)
    space = json.dumps(f"some words, {HOSTILE}, and more")
    path.write_text(f"seed = 1\nagents = 40\n[problem]\nspace = {space}\ntarget = {text}\n")
    done, result = run_command("run", path, "--pace", 4, "--json"), simulate(Scenario.load(path))
    assert json.loads(done.stdout) == result.to_dict()
    assert clock.now - 100 == pytest.approx(result.time / 4)
    assert f"character 12  {SPELT}" in done.stderr
    assert f"{result.messages.sent:,} sent" in done.stderr
    assert "\x1b" not in done.stderr
    assert run_command("run", path, "--pace", 0).exit_code == 2


@pytest.mark.parametrize("engine", ["actors", "python"])
def test_ctrl_c_cuts_a_long_wait_short(clock, engine, default_ctrl_c):
    def sleep(seconds):
        assert not naps  # a second Ctrl-C would end the whole suite
        naps.append(seconds)
        signal.raise_signal(signal.SIGINT)

    naps, clock.sleep = [], sleep
    with pytest.raises(Interrupted), live_display.live(noisy(), pace=0.001) as see:
        simulate(noisy(), engine=engine, on_sample=see)
    assert len(naps) == 1


@pytest.mark.parametrize(("width", "height"), [(200, 50), (80, 24), (36, 16), (5, 14)])
def test_the_dashboard_fits(width, height):
    board = live_display.Dashboard(lambda mapping: f"mapping {mapping} " * 30)
    simulate(noisy(), on_sample=board.recent.append)
    lines = board.lines(width, height, ascii_only=True)
    assert len(lines) <= height
    assert all(line.cell_len <= width and line.plain.isascii() for line in lines)
