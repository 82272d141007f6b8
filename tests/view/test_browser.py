"""The reports in a browser: on a phone, on paper and in the dark."""

import io
import subprocess
import unicodedata
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from sds_actors import Scenario, Study, report
from tests.replay.runs import picture, write_log
from tests.study.support import quick
from tests.view.conftest import on_path
from tests.view.firefox import in_both_browsers

# What reaches past the window's edge, or hides part of its content.
CUT_OFF = """[...document.querySelectorAll("body *:not(svg *, input, select, option)")]
    .filter(each => each.checkVisibility() && !each.matches(".charts"))
    .filter(each => each.getBoundingClientRect().right > innerWidth + 1
        || (each.scrollWidth > each.clientWidth + 1 && each.matches("td, th, .scroll")))
    .map(each => each.outerHTML.slice(0, 80))"""
CHART_HEIGHT = 130  # on paper, in points; the lowest has more


def texts(page, selector):
    return page.evaluate(f"[...document.querySelectorAll('{selector}')].map(one => one.innerText)")


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    """A search, and a study with every built-in measure, long labels and panels."""
    folder = tmp_path_factory.mktemp("pages")
    _, log = write_log(folder, picture(folder).replace({"halt": {}, "verify": True}))
    problem = {"size": 3, "scores": [0.9, 0.7]}
    base = Scenario(seed=1, agents=12, problem=problem, protocol={"variant": "quorum"})
    grid = {
        "network.loss": [0, 0.1],
        "network.topology": ["complete", {"kind": "small-world", "degree": 4, "rewire": 0.25}],
    }
    swept = quick(Study(base.replace({"halt.max_time": 100}), grid, 6), folder / "swept")
    for name, source in {"search": log, "study": swept}.items():
        report(source, folder / f"{name}.html")
    return {name: (folder / f"{name}.html").read_text("utf-8") for name in ("search", "study")}


@in_both_browsers
def test_every_chart_and_column_is_whole_and_the_answer_comes_first(pages, visit):
    for name, html in pages.items():
        page = visit(html=html)
        for width in (1280, 720, 390):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            assert page.evaluate(CUT_OFF) == []
            sizes = page.evaluate("[...document.images].map(one => [one.naturalWidth, one.width])")
            assert len(sizes) >= 4
            assert all(0 < 0.7 * drawn <= shown for drawn, shown in sizes)  # so text is legible
        if name == "search":
            assert texts(page, "h1") == ["Exact match at row 10, column 20"]
            assert page.evaluate("document.images[0].getBoundingClientRect().bottom") < 800


def printed_lines(pdf):
    """Each line of text, with the room in points that its sheet has below it and on its right."""
    command = [on_path("pdftotext"), "-bbox-layout", "-", "-"]
    tree = ElementTree.fromstring(subprocess.check_output(command, input=pdf))
    for sheet in tree.iterfind(".//{*}page"):
        for line in sheet.iterfind(".//{*}line"):
            below = float(sheet.get("height")) - float(line.get("yMax"))
            beside = float(sheet.get("width")) - float(line.get("xMax"))
            text = " ".join(word.text for word in line)
            yield unicodedata.normalize("NFKC", text), below, beside  # with no ligatures


@in_both_browsers
def test_on_paper_no_column_is_cut_and_no_heading_is_parted_from_its_chart(pages, visit):
    page = visit(html=pages["study"])
    lines = list(printed_lines(page.pdf(format="A4")))
    margin = 14 / 25.4 * 72
    for heading in texts(page, ".chart h2"):
        assert next(below for text, below, _ in lines if text == heading) > margin + CHART_HEIGHT, (
            heading
        )
    assert min(beside for *_, beside in lines) > margin - 1
    words = " ".join(text for text, *_ in lines).split()
    last_column = " ".join(texts(page, ".cards td:last-child")).split()
    assert len(last_column) > 20
    assert set(last_column) <= set(words)


def test_the_page_and_its_charts_follow_dark_mode_but_print_light(pages, visit):
    page = visit(html=pages["study"])

    def brightness():
        """Of the background and of the lettering, in the title and then in a chart."""
        for part in ("h1", ".panels img"):
            shot = Image.open(io.BytesIO(page.locator(part).first.screenshot())).convert("L")
            left = np.asarray(shot)[:, :30]  # of a chart, this has only the axis's title
            background = np.median(left)
            yield background, left.flat[np.abs(left - background).argmax()]

    assert all(paper > 240 and ink < 80 for paper, ink in brightness())
    page.emulate_media(color_scheme="dark")
    assert all(paper < 40 and ink > 180 for paper, ink in brightness())
    page.emulate_media(media="print")
    assert all(paper > 240 and ink < 80 for paper, ink in brightness())
