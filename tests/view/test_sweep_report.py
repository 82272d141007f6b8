"""A sweep's curves, heat maps and page."""

import io
import shutil

import numpy as np
import pytest

from sds_actors import InputError, Scenario, Study, figures, load_sweep, sweep
from sds_actors.view.charts.cells import spoken
from tests.study.support import asking, quick
from tests.study.test_tables import VERSION_2
from tests.view.test_run_report import HOSTILE, SPELT, drawn, page_of


def test_curves_have_the_summary_s_values_and_intervals(swept):
    made = figures(swept, where={"problem.scores": "[0.95]"})
    cells = swept.summary.filter(swept.summary["problem.scores"] == "[0.95]").sort("network.loss")
    axes = made["plateau"].axes[0]
    measured, predicted, *_ = (line.get_xydata().tolist() for line in axes.lines)
    assert measured == cells.select("network.loss", "plateau").to_numpy().tolist()
    assert predicted == cells.select("network.loss", "predicted_plateau").to_numpy().tolist()
    bars = [tuple(bar[:, 1]) for bar in axes.collections[0].get_segments()]
    assert bars == cells.select("plateau_low", "plateau_high").rows()
    assert "plateau_map" not in made


def test_the_map_marks_the_predicted_boundary_and_the_censored_cell(swept):
    made = figures(swept.folder)
    marks, axes = drawn(made["median_time_map"]), made["median_time_map"].axes[0]
    times = axes.collections[0].get_array()
    assert np.argwhere(times.mask).tolist() == [[0, 1]]
    assert times[1, 0] == swept.summary["median_time"][-1]
    (hatched,) = marks["censored: above the time limit"].get_paths()
    assert hatched.get_extents().bounds == (0.5, -0.5, 1, 1)
    edges = [each.tolist() for each in marks["predicted limit of a cluster"].get_segments()]
    assert edges == [[[0.5, -0.5], [0.5, 0.5]], [[0.5, 0.5], [1.5, 0.5]]]
    assert ">60" in [text.get_text() for text in axes.texts]
    assert "censored: above the time limit" in drawn(made["median_time"])


def test_unknown_settings_and_values_are_named(swept):
    with pytest.raises(InputError, match=r"varies network\.loss, problem\.scores"):
        figures(swept, x="loss")
    with pytest.raises(InputError, match=r"takes \[0\.6, 0\.0\]"):
        figures(swept, where={"network.loss": 0.3})


def small(folder, grid):
    problem = {"space": "a short text in which there is nothing to find", "target": "xyz"}
    base = Scenario(seed=1, agents=10, problem=problem, halt={"max_time": 2})
    return sweep(Study(base, grid, 1), folder / "swept", engine="actors", workers=1)


def test_a_sweep_with_no_grid_in_which_nothing_converges_has_a_page(tmp_path):
    text = page_of(small(tmp_path, {}), tmp_path).text
    assert "0 converged" in text
    assert "censored" in text.partition("Median time")[2]


def test_grid_values_stay_text_and_further_settings_make_panels(tmp_path):
    grid = {
        "problem.target": [HOSTILE, "_x"],
        "agents": [5, 9, 200],
        "protocol.folded": [True, False],
    }
    made = figures(small(tmp_path, grid))
    figure = made["converged"]
    figure.savefig(io.BytesIO(), format="svg")
    assert list(drawn(figure)) == [SPELT.replace("$", "\\$"), " _x"]
    assert [axes.get_title()[-5:] for axes in figure.axes] == [" true", "false"]
    assert (figure.axes[0].get_xlabel(), figure.axes[0].get_xscale()) == ("number of agents", "log")


def test_tables_are_spoken_shortly():
    assert spoken('{ kind = "ring", degree = 4 }') == "ring, degree 4"


def test_a_page_shows_every_answer(tmp_path):
    swept = load_sweep(shutil.copytree(VERSION_2, tmp_path / "sweep"))
    text = page_of(swept, tmp_path).text
    assert all(sentence in text for sentence in swept.comparisons["sentence"])
    assert text.count("converged crosses 0.5 at network.loss") == 2
    assert "2 of 2 cells reached the precision" in text


def test_answers_are_drawn_from_their_tables(tmp_path):
    swept = load_sweep(shutil.copytree(VERSION_2, tmp_path / "sweep"))
    made = figures(swept)
    assert list(made["boundary"].axes[0].lines[0].get_ydata()) == list(swept.boundary["value"])
    curve = swept.curves.filter(case="more").select("time", "activation")
    assert drawn(made["curves"])["more"].get_xydata().tolist() == curve.to_numpy().tolist()
    assert list(made["converged"].axes[0].lines[0].get_ydata()) == list(swept.cells["converged"])


def test_a_boundary_alone_and_a_measure_of_ones_own_have_figures(tmp_path):
    asked = {"setting": "network.loss", "between": [0, 0.01]}
    assert list(figures(quick(asking(boundary=asked), tmp_path / "alone"))) == ["searches"]
    grid, measures = {"agents": [9, 20], "network.loss": [0, 1]}, {"gain": lambda each: -each.time}
    made = figures(quick(asking(grid, 2, measures=measures), tmp_path / "own"))
    assert made["gain"].axes[0].get_ylim()[0] < -10
    assert made["gain_map"].axes[0].collections[0].norm.vmin < -10


def test_the_share_converged_rises_with_each_run_to_the_summary_s(swept):
    chosen = {"problem.scores": "[0.95]", "network.loss": 0.0}
    curve = drawn(figures(swept, where={"problem.scores": "[0.95]"})["converged_by"])["0"]
    done = swept.runs.filter(**chosen, reason="converged")["time"]
    assert curve.get_ydata().tolist() == [(done <= time).sum() / 6 for time in curve.get_xdata()]
    assert curve.get_ydata()[-1] == swept.summary.filter(**chosen)["converged"].item() > 0


def test_a_page_has_no_chart_that_repeats_another(tmp_path):
    base = Scenario(seed=1, agents=40, problem={"size": 20, "scores": [0.95]})
    swept = quick(
        Study(base, {"agents": [40, 50], "network.loss": [0, 0.1]}, 2), tmp_path / "swept"
    )
    page, made = page_of(swept, tmp_path), figures(swept)
    assert "within half a point of the share of runs that converged" in page.text  # all are right
    repeats = page.text.count("within half a point")
    assert len(page.addresses) - 1 == sum(not name.endswith("_map") for name in made) - repeats


def test_figures_are_fit_for_a_paper(tmp_path):
    grid = {
        "network.loss": [0, 0.5],
        "problem.target": ["a rather long phrase that the swarm is to find", "two"],
    }
    measures = {"a_measure_whose_name_is_far_too_long_for_any_axis": lambda each: each.time}
    base = Scenario(agents=10, problem={"space": "W" * 60, "target": "W"}, halt={"max_time": 2})
    made = figures(quick(Study(base, grid, 1, measures=measures), tmp_path / "swept"), width=3.3)
    for name in ("converged", "converged_by", "median_time_map", *measures):
        made[name].savefig(pdf := io.BytesIO(), format="pdf")
        assert (b"/FontFile2" in pdf.getvalue(), b"/Type3" in pdf.getvalue()) == (True, False)
        drawn_on, sheet = made[name].get_tightbbox(), made[name].bbox_inches.padded(0.01)
        assert all(sheet.contains(*corner) for corner in drawn_on.corners()), name
    assert made["converged"].axes[0].get_xlabel() == "chance that a message is lost"
