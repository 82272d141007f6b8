"""A sweep's curves, heat maps and page.

Drawing is the slow part. So a test asks for the one figure that it looks at, and reads a page whose
charts are not drawn. test_browser.py draws a whole one.
"""

import io
import re
import shutil
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import polars as pl
import pytest

from sds_actors import InputError, Scenario, Study, Variant, figures, load_sweep
from sds_actors.view.charts import sweep_charts
from sds_actors.view.charts.cells import Cells
from sds_actors.view.pages.headline import headline
from tests.study.support import asking, quick
from tests.study.test_tables import VERSION_2
from tests.view.test_run_report import HOSTILE, SPELT, drawn
from tests.view.test_run_report import page_of as whole_page_of


@pytest.fixture(scope="module")
def settling(tmp_path_factory):
    """Each cell is timed to its own level, which loss lowers."""
    problem, halt = {"size": 20, "scores": [0.9]}, {"rule": "equilibrium"}
    base = Scenario(seed=1, agents=40, problem=problem, halt=halt)
    study = Study(base, {"network.loss": [0.0, 0.5]}, 20, compare="network.loss")
    return quick(study, tmp_path_factory.mktemp("view") / "settling", engine="python")


@pytest.fixture(scope="module")
def earlier(tmp_path_factory):
    return load_sweep(shutil.copytree(VERSION_2, tmp_path_factory.mktemp("view") / "earlier"))


@pytest.fixture(scope="module")
def judged(tmp_path_factory):
    """Under terms. A long latency makes the rise ten times as slow."""
    base = Scenario(seed=1, agents=30, problem={"size": 10, "scores": [0.95]})
    grid, terms = {"network.latency": [0.01, 30]}, {"deadline": 100, "line": 0.2}
    study = Study(base, grid, 10, compare="network.latency", plateau=False, **terms)
    return quick(study, tmp_path_factory.mktemp("view") / "judged", engine="python")


def page_of(swept, folder):
    with (
        patch.object(sweep_charts.Plot, "pieces", lambda plot, width: ([plot], None)),
        patch("sds_actors.view.pages.page.address", return_value="data:,"),
    ):
        return whole_page_of(swept, folder)


def figure_of(swept, name, width=8, **options):
    return sweep_charts.sweep_plots(Cells(swept, **options))[name].figure(width)


def curve(figure, name):
    (line,) = (line for line in figure.axes[0].lines if line.get_gid() == name)
    return line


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
    legend = drawn(figure_of(swept, "plateau"))
    assert missing
    assert any(name.startswith(f"not drawn: {missing} cell") for name in legend)


def test_speed_against_accuracy_is_one_call(swept):
    ((name, figure),) = figures(swept, x="median_time", y="right", hue="problem.scores").items()
    (axes,) = figure.axes
    cells = swept.summary.filter(**{"problem.scores": "[0.95]"}).sort("network.loss")
    joined = [line.get_xydata().tolist() for line in axes.lines if line.get_linestyle() == "-"]
    assert cells["median_time", "right"].to_numpy().tolist() in joined
    (strip,) = axes.child_axes
    points = np.array([line.get_xydata()[0] for line in strip.lines])
    censored = swept.summary.filter(pl.col("median_time").is_null())["right"]
    assert sorted(points[:, 1]) == sorted(censored)
    assert not marks(axes, "censored: at least this")
    assert name == "right"
    assert swept.measure("median_time").unit in " ".join(axes.get_xlabel().split())


def test_panels_share_their_axes_also_when_drawn_apart(swept):
    figure = figures(swept, y="median_time", panels="problem.scores")["median_time"]
    assert [axes.get_title()[-6:].strip() for axes in figure.axes] == ["[0.7]", "[0.95]"]
    plot = sweep_charts.sweep_plots(Cells(swept, panels="problem.scores"))["median_time"]
    pieces, legend = plot.pieces(4)
    apart = [piece.axes[0] for piece in pieces]
    assert [text.get_text() for text in legend.legends[0].texts] == list(drawn(figure))
    assert len({(axes.get_xlim(), axes.get_ylim()) for axes in (*figure.axes, *apart)}) == 1


