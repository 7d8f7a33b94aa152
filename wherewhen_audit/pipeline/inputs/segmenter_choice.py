"""What `--segmenter` comes to. `auto` is the pretrained one, unless it is not needed, not at hand, or finds nobody."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from itertools import accumulate

import numpy as np
import torch

from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.errors import AuditError
from wherewhen_audit.models.segmenters.repositories import PATCHES
from wherewhen_audit.models.segmenters.segmenter import SMALLEST_SIDE_PIXELS, Segmenter, locate_segmenter
from wherewhen_audit.models.videos import as_video
from wherewhen_audit.pipeline.inputs.inputs import Inputs
from wherewhen_audit.schemas.config import RunConfig
from wherewhen_audit.schemas.segments import AUTO, MOTION, SegmenterChoice

_ASKED_CLIPS, _LEAST_WITH_PEOPLE = 16, 0.25
_BY_MOTION = "Actor and scene are parted by motion, which takes a steady camera and tells no object"


def choose_segmenter(
    config: RunConfig,
    inputs: Inputs,
    earlier: SegmenterChoice | None,
    clips: Sequence[Clip],
    frames_of: Callable[[Clip], np.ndarray | None],
    waiting: Callable[[str], AbstractContextManager[None]],
) -> tuple[SegmenterChoice, list[str]]:
    """With notes for the user. A run stays with a network that it has. Anything else is judged again."""
    asked = config.segmenter.lower() if config.segmenter.lower() in (AUTO, MOTION) else config.segmenter
    given, fault = inputs.given_masks, ""
    notes = [f"Your masks are ignored, since none of those that were tried fits: {given.fault}"] * bool(given.fault)
    choice = SegmenterChoice(asked=asked, used=MOTION, given_sha256=given.sha256)
    if earlier and earlier.asked == asked and earlier.used != MOTION and not earlier.sha256:
        choice.used = earlier.used
    elif asked not in (AUTO, MOTION):
        files = locate_segmenter(asked)
        files.load(torch.device("cpu"))  # so that it is refused now, and not by every worker
        choice.used, choice.sha256 = ",".join(files.names), files.sha256()
    elif asked == AUTO and (given.covers_all or min(inputs.card.sampling.frame_size) < SMALLEST_SIDE_PIXELS):
        choice.reason = "all_given" if given.covers_all else "small_frames"
    elif asked == AUTO:
        try:
            files = locate_segmenter(PATCHES)
        except AuditError as error:
            choice.reason, fault = "no_weights", f"{error} Then repeat the run's command."
        else:
            with waiting("Trying the segmenter"):
                if _sees_people(files.load(torch.device("cpu")), clips, frames_of):
                    choice.used = ",".join(files.names)
                else:
                    choice.reason, fault = "no_people", "The segmenter finds people in few of these clips."
    return choice, notes + [f"{_BY_MOTION}. {fault}"] * bool(fault and not given.seems_to_cover_all)


def _sees_people(segmenter: Segmenter, clips: Sequence[Clip], frames_of: Callable[[Clip], np.ndarray | None]) -> bool:
    looked_at = sorted(clips, key=lambda clip: clip.clip_id)[:: -(-len(clips) // _ASKED_CLIPS) or 1]
    read = (frames for frames in map(frames_of, looked_at) if frames is not None)
    found = accumulate(segmenter.sees_people(as_video(frames)) for frames in read)
    return any(count >= _LEAST_WITH_PEOPLE * len(looked_at) for count in found)
