"""One deadline and one line: judging a run, the pilot, and what a folder keeps."""

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

from sds_actors import InputError, Scenario, Study, load_sweep, merge, simulate
from sds_actors.cli import commands
from sds_actors.result import Shares, Trace
from sds_actors.study.terms import Course
from sds_actors.truth import Truth
from sds_actors.view.terminal.sweep_summary import summary_table
from tests.study.support import Here, quick, tables, write_study

BASE = Scenario(seed=1, agents=30, problem={"size": 30, "scores": [0.9]})
CRASH = [{"start": 150, "end": 160, "share": 0.5}]


def compiled(study, folder, **options):
    return quick(study, folder, engine="compiled", **options)


def course(*shares, events=(0,), changes=(), best=(0,)):
    """From each mapping's share at the times 0, 1, 2 and so on. Ten messages go in each unit."""
    table, time = np.array(shares, float).T, np.arange(len(shares[0]), dtype=float)
    samples, mappings = np.nonzero(table)
    seen = Shares(time[samples], mappings, table[samples, mappings])
    trace = Trace(time, table.sum(1), table.max(1), 10 * np.arange(len(time)), seen)
    truths = [None if each is None else Truth(1, np.array([each])) for each in best]
    return Course.of(trace, events, changes, truths)


def test_a_wait_ends_between_two_samples_and_the_end_is_the_last_fifth():
    judged = course([0, 0.2, 0.6, *[0.6] * 5, 0.9, 0.8, 0.7]).judged(0.5)
    assert judged == (True, 0.8, 0.2, True, 1.75, None, pytest.approx(17.5, abs=0.5), None)


def test_the_best_must_stand_clear_of_a_rival():
    assert course([0.5, 0.5, *[0.6] * 9], [0.4, 0.4, *[0.4] * 9]).judged(0.3).converged_at == 2


def test_a_run_that_loses_the_line_is_still_waiting():
    judged = course([0, *[0.8] * 5, *[0.3] * 5]).judged(0.5)
    assert judged == (True, 0.3, pytest.approx(-0.333333), False, None, 10, None, 100)


def test_a_run_that_holds_the_line_but_is_overtaken_has_not_converged():
    judged = course([0.4] * 11, [0.1] * 6 + [0.5] * 5).judged(0.3)
    assert (judged.right, judged.converged, judged.earliest_convergence) == (False, False, 10)


def test_each_event_adds_the_time_to_regain_the_line():
    shares = [0, 0.5, 0.5, 0, 0, 0, 0.5, 0.5, 0.5, 0.5, 0.5]
    assert course(shares, events=(0, 3, 5, 8)).judged(0.5).converged_at == pytest.approx(1 + 3)
    assert course(shares, events=(4,)).judged(0.5).converged_at == pytest.approx(2)


def test_after_a_change_the_old_best_is_a_rival():
    old, new = [0.8] * 6 + [0] * 5, [0] * 6 + [0.8] * 5
    moved = course(old, new, events=(0, 3), changes=(3,), best=(0, 1))
    assert moved.best.tolist() == [0.8] * 3 + [0] * 3 + [0.8] * 5
    assert moved.judged(0.4).converged_at == pytest.approx(2.75)


def test_among_equal_options_the_largest_cluster_stands_for_the_best():
    equal = course([0.4, 0.1, 0.1], [0.3, 0.7, 0.8], best=(None,))
    assert (equal.best.tolist(), equal.rival.tolist()) == ([0.4, 0.7, 0.8], [0.3, 0.1, 0.1])
    assert (equal.judged(0.7).right, equal.judged(0.7).converged) == (None, True)


def test_the_tables_name_the_terms_and_a_row_repeats(tmp_path):
    measures = {"wait": lambda result: result.converged_at, "held": lambda result: result.level}
    study = Study(BASE, {"network.loss": [0, 0.3]}, 6, measures=measures)
    result = compiled(study, tmp_path)
    assert result.deadline in (100, 150)
    assert result.line == pytest.approx(0.8 * result.summary["level"].min(), abs=0.06)
    for frame in (result.runs, result.summary, load_sweep(tmp_path).summary):
        assert set(frame.select("deadline", "line").rows()) == {(result.deadline, result.line)}
    assert f"best leads at {result.deadline:g}" in summary_table(result)
    assert f"time to {result.line:.0%}" in summary_table(result)
    runs = result.runs
    assert runs.select("wait", "held").rows() == runs.select("converged_at", "level").rows()
    rows = runs.filter(pl.col("network.loss") == 0).to_dicts()
    again = [simulate(study.scenario(row), engine="compiled") for row in rows]
    assert [each.fingerprint for each in again] == [row["fingerprint"] for row in rows]
    curve = result.curves.filter(pl.col("network.loss") == 0)[:100]
    mean = np.mean([each.trace.share(0)[:100] for each in again], axis=0)
    assert curve["best"].to_list() == pytest.approx(mean, abs=1e-5)
    assert ((curve["best_low"] <= curve["best"]) & (curve["best"] < curve["best_high"])).all()


