"""A sweep's curves, heat maps and page."""

import io
import re
import shutil

import numpy as np
import pytest

from sds_actors import InputError, Scenario, Study, figures, load_sweep, sweep
from sds_actors.view.charts import sweep_charts
from sds_actors.view.pages import page as pages
from tests.study.support import asking, quick
from tests.study.test_tables import VERSION_2
from tests.view.test_run_report import HOSTILE, SPELT, drawn, page_of


@pytest.fixture(scope="module")
def settling(tmp_path_factory):
    """Each cell is timed to its own level, which loss lowers."""
    problem, halt = {"size": 20, "scores": [0.9]}, {"rule": "equilibrium"}
    base = Scenario(seed=1, agents=40, problem=problem, halt=halt)
    study = Study(base, {"network.loss": [0.0, 0.5]}, 20, compare="network.loss")
    return quick(study, tmp_path_factory.mktemp("view") / "settling", engine="compiled")


@pytest.fixture
def words_only(monkeypatch):
    """Pages whose images are blank, since saving figures is the slow part."""
    monkeypatch.setattr(pages, "address", lambda figure: "data:,")


def marks(axes, name):
    """The points of each line of special marks."""
    lines = (line.get_xydata() for line in axes.lines if line.get_gid() == name)
    return [points[np.isfinite(points).all(axis=1)].tolist() for points in lines]


def test_estimates_have_the_summary_s_values_and_theory_is_not_joined_up(swept):
    made = figures(swept, y="plateau", where={"problem.scores": "[0.95]"})
    cells = swept.summary.filter(swept.summary["problem.scores"] == "[0.95]").sort("network.loss")
    (axes,) = made.pop("plateau").axes
    assert made == {}
    measured, theory = axes.lines[:2]
    assert measured.get_xydata() == pytest.approx(cells["network.loss", "plateau"].to_numpy())
    assert theory.get_ydata().tolist() == cells["predicted_plateau"].to_list()
    assert theory.get_linestyle() == "None"
    bars = [tuple(bar[:, 1]) for bar in axes.collections[0].get_segments() if len(bar)]
    assert bars == cells.select("plateau_low", "plateau_high").drop_nulls().rows()


@pytest.mark.parametrize("name", ["median_time", "messages_per_decision"])
def test_a_censored_cell_is_drawn_at_the_least_that_it_can_be(swept, name):
    made = figures(swept, y=name)
    least = swept.summary.filter(**{"network.loss": 0.6, "problem.scores": "[0.7]"})[f"{name}_low"]
    least = least.item()
    axes = made[name].axes[0]
    ((arrow,),) = marks(axes, "censored: at least this")
    assert arrow == pytest.approx([0.6, least], abs=0.01)
    assert axes.get_ylim()[1] > least
    assert "interval with no upper end" in drawn(made[name])
    (shaded,) = drawn(made[f"{name}_map"])["censored"].get_paths()
    assert shaded.get_extents().bounds == (0.5, -0.5, 1, 1)


def test_the_map_has_the_values_and_the_predicted_limit(swept):
    figure = figures(swept.folder, y="median_time")["median_time_map"]
    times = figure.axes[0].collections[0].get_array()
    assert times[1, 0] == swept.summary["median_time"][-1]
    limit = drawn(figure)["theory: the limit of a cluster"]
    edges = [each.tolist() for each in limit.get_segments()]
    assert edges == [[[0.5, -0.5], [0.5, 0.5]], [[0.5, 0.5], [1.5, 0.5]]]
    assert f">{swept.summary['median_time_low'][0]:.0f}" in [
        text.get_text() for text in figure.axes[0].texts
    ]


def test_a_cell_with_no_value_is_counted(swept):
    missing = swept.summary["plateau"].null_count()
    legend = drawn(figures(swept, y="plateau")["plateau"])
    assert missing
    assert any(name.startswith(f"not drawn: {missing} cell") for name in legend)


