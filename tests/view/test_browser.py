"""Both reports in headless Chromium, at a laptop's width and a phone's."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

from sds_actors import report
from tests.replay.runs import picture, write_log

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
]

# A report allows no scripts, so this one measures it from outside its frame.
PROBE = """<pre id="found"></pre><script>
onload = () => found.textContent = JSON.stringify([...document.querySelectorAll("iframe")].map(
  ({contentDocument: page, contentWindow: view}) => ({
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    fetched: view.performance.getEntriesByType("resource").length,
    headings: [...page.querySelectorAll("h2")].map(heading => heading.textContent),
    widths: [...page.images].map(image => image.naturalWidth),
})));
</script>"""


@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on PATH")
def test_reports_fit_and_show_every_figure(tmp_path, swept):
    report(write_log(tmp_path, picture(tmp_path))[1], tmp_path / "run.html")
    report(swept, tmp_path / "sweep.html")
    frames = "".join(
        f'<iframe width="{width}" srcdoc="{html.escape(page.read_text("utf-8"))}"></iframe>'
        for page in (tmp_path / "run.html", tmp_path / "sweep.html")
        for width in (1280, 360)
    )
    (probe := tmp_path / "probe.html").write_text(PROBE + frames, "utf-8")
    command = [CHROMIUM, *FLAGS, f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom"]
    dom = subprocess.run([*command, probe.as_uri()], capture_output=True, check=True, timeout=120)
    views = json.loads(re.search(rb'id="found">(.*?)</pre>', dom.stdout)[1])
    assert [(view["overflow"], view["fetched"]) for view in views] == [(0, 0)] * 4
    assert [len(view["widths"]) for view in views] == [5, 5, 10, 10]
    for laptop, phone in (views[:2], views[2:]):
        assert all(a > b > 0 for a, b in zip(laptop["widths"], phone["widths"], strict=True))
    assert {"Matches", "Recruitment", "Scenario"} < set(views[0]["headings"])
    assert {"Convergence", "Time", "Cells"} < set(views[2]["headings"])