def test_an_extended_folder_keeps_its_terms_and_equals_a_new_one_that_states_them(tmp_path):
    first = compiled(Study(BASE, {"network.loss": [0]}, 3), tmp_path / "grown")
    grid, executor = {"network.loss": [0, 0.4]}, Here()
    compiled(Study(BASE, grid, 3), tmp_path / "grown", executor=executor)
    assert sum(len(job.replicates) for job in executor.jobs) == 3
    compiled(Study(BASE, grid, 3, **first.terms._asdict()), tmp_path / "stated")
    compiled(tmp_path / "grown", tmp_path / "copied")
    assert tables(tmp_path / "grown") == tables(tmp_path / "stated") == tables(tmp_path / "copied")
    for study, words in [
        (Study(BASE, grid, 3, line=0.2), f"its line is {first.line}"),
        (Study(BASE, {"network.crashes": [[], CRASH]}, 3), "a new cell has an event at 160"),
        (Study.load(tmp_path / "grown", {"sweep.grid.start.time": [100]}), "an event at 100"),
        (Study(BASE.replace({"halt.rule": "cluster"}), grid, 3), "deadline and line judge"),
    ]:
        with pytest.raises(InputError, match=words):
            compiled(study, tmp_path / "grown")


def test_every_part_makes_the_same_pilot_with_no_more_runs_than_the_study(tmp_path):
    study, seen = Study(BASE, {"network.loss": [0, 0.3]}, 3), []
    compiled(study, tmp_path / "whole", on_pilot=lambda *counts: seen.append(counts))
    assert (seen[0], seen[-1]) == ((0, 6), (6, 6))
    parts = [compiled(study, tmp_path / str(part), shard=(part, 2)).folder for part in (1, 2)]
    merge(parts, tmp_path / "merged")
    assert tables(tmp_path / "merged") == tables(tmp_path / "whole")


def test_a_large_study_pilots_a_sample_and_takes_the_events_of_every_cell(tmp_path):
    def stop(done, planned):
        raise KeyboardInterrupt

    times, seen = [1, 900, *np.linspace(2, 3, 1100)], []
    with pytest.raises(KeyboardInterrupt):
        compiled(
            Study(BASE.replace({"start.active": 2}), {"start.time": times}, 1),
            tmp_path,
            on_progress=stop,
            on_pilot=lambda done, planned: seen.append(planned),
        )
    assert max(seen) <= 100
    assert load_sweep(tmp_path).deadline == 1000


def test_a_boundary_has_the_lowest_line_and_the_events_of_both_ends(tmp_path):
    asked = {"setting": "start.time", "between": [1, 200], "within": 100}
    result = compiled(Study(BASE.replace({"start.active": 2}), boundary=asked), tmp_path)
    assert result.terms == (300, 0.1)
    assert "The share of runs that hold 10% at 300 does not cross" in summary_table(result)


def test_a_stated_limit_bounds_the_deadline_and_an_unsettled_pilot_says_why(tmp_path):
    result = compiled(Study(BASE.replace({"halt.max_time": 8}), replicates=12), tmp_path)
    assert result.deadline == 8
    printed = summary_table(result)
    assert (
        "No run of the pilot settled, so its deadline and line may not suit. There was" in printed
    )
    assert "The best's share is still rising at 8." in printed