def test_no_time_is_given_without_its_level(settling, swept, tmp_path):
    levels = settling.summary["level"].to_list()
    assert levels[0] > levels[1] + 0.05
    percentages = [f"{level:.0%}" for level in levels]
    for name in ("median_time", "messages_per_decision"):
        assert figure_of(settling, name).axes[1].lines[0].get_ydata().tolist() == levels
    beside = figure_of(settling, "converged_by").axes[0].get_legend().get_texts()
    assert [text.get_text() for text in beside] == percentages
    points = figures(settling, x="median_time", y="right")["right"].axes[0].texts
    assert [text.get_text() for text in points] == percentages
    text = page_of(settling, tmp_path).text
    assert [text.count(f"level {each}") for each in percentages] == [2, 2]  # time and messages
    one_level = figure_of(swept, "median_time")
    assert f"level of {swept.summary['level'].max():.0%}" in " ".join(
        one_level.axes[0].get_ylabel().split()
    )


def test_a_page_and_its_charts_name_the_terms(judged, tmp_path):
    moving = judged.summary.with_columns(still_moving=pl.lit("rising"))
    page = page_of(replace(judged, summary=moving), tmp_path)
    assert "has less of the swarm on the best at 100" in page.headline
    for words in ("Every run lasts until 100", "still rising at 100", "protocol.timeout"):
        assert words in page.text
    assert page.text.index("The best's share over time") < page.text.index("Clear differences")
    (axes,) = figure_of(judged, "median_time").axes
    assert axes.get_ylabel().startswith("median time to 20%\n")


def test_the_curves_have_the_terms_marked_and_room_for_the_fastest_rise(judged):
    figure = figure_of(judged, "best")
    fast = judged.curves.filter(**{"network.latency": 0.01})
    assert curve(figure, "0.01").get_xydata().tolist() == fast["time", "best"].to_numpy().tolist()
    assert (curve(figure, "line").get_ydata()[0], curve(figure, "deadline").get_xdata()[0]) == (
        0.2,
        100,
    )
    risen, axes = fast.filter(pl.col("best") > 0.7)["time"][0], figure.axes[0]
    assert risen < 8
    assert (axes.transData - axes.transAxes).transform((risen, 0))[0] > 0.3
    assert figure_of(judged, "best", where={"network.latency": 30}).axes[0].get_xscale() == "linear"


class Broken(Variant):
    def test(self):
        raise ValueError("no <sensor> here")


class Flaky(Variant):
    def test(self):
        if 75 <= self.mapping <= 77:
            raise ValueError("a bad reading")
        return super().test()


def failing(folder, *variants):
    base = Scenario(seed=1, agents=10, problem={"size": 100, "scores": [0.9]})
    grid, terms = {"protocol.variant": list(variants)}, {"deadline": 15, "line": 0.2}
    study = Study(base, grid, 9, compare="protocol.variant", plateau=False, **terms)
    return quick(study, folder / "swept", engine="python")


def test_failed_runs_are_counted_and_quoted_and_not_compared(tmp_path):
    swept = failing(tmp_path, "none", Broken, Flaky)
    page, (_, always, sometimes) = page_of(swept, tmp_path), swept.summary["errors"]
    assert 5 <= sometimes < always == 9
    assert page.headline == (
        "No comparison with the basic protocol could be made for broken and flaky. "
        f"{9 + sometimes} of 27 runs failed"
    )
    assert "9 runs with protocol.variant = broken: ValueError: no <sensor> here" in page.text
    assert f"{sometimes} runs with protocol.variant = flaky: ValueError: a bad" in page.text
    assert f"{9 - sometimes} of 9 {sometimes} failed" in page.text
    for name in ("best", "converged_by", "right"):
        assert "not drawn: 1 cell with no value (broken)" in drawn(figure_of(swept, name))