def test_speed_against_accuracy_is_one_call(swept):
    ((name, figure),) = figures(swept, x="median_time", y="right", hue="problem.scores").items()
    (axes,) = figure.axes
    cells = swept.summary.filter(**{"problem.scores": "[0.95]"}).sort("network.loss")
    joined = [line.get_xydata().tolist() for line in axes.lines if line.get_linestyle() == "-"]
    assert cells["median_time", "right"].to_numpy().tolist() in joined
    censored = swept.summary["median_time_low", "right"].row(0)
    assert [list(censored)] in marks(axes, "censored: at least this")
    assert name == "right"
    assert swept.measure("median_time").unit in " ".join(axes.get_xlabel().split())


def test_panels_share_their_axes_also_when_drawn_apart(swept):
    figure = figures(swept, y="median_time", panels="problem.scores")["median_time"]
    assert [axes.get_title()[-6:].strip() for axes in figure.axes] == ["[0.7]", "[0.95]"]
    plot = sweep_charts.sweep_plots(sweep_charts.Cells(swept, panels="problem.scores"))
    apart = [plot["median_time"].draw([panel], 4).axes[0] for panel in plot["median_time"].panels]
    assert len({(axes.get_xlim(), axes.get_ylim()) for axes in (*figure.axes, *apart)}) == 1


def test_no_time_is_given_without_its_level(settling, swept, tmp_path, words_only):
    levels = settling.summary["level"].to_list()
    assert levels[0] > levels[1] + 0.05
    percentages = [f"{level:.0%}" for level in levels]
    made = figures(settling)
    for name in ("median_time", "messages_per_decision"):
        assert made[name].axes[1].lines[0].get_ydata().tolist() == levels
    beside = made["converged_by"].axes[0].get_legend().get_texts()
    assert [text.get_text() for text in beside] == percentages
    points = figures(settling, x="median_time", y="right")["right"].axes[0].texts
    assert [text.get_text() for text in points] == percentages
    text = page_of(settling, tmp_path).text
    assert [text.count(f"level {each}") for each in percentages] == [2, 2]  # time and messages
    one_level = figures(swept, y="median_time")["median_time"]
    assert f"level of {swept.summary['level'].max():.0%}" in " ".join(
        one_level.axes[0].get_ylabel().split()
    )


def test_a_page_and_its_charts_name_the_terms(tmp_path, words_only):
    base = Scenario(seed=1, agents=40, problem={"size": 20, "scores": [0.9]})
    grid, terms = {"network.latency": [0.01, 1]}, {"deadline": 12, "line": 0.2}
    study = Study(base, grid, 20, compare="network.latency", **terms)
    result = quick(study, tmp_path / "swept", engine="compiled")
    page = page_of(result, tmp_path)
    assert "has less of the swarm on the best at 12" in page.headline
    for words in ("Every run lasts until 12", "still rising at 12", "protocol.timeout"):
        assert words in page.text
    (axes,) = figures(result, y="median_time")["median_time"].axes
    assert axes.get_ylabel().startswith("median time to 20%\n")


def test_the_headline_is_the_answer(settling, swept, tmp_path, words_only):
    headline = page_of(settling, tmp_path).headline
    assert re.match("Against network.loss = 0.0, network.loss = 0.5 .*a lower level", headline)
    page = page_of(swept, tmp_path)
    assert (
        f"converged is 100% in {(swept.summary['converged'] == 1).sum()} of 4 cells"
        in page.headline
    )
    assert re.search(r"has converged if one mapping held at least \d+% .* for 30 units", page.text)
    for name in set(swept.measures) - {"level"}:
        assert swept.measure(name).meaning in page.text
    asked = {"setting": "network.loss", "between": [0, 1], "within": 0.3}
    found = quick(asking(boundary=asked), tmp_path / "boundary")
    value, *interval = map(float, re.findall(r"0\.\d+", page_of(found, tmp_path).headline))
    assert value == pytest.approx(found.boundary["value"][0], abs=0.01)
    assert tuple(interval) == found.boundary["value_low", "value_high"].row(0)
    assert list(figures(found)) == ["searches"]


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"x": "loss"}, r"x .*network\.loss, problem\.scores .*median_time"),
        ({"y": "network.loss"}, "y .*median_time"),
        ({"hue": "right"}, r"hue .*network\.loss"),
        ({"panels": ["agents"]}, r"panels .*network\.loss"),
        ({"x": "network.loss", "hue": "network.loss"}, "x and hue"),
        ({"where": {"network.loss": 0.3}}, r"where .*\[0\.6, 0\.0\]"),
    ],
)
def test_unknown_settings_and_values_are_named(swept, options, named):
    with pytest.raises(InputError, match=named):
        figures(swept, **options)


