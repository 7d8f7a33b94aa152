"""Cue tests, on clips whose cue a model reads or ignores."""

import numpy as np
import pandas as pd
import pytest

import wherewhen_audit as wa
from testbed import drawn_cues
from tests.python.cued_clips import CUES, NAMES, Reader, change, dataset, footage, reads_lamp, with_lamp, with_logo
from tests.python.helpers import gate
from wherewhen_audit.cues import registry
from wherewhen_audit.cues.motion_parts import parted_by_motion
from wherewhen_audit.cues.shot import Shot
from wherewhen_audit.models.videos import as_video
from wherewhen_audit.pipeline.engine import frame_cache
from wherewhen_audit.pipeline.steps import propose, trial


def cue_tests(audit, model, clips, **options):
    return audit(model, clips, class_names=NAMES, output="logits", **options)


@pytest.mark.parametrize("kind", CUES)
def test_a_cue_that_the_model_reads_is_proven_with_its_kind(audit, kind):
    draw, read, words = CUES[kind]
    clips = dataset(draw)
    run = cue_tests(audit, Reader(read, clips), clips)
    row = run.rows("from shortcuts where proven and class_name = ?", [NAMES[1]])[0]
    assert (row["kind"], words in row["description"]) == (kind, True)
    assert row["others_captured"] > 0.8


@pytest.mark.slow
def test_the_screenings_answers_stand_in_for_passes_over_intact_clips(audit, monkeypatch):
    clips, passes, found = dataset(with_logo), [], []
    model = Reader(CUES["overlay"][1], clips)
    model.register_forward_hook(lambda module, inputs, output: passes.append(passes.pop() + len(output)))
    for out in ("stored", "computed"):
        passes.append(0)
        run = cue_tests(audit, model, clips, out=out)
        found.append(run.sql("from cue_trials order by all"))
        monkeypatch.setattr(trial, "intact_logits", lambda *_: {})
    pd.testing.assert_frame_equal(*found, atol=1e-4)
    assert passes[0] <= passes[1] - len(found[0])


def test_a_clip_whose_frames_are_not_those_screened_is_scored_again(audit, monkeypatch):
    clips, choose = dataset(with_logo), propose.Propose.rounds
    model = Reader(CUES["overlay"][1], clips)

    def choose_after_a_change(*arguments):
        clips[13][0][..., :12, :] = 0.5  # its logo
        return choose(*arguments)

    monkeypatch.setattr(frame_cache, "MEMORY_SHARE", 0)
    monkeypatch.setattr(propose.Propose, "rounds", choose_after_a_change)
    query = "select distinct clip_id from cue_trials where class_name = ? and not is_added and intact_lead < 1"
    assert cue_tests(audit, model, clips).rows(query, [NAMES[1]]) == [{"clip_id": "13"}]


def test_a_cue_that_the_model_ignores_is_tested_and_not_proven(audit):
    """It moves every logit a little. The class is told by a dark patch that moves the other way."""
    clips = dataset(lambda frames, rng: with_logo(frames[::-1].copy(), rng))

    def direction(video):
        left = video[..., 16:, :20].mean((1, 3, 4))
        return left[:, 0] - left[:, -1] + 1e-4 * CUES["overlay"][1](video)

    run = cue_tests(audit, Reader(direction, clips), clips)
    assert run.rows(
        "select recall_lost, others_captured from shortcuts where kind = 'overlay' and class_name = ?", [NAMES[1]]
    ) == [{"recall_lost": 0, "others_captured": 0}]
    assert run.rows("from shortcuts where proven") == []
    assert gate().exit_code == 0


