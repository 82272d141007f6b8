"""A run's report, figures, notebook display and animation."""

import base64
import re
import subprocess
import sys
from html import unescape
from html.parser import HTMLParser
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from PIL import Image, ImageColor

from sds_actors import InputError, Scenario, figures, report, simulate, theory
from sds_actors.view.better_match import audit
from sds_actors.view.charts.style import AMBER, thinned
from sds_actors.view.terminal.run_summary import summary
from sds_actors.view.words import percent
from tests.replay.runs import noisy, picture, video, write_log
from tests.replay.test_replay import run_command
from tests.support import synthetic

HOSTILE = "<script>$x^$[bold]\x1b[31m"
SPELT = "<script>$x^$[bold]\\x1b[31m"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.text, self.tags, self.addresses = "", set(), []
        self.feed(html)
        self.headline = unescape(html.partition("<h1>")[2].partition("</h1>")[0])

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.addresses += [value for name, value in attrs if name in ("src", "srcset", "href")]

    def handle_data(self, data):
        self.text += data


def page_of(source, folder):
    report(source, folder / "page.html", force=True)
    return Page((folder / "page.html").read_text("utf-8"))


def words_of(source, folder):
    """The page with its charts left blank, since drawing them takes most of its time."""
    with patch("sds_actors.view.pages.page.address", return_value="data:,"):
        return page_of(source, folder)


def drawn(figure):
    """What the legend names."""
    return dict(zip(*figure.axes[0].get_legend_handles_labels()[::-1], strict=True))


def test_the_report_tells_the_run_and_loads_nothing(tmp_path):
    result, log = write_log(tmp_path, noisy(), "messages")
    page, staleness = page_of(log, tmp_path), log.staleness()
    for words in (
        "Halted at time 40",
        f"character {result.best.mapping} (line {result.best.line}",
        result.best.context.replace("\n", " "),
        f"{staleness.share_left:.1%} came from an agent",
        f"agent {log.recruitment_tree(result.best)['agent'][0]} at time",
        result.fingerprint,
    ):
        assert words in " ".join(page.text.split())
    assert '<mark class="differs"><u>o</u></mark>' in (tmp_path / "page.html").read_text("utf-8")
    assert all(address.startswith("data:") for address in page.addresses)
    assert str(tmp_path) not in page.text


@pytest.mark.parametrize(
    ("share", "decimals", "shown"),
    [
        (1, 0, "100%"),
        (0, 1, "0%"),
        (0.5, 1, "50%"),
        (0.426, 0, "43%"),
        (0.995, 0, "99.5%"),
        (0.9996, 1, "99.96%"),
        (1 - 1e-6, 0, ">99.99%"),
        (0.0003, 1, "0.03%"),
        (1e-6, 1, "<0.01%"),
    ],
)
def test_only_all_is_100_percent_and_only_none_is_0(share, decimals, shown):
    assert percent(share, decimals) == shown


def test_the_time_to_converge_comes_with_its_level_and_apart_from_the_halt(tmp_path):
    result, log = write_log(tmp_path, Scenario(seed=1, agents=50, problem={"size": 20}), "samples")
    assert result.converged_at < result.time
    for text in (summary(result), words_of(log, tmp_path).text):
        converged = re.search(r"Converged at time (\d+).*?([\d.]+)% of the swarm", text)
        assert float(converged[1]) == result.converged_at
        assert float(converged[2]) == pytest.approx(100 * result.level, abs=0.05)
        assert f"Halted at time {result.time:g} " in text
    lines = drawn(figures(result)["activation"])
    (level,) = lines[f"winner's settled level, {result.level:.0%}"].get_segments()
    assert level.tolist() == [[result.converged_at, result.level], [result.time, result.level]]
    assert not any("threshold" in name for name in lines)


def test_a_run_that_did_not_converge_says_why_and_has_no_winner(tmp_path):
    scenario = Scenario(seed=1, agents=300, problem={"size": 300}, halt={"max_time": 20})
    result, log = write_log(tmp_path, scenario, "samples")
    page = words_of(log, tmp_path)
    assert page.headline == "Did not converge by time 20"
    assert result.clusters
    for text in (summary(result, audit(result).sentences), page.text):
        assert result.note in text
        assert not re.search("winner|answer", text, re.IGNORECASE)
    assert sum("theory" in name for name in drawn(figures(result)["activation"])) == 1