@pytest.mark.parametrize(
    ("variants", "title"),
    [
        (
            ("none", Broken, "hermit"),
            "No clear difference between the basic protocol and hermit. 9",
        ),
        ((Broken, [Broken, "dual"]), "Every run failed"),
    ],
)
def test_a_title_names_only_what_was_compared(tmp_path, variants, title):
    assert page_of(failing(tmp_path, *variants), tmp_path).headline.startswith(title)


def test_a_title_that_cannot_hold_every_difference_still_gives_a_value_and_a_direction(judged):
    rows = judged.comparisons.with_columns(verdict=pl.lit("lower"))
    values = [0.01, *range(1, 9)]
    rows = pl.concat(rows.with_columns(**{"network.latency": float(each)}) for each in values[1:])
    many = replace(judged, grid={"network.latency": values}, comparisons=rows)
    title, detail = headline(many, [])
    assert "network.latency = 1.0 has the best in the lead at 100 less often" in title
    assert len(title) <= 160
    assert detail.startswith("Also, network.latency = 2.0 has")
    assert detail.endswith("4 more values clearly differed.")


def test_cases_get_the_colour_and_the_title_and_every_one_is_drawn(tmp_path):
    base = Scenario(seed=1, agents=6, problem={"size": 2, "scores": [1, 0.1]})
    cases = [{"name": f"case {at}", "network.loss": at / 100} for at in range(12)]
    cases.append({"name": "blind", "problem.size": 10**9})
    study = Study(base, {"agents": [6, 8]}, 16, cases=cases, deadline=3, line=0.5, plateau=False)
    swept = quick(study, tmp_path / "swept", engine="python")
    assert page_of(swept, tmp_path).headline.endswith("lowest with blind (0%)")
    for figure in (
        figure_of(swept, "right", x="median_time"),
        figure_of(swept, "best", where={"agents": 6}),
    ):
        legends = [axes.get_legend() for axes in figure.axes]
        assert [text.get_text() for each in legends for text in each.texts] == swept.grid["case"]
        assert len({line.get_color() for line in legends[0].get_lines()}) == 12
    (strip,) = figure_of(swept, "right", x="median_time").axes[1].child_axes
    assert [line.get_xydata().tolist() for line in strip.lines] == [[[0, 0]], [[1, 0]]]
    assert len(figure_of(swept, "right_map").axes[0].get_yticklabels()) == 12


def test_the_headline_is_the_answer(settling, swept, tmp_path):
    title = page_of(settling, tmp_path).headline
    assert re.match("Against network.loss = 0.0, network.loss = 0.5 .*a lower level", title)
    assert "is highest with problem.scores = [0.95] (100%)" in page_of(swept, tmp_path).headline
    with patch("sds_actors.view.pages.headline.compared_setting", return_value=None):
        page = page_of(swept, tmp_path)
    assert (
        f"converged is 100% in {(swept.summary['converged'] == 1).sum()} of 4 cells"
        in page.headline
    )
    assert re.search(r"has converged if one mapping held at least \d+% .* for 30 units", page.text)
    for name in ("converged", "right", "median_time", "plateau", "messages_per_decision"):
        assert swept.measure(name).meaning in page.text
    asked = {"setting": "network.loss", "between": [0, 1], "within": 0.1}
    found = quick(asking(boundary=asked), tmp_path / "boundary", engine="python")
    value, *interval = map(float, re.findall(r"0\.\d+", page_of(found, tmp_path).headline))
    assert value == pytest.approx(found.boundary["value"][0], abs=0.01)
    assert tuple(interval) == found.boundary["value_low", "value_high"].row(0)
    ((name, figure),) = figures(found).items()
    near, whole = (axes.get_xlim() for axes in figure.axes)
    assert name == "searches"
    assert whole[0] < near[0] < interval[0] < interval[1] < near[1] < whole[1]
    assert np.ptp(near) < 5 * np.ptp(interval)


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
    return quick(
        Study(base, grid, 1, deadline=2, line=0.1, plateau=False), folder / "swept", engine="python"
    )


