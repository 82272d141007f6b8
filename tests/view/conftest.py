import shutil

import pytest
from playwright.sync_api import sync_playwright

from sds_actors import Scenario, Study, report, sweep


@pytest.fixture(scope="session")
def swept(tmp_path_factory):
    """At loss 0.6 theory lets a match of 0.95 hold a cluster, but none of 0.7."""
    problem = {"size": 100, "scores": [0.8]}
    base = Scenario(seed=1, agents=40, problem=problem, halt={"max_time": 60, "hold": 30})
    study = Study(base, {"network.loss": [0.6, 0.0], "problem.scores": [[0.7], [0.95]]}, 6)
    return sweep(study, tmp_path_factory.mktemp("view") / "swept", engine="actors", workers=1)


@pytest.fixture(scope="module")  # no longer, since Playwright keeps an asyncio loop running
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a report, or given HTML. The page must raise no error and load nothing."""
    page, faults, file = browser.new_page(), [], tmp_path / "visited.html"
    page.on("console", lambda line: line.type == "error" and faults.append(line.text))
    page.on("pageerror", faults.append)
    page.on(
        "request", lambda sent: sent.url.startswith(("data:", file.as_uri())) or faults.append(sent)
    )

    def visit(source=None, html=None):
        file.write_text(html, "utf-8") if html else report(source, file, force=True)
        page.goto(file.as_uri())
        return page

    yield visit
    page.close()
    assert faults == []
