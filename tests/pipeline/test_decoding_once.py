"""A run decodes each clip once, whichever steps and pictures need it."""

from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import wherewhen_audit as wa
from testbed.simulated_gpus import simulated_gpus
from testbed.videos import write_video
from tests.pipeline.helpers import audit
from wherewhen_audit.datasets.clips import Clip, Resampled
from wherewhen_audit.datasets.video import decode, video_reader
from wherewhen_audit.pipeline.engine import frame_cache
from wherewhen_audit.schemas.model_card import Sampling


@pytest.fixture
def opened(monkeypatch):
    counts, open_source = Counter(), decode.open_source
    monkeypatch.setattr(decode, "open_source", lambda path: counts.update([path]) or open_source(path))
    return counts


def test_no_step_nor_the_report_opens_a_video_again(inputs, opened):
    """A third of the labels are wrong, so that rivals are tried too."""
    manifest = pd.read_csv(inputs["annotations"])
    manifest.loc[24:, "label"] = np.roll(manifest.label[24:], 1)
    manifest.to_csv(inputs["annotations"], index=False)
    options = {"out": inputs["out"], "masks_per_class": 3, "readers": 0, "suspect_box": (0, 0, 0.5, 0.5)}
    run = wa.audit(inputs["model"], inputs["annotations"], **options)
    assert any("--fit" in row["options"] for row in run.folder.dataset("rivals").to_table().to_pylist())
    assert all(run.folder.parts(table) for table in ("segment", "propose", "trial", "explain"))
    assert "data:image/webp" in Path(inputs["out"], "report.html").read_text()
    assert list(opened.values()) == [1] * 36
    command = run.record.invocations[-1]
    assert (command.clips_decoded, command.clips_decoded_again, run.frames_at_hand) == (36, 0, {})


def test_batches_that_queue_for_a_gpu_do_not_each_read_the_clips_that_they_share(inputs):
    """The cache is empty, since the screening and the segmenting were another command's."""
    audit(inputs, masks_per_class=1)
    with simulated_gpus():
        run = audit(inputs, readers=0, masks_per_class=1, suspect_box=(0, 0, 0.5, 0.5))
    command = run.record.invocations[-1]
    assert (command.clips_decoded, command.clips_decoded_again) == (36, 0)


def test_a_run_counts_the_clips_that_its_cache_could_not_keep(inputs, opened, monkeypatch):
    monkeypatch.setattr(frame_cache, "MEMORY_SHARE", 0)
    command = audit(inputs, skip_cues=True, masks_per_class=1).record.invocations[-1]
    assert command.clips_decoded_again == sum(count > 1 for count in opened.values()) == 3


@pytest.mark.parametrize("suffix", [".mp4", ".avi"])
@pytest.mark.parametrize("segment", [(None, None), (0.3, 1.4)])
def test_views_and_kept_frames_are_those_that_each_would_get_alone(tmp_path, monkeypatch, suffix, segment):
    pictures = np.random.default_rng(0).integers(0, 256, (50, 4, 6, 3), np.uint8).repeat(8, 1).repeat(8, 2)
    clip, own = (
        Clip("a", str(write_video(tmp_path / f"a{suffix}", list(pictures))), "a", {}, *segment),
        Sampling(8, 20, 16),
    )
    others = [Sampling(3, 16, 16, fit="squash"), Sampling(32, 8, 8), Sampling(8, 20, 16, "dense_centred", 4)]
    together = decode.decode_clips([clip, *(Resampled.of(clip, one) for one in others)], own)
    monkeypatch.setattr(video_reader, "_MOST_KEPT_PIXELS", 0)
    for found, sampling in zip(together, [own, *others], strict=True):
        alone = decode.decode_clip(clip, sampling)
        assert (found.frame_times, found.frames.tobytes()) == (alone.frame_times, alone.frames.tobytes())