@pytest.mark.parametrize(
    ("changes", "stated", "advice", "followed"),
    [
        ({}, {"deadline": 30}, "Raise sweep.deadline.", {"deadline": 300}),
        (
            {"problem.scores": [0.9] * 30, "halt.max_time": 300},
            {},
            "set sweep.line.",
            {"line": 0.1},
        ),
    ],
)
def test_the_pilots_advice_works_in_a_study(tmp_path, changes, stated, advice, followed):
    base = BASE.replace(changes)
    assert advice in compiled(Study(base, replicates=3, **stated), tmp_path / "a").pilot_note
    assert compiled(Study(base, replicates=3, **followed), tmp_path / "b").pilot_note is None


def test_waits_count_from_a_stated_start(tmp_path):
    result = compiled(Study(BASE.replace({"halt.after": 60}), replicates=3), tmp_path)
    assert (result.deadline, result.summary["median_time"].item()) == (160, 0)


def test_a_cell_whose_runs_all_fail_is_counted_and_not_compared(tmp_path):
    def problem(test):
        return {"hypotheses": range(9), "tests": [test]}

    grid = {"problem": [problem(lambda number: number == 7), problem(lambda number: 1 / 0)]}
    scenario = BASE.replace({"agents": 5, "halt.max_time": 5})
    result = quick(Study(scenario, grid, 2, compare="problem"), tmp_path, engine="python")
    assert (result.summary["errors"].to_list(), len(result.comparisons)) == ([0, 2], 0)
    assert "Every run failed with problem" in summary_table(result)


def test_the_terms_of_a_pilot_that_failed_are_not_kept(tmp_path):
    def study(test):
        problem = {"hypotheses": range(9), "tests": [test]}
        return Study(Scenario(seed=1, agents=8, problem=problem), replicates=1)

    assert "pilot failed" in summary_table(quick(study(lambda number: 1 / 0), tmp_path))
    assert quick(study(lambda number: number == 7), tmp_path).terms == (100, 0.8)


def test_theory_predicts_the_wait_for_the_same_line(tmp_path):
    def predicted(file):
        return CliRunner().invoke(commands, ["predict", str(file)]).output

    text = "seed = 1\nagents = 100\nproblem.size = 500\n[sweep]\nreplicates = 150\n"
    assert "unless sweep.line states it" in predicted(write_study(tmp_path, text))
    file = write_study(tmp_path, f"{text}line = 0.3\ndeadline = 100")
    (cell,) = compiled(file, tmp_path / "out").summary.to_dicts()
    assert cell["median_time_low"] < cell["predicted_time"] < cell["median_time_high"]
    assert cell["predicted_converged"] == pytest.approx(cell["converged"], abs=0.02)
    heading, row = predicted(file).splitlines()[:2]
    assert ("time to 30%" in heading, row.split()[1]) == (True, f"{cell['predicted_time']:.3g}")


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ("sweep.line = 60", "For 60%, write 0.6"),
        ("sweep.line = 0", "a share above 0"),
        ("sweep.deadline = -1", "a time above 0"),
        ('sweep.line = 0.5\nhalt.rule = "equilibrium"', "the study states halt.rule"),
        ("sweep.deadline = 50\nhalt.threshold = 0.5", "the study states halt.threshold"),
        ("sweep.deadline = 50\nverify = true", "the study has verification"),
        ('sweep.line = 0.5\nsweep.grid."halt.max_time" = [5, 9]', "varies halt.max_time"),
        ("sweep.deadline = 50\nhalt.max_time = 20", "halt.max_time is 20"),
        ("sweep.deadline = 50\nhalt.after = 50", "halt.after is 50"),
    ],
)
def test_terms_that_cannot_hold_are_refused(tmp_path, lines, words):
    with pytest.raises(InputError, match=r"study\.toml: ") as refusal:
        quick(write_study(tmp_path, f"problem.size = 9\n{lines}"), tmp_path / "out")
    assert words in str(refusal.value)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(("variants", "has_terms"), [(["quorum"], 0), (["quorum", "none"], 1)])
def test_swarms_that_all_decide_keep_their_own_finish(tmp_path, variants, has_terms):
    study = Study(
        BASE.replace({"halt.max_time": 3}), {"protocol.variant": variants}, 1, plateau=False
    )
    assert bool(quick(study, tmp_path, engine="python").terms) == has_terms


@pytest.mark.parametrize("plateau", [True, False])
def test_the_predicted_activation_is_printed_only_beside_the_measured_one(tmp_path, plateau):
    study = Study(BASE, replicates=2, deadline=100, line=0.5, plateau=plateau)
    assert ("theory" in summary_table(quick(study, tmp_path))) == plateau
