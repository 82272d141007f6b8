"""Users' hypotheses show by their names, and points as points."""

import numpy as np
import pytest

from sds_actors import InputError, Scenario, figures
from sds_actors.view.terminal.run_summary import summary
from tests.replay.runs import write_log
from tests.view.test_run_report import HOSTILE, SPELT, drawn, page_of, words_of


def menu():
    good = {"Soup": 0.0, "Curry": 0.8, HOSTILE: 0.9}
    problem = {"hypotheses": list(good), "test": lambda dish, chance: chance < good[dish]}
    return Scenario(seed=1, agents=12, problem=problem, halt={"rule": "time", "max_time": 40})


def box(axes):
    problem = {"bounds": [(0, 4)] * axes, "test": lambda at, _: bool(abs(at[0] - 1) < 0.1)}
    return Scenario(seed=1, agents=60, problem=problem, halt={"rule": "time", "max_time": 20})


def test_hypotheses_go_by_their_names(tmp_path):
    result, log = write_log(tmp_path, menu())
    assert f"  {SPELT}: " in summary(result)
    assert "mapping" not in summary(result)
    assert {SPELT.replace("$", "\\$"), "Curry"} == set(drawn(figures(log)["clusters"]))
    assert f"agents held {SPELT}." in page_of(log, tmp_path).text


@pytest.mark.parametrize("axes", [2, 3])
def test_the_swarm_s_points_are_drawn(tmp_path, axes):
    result, log = write_log(tmp_path, box(axes))
    held = np.array(sorted(result.agents.filter("active")["point"].to_list()))
    for source in (result, log):
        marks = drawn(figures(source)["points"])["active at the halt"]
        shown = marks.get_offsets() if axes == 2 else 4 * np.array(marks.get_segments())[:, ::2, 1]
        assert np.array(sorted(shown.tolist())) == pytest.approx(held)
    for words in (summary(result), page_of(log, tmp_path).text):
        assert f"({result.winner.point[0]:.5g}, " in words


def test_a_box_s_axes_go_by_their_names(tmp_path):
    result, log = write_log(tmp_path, box(2).replace({"problem.names": ["slope", HOSTILE]}))
    slope, other = result.winner.point
    answer = f"(slope = {slope:.5g}, {SPELT} = {other:.5g})"
    assert answer in summary(result)
    assert answer in words_of(log, tmp_path).headline
    assert figures(log)["points"].axes[0].get_xlabel() == "slope"
    for scenario in (box(3), menu()):
        with pytest.raises(InputError, match=r"problem\.names"):
            scenario.replace({"problem.names": ["a", "b"]})
