"""What the terminal and the report say of the swarm's own answer."""

import pytest
from click.testing import CliRunner

from sds_actors import Scenario, replay, report, simulate, truth
from sds_actors.cli.run_commands import run

LESSER = "seed = 1\nagents = 300\nhalt.hold = 10\n[problem]\nsize = 5\nscores = [0.98, 0.99]\n"


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        (
            ["start.active=180"],
            "mapping 0, is not the best: a scan of the whole space finds mapping 1",
        ),
        (["start.active=180", "start.mapping=1"], "mapping 1, is the best"),
        (["problem.scores=[]", "halt.max_time=5"], "There is nothing to find"),
        (
            ["problem.size=1000000000", "halt.max_time=5"],
            "A scan of the whole space finds mapping 1",
        ),
    ],
)
def test_run_checks_the_winner_against_a_scan(settings, said, tmp_path):
    (tmp_path / "run.toml").write_text(LESSER)
    changes = [part for each in settings for part in ("--set", each)]
    assert said in CliRunner().invoke(run, [str(tmp_path / "run.toml"), *changes]).output


def test_a_costly_scan_is_not_made():
    problem = {"hypotheses": range(10**9), "tests": [lambda number: number == 7]}
    assert truth.check(simulate(Scenario(agents=5, problem=problem, halt={"max_time": 2}))) is None


def test_the_log_and_the_report_name_the_winner_and_not_the_best_score(tmp_path):
    problem = {"size": 5, "scores": [0.98, 0.99]}
    scenario = Scenario(
        seed=1, agents=300, problem=problem, start={"active": 180}, halt={"hold": 10}
    )
    result = simulate(scenario, log=tmp_path / "run.jsonl", log_level="samples")
    assert (replay(tmp_path / "run.jsonl").winner, result.best.mapping) == (result.winner, 1)
    report(result, tmp_path / "run.html")
    assert "<h1>Converged on mapping 0, which is not the best<" in (
        tmp_path / "run.html"
    ).read_text("utf-8")
