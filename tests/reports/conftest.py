import os
import shutil

import pytest
from typer.testing import CliRunner

import wherewhen_audit as wa
from testbed.stored_runs import typical_run
from tests.python.cued_clips import CUES, Reader, dataset, with_logo
from tests.reports.awkward_text import AWKWARD_NAMES
from tests.reports.filmed_runs import filmed_run
from tests.scanning.test_scan import cut
from wherewhen_audit.cli.main import app
from wherewhen_audit.models.videos import as_video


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


@pytest.fixture(scope="session")
def pages(encoder, tmp_path_factory, command):
    """Of each kind: the runs `a`, with a proven logo, and `b`, without; and the scan `s`, with 30 leaks."""
    folder, clips = tmp_path_factory.mktemp("pages"), dataset(with_logo)
    names = ["BodyWeightSquats_1 & #2", "<b>cre\u0300me 50% żółć"]
    options = {"class_names": names, "masks_per_class": 1, "output": "logits"}
    run = wa.audit(Reader(CUES["overlay"][1], clips), clips, out=folder / "a", **options)
    run.report(folder / "audit.html")
    run.why("1").save(folder / "why.html")
    blind = Reader(lambda video: video[..., 40:, :].mean((1, 2, 3, 4)), clips, scale=0.01)
    wa.audit(blind, clips, out=folder / "b", cues_from=folder / "a", **options)
    assert command("compare", folder / "a", folder / "b", "--out", folder / "comparison.html").exit_code == 0
    scanned = [(as_video(cut(source, 0)), source % 2) for source in range(36)]
    splits = {"train": scanned, "test": [(scanned[0][0], 1), *scanned[1:30]]}
    wa.scan(splits, out=folder / "s", encoder=encoder, class_names=names).report(folder / "scan.html")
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
