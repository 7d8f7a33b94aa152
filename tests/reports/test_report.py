import base64
import html
import io
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from testbed.many_classes import many_classes_run
from testbed.stored_runs import make_clips, store_run
from testbed.videos import frame_numbers, write_numbered_video
from tests.reports.awkward_text import AWKWARD_NAMES
from tests.reports.filmed_runs import filmed_run
from wherewhen_audit import open_run
from wherewhen_audit.cli.report import finish
from wherewhen_audit.cli.summary import print_summary
from wherewhen_audit.reports.findings import read_findings
from wherewhen_audit.reports.html import examples
from wherewhen_audit.reports.html.document import build_report
from wherewhen_audit.reports.html.query_tables import read_tables

KINDS = {"wash": "appearance", "open": "motion", "close": "motion"}


def words(page):
    body = page[page.index("<main>") : page.index("</main>")]
    return " ".join(html.unescape(re.sub(r"<[^>]+>", "", body)).split())


def strips(page, name):
    """(clip id, frames) for each example that has the strip."""
    for example in page.split('<figure class="example"')[1:]:
        if found := re.search(f'<img class="{name}" src="data:image/webp;base64,([^"]+)', example):
            picture = np.asarray(Image.open(io.BytesIO(base64.b64decode(found[1]))))
            yield html.unescape(re.search('class="clip-id">([^<]*)', example)[1]), np.stack(np.hsplit(picture, 8))


def test_each_example_shows_its_own_clips_frames(awkward_run, reports):
    run = open_run(awkward_run)
    shown = list(strips((reports / "awkward.html").read_text(), "original"))
    assert len(shown) == 3 * len(AWKWARD_NAMES)
    for clip_id, frames in shown:
        first = 16 * int(Path(run.clip(clip_id).path).stem)
        assert frame_numbers(frames) == list(range(first + 1, first + 16, 2))


def test_examples_follow_the_stated_rule(partial_run):
    run = open_run(partial_run)
    chosen = read_tables(run)["examples"].by_class
    for name, worst in {"wash": min, "open": max}.items():
        query = "select clip_id, survival from example_clips where explained and head = 'verb' and class_name = ?"
        survival = dict(run.sql(query, [name]).to_numpy())
        *typical, contrary = (row["clip_id"] for row in chosen["verb", name])
        assert survival[contrary] == worst(survival.values())
        distances = {clip: abs(value - np.median(list(survival.values()))) for clip, value in survival.items()}
        del distances[contrary]
        assert sorted(distances[clip] for clip in typical) == pytest.approx(sorted(distances.values())[:2])


def test_the_user_chooses_the_classes_with_examples(awkward_run, command, tmp_path):
    def illustrated(*options):
        assert command("report", awkward_run, "--out", tmp_path / "r.html", *options).exit_code == 0
        return {clip_id[: -len("/000.mp4")] for clip_id, _ in strips((tmp_path / "r.html").read_text(), "overlay")}

    assert illustrated("--examples", 1) in [{name} for name in AWKWARD_NAMES[:4]]
    assert illustrated("--examples-for", "洗う МЫТЬ", "--examples-for", "action:=1+1") == {"洗う мыть", "=1+1"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--examples-for", "wsh"], "Did you mean 'wash'?"),
        (["--out", "run.json"], "ends in .html"),
        (["--root", "nowhere"], "--root nowhere is not a folder"),
    ],
)
def test_bad_options_get_one_message(partial_run, command, options, message):
    result = command("report", partial_run, *options)
    assert result.exit_code == 2
    assert message in result.stderr


def test_a_partial_run_without_videos_says_so(partial_run):
    report = build_report(open_run(partial_run, thresholds={"min_clips": 12}, excuse=["peel"]))
    text = words(report.html)
    assert "1 class needs no motion, with no proven cue wash." in text
    assert "This run is partial. Not yet scored: 1 of 125 clips" in text
    assert "broken The file is empty." in text
    assert "under 12 clips" in text
    assert "legitimate evidence: peel." in text
    assert "b" * 64 in text
    assert len(report.missing_pictures) > 10
    assert all(f"{clip_id}.mp4 is absent" in text for clip_id in report.missing_pictures)
    assert not list(strips(report.html, "original"))
    assert list(strips(report.html, "overlay"))


