"""The frames of a stored clip, decoded again for a picture."""

import io
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.datasets.video.fingerprint import content_hash
from wherewhen_audit.errors import AuditError
from wherewhen_audit.schemas.model_card import Sampling

_TIME_TOLERANCE_SECONDS = 1e-3


@dataclass(frozen=True)
class Footage:
    frames: np.ndarray | None = None  # uint8 (T, H, W, 3)
    problem: str | None = None  # why there are no frames


def read_footage(clip: Clip, sampling: Sampling, frame_times: Sequence[float] | None, sha256: str | None) -> Footage:
    """The times and the hash are those that the run stored: a mask must not be drawn on other frames."""
    from wherewhen_audit.datasets.video.decode import decode_clip  # a tensor's masks display without PyAV

    try:
        decoded = decode_clip(clip, sampling)
    except (AuditError, OSError) as error:
        return Footage(problem=str(error))
    if frame_times is not None and not np.allclose(decoded.frame_times or [], frame_times, 0, _TIME_TOLERANCE_SECONDS):
        return Footage(problem=f"{clip.path} has changed since the run: its frames fall at other times.")
    if sha256 and sha256 != content_hash(clip, decoded.columns.get("picture_names", ())):
        return Footage(problem=f"{clip.path} has changed since the run: it is another video.")
    return Footage(decoded.frames)


def kept_footage(jpeg_frames: Sequence[bytes] | None) -> Footage:
    """Of an item of a torch Dataset."""
    if jpeg_frames is None:
        return Footage(problem="The run keeps a Dataset's frames only for its examples. Repeat the call to add any.")
    if not jpeg_frames:
        return Footage(problem="The Dataset gave other frames each time that this item was read.")
    return Footage(np.stack([np.asarray(Image.open(io.BytesIO(frame))) for frame in jpeg_frames]))
