"""A mask that is a video or a folder of pictures, with one for each frame, as the model's frames have it."""

from collections.abc import Sequence
from contextlib import closing
from functools import partial

import numpy as np
from PIL import Image

from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.datasets.video.damage import ONE_VIDEO_AT_A_TIME
from wherewhen_audit.datasets.video.decode import as_clip_error, open_source
from wherewhen_audit.datasets.video.resizing import mask_as_input
from wherewhen_audit.datasets.video.video_clips import VideoClips
from wherewhen_audit.errors import ClipError
from wherewhen_audit.schemas.model_card import Sampling

_CODEC_NOISE = 0.25  # of the brightest value


def read_masks(clip: Clip, paths: Sequence[str], sampling: Sampling) -> list[np.ndarray]:
    """(T, H, W) for each path. A mask goes frame by frame with the whole video, or with just this segment of it."""
    with ONE_VIDEO_AT_A_TIME, closing(open_source(clip.path)) as source, as_clip_error(clip.path):
        times, sizes = zip(*((seconds, one.size) for seconds, one in source.pictures(clip, sampling)), strict=True)
        places, total, own = source.places_read(times), source.frame_count, source.span(clip)
    masks = []
    for path in paths:
        with ONE_VIDEO_AT_A_TIME, closing(open_source(path)) as given, as_clip_error(path):
            count = given.frame_count
            if count != total and abs(count - len(own)) > (len(own) != total):  # a cut may round the other way
                part = f", and this segment {len(own):,}" * (len(own) != total)
                raise ClipError(
                    f"{path} has {count:,} frames, but {clip.path} has {total:,}{part}. Give a mask for each."
                )
            first = 0 if count == total else own.start
            read = given.picture_at if isinstance(given, VideoClips) else partial(given.picture_at, as_stored=True)
            pictures = [read(min(max(place - first, 0), count - 1)) for place in places]
            is_lossless = not isinstance(given, VideoClips) and given.is_lossless
        (width, height), (own_width, own_height) = sizes[0], pictures[0].size
        if abs(width * own_height / (height * own_width) - 1) > 0.02:
            raise ClipError(f"{path} is {own_width}x{own_height}, and its video {width}x{height}. Give it that shape.")
        levels = list(map(_levels, pictures))
        floor = 0 if is_lossless else _CODEC_NOISE * max(one.max() for one in levels)
        masks.append(np.stack([mask_as_input(Image.fromarray(one > floor), sampling) for one in levels]))
    return masks


def _levels(picture: Image.Image) -> np.ndarray:
    """(H, W): the opacity of a matte, the labels of a label picture, or else the brightest channel."""
    if picture.mode in ("RGBA", "LA") and (opacity := np.asarray(picture)[..., -1]).min() < 255:
        return opacity > 127
    return np.asarray(picture) if len(picture.getbands()) == 1 else np.asarray(picture.convert("RGB")).max(2)