def test_the_report_leads_with_the_proof_and_the_gate_fails(audit, tmp_path):
    clips = dataset(with_logo)
    cue_tests(audit, Reader(CUES["overlay"][1], clips), clips)
    assert gate().exit_code == 1
    page = (tmp_path / "run/report.html").read_text()
    assert "<h1>Of 2 classes, 1 rests on a shortcut and 1 is undecided</h1>" in page
    assert (
        "&lt;b&gt;cued rests on a logo or other mark at the top right. Without it, recall falls from 100% (12 of 12)"
        in page
    )
    assert (page.count("data:image/jpeg"), "<b>cued" in page) == (2 + 4, False)
    assert gate("--excuse", NAMES[1]).exit_code == 0


@pytest.mark.slow
@pytest.mark.parametrize("options", [{"skip_cues": True}, {"limit": 6}])
def test_the_gate_does_not_pass_what_was_not_tested(audit, options):
    clips = dataset(with_logo)
    audit(Reader(CUES["overlay"][1], clips), clips, class_names=NAMES, **options)
    assert gate().exit_code == 3


@pytest.mark.slow
def test_a_second_cue_is_judged_on_clips_that_keep_their_overlay(audit):
    clips = dataset(lambda frames, rng: with_logo(CUES["colour"][0](frames, rng), rng))
    run = cue_tests(audit, Reader(CUES["overlay"][1], clips), clips)
    assert run.rows("select recall from shortcuts where class_name = ? and kind = 'colour'", [NAMES[1]]) == [
        {"recall": 1}
    ]


@pytest.mark.slow
def test_no_finding_depends_on_the_scale_of_the_logits(audit):
    clips = dataset(with_logo)
    query = "select cue_id, proven, recall_lost, others_captured, round(q_value, 3) from shortcuts order by cue_id"
    found = [
        cue_tests(audit, Reader(CUES["overlay"][1], clips, scale), clips, out=f"x{scale}").rows(query)
        for scale in (0.01, 100)
    ]
    assert found[0] == found[1]


@pytest.mark.slow
def test_a_resume_tests_again_only_if_the_clips_have_changed(audit):
    clips = dataset(with_logo, 40)
    for limit, stored in ((30, 2), (30, 2), (None, 4)):
        cue_tests(audit, Reader(CUES["overlay"][1], clips), clips, limit=limit)
        assert wa.open_run("run").rows("select count(*) as n from stored_propose where part = 0") == [{"n": stored}]


@pytest.mark.slow
def test_a_class_that_needs_its_motion_is_tested_too(audit):
    """Whatever changes between frames is called by the second name, so a shaking camera is."""
    clips = dataset(
        lambda frames, _: np.where(frames == 30, 255 * (np.arange(8) % 2)[:, None, None, None], frames).astype(np.uint8)
    )
    run = cue_tests(audit, Reader(lambda video: change(video).mean((1, 2, 3)), clips), clips)
    [row] = run.rows("from shortcuts join class_verdicts using (head, class_name) where proven and kind = 'camera'")
    assert (row["verdict"], row["others_captured"] > 0.5) == ("motion", True)
    assert "has a weakness: a camera that shakes" in row["sentence"]


@pytest.mark.slow
def test_what_the_masks_show_is_a_region_if_it_is_nothing_else(audit, monkeypatch):
    monkeypatch.setattr(registry, "KINDS", {name: registry.KINDS[name] for name in ("Overlay", "Region")})
    clips = dataset(with_lamp)
    run = cue_tests(audit, Reader(reads_lamp, clips), clips, masks_per_class=3)
    [row] = run.rows("from shortcuts where proven and class_name = ?", [NAMES[1]])
    assert (row["kind"], row["description"].endswith("at the top right")) == ("region", True)


def test_the_camera_is_told_from_an_actor_and_is_steadied():
    path = np.random.default_rng(0).normal(0, 1.5, (8, 2))
    steady, shaken = (Shot("", "", as_video(frames)) for frames in (footage(0), drawn_cues.shifted(footage(0), path)))
    assert not steady.camera_path.any()
    np.testing.assert_allclose(shaken.camera_path, path - path.mean(0), atol=0.6)
    actor = parted_by_motion(shaken).actor.float()
    assert actor[:, :8].mean() < 0.03 < actor.mean()