def test_a_sweep_with_no_grid_in_which_nothing_converges_has_a_page(tmp_path):
    page = page_of(small(tmp_path, {}), tmp_path)
    assert page.headline == "Of 1 run, 0 held 10% at 2"
    assert "censored" in page.text.partition("Median time")[2]
    assert "It is censored in every cell." in page.text


def test_grid_values_stay_text_and_every_panel_is_drawn_or_counted(tmp_path, monkeypatch):
    grid = {
        "problem.target": [HOSTILE, "_x"],
        "agents": [5, 9, 200],
        "protocol.folded": [True, False],
    }
    swept = small(tmp_path, grid)
    figure = figure_of(swept, "converged", hue="problem.target")
    figure.savefig(io.BytesIO(), format="svg")
    assert list(drawn(figure))[:2] == [SPELT.replace("$", "\\$"), " _x"]
    assert [axes.get_title()[-5:] for axes in figure.axes] == [" true", "false"]
    assert (figure.axes[0].get_xlabel(), figure.axes[0].get_xscale()) == ("number of agents", "log")
    assert len(figure_of(swept, "converged", panels=list(grid)).axes) == 12
    monkeypatch.setattr(sweep_charts, "MOST_PANELS", 2)
    assert "2 of 12" in figure_of(swept, "converged", panels=list(grid)).get_suptitle()


def test_a_page_shows_every_answer(earlier, tmp_path):
    text = page_of(earlier, tmp_path).text
    assert all(sentence in text for sentence in earlier.comparisons["sentence"])
    assert text.count("converged crosses 50% at network.loss =") == 2
    assert "2 of 2 cells reached the precision" in text


def test_answers_are_drawn_from_their_tables(earlier):
    for name, values in (
        ("boundary", earlier.boundary["value"]),
        ("converged", earlier.cells["converged"]),
    ):
        lines = figure_of(earlier, name).axes[0].lines
        points = [line.get_ydata() for line in lines if line.get_gid() is None]
        assert np.concatenate(points).tolist() == list(values)
    for name, column in (("curves", "activation"), ("largest", "cluster")):
        table = earlier.curves.filter(case="more").select("time", column).to_numpy()
        assert curve(figure_of(earlier, name), "more").get_xydata().tolist() == table.tolist()


def test_a_measure_of_ones_own_has_figures(tmp_path):
    grid, measures = {"agents": [9, 20], "network.loss": [0, 1]}, {"gain": lambda each: -each.time}
    made = figures(
        quick(asking(grid, 2, measures=measures), tmp_path / "own", engine="python"), y="gain"
    )
    assert made["gain"].axes[0].get_ylim()[0] < -10
    assert made["gain_map"].axes[0].collections[0].norm.vmin < -10


def test_the_share_converged_rises_with_each_run_to_the_summary_s(swept):
    chosen = {"problem.scores": "[0.95]", "network.loss": 0.0}
    line = curve(figure_of(swept, "converged_by", where={"problem.scores": "[0.95]"}), "0")
    done = swept.runs.filter(**chosen)["converged_at"]
    assert line.get_ydata().tolist() == [(done <= time).sum() / 6 for time in line.get_xdata()]
    assert line.get_ydata()[-1] == swept.summary.filter(**chosen)["converged"].item() > 0


def test_a_chart_that_would_add_nothing_is_left_out_with_a_word(settling, tmp_path):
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
    swept = quick(Study(base, grid, 1, measures=measures), tmp_path / "swept", engine="python")
    names = ("converged", "converged_by", "median_time_map", *measures)
    made = {name: figure_of(swept, name, 3.3) for name in names}
    for name in names:
        made[name].savefig(pdf := io.BytesIO(), format="pdf")
        assert (b"/FontFile2" in pdf.getvalue(), b"/Type3" in pdf.getvalue()) == (True, False)
        drawn_on, sheet = made[name].get_tightbbox(), made[name].bbox_inches.padded(0.01)
        assert all(sheet.contains(*corner) for corner in drawn_on.corners()), name
    assert made["converged"].axes[0].get_xlabel() == "chance that a message is lost"
