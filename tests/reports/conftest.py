import os
import shutil

import pytest
from typer.testing import CliRunner

from testbed.stored_runs import typical_run
from tests.reports.awkward_text import AWKWARD_NAMES
from tests.reports.filmed_runs import filmed_run
from wherewhen_audit.cli.main import app


@pytest.fixture(scope="session")
def command():
    return lambda *words: CliRunner().invoke(app, [str(word) for word in words], catch_exceptions=False)


@pytest.fixture(scope="session")
def awkward_run(tmp_path_factory):
    """With videos. The first four classes are shortcuts, and the others need motion."""
    kinds = {name: "appearance" if position < 4 else "motion" for position, name in enumerate(AWKWARD_NAMES)}
    return filmed_run(tmp_path_factory.mktemp("awkward"), kinds)


@pytest.fixture(scope="session")
def partial_run(tmp_path_factory):
    """Without videos. See `typical_run`."""
    return typical_run(tmp_path_factory.mktemp("typical") / "run").location


@pytest.fixture(scope="session")
def reports(command, awkward_run, partial_run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")
    for name, run in {"awkward": awkward_run, "partial": partial_run}.items():
        assert command("report", run, "--out", folder / f"{name}.html").exit_code == 0
    return folder


@pytest.fixture(scope="module")
def browser():
    chromium = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if chromium is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def open_page(browser):
    """Opens a file offline. The test fails on any console error, and on any request but for the file itself."""
    context = browser.new_context(offline=True, viewport={"width": 1366, "height": 768})
    context.set_default_timeout(120_000)
    complaints = []

    def open_file(path):
        page = context.new_page()
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", complaints.append)
        allowed = (path.as_uri(), "data:")
        page.on("request", lambda request: request.url.startswith(allowed) or complaints.append(request.url))
        page.goto(path.as_uri())
        return page

    yield open_file
    context.close()
    assert complaints == []
