"""Segments of clips that a stored run has not segmented, made now and in the run's way."""

from dataclasses import replace
from functools import lru_cache

import torch

from wherewhen_audit.cues.shot import Shot
from wherewhen_audit.datasets.clips import Clip, ClipSet
from wherewhen_audit.datasets.given_masks import NO_MASKS, GivenMasks, masks_in_files
from wherewhen_audit.datasets.video.decode import decode_clip
from wherewhen_audit.default_device import cpu_by_default
from wherewhen_audit.models.process_state import seeded
from wherewhen_audit.models.segmenters.segmenter import Segmenter, locate_segmenter
from wherewhen_audit.models.videos import as_video
from wherewhen_audit.pipeline.inputs.segmenting import segmented
from wherewhen_audit.schemas.run_record import TORCH_DATASET, RunRecord
from wherewhen_audit.schemas.segments import MOTION
from wherewhen_audit.schemas.tables import Row
from wherewhen_audit.storage import files


@cpu_by_default()
def segmented_now(record: RunRecord, clip: Clip, shot: Shot, columns: Row) -> Row:
    """`columns` came with the clip's frames."""
    assert record.segmenter is not None
    given = _given_masks(record, clip).of(clip, columns)
    return segmented(shot, given, loaded_segmenter(record.segmenter.used))


def segmented_video(record: RunRecord, clip: Clip) -> Row:
    decoded = decode_clip(clip, record.model.sampling)
    shot = Shot(clip.clip_id, clip.source_group, as_video(decoded.frames))
    return segmented_now(record, clip, shot, {"frame_times": decoded.frame_times})


@lru_cache(maxsize=1)
def loaded_segmenter(name: str, device: str = "cpu") -> Segmenter | None:
    with seeded():  # building a layer draws random numbers
        return None if name == MOTION else locate_segmenter(name).load(torch.device(device))


def _given_masks(record: RunRecord, clip: Clip) -> GivenMasks:
    if not (record.segmenter and record.segmenter.given_sha256):
        return NO_MASKS
    if record.dataset.name == TORCH_DATASET:
        return replace(NO_MASKS, sampling=record.model.sampling)
    last = record.invocations[-1]
    visor = last.options.get("visor") and files.join(last.working_folder, last.options["visor"])
    clips = ClipSet("", None, record.dataset.root, [clip], {}, "")
    return masks_in_files(clips, record.model.sampling, visor, is_whole=False)
