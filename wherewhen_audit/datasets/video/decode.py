"""Clips as the frames that a model sees."""

import errno
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import av
import numpy as np
import pyarrow.fs as pafs
from PIL import Image

from wherewhen_audit.datasets.clips import SEGMENT_FIELDS, Clip, Resampled
from wherewhen_audit.datasets.frames import DecodedClip
from wherewhen_audit.datasets.video.damage import ONE_VIDEO_AT_A_TIME
from wherewhen_audit.datasets.video.fingerprint import content_hash, video_hash, video_stamp
from wherewhen_audit.datasets.video.frame_clips import FrameClips
from wherewhen_audit.datasets.video.resizing import crop_box, resize_and_crop
from wherewhen_audit.datasets.video.video_clips import VideoClips
from wherewhen_audit.errors import ClipError, FailureKind
from wherewhen_audit.schemas.mask_codec import crop_column
from wherewhen_audit.schemas.model_card import Sampling
from wherewhen_audit.storage import files
from wherewhen_audit.storage.remote import watching_requests
from wherewhen_audit.text import first_line

_PASSING_ERRORS = (errno.ESTALE, errno.ETIMEDOUT, errno.ENOTCONN, errno.EMFILE, errno.EACCES)  # as of a network disk


@dataclass(frozen=True)
class VideoFiles:
    sampling: Sampling
    reads_in_any_thread = True

    def read(self, clips: Sequence[Clip]) -> Sequence[DecodedClip | ClipError]:
        hashed = cache(video_hash)

        def signed(clip: Clip, decoded: DecodedClip) -> DecodedClip:
            names = decoded.columns.get("picture_names", ())
            signs = {"video_stamp": video_stamp(clip.path, names), "content_hash": content_hash(clip, names)}
            return replace(decoded, columns=decoded.columns | signs | {"video_hash": hashed(clip.path)})

        return [
            one if isinstance(one, ClipError) or isinstance(clip, Resampled) else signed(clip, one)
            for clip, one in zip(clips, decode_clips(clips, self.sampling), strict=True)
        ]

    def can_see(self, path: str) -> bool:
        try:
            is_remote = files.is_remote(path)
            return files.info(path).type != pafs.FileType.NotFound if is_remote else os.access(path, os.R_OK)
        except OSError:
            return False


def decode_clip(clip: Clip, sampling: Sampling) -> DecodedClip:
    """Raises ClipError, of kind `absent`, `unreachable` or `unreadable`."""
    (result,) = decode_clips([clip], sampling)
    if isinstance(result, ClipError):
        raise result
    return result


def decode_clips(clips: Sequence[Clip], sampling: Sampling) -> list[DecodedClip | ClipError]:
    """A result for each clip, in order. Each file is opened once, and its segments are read from first to last."""
    indices_by_path = defaultdict(list)
    for index in sorted(range(len(clips)), key=lambda index: clips[index].start_seconds or 0):
        indices_by_path[clips[index].path].append(index)
    results: dict[int, DecodedClip | ClipError] = {}
    for path, indices in indices_by_path.items():
        with ONE_VIDEO_AT_A_TIME, watching_requests() as given_up:
            results |= zip(indices, _decode_file(path, [clips[index] for index in indices], sampling), strict=True)
        if given_up:  # whatever was decoded may have been cut short
            text = f"{path} could not be fetched: {first_line(given_up[0])}. The same command tries it again."
            results |= dict.fromkeys(indices, ClipError(text, "unreachable"))
    return [results[index] for index in range(len(clips))]


def _decode_file(path: str, clips: list[Clip], sampling: Sampling) -> list[DecodedClip | ClipError]:
    try:
        source = open_source(path)
    except ClipError as error:
        return [error] * len(clips)
    samplings = [clip.sampling if isinstance(clip, Resampled) else sampling for clip in clips]
    views = defaultdict(list)
    for place, clip in enumerate(clips):
        views[tuple(getattr(clip, name) for name in SEGMENT_FIELDS)].append(place)
    results: dict[int, DecodedClip | ClipError] = {}
    with closing(source):
        for places in views.values():
            if len(places) > 1 and isinstance(source, VideoClips):
                with suppress(ClipError):  # a damaged frame fails only those that take it
                    together = _decode_views(source, clips[places[0]], [samplings[place] for place in places])
                    results |= zip(places, together, strict=True)
            results |= {one: _decode(source, clips[one], samplings[one]) for one in places if one not in results}
    return [results[place] for place in range(len(clips))]


def _decode_views(source: VideoClips, clip: Clip, samplings: list[Sampling]) -> list[DecodedClip]:
    """In one pass through the clip."""
    with as_clip_error(clip.path):
        chosen, taken = [source.chosen_times(clip, one) for one in samplings], {}
        for target in sorted(set().union(*chosen)):
            seconds, picture = source.picture_shown(target)
            for view in (view for view, times in enumerate(chosen) if target in times):
                taken[view, target] = resize_and_crop(picture, samplings[view]), round(seconds, 6)
    views = [[taken[view, target] for target in times] for view, times in enumerate(chosen)]
    return [
        DecodedClip(np.stack([frame for frame, _ in one]), [seconds for _, seconds in one], _crop_of(picture, sampling))
        for one, sampling in zip(views, samplings, strict=True)
    ]


def open_source(path: str) -> VideoClips | FrameClips:
    with as_clip_error(path):
        found = files.info(path)
        if found.type == pafs.FileType.NotFound:
            raise ClipError(f"{path} is absent.", "absent")
        if found.type == pafs.FileType.Unknown:
            raise ClipError(f"{path} is neither a file nor a folder.")
        if found.size == 0:
            raise ClipError(f"{path} is empty. Download or copy it again.")
        return VideoClips(path) if found.is_file and files.suffix_of(path) != ".tar" else FrameClips(path)


def _decode(source: VideoClips | FrameClips, clip: Clip, sampling: Sampling) -> DecodedClip | ClipError:
    frames, frame_times = [], []
    try:
        with as_clip_error(clip.path):
            for seconds, picture in source.pictures(clip, sampling):
                frames.append(resize_and_crop(picture, sampling))
                frame_times.append(round(seconds, 6))
    except ClipError as error:
        return error
    columns = {"picture_names": list(dict.fromkeys(source.names_read))} if isinstance(source, FrameClips) else {}
    return DecodedClip(np.stack(frames), frame_times, columns | _crop_of(picture, sampling))


def _crop_of(picture: Image.Image, sampling: Sampling) -> dict[str, Any]:
    return crop_column(*picture.size, crop_box(picture, sampling))


@contextmanager
def as_clip_error(path: str) -> Iterator[None]:
    try:
        yield
    except (av.InvalidDataError, av.EOFError) as error:
        raise ClipError(f"{path} is truncated, damaged or not a video. Download or copy it again.") from error
    except (av.FFmpegError, OSError) as error:
        kind: FailureKind = "unreachable" if error.errno in _PASSING_ERRORS else "unreadable"
        raise ClipError(f"{path} cannot be read: {error.strerror or error}.", kind) from error
