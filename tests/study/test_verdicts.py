"""Studies that state a halting rule: what their times mean, and what their sentences must add."""

import pytest

from sds_actors import InputError, Scenario, Study, simulate
from sds_actors.truth import check, is_right
from sds_actors.view.terminal.run_summary import summary
from sds_actors.view.terminal.sweep_summary import summary_table
from tests.study.support import quick, small, write_study


def swept(folder, grid, replicates, compare=None, **settings):
    settings.setdefault("halt", {"rule": "equilibrium"})
    study = Study(Scenario(seed=1, **settings), grid, replicates, compare=compare)
    result = quick(study, folder, engine="compiled")
    assert (result.summary["right"] <= result.summary["converged"]).all()
    return result


def times_compared(result):
    return result.comparisons.filter(measure="median_time").to_dicts()


def test_loss_slows_a_swarm_and_the_comparison_gives_the_levels(tmp_path):
    problem = {"size": 20, "scores": [0.95], "background": 0.7}
    grid = {"network.loss": [0.0, 0.2, 0.4]}
    result = swept(tmp_path, grid, 200, "network.loss", agents=100, problem=problem)
    assert result.summary["median_time"].to_list() == pytest.approx([22, 31, 41], rel=0.15)
    first, *others = result.summary["level"]
    for row, level in zip(times_compared(result), others, strict=True):
        assert row["verdict"] == "higher"
        assert f"a level of {level:.0%} against {first:.0%}" in row["sentence"]
    assert "A lower level is reached sooner." in summary_table(result)


def test_a_ring_is_four_times_as_slow(tmp_path):
    grid = {"network.topology": ["complete", {"kind": "ring", "degree": 4}]}
    result = swept(tmp_path, grid, 150, agents=200, problem={"size": 1000, "scores": [0.9]})
    assert result.summary["median_time"].to_list() == pytest.approx([18, 70], rel=0.15)


def test_after_a_change_the_new_best_wins_and_discovery_starts_again(tmp_path):
    changes = [{"time": 100, "scores": [0.6, 0.9]}]
    problem = {"size": 20, "scores": [0.9, 0.6], "changes": changes}
    result = swept(tmp_path, {}, 30, agents=200, problem=problem)
    (cell,) = result.summary.to_dicts()
    assert (cell["right"], cell["median_time"]) == (1, pytest.approx(116, abs=3))
    assert 0 < result.runs["discovery"].max() < 16


def test_a_steady_minority_has_converged(tmp_path):
    problem, protocol = (
        {"size": 2, "scores": [0.9], "background": 0.5},
        {"relate": "context-sensitive"},
    )
    result = swept(tmp_path, {}, 40, agents=50, problem=problem, protocol=protocol)
    assert result.summary.select("converged", "settled", "right").row(0) == (1, 1, 1)
    assert result.summary["level"].item() == pytest.approx(0.38, abs=0.03)


def test_a_comparison_of_times_says_if_one_cell_is_right_less_often(tmp_path):
    problem, start = {"size": 10**9, "scores": [1, 0.95]}, {"active": 15}
    result = swept(
        tmp_path,
        {"start.mapping": [0, 1]},
        8,
        "start.mapping",
        agents=20,
        problem=problem,
        start=start,
    )
    assert "But it is right in 0% of runs against 100%" in times_compared(result)[0]["sentence"]


def test_a_run_that_was_cut_off_may_have_been_at_its_level(tmp_path):
    """The cluster is there by about 20, but the rule cannot be sure of that by 40."""
    grid = {"halt.max_time": [40, 1000]}
    result = swept(tmp_path, grid, 20, "halt.max_time", agents=100, problem={"size": 200})
    cut, whole = result.summary.to_dicts()
    assert (cut["converged"], cut["right"], cut["median_time"]) == (0, 0, None)
    for name in ("median_time", "messages_per_decision"):
        assert whole[name] / 2 < cut[f"{name}_low"] <= whole[name]
    assert set(result.comparisons["verdict"]) == {"unclear"}


def test_a_threshold_is_one_finish_line_for_all(tmp_path):
    settings = {"agents": 100, "problem": {"size": 100}, "halt": {"threshold": 0.3}}
    result = swept(tmp_path, {"network.loss": [0, 0.2]}, 8, "network.loss", **settings)
    assert result.summary["level"].to_list() == [0.3, 0.3]
    assert result.summary["plateau"].to_list() == pytest.approx([0.747, 0.605], abs=0.03)
    assert (result.runs["time"] - result.runs["converged_at"]).to_list() == [10] * 16
    assert result.summary["level_low"].to_list() == [0.3, 0.3]
    assert "level" not in result.comparisons["measure"]


@pytest.mark.parametrize(
    ("problem", "halt", "right"),
    [
        ({"size": 9}, {"max_time": 20, "rule": "equilibrium"}, False),
        ({"size": 9}, {"max_time": 20, "rule": "time"}, True),
        ({"size": 2, "scores": [0.9, 0.9]}, {"threshold": 0.6}, None),
        ({"size": 9, "scores": [0.1], "background": 0.1}, {"max_time": 20, "hold": 5}, None),
    ],
)
def test_right_means_the_same_in_a_sweep_and_a_single_run(tmp_path, problem, halt, right):
    study = Study(Scenario(seed=1, agents=30, problem=problem, halt=halt), {}, 1)
    row = quick(study, tmp_path).runs.row(0, named=True)
    result = simulate(study.scenario(row))
    assert (row["right"], is_right(result), check(result).is_right) == (right,) * 3


def test_runs_that_miss_the_match_are_left_out_of_the_plateau(tmp_path):
    study = small({}, 30, True, agents=200, problem__size=8000, halt={"max_time": 200})
    result = quick(study, tmp_path, engine="compiled")
    (cell,) = result.summary.to_dicts()
    assert 0.3 < cell["settled"] < 0.9
    assert cell["plateau"] == pytest.approx(0.745, abs=0.01)


def test_a_study_can_leave_out_the_plateau(tmp_path):
    file = write_study(tmp_path)
    runs = quick(file, tmp_path / "out").runs
    assert runs["settled"].count() == runs["plateau"].count() == 0
    with pytest.raises(InputError, match=r"sweep\.plateau is false"):
        quick(Study.load(file, {"sweep.plateau": True}), tmp_path / "out")


def test_times_that_wait_for_a_scheduled_event_say_so(tmp_path):
    scenario = Scenario(seed=1, agents=20, problem={"size": 10}, halt={"threshold": 0.3})
    grid = {"network.cuts": [[], [{"start": 0, "end": 40, "links": [[0, 1]]}]]}
    study = Study(scenario, grid, 2, compare="network.cuts", plateau=False)
    result = quick(study, tmp_path / "apart", engine="python")
    assert "from time 40 against 0" in times_compared(result)[0]["sentence"]
    assert "from time 0 to 40" in summary_table(result)
    runs = [simulate(study.scenario(row)) for row in result.runs[1:3].to_dicts()]
    assert ["from time 40" in summary(run) for run in runs] == [False, True]

    study = Study(scenario.replace({"halt.after": 0}), grid, 2, compare="network.cuts")
    assert "halt.after" not in summary_table(quick(study, tmp_path / "level", engine="python"))
