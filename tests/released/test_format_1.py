"""Promise 2: a run stored by a release opens whole, reports and resumes.

Release 4ecd8ae made `format_1/`, which is never to be edited. With `--dataset manifest --annotations clips.csv
--model model.py:build --out run`, it ran

    run --limit 36 --masks-per-class 4          one clip fails
    confirm
    evaluate --limit 36 --masks-per-class 4 --methods fast,gradient,random
    run --masks-per-class 5                     stopped by SIGTERM, with 12 clips to do

`answers/` has each view as that release gave it. `answers_once_resumed/` has some after it resumed and confirmed.
"""

import json
import re
import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import wherewhen_audit as wa
from tests.released.helpers import answer_files, assert_same_rows, command, stored_files
from wherewhen_audit.storage.migrations.from_format_1 import users_model_sha256

pytestmark = pytest.mark.usefixtures("format_1")

INPUTS = ["--dataset", "manifest", "--annotations", "clips.csv", "--model", "model.py:build", "--workers", "0"]
# The first two depended on the scale of the logits, which was a fault. The third is checked apart.
LEFT_OUT = {"class_separability": ["margin", "survival"], "coverage": ["edited"]}
STAGES = ("screen", "explain")


def cut_down(value, model):
    """Without the fields that were added since `model` was stored."""
    if isinstance(model, dict):
        return {name: cut_down(value[name], inner) for name, inner in model.items()}
    return [cut_down(*pair) for pair in zip(value, model, strict=True)] if isinstance(model, list) else value


def assert_answers(run, file, tolerance):
    assert_same_rows(run.arrow(f"from {file.stem}"), file, tolerance, LEFT_OUT.get(file.stem, ()))


def stored_rows(stage):
    return pq.read_table(sorted(Path("run", stage).glob("*.parquet"))).to_pylist()


@pytest.mark.parametrize("keeps_cache", [True, False])
def test_every_view_gives_the_released_answers(keeps_cache):
    if not keeps_cache:
        shutil.rmtree("run/cache")
    run, files = wa.open_run("run"), answer_files("answers")
    assert len(files) == 23
    for file in files:
        assert_answers(run, file, 1e-6)
    [coverage] = run.rows("select screened, explained, edited, failed, pending from coverage")
    assert list(coverage.values()) == [35, 12, 8, 1, 12]


def test_the_record_and_the_clips_are_whole():
    run = wa.open_run("run")
    stored, opened = json.loads(Path("run/run.json").read_text()), run.record.model_dump(mode="json")
    stored["model"]["sampling"] |= {"fit": "crop"}
    assert cut_down(opened, stored) == stored
    clip = run.clip("red-9")
    assert (clip.group, clip.labels, clip.metadata) == ("red-source-1", {"action": "red"}, {"place": "outdoors"})
    for row in run.rows("from explanations"):
        assert run.masks(row["clip_id"]).appearance.mean() == pytest.approx(row["appearance_area"], abs=1e-5)


def test_it_reports_with_pictures_and_gates():
    printed = command("report", "run", "--root", ".", "--fail-on-shortcuts", exit_code=1)
    assert "No motion is needed for: green, red." in printed
    assert "Pictures are missing" not in printed
    assert Path("run/report.html").read_text().count("data:image/webp") > 20
    assert "35 of 48 clips, 12 pending" in command("status", "run")
    command("show", "run", "green-0", "--root", ".", "--out", "clip.png")
    command("export", "run", "--out", "run.duckdb")


@pytest.mark.slow
def test_it_resumes_without_recomputing_a_committed_clip():
    before = {stage: stored_rows(stage) for stage in STAGES}
    command("evaluate", *INPUTS, "--out=run", "--limit=36", "--masks-per-class=4", "--methods=fast,gradient,random")
    assert cut_down({stage: stored_rows(stage) for stage in STAGES}, before) == before

    command("run", *INPUTS, "--out=run", "--masks-per-class=5")
    for stage, added in zip(STAGES, (12, 3), strict=True):
        rows = stored_rows(stage)
        assert cut_down(rows[:-added], before[stage]) == before[stage]
    for file in answer_files("answers_once_resumed"):
        if file.stem != "clip_edits":  # the release had also confirmed the new masks
            assert_answers(wa.open_run("run"), file, 1e-3)
    assert_answers(wa.open_run("run"), Path("answers/clip_edits.parquet"), 1e-6)


@pytest.mark.slow
def test_the_released_settings_give_the_released_rows():
    """If a change of code fails this, raise that stage's `revision`, so that old and new rows are never mixed."""
    for stage in STAGES:  # run.json stays, and with it the masks' released settings
        shutil.rmtree(f"run/{stage}")
    command("run", *INPUTS, "--out=run", "--limit=36", "--masks-per-class=4")
    for view in ("logits", "explanations", "explanation_targets", "class_verdicts"):
        assert_answers(wa.open_run("run"), Path(f"answers/{view}.parquet"), 1e-3)


def test_a_run_whose_model_was_read_wrongly_opens_and_says_why_it_cannot_resume():
    """The record is made to say that the release ran a file that ends in a sigmoid. It took such scores for logits."""
    scores = "torch.stack(scores, 1) * self.gains"
    Path("model.py").write_text(Path("model.py").read_text().replace(scores, f"(0.1 * {scores}).sigmoid()"))
    attributes, *code = wa.load_model("model.py:build").code_hashed
    record = json.loads(Path("run/run.json").read_text())
    record["model"]["weights_sha256"] = users_model_sha256(attributes, code)
    Path("run/run.json").write_text(json.dumps(record))
    before = stored_files("run")
    printed = command("run", *INPUTS, "--out=run", exit_code=2)
    assert re.search(r"scores of \S+ have moved.*sigmoid.*must be made again", printed)
    assert (stored_files("run"), len(wa.open_run("run").rows("from predictions"))) == (before, 35)


def test_another_model_is_refused():
    Path("model.py").write_text(Path("model.py").read_text().replace("30.0", "30.01"))
    assert "with other weights or code" in command("run", *INPUTS, "--out=run", exit_code=2)


def test_a_timesformer_that_was_fed_rgb_says_so_when_it_is_opened():
    record = json.loads(Path("run/run.json").read_text())
    record["model"] |= {"family": "hf-timesformer", "trained_on": ["ssv2", "train"]}
    Path("run/run.json").write_text(json.dumps(record))
    assert "must be made again" in wa.open_run("run")._repr_html_()
