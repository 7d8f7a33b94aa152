"""A clip's segments for a user: as the run stored them, or else made now, in the same way."""

from functools import lru_cache

import torch

from wherewhen_audit.cues.shot import Shot
from wherewhen_audit.datasets.clips import ClipSet
from wherewhen_audit.datasets.given_masks import masks_in_files
from wherewhen_audit.datasets.video.decode import decode_clip
from wherewhen_audit.default_device import cpu_by_default
from wherewhen_audit.models.segmenters.segmenter import Segmenter, locate_segmenter
from wherewhen_audit.models.videos import as_video
from wherewhen_audit.pipeline.inputs.segmenting import segmented
from wherewhen_audit.queries.run import StoredRun
from wherewhen_audit.schemas.segments import MOTION
from wherewhen_audit.schemas.tables import Row
from wherewhen_audit.storage import files


@cpu_by_default()
def segmented_now(run: StoredRun, clip_id: str) -> Row:
    """Of a run of files that has a segmenter."""
    record, clip = run.record, run.clip(clip_id)
    assert record.segmenter is not None
    last, decoded = record.invocations[-1], decode_clip(clip, record.model.sampling)
    visor = last.options.get("visor") and files.join(last.working_folder, last.options["visor"])
    clips = ClipSet("", None, record.dataset.root, [clip], {}, "")
    masks = masks_in_files(clips, record.model.sampling, visor, is_whole=False)
    given = masks.of(clip, {"frame_times": decoded.frame_times}) if record.segmenter.given_sha256 else None
    segmenter = None if record.segmenter.used == MOTION else _loaded(record.segmenter.used)
    return segmented(Shot(clip.clip_id, clip.source_group, as_video(decoded.frames)), given, segmenter)


@lru_cache(maxsize=1)
def _loaded(name: str) -> Segmenter:
    return locate_segmenter(name).load(torch.device("cpu"))
