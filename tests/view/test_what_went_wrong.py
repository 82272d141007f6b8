"""The page and the terminal tell of a wrong answer, an error, and a search's limits."""

import json
import re

import pytest
import structlog

from sds_actors import RunLog, Scenario, replay, search, simulate
from sds_actors.assembly import assemble
from sds_actors.engines.opening import Options
from sds_actors.engines.restarting import Restartable
from sds_actors.engines.running import run
from sds_actors.view.better_match import audit
from sds_actors.view.terminal.run_summary import summary
from tests.replay.runs import video, write_failed_log, write_log
from tests.replay.test_replay import run_command
from tests.support import synthetic
from tests.view.test_run_report import HOSTILE, SPELT, page_of, words_of

# The best starts with a fifth of the swarm, and a lesser match is then forced on everyone.
OUSTED = """
seed = 1
agents = 50
problem = { size = 5000, scores = [1.0, 0.9], background = 0.0 }
start = [{ share = 0.2, mapping = 0 }, { share = 1, mapping = 1, time = 4.5 }]
halt = { rule = "time", max_time = 10 }
"""


def test_a_swarm_that_lost_the_best_is_told_so(tmp_path):
    scenario, log = tmp_path / "run.toml", tmp_path / "run.jsonl"
    scenario.write_text(OUSTED)
    printed = run_command("run", scenario, "--log", log, "--log-level", "samples").stdout
    page, held = words_of(log, tmp_path), RunLog(log).events("leader").filter(mapping=0)
    assert page.headline.endswith("holds mapping 1, which is not the best")
    for text in (printed, run_command("replay", log).stdout, page.text):
        assert "is not the best: a scan of the whole space finds mapping 0, score 1.0000" in text
        peak = f"{held['share'].max():.0%} of the swarm at time 4"
        assert (
            f"held the best and lost it: its cluster had {peak}, and was last seen at time 4."
            in text
        )
        assert re.search(r"sds-actors explain \S*run\.jsonl", text)


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"start": {"share": 1, "mapping": 1}}, "never among the leading clusters."),
        (
            {"start": [{"share": 0.1}, {"share": 0.9, "mapping": 1}], "halt.max_time": 1},
            "still has",
        ),
        (  # what it held at first was not the best then
            {"problem.scores": [0.9, 1], "problem.changes": [{"time": 6, "scores": [1, 0.9]}]},
            "never among the leading clusters after the space last changed, at time 6.",
        ),
    ],
)
def test_only_a_best_that_is_gone_was_lost(tmp_path, changes, said):
    (tmp_path / "run.toml").write_text(OUSTED)
    found = audit(simulate(Scenario.load(tmp_path / "run.toml").replace(changes)))
    assert found.is_missed
    assert said in found.sentences[1]


def test_a_log_without_its_problem_knows_of_a_better_cluster(tmp_path):
    problem = {"hypotheses": ["soup", "stew"], "test": lambda dish, at: at < 0.9 or dish == "soup"}
    start = [{"share": 0.2, "mapping": 0}, {"share": 0.8, "mapping": 1}]
    halt = {"rule": "time", "max_time": 1}
    _, log = write_log(
        tmp_path, Scenario(seed=1, agents=30, problem=problem, start=start, halt=halt)
    )
    assert (
        "stew, is not the best: another cluster is on soup"
        in run_command("replay", log.path).stdout
    )


def test_an_error_is_in_the_log_and_on_its_page(tmp_path):
    write_failed_log(log := tmp_path / "run.jsonl", words=HOSTILE)
    last = json.loads(log.read_text("utf-8").splitlines()[-1])
    assert last["event"] == "error"
    assert last["note"].startswith(f"LookupError: {HOSTILE}")
    assert (replay(log).reason, replay(log).note) == ("incomplete", last["note"])
    page = page_of(log, tmp_path)
    assert page.headline == f"The run failed after time {last['time']:g}"
    for text in (page.text, run_command("replay", log).stdout):
        assert f"LookupError: {SPELT}" in text
        assert "raise LookupError(words)" in text


def test_a_logger_is_told_of_an_error_too():
    logger = structlog.testing.CapturingLogger()
    write_failed_log(logger)
    assert logger.calls[-1].kwargs["event"] == "error"


def test_a_logger_is_not_told_of_an_error_after_which_the_run_starts_again():
    logger, scenario = structlog.testing.CapturingLogger(), synthetic(agents=5)
    attempts = Restartable(Options.checked(logger, "samples", on_sample=lambda _: 1 / 0))
    with pytest.raises(ZeroDivisionError):
        run(assemble(scenario, to_run=True), "actors", attempts.first)
    assert "error" not in [call.kwargs["event"] for call in logger.calls]
    with pytest.raises(ZeroDivisionError):
        run(assemble(scenario, to_run=True), "actors", attempts.second())
    assert logger.calls[-1].kwargs["event"] == "error"


def test_a_video_has_its_best_match_and_each_frame_s_place(tmp_path):
    problem, log = video(tmp_path).problem, tmp_path / "run.jsonl"
    changes = {"seed": 1, "agents": 100, "problem.frame_time": 20}
    result = search(problem.target, problem.file, changes, engine="actors", log=log)
    assert RunLog(log).header.level == "samples"
    page = page_of(log, tmp_path)
    assert page.headline == "Exact match in frame 0, at row 5, column 4"
    assert re.search(r"1\. frame 0, row 5, column 4\s+1\.0000", page.text)
    for frame in range(3):
        assert f"{frame}row 5, column {4 + frame}1.0000" in page.text
    for text in (summary(result), page.text):
        assert "the video ended, after 3 frames" in text
        assert "time-limit" not in text
    early = simulate(result.scenario.replace({"halt.max_time": 40}))
    assert "halt.max_time, having begun 2 of the video's 3 frames" in summary(early)


def test_only_what_was_judged_is_called_a_match_or_chance(tmp_path):
    text, log = tmp_path / "text.txt", tmp_path / "run.jsonl"
    text.write_text("a quick brown fix, and then a quack drown fix, said the lazy dog")
    options = ["--seed", 1, "--engine", "actors", "--log", log]
    printed = run_command("search", "a quick brown fox", text, *options).stdout
    assert RunLog(log).header.level == "samples"
    for words in (printed, words_of(log, tmp_path).text):
        assert re.search("Best match.*character 0 .*may be chance.*character 28 ", words, re.DOTALL)
    log.write_bytes(log.read_bytes().partition(b'{"event":"match"')[0])
    words = words_of(log, tmp_path).text
    assert "Best so far, not yet judged" in words
    assert "than chance" not in words + run_command("replay", log).stdout