@pytest.mark.slow
def test_moved_videos_are_found_by_root_and_changed_ones_are_not_drawn(tmp_path, monkeypatch):
    run = open_run(filmed_run(tmp_path, KINDS))
    moved = shutil.move(tmp_path / "videos", tmp_path / "moved")
    monkeypatch.chdir(tmp_path)
    found = build_report(run, root="moved")
    assert not found.missing_pictures
    assert len(list(strips(found.html, "original"))) == 9
    assert "partial" not in words(found.html).partition("Tables and their SQL")[0]

    clip_id, _ = next(strips(found.html, "original"))
    write_numbered_video(moved / Path(run.clip(clip_id).path).name, 40)
    changed = build_report(run, root=str(moved))
    assert list(changed.missing_pictures) == [clip_id]
    assert "has changed since the run" in words(changed.html)
    assert clip_id not in dict(strips(changed.html, "original"))


def test_a_run_without_masks_shows_frames(tmp_path):
    page = build_report(open_run(filmed_run(tmp_path, KINDS, masks=False))).html
    assert "1 class needs no motion" in words(page)
    assert (len(list(strips(page, "original"))), len(list(strips(page, "overlay")))) == (9, 0)


def test_a_run_without_labels_shows_predictions_and_cannot_pass_the_gate(tmp_path, command):
    run = filmed_run(tmp_path, KINDS, labelled=False)
    result = command("report", run, "--fail-on-shortcuts")
    assert result.exit_code == 3
    assert "no class could be judged" in result.stderr
    page = (run / "report.html").read_text()
    assert "the clips have no labels" in words(page)
    assert len(list(strips(page, "as_seen"))) == 3


def test_the_terminal_says_what_the_first_screen_says(partial_run, capsys):
    run = open_run(partial_run)
    print_summary(run)
    found, printed, page = read_findings(run), capsys.readouterr().out, words(build_report(run, examples=0).html)
    assert len(found.doubts) > 1
    for text in (found.headline, found.lead, found.motionless_headline, *found.doubts, found.next_steps[0].words):
        assert text in printed
        assert text in page


def test_a_run_that_has_only_begun(tmp_path):
    folder = store_run(tmp_path, make_clips(dict.fromkeys(KINDS, 3)), {"action": list(KINDS)})
    text = words(build_report(open_run(folder.location)).html)
    assert "No clip has been scored" in text
    assert "This run is partial" in text


def test_the_gate(awkward_run, partial_run, command, tmp_path):
    def gate(run, *excused):
        options = ["--out", tmp_path / "r.html", "--examples", 0, *(f"--excuse={name}" for name in excused)]
        return command("report", run, "--fail-on-shortcuts", *options)

    failed = gate(awkward_run)
    assert failed.exit_code == 1
    assert all(name in failed.stderr for name in AWKWARD_NAMES[:4])
    assert (tmp_path / "r.html").exists()
    assert gate(awkward_run, *AWKWARD_NAMES[:4]).exit_code == 0
    assert gate(partial_run, "wash", "peel").exit_code == 3


def test_a_picture_that_cannot_be_drawn_does_not_fail_a_run(tmp_path, monkeypatch, capsys):
    run = filmed_run(tmp_path, KINDS)
    monkeypatch.setattr(examples, "_QUALITIES", ["not a quality"])
    finish(open_run(run))
    printed = capsys.readouterr()
    assert printed.out.endswith(f"Report: {run}/report.html\n")
    assert "could not be drawn" in printed.err
    assert "could not be drawn" in words((run / "report.html").read_text())


@pytest.mark.slow
def test_report_and_show_need_neither_torch_nor_ray(awkward_run, tmp_path):
    script = (
        "import sys; from wherewhen_audit.cli.main import app; run, out = sys.argv[1:]\n"
        "app(['report', run, '--examples', '1', '--out', out + '/r.html'], standalone_mode=False)\n"
        "app(['show', run, '=1+1/000.mp4', '--out', out + '/f.png'], standalone_mode=False)\n"
        "assert not {'torch', 'ray'} & set(sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script, awkward_run, tmp_path], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert {file.name for file in tmp_path.iterdir()} == {"r.html", "f.png"}


@pytest.mark.slow
def test_400_classes_fit_in_25_megabytes_even_with_noise_for_video(tmp_path):
    run = open_run(
        many_classes_run(tmp_path, classes=400, clips_per_class=3), thresholds={"min_clips": 2, "min_groups": 2}
    )
    bare, one_class = (build_report(run, examples=count) for count in (0, 1))
    assert len(run.rows("from classes_by_reliance")) > 300
    assert len(list(strips(one_class.html, "as_seen"))) == 3
    bare_bytes, one_class_bytes = len(bare.html.encode()), len(one_class.html.encode())
    assert bare_bytes + 20 * (one_class_bytes - bare_bytes) < 25e6
