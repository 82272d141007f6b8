import shutil

import pytest
from playwright.sync_api import sync_playwright

from sds_actors import Scenario, Study, report
from tests.study.support import quick
from tests.view import firefox as stock_firefox


@pytest.fixture(scope="session")
def swept(tmp_path_factory):
    """At loss 0.6 theory lets a match of 0.95 hold a cluster, but none of 0.7."""
    problem = {"size": 100, "scores": [0.8]}
    base = Scenario(seed=1, agents=40, problem=problem, halt={"max_time": 60, "hold": 30})
    study = Study(base, {"network.loss": [0.6, 0.0], "problem.scores": [[0.7], [0.95]]}, 6)
    return quick(study, tmp_path_factory.mktemp("view") / "swept", engine="python")


def on_path(*names):
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(f"needs {names[0]}")


@pytest.fixture(scope="package")  # no longer, since Playwright keeps an asyncio loop running
def chromium():
    program = on_path("chromium", "chromium-browser")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-quic"])


@pytest.fixture(scope="package")
def firefox(tmp_path_factory):
    program = on_path("firefox", "firefox-esr")
    with stock_firefox.launch(program, tmp_path_factory.mktemp("firefox")) as browser:
        yield browser


@pytest.fixture
def visit(request, tmp_path):
    """Opens a report, or given HTML, and gives the page. It must raise no error and load nothing.

    The page is Playwright's, in Chromium. A test marked with `in_both_browsers` also runs in
    Firefox, and so keeps to the methods of `FirefoxPage`.
    """
    name, file = getattr(request, "param", "chromium"), tmp_path / "visited.html"
    page, errors, requests = request.getfixturevalue(name).new_page(), [], []
    if name == "chromium":
        page.on("console", lambda line: line.type == "error" and errors.append(line.text))
        page.on("pageerror", errors.append)
        page.on("request", lambda sent: requests.append(sent.url))

    def visit(source=None, html=None):
        if html:
            file.write_text(html, "utf-8")
        else:
            report(source, file, force=True)
        page.goto(file.as_uri())
        return page

    yield visit
    page.close()
    if name == "firefox":
        errors, requests = page.errors(), page.requests()
    assert errors == []
    assert [url for url in requests if not url.startswith(("data:", file.as_uri()))] == []
