"""Whole runs, on both runners."""

import shutil
from contextlib import nullcontext
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

from tests.pipeline.helpers import Recorder, add_clip, add_grey_clip, audit, failures, stored, using
from wherewhen_audit import AuditError, open_run
from wherewhen_audit.cli.main import app
from wherewhen_audit.errors import RunStoppedError
from wherewhen_audit.pipeline.engine.ray.cluster import connected
from wherewhen_audit.pipeline.evaluation import run_evaluation
from wherewhen_audit.schemas.config import RunConfig


@pytest.fixture(scope="module", params=[0, pytest.param(1, marks=pytest.mark.slow)], ids=["in process", "Ray"])
def workers(request):
    with connected(None) if request.param else nullcontext():
        yield request.param


@pytest.fixture
def inputs(inputs, workers):
    return inputs | {"workers": workers}


def test_a_run_grows_without_redoing_anything_and_refuses_other_inputs(inputs):
    first = audit(inputs, limit=9, masks_per_class=1)
    assert first.rows("select count(*) as n from predictions where label = predicted group by label") == [{"n": 3}] * 3
    before = {stage: stored(first.folder, stage) for stage in ("screen", "explain")}

    run = audit(inputs, masks_per_class=2, workers=2 * inputs["workers"])
    for stage, count in (("screen", 36), ("explain", 6)):
        rows = stored(run.folder, stage)
        assert len(rows) == len({row[0] for row in rows}) == count
        assert set(before[stage]) <= set(rows)
        assert len(run.folder.list_files(stage)) == 1
    assert run.record.masks_planned == 6
    assert run.record.invocations[-1].seconds.keys() >= {"decoding", "model", "writing", "elapsed"}

    progress = Recorder()
    audit(inputs, progress, masks_per_class=2)
    assert progress.clips == 0
    assert len(audit(inputs, preset="paper", limit=3).sql("from explanations")) == 6  # asked for none, so hid none

    with pytest.raises(AuditError, match=r"the model was .*:plain .* is now .*:other"):
        audit(using(inputs, "other"))
    with pytest.raises(AuditError, match="--num-frames was 4 and is now 2"):
        audit(inputs, num_frames=2)
    for video in Path(inputs["annotations"]).parent.glob("red/*.mp4"):
        video.write_bytes(video.read_bytes() + bytes(8))
    with pytest.raises(AuditError, match="is not the video that was screened as"):
        audit(inputs)


def test_edited_annotations_keep_the_scores_unless_a_segment_changes(inputs):
    manifest = Path(inputs["annotations"])
    before, rows = stored(audit(inputs).folder, "screen"), pd.read_csv(manifest)
    rows.loc[0, "label"], rows["group"] = rows.label.iloc[-1], "one"
    rows.drop(index=1).to_csv(manifest, index=False)
    run = audit(inputs)
    assert stored(run.folder, "screen") == before
    assert sorted(run.sql("from class_verdicts").clips) == [11, 11, 13]
    assert set(run.sql("from clips").source_group) == {"one"}
    for edited, words in ((rows.drop(index=1).assign(stop=0.2), "stop_seconds of the clip"), (rows, "was left out")):
        edited.to_csv(manifest, index=False)
        with pytest.raises(AuditError, match=words):
            audit(inputs)


def test_evaluated_settings_share_their_clips_even_without_labels(inputs):
    manifest = Path(inputs["annotations"])
    manifest.write_text("path\n" + "".join(f"{colour}/{n}.mp4\n" for colour in ("red", "blue") for n in range(3)))
    run = open_run(
        run_evaluation(RunConfig(**inputs | {"masks_per_class": 2}), ["random", "fast"], 1, Recorder()).location
    )
    rows = run.rows("select method, list(clip_id order by clip_id) as clips from all_explanations group by all")
    assert {row["method"] for row in rows} == {"random", "fast"}
    assert rows[0]["clips"] == rows[1]["clips"]
    assert [clip.split("/")[0] for clip in rows[0]["clips"]] == ["blue", "blue", "red", "red"]
    assert [run.record.settings[key]["method"] for key in run.record.evaluated] == ["random", "fast"]
    assert run.record.settings[run.record.current["explain"]]["method"] == "fast"


@pytest.mark.slow
def test_absent_failed_and_damaged_work_is_done_again(inputs):
    videos = Path(inputs["annotations"]).parent
    (videos / "broken.mp4").write_text("not a video")
    add_clip(inputs, "broken", "broken.mp4")
    add_clip(inputs, "late", "late.mp4")
    assert failures(audit(inputs)) == {"broken": "unreadable", "late": "absent"}
    assert len(stored(audit(inputs).folder, "screen")) == 38

    for name in ("broken.mp4", "late.mp4"):
        shutil.copy(videos / "red/0.mp4", videos / name)
    assert failures(audit(inputs)) == {"broken": "unreadable"}
    run = audit(inputs, retry_failed=True)
    assert failures(run) == {}

    (part,) = map(Path, run.folder.parts("screen"))
    part.write_bytes(part.read_bytes()[:-100])
    progress = Recorder()
    run = audit(inputs, progress)
    assert any(part.name in note for note in progress.notes)
    assert len(run.sql("from predictions")) == len(stored(run.folder, "screen")) == 38


def test_a_clip_on_which_the_model_raises_fails_alone(inputs):
    for name, grey in {"raise": 220, "nan": 245}.items():
        add_grey_clip(inputs, name, grey)
    progress = Recorder()
    run = audit(using(inputs, "faulty"), progress, batch_size=8)
    assert failures(run) == {"raise": "model_error", "nan": "non_finite"}
    assert "this grey is not allowed" in run.rows("from clips where clip_id = 'raise'")[0]["error"]
    assert len(run.sql("from predictions where label = predicted")) == 36
    assert "Out of memory with batches of 4. Going on with 2." in progress.notes


def test_a_run_of_bad_clips_stops_early_and_says_why(inputs):
    videos = Path(inputs["annotations"]).parent
    (videos / "broken.mp4").write_text("not a video")
    Path(inputs["annotations"]).write_text("clip_id,path,label,group\n")
    for number in range(200):
        add_clip(inputs, f"clip{number}", "broken.mp4")
    with pytest.raises(RunStoppedError, match=r"Stopped early.*unreadable.*not a video.*--retry-failed"):
        audit(inputs, batch_size=8)
    run = open_run(inputs["out"])
    assert 30 <= len(failures(run)) < 200
    assert "Stopped early" in CliRunner().invoke(app, ["status", inputs["out"]]).output
