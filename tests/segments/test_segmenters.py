"""Which segmenter a run takes, and what it does without one."""

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from transformers import Dinov2Config

import wherewhen_audit as wa
from testbed.simulated_gpus import simulated_gpus
from tests.pipeline.helpers import stored
from tests.released.helpers import command
from tests.segments.filmed import Model, audited, items, stripes
from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.datasets.video.decode import decode_clip
from wherewhen_audit.models.families.huggingface import locate_repository
from wherewhen_audit.models.segmenters.namer import Namer
from wherewhen_audit.models.segmenters.phrases import PHRASES
from wherewhen_audit.models.segmenters.repositories import NAMER, PATCHES
from wherewhen_audit.models.segmenters.segmenter import Segmenter, locate_segmenter
from wherewhen_audit.models.videos import as_video
from wherewhen_audit.schemas.model_card import Sampling
from wherewhen_audit.schemas.segments import Segments

pytestmark = pytest.mark.slow


def without_masks():
    return [
        {key: item[key] for key in ("video", "label", "group")} for item in items(striped="dive", count=24, side=56)
    ]


def test_without_weights_it_says_what_to_copy_and_no_gate_passes_the_background(tmp_path):
    run = audited(Model("dive", stripes), without_masks(), tmp_path)
    assert "copy the folder models--facebook--dinov2-small" in " ".join(run.record.notes)
    [row] = run.rows("from cue_outcomes where class_name = 'dive' and kind = 'scene'")
    assert (row["outcome"], "--segmenter auto" in row["why"]) == ("undecided", True)
    others = [f"--excuse=*:{kind}" for kind in ("colour", "quality", "camera")]
    for gate in ("--fail-on-proven", "--fail-unless-ruled-out"):
        assert "scene" in command("report", str(tmp_path), "--examples=0", gate, *others, exit_code=3)


def test_another_segmenter_keeps_the_scores_and_a_second_model_keeps_the_segments(
    tmp_path, untrained_segmenter, monkeypatch
):
    calls, data = [], without_masks()
    monkeypatch.setattr(Segmenter, "forward", lambda self, video: calls.append(1))
    first = audited(Model(), data, tmp_path / "a", segmenter="motion")
    scores, proposals = stored(first.folder, "screen"), {one.proposal_id for one in first.record.proposals}
    run = audited(Model(), data, tmp_path / "a", segmenter=untrained_segmenter)
    assert (stored(run.folder, "screen"), len(calls)) == (scores, 24)
    assert run.rows("select distinct found_by from segments") == [{"found_by": "network"}]
    assert not proposals & {one.proposal_id for one in run.record.proposals}
    audited(Model(), data, tmp_path / "a")
    second = audited(
        Model("dive", stripes), data, tmp_path / "b", segmenter=untrained_segmenter, cues_from=tmp_path / "a"
    )
    assert (second.rows("from segments"), len(calls)) == (run.rows("from segments"), 24)


def test_clips_that_a_second_model_needs_beyond_the_first_get_the_same_segmenter(
    tmp_path, untrained_segmenter, monkeypatch
):
    def moving_square(self, video):
        actor = (video[1] - video[0] > 0.6).numpy()
        return Segments(actor, actor & False)

    monkeypatch.setattr(Segmenter, "forward", moving_square)
    data = [{key: item[key] for key in ("video", "label", "group")} for item in items(count=84)]
    audited(Model(), data, tmp_path / "a", segmenter=untrained_segmenter, cue_clips=12)
    options = {"segmenter": untrained_segmenter, "cues_from": tmp_path / "a", "cue_clips": 28, "rule_out_below": 0.1}
    found = audited(Model(), data, tmp_path / "b", **options).sql("from segments").found_by
    assert (len(wa.open_run(tmp_path / "a").rows("from segments")), list(found)) == (72, ["network"] * 84)


def test_a_folder_that_is_no_segmenter_is_refused(tmp_path):
    Dinov2Config(hidden_size=128, num_attention_heads=2).save_pretrained(tmp_path / "other")
    for segmenter, words in ((tmp_path / "other", "another size"), (tmp_path / "absent", "absent")):
        with pytest.raises(wa.AuditError, match=words):
            audited(Model(), without_masks(), tmp_path / "run", segmenter=str(segmenter))


def real_video(path, **span):
    """Two frames, of the whole picture's height."""
    return as_video(decode_clip(Clip("", str(path), "", **span), Sampling(2, 120, 120)).frames)


def test_the_default_finds_real_people_hands_and_what_those_hold(shared, pretrained):
    segmenter = locate_segmenter(PATCHES).load(torch.device("cpu"))
    path = pd.read_csv(shared / "jhmdb/clips.csv").query("label == 'pullup'").path.iloc[0]
    puppets = np.asarray(Image.open((shared / "jhmdb/masks" / path).with_suffix(".png"))).reshape(-1, 240, 320)
    truth = puppets[[len(puppets) // 4, 3 * len(puppets) // 4], ::2, 40:280:2] > 0
    for gain in (1, 0.12):  # also in the dark
        found = segmenter(gain * real_video(shared / "jhmdb/clips" / path))
        assert (found.actor & truth).sum() > 0.5 * (found.actor | truth).sum()
    row = pd.read_csv(shared / "gtea/clips.csv").query("verb == 'pour' and noun == 'honey'").iloc[0]
    video = real_video(shared / "gtea" / row.path, start_seconds=row.start, stop_seconds=row.stop)
    found = segmenter(video)
    assert (0.03 < found.actor.mean() < 0.3, 0.01 < found.object.mean() < 0.2) == (True, True)
    with simulated_gpus():
        np.testing.assert_array_equal(locate_segmenter(PATCHES).load(torch.device("cuda"))(video).actor, found.actor)


def test_a_name_takes_a_clear_margin(shared, pretrained):
    rows = pd.read_csv(shared / "real/clips.csv").drop_duplicates("group")
    is_own, namer = rows.label == "TrampolineJumping", Namer(locate_repository(NAMER))
    own, others = (
        torch.stack([real_video(shared / "real/clips" / path)[:, 0] for path in side.path])
        for side in (rows[is_own][:4], rows[~is_own][::8])
    )
    phrases = PHRASES["scene"]
    assert namer(own, others, phrases)[0] == "a trampoline in a garden"
    assert namer(others[::2], others[1::2], phrases)[0] is None


def test_a_proven_background_is_named_from_the_users_own_phrases(tmp_path, pretrained):
    phrases, data = tmp_path / "phrases.txt", items(striped="dive")
    phrases.write_text("a plain grey wall\n\nhorizontal <b>stripes</b>\r\na forest\n")
    run = audited(Model("dive", stripes), data, tmp_path / "run", phrases=phrases)
    assert "horizontal <b>stripes</b>" in run.sql("from shortcuts where proven").description.item()
    phrases.write_text("a forest\na forest\n")
    with pytest.raises(wa.AuditError, match="has 1 to choose from"):
        audited(Model(), data, tmp_path / "other", phrases=phrases)
    assert not list((tmp_path / "other").rglob("*.parquet"))