def test_a_search_with_no_match_boxes_nothing(tmp_path):
    scenario = picture(tmp_path).replace({"halt": {"max_time": 30}, "verify": {"agents": 2}})
    Image.new("RGB", (8, 6), "red").save(tmp_path / "patch.png")
    result, log = write_log(tmp_path, scenario.replace({"problem.tolerance": 120}), "samples")
    assert result.best
    assert result.verdict != "match"
    assert not figures(log)["picture"].axes[0].patches
    page = page_of(log, tmp_path)
    assert page.headline.startswith("No match")
    assert "best match" not in page.text.lower()


def test_the_share_that_must_decide_is_not_drawn_as_a_cluster_s():
    lines = drawn(figures(simulate(synthetic(agents=20, protocol__variant="quorum")))["activation"])
    assert "activation" in lines
    assert "cluster threshold" not in lines


def test_scheduled_cuts_and_starts_are_marked():
    cuts, start = [{"start": 2, "end": 5, "links": [[0, 1]]}], [{"share": 0.5, "time": 3}]
    scenario = Scenario(
        seed=1,
        agents=9,
        problem={"size": 9},
        start=start,
        reseeds=[{"time": 6, "seed": 2}],
        network={"cuts": cuts},
        halt={"max_time": 8},
    )
    lines = drawn(figures(simulate(scenario))["activation"])
    assert set(lines["cut links"].get_paths()[0].vertices[:, 0]) == {2, 5}
    assert set(lines["agents placed"].get_segments()[0][:, 0]) == {3}
    assert set(lines["reseeded"].get_segments()[0][:, 0]) == {6}


def test_figures_draw_the_run_s_own_numbers(tmp_path):
    faults = {"network__partitions": [{"start": 4, "end": 9}], "halt__rule": "cluster"}
    result, log = write_log(tmp_path, synthetic(agents=100, network__loss=0.2, **faults))
    made = figures(log)
    lines = drawn(made["activation"])
    plateau = theory.plateau(synthetic(agents=100, network__loss=0.2)).activation
    assert lines["activation"].get_ydata().tolist() == result.trace.activation.tolist()
    assert lines[f"theory: plateau of {plateau:.0%}"].get_ydata()[0] == plateau
    assert lines["cluster threshold"].get_ydata()[0] == 0.1
    assert set(lines["partition"].get_paths()[0].vertices[:, 0]) == {4, 9}
    shares = drawn(made["clusters"])["mapping 0"].get_ydata()
    assert shares.tolist() == result.trace.largest_cluster.tolist()
    assert set(drawn(made["tree"])["discovery"].get_xdata()) == {0}
    bars = [bar.get_width() for bar in made["messages"].axes[0].patches]
    assert bars == [result.messages.delivered, *result.drops.values(), result.messages.in_flight]
    for suffix, start in {"png": b"\x89PNG", "svg": b"<?xml", "pdf": b"%PDF"}.items():
        made["messages"].savefig(tmp_path / f"figure.{suffix}")
        assert (tmp_path / f"figure.{suffix}").read_bytes().startswith(start)


def test_thinning_keeps_a_lone_spike():
    values = np.zeros(10**5)
    values[12_345] = 1
    times, kept = thinned(np.arange(10**5), values)
    assert len(times) < 1300
    assert times[kept == 1].tolist() == [12_345]


def test_users_text_stays_text(tmp_path):
    genes, edges = tmp_path / f"{HOSTILE}.fa", tmp_path / "edges.csv"
    genes.write_text(f">{HOSTILE}\nTTGACCATGGCATTACAGGA\n")
    pairs = [(a, b) for a in range(12) for b in range(a)]
    edges.write_text("".join(f"<script>{a},<script>{b}\n" for a, b in pairs))
    network = {"topology": {"file": edges, "header": False}}
    scenario = Scenario(seed=1, problem={"file": genes, "target": "ATGGCATT"}, network=network)
    _, log = write_log(tmp_path, scenario)
    page = page_of(log, tmp_path)
    assert all(f"{word} {SPELT}" in " ".join(page.text.split()) for word in ("in", "of"))
    assert "agent <script>" in " ".join(page.text.split())
    assert (tmp_path / "page.html").read_text("utf-8").count("<script") == 1  # the player's
    assert "\x1b" not in page.text
    assert "base 6 of " + SPELT.replace("$", "\\$") in drawn(figures(log)["clusters"])