def small(folder, grid):
    problem = {"space": "a short text in which there is nothing to find", "target": "xyz"}
    base = Scenario(seed=1, agents=10, problem=problem, halt={"max_time": 2})
    return sweep(Study(base, grid, 1), folder / "swept", engine="actors", workers=1)


def test_a_sweep_with_no_grid_in_which_nothing_converges_has_a_page(tmp_path, words_only):
    page = page_of(small(tmp_path, {}), tmp_path)
    assert page.headline == "Of 1 run, 0 held 10% at 2"
    assert "censored" in page.text.partition("Median time")[2]
    assert "Convergence over time. No run converged." in page.text


def test_grid_values_stay_text_and_every_panel_is_drawn_or_counted(tmp_path, monkeypatch):
    grid = {
        "problem.target": [HOSTILE, "_x"],
        "agents": [5, 9, 200],
        "protocol.folded": [True, False],
    }
    swept = small(tmp_path, grid)
    figure = figures(swept, y="converged")["converged"]
    figure.savefig(io.BytesIO(), format="svg")
    assert list(drawn(figure))[:2] == [SPELT.replace("$", "\\$"), " _x"]
    assert [axes.get_title()[-5:] for axes in figure.axes] == [" true", "false"]
    assert (figure.axes[0].get_xlabel(), figure.axes[0].get_xscale()) == ("number of agents", "log")
    assert len(figures(swept, y="converged", panels=list(grid))["converged"].axes) == 12
    monkeypatch.setattr(sweep_charts, "MOST_PANELS", 2)
    assert "2 of 12" in figures(swept, y="converged", panels=list(grid))["converged"].get_suptitle()


def test_a_page_shows_every_answer(tmp_path, words_only):
    swept = load_sweep(shutil.copytree(VERSION_2, tmp_path / "sweep"))
    text = page_of(swept, tmp_path).text
    assert all(sentence in text for sentence in swept.comparisons["sentence"])
    assert text.count("converged crosses 50% at network.loss =") == 2
    assert "2 of 2 cells reached the precision" in text


def test_answers_are_drawn_from_their_tables(tmp_path):
    swept = load_sweep(shutil.copytree(VERSION_2, tmp_path / "sweep"))
    made = figures(swept)
    assert list(made["boundary"].axes[0].lines[0].get_ydata()) == list(swept.boundary["value"])
    curve = swept.curves.filter(case="more").select("time", "activation")
    assert drawn(made["curves"])["more"].get_xydata().tolist() == curve.to_numpy().tolist()
    assert list(made["converged"].axes[0].lines[0].get_ydata()) == list(swept.cells["converged"])


def test_a_measure_of_ones_own_has_figures(tmp_path):
    grid, measures = {"agents": [9, 20], "network.loss": [0, 1]}, {"gain": lambda each: -each.time}
    made = figures(quick(asking(grid, 2, measures=measures), tmp_path / "own"), y="gain")
    assert made["gain"].axes[0].get_ylim()[0] < -10
    assert made["gain_map"].axes[0].collections[0].norm.vmin < -10


def test_the_share_converged_rises_with_each_run_to_the_summary_s(swept):
    chosen = {"problem.scores": "[0.95]", "network.loss": 0.0}
    curve = drawn(figures(swept, where={"problem.scores": "[0.95]"})["converged_by"])["0"]
    done = swept.runs.filter(**chosen)["converged_at"]
    assert curve.get_ydata().tolist() == [(done <= time).sum() / 6 for time in curve.get_xdata()]
    assert curve.get_ydata()[-1] == swept.summary.filter(**chosen)["converged"].item() > 0


def test_a_chart_that_would_add_nothing_is_left_out_with_a_word(settling, tmp_path, words_only):
    charts, _, words = page_of(settling, tmp_path).text.partition("Left without a chart")
    assert "Share of runs that converged" not in charts
    assert "It is 100% in every cell." in words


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
