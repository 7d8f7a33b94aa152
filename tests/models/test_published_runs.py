"""From a miniature download and a seeded checkpoint to masks and verdicts, through the command line."""

import os

import numpy as np
import pytest
from typer.testing import CliRunner

import wherewhen_audit as wa
from testbed.videos import write_numbered_video
from tests.download_server import serving
from tests.epic_tree import write_epic_tree
from tests.models import published_files as files
from tests.models.small_transformers import SIZE, save_small
from wherewhen_audit.cli.main import app
from wherewhen_audit.models.families.published import PUBLISHED, PublishedModel

# The published size takes minutes on a CPU. Everything else about the two sizes is the same.
DEPTH, FRAMES = (50, 8) if os.environ.get("WHEREWHEN_AUDIT_FULL_SIZE") else (18, 2)


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WHEREWHEN_AUDIT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("WHEREWHEN_AUDIT_OFFLINE", "1")
    monkeypatch.delenv("EPIC_KITCHENS_ROOT", raising=False)


def run(*options, exit_code=0):
    result = CliRunner().invoke(app, ["run", *options, "--workers=0"], catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return " ".join(result.output.split())


def seeded_checkpoint(path, edition):
    if edition == "epic55":
        return files.save_epic55(path, files.with_epic55_heads(files.MitTsm(DEPTH, 477).state_dict()), FRAMES)
    return files.save_epic100(path, files.MitTsm(DEPTH, 397).state_dict(), files.epic100_settings(FRAMES))


@pytest.mark.slow
@pytest.mark.parametrize(("edition", "layout"), [("epic100", "videos"), ("epic55", "tars")])
def test_epic_needs_no_other_option(tmp_path, monkeypatch, edition, layout):
    tree = {"videos": ["P01_11"], "segments_per_video": 1, "absent": ["P02_12"], "layout": layout}
    present, absent = write_epic_tree("EPIC-KITCHENS", edition, **tree)
    name = PUBLISHED[f"{edition}-tsm"].file_name
    weights = seeded_checkpoint(tmp_path / "served", edition).read_bytes()
    with serving({f"/{name}": weights}) as server, monkeypatch.context() as online:
        monkeypatch.setitem(PUBLISHED, f"{edition}-tsm", PublishedModel(f"{server.url}/{name}"))
        online.delenv("WHEREWHEN_AUDIT_OFFLINE")
        online.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)  # only this test's server is reached
        output = run("--dataset", "epic")

    assert ("is the split that the model was trained on" in output) == (edition == "epic55")
    stored = wa.open_run("runs/epic")
    statuses = dict(stored.sql("select clip_id, status from clips").to_numpy())
    assert statuses == {present.clip_id: "explained", absent.clip_id: "failed"}
    assert stored.masks(present.clip_id).appearance.shape == (FRAMES, 224, 224)
    labels = dict(stored.sql("select head, label from predictions").to_numpy())
    assert labels == {"verb": f"verb{present.verb_id}", "noun": f"noun{present.noun_id}"}
    assert set(stored.sql("from class_verdicts where clips > 0").verdict) == {"too_few_clips"}
    assert "already done" in run("--dataset", "epic")  # offline, from the cache


def test_missing_weights_are_named_before_anything_is_written(tmp_path):
    write_epic_tree("EPIC-KITCHENS")
    output = run("--dataset", "epic", exit_code=2)
    assert PUBLISHED["epic100-tsm"].url in output
    assert str(tmp_path / "cache" / "tsm_rgb.ckpt") in output
    assert not (tmp_path / "runs").exists()


def test_a_small_timesformer_gets_verb_and_noun_scores_from_its_actions(tmp_path):
    actions = ["Cut tomato", "Open fridge", "Cut onion", "Open drawer"]
    save_small(tmp_path / "model", "timesformer", frames=16, names=actions[::-1])
    listed = {"action": actions, "verb": ["Open", "Cut"], "noun": ["tomato", "fridge", "onion", "drawer"]}
    (tmp_path / "action_annotation").mkdir()
    for head, names in listed.items():
        lines = [f"{name} {number}\n" for number, name in enumerate(names, 1)]
        (tmp_path / f"action_annotation/{head}_idx.txt").write_text("".join(lines))
    clips = {"P01-R01-Salad-100-900-F1-F20": "1 2 1", "P01-R01-Salad-900-1900-F20-F40": "2 1 2"}
    (tmp_path / "action_annotation/test_split1.txt").write_text("".join(f"{c} {ids}\n" for c, ids in clips.items()))
    for clip in clips:
        write_numbered_video(tmp_path / f"cropped_clips/P01-R01-Salad/{clip}.mp4", 20, fps=24)

    run("--dataset", "egtea", "--root", ".", "--model", "hf:model")

    stored, clip = wa.open_run("runs/egtea"), next(iter(clips))
    assert stored.masks(clip).appearance.shape == (16, SIZE, SIZE)
    labels = dict(stored.sql(f"select head, label from predictions where clip_id = '{clip}'").to_numpy())
    assert labels == {"action": "Cut tomato", "verb": "Cut", "noun": "tomato"}
    logits = stored.sql(f"from logits where clip_id = '{clip}' and probe = 'intact'").set_index("head").logits
    open_drawer, cut_onion, open_fridge, cut_tomato = logits["action"]
    summed = [np.logaddexp(open_drawer, open_fridge), np.logaddexp(cut_onion, cut_tomato)]
    np.testing.assert_allclose(logits["verb"], summed, atol=1e-5)
    assert {"Cut", "Open"} <= set(stored.sql("from class_verdicts where head = 'verb'").class_name)