def test_a_notebook_shows_the_result_as_text_and_a_chart():
    problem = {"space": f"some words, {HOSTILE}, and more", "target": HOSTILE}
    result = simulate(Scenario(seed=1, agents=30, problem=problem))
    page = Page(result._repr_html_())
    assert SPELT in page.text
    assert not page.tags & {"script", "style"}
    assert b"<svg" in base64.b64decode(page.addresses[0].partition(",")[2])
    assert figures(result)["messages"]._repr_png_().startswith(b"\x89PNG")


def test_matches_are_boxed_on_the_picture_while_it_is_the_same(tmp_path):
    _, log = write_log(tmp_path, picture(tmp_path), "samples")
    figure = figures(log.path)["picture"]
    assert (figure.axes[0].images[0].get_array() == Image.open(tmp_path / "scene.png")).all()
    assert drawn(figure)["winner"].get_bbox().bounds == (19.5, 9.5, 8, 6)
    Image.new("RGB", (40, 30)).save(tmp_path / "scene.png")
    figure = figures(log.path)["picture"]
    assert not figure.axes[0].images
    assert drawn(figure)["winner"].get_xydata().tolist() == [[20, 10]]
    (tmp_path / "scene.png").unlink()
    text = page_of(log, tmp_path).text
    assert "picture itself is left out" in text
    assert "--log-level changes" in text
    with pytest.raises(InputError, match=r"scene\.png"):
        report(log, tmp_path / "run.gif")


def test_a_log_cut_before_its_first_sample_has_a_report(tmp_path):
    _, log = write_log(tmp_path, picture(tmp_path))
    log.path.write_bytes(log.path.read_bytes().split(b"\n")[0])
    assert "This log is incomplete" in page_of(log.path, tmp_path).text


def test_the_animation_follows_the_patch(tmp_path):
    _, log = write_log(tmp_path, video(tmp_path))
    assert drawn(figures(log)["picture"])["track"].get_xdata().tolist() == [6.5, 7.5, 8.5]
    report(log, tmp_path / "run.gif")
    with Image.open(tmp_path / "run.gif") as gif:
        assert gif.n_frames == 61
        for frame in range(3):
            gif.seek(20 * (frame + 1))
            pixels = np.asarray(gif.convert("RGB"))
            assert pixels[0, 0].tolist() == [60 * frame] * 3
            down, across = (pixels == ImageColor.getrgb(AMBER)).all(axis=2).nonzero()
            centre = np.array([down.mean(), across.mean()]) / 32
            assert centre == pytest.approx([8, 7 + frame], abs=0.3)


def test_report_overwrites_only_when_forced_and_never_in_part(tmp_path, monkeypatch):
    _, log = write_log(tmp_path, picture(tmp_path).replace({"halt.max_time": 2}))
    (out := tmp_path / "run.gif").write_text("mine")
    before = set(tmp_path.iterdir())
    refused = run_command("report", log.path, "--out", out)
    assert (refused.exit_code, "--force" in refused.stderr) == (2, True)

    def fill_disk(path, content):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patched:
        patched.setattr(Path, "write_bytes", fill_disk)
        assert "No space left" in run_command("report", log.path, "--out", out, "--force").stderr
    assert (out.read_text(), set(tmp_path.iterdir())) == ("mine", before)
    assert run_command("report", log.path, "--out", out, "--force").exit_code == 0
    assert out.read_bytes().startswith(b"GIF89a")


def test_what_report_refuses(tmp_path):
    result, log = write_log(tmp_path, noisy(halt__max_time=1), name="log.html")
    for source, name, words in [
        (log, "run.pdf", r"ends in \.html or \.gif"),
        (log, "log.html", "also an input"),
        (log, "run.gif", "needs a picture or a video"),
        (result, "run.gif", "from the log"),
        (tmp_path, "run.html", "not a sweep"),
    ]:
        with pytest.raises(InputError, match=words):
            report(source, tmp_path / name, force=True)


def test_matplotlib_is_left_as_it_was():
    code = """
import sys, matplotlib
from sds_actors import Scenario, simulate
before = dict(dict.items(matplotlib.rcParams))
halt = {"rule": "time", "max_time": 2}
simulate(Scenario(agents=10, problem={"size": 5}, halt=halt))._repr_html_()
print(before == dict(dict.items(matplotlib.rcParams)), "matplotlib.pyplot" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", code]).split() == [b"True", b"False"]
