"""Decodes a batch. Under Ray it is a CPU task, whose frames go to a worker without passing through the driver."""

import os
import socket
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

import numpy as np
import pyarrow.fs as pafs

from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.datasets.video.decode import DecodedClip, decode_clips
from wherewhen_audit.errors import ClipError
from wherewhen_audit.pipeline.work import Failure
from wherewhen_audit.schemas.model_card import Sampling
from wherewhen_audit.storage import files
from wherewhen_audit.text import describe


@dataclass(frozen=True)
class DecodeReport:
    outcomes: list[list[float] | Failure]  # for each clip, its frame times or why it has none
    unseen_paths: list[str]  # those of the failures that this machine cannot open at all
    seconds: float
    host: str


def decode_batch(
    clips_with_companions: Sequence[tuple[Clip, ...]],
    sampling: Sampling,
    time_limit: Callable[[int], AbstractContextManager[object]] = nullcontext,
) -> tuple[np.ndarray, DecodeReport]:
    """The frames are (clips that decoded, 1 + companions, T, H, W, 3). `time_limit` takes a number of clips."""
    started = time.perf_counter()
    by_path: dict[str, dict[str, Clip]] = defaultdict(dict)
    for clips in clips_with_companions:
        for clip in clips:
            by_path[clip.path][clip.clip_id] = clip
    decoded: dict[str, DecodedClip | ClipError] = {}
    unseen_paths = []
    for path, segments in by_path.items():
        with time_limit(len(segments)):
            results = _decode_segments(list(segments.values()), sampling)
            if all(isinstance(result, ClipError) for result in results) and not can_see(path):
                unseen_paths.append(path)
        decoded.update(zip(segments, results, strict=True))

    frames = []
    outcomes: list[list[float] | Failure] = []
    for clips in clips_with_companions:
        found = []
        for clip in clips:
            result = decoded[clip.clip_id]
            if isinstance(result, ClipError):
                whose = "" if clip is clips[0] else f"The donor clip {clip.clip_id} failed: "
                outcomes.append(Failure(result.kind, f"{whose}{result}"))
                break
            found.append(result)
        else:
            frames.append([one.frames for one in found])
            outcomes.append(found[0].frame_times)
    report = DecodeReport(outcomes, unseen_paths, time.perf_counter() - started, socket.gethostname())
    return np.array(frames, np.uint8), report


def can_see(path: str) -> bool:
    try:
        return files.info(path).type != pafs.FileType.NotFound if files.is_remote(path) else os.access(path, os.R_OK)
    except OSError:
        return False


def _decode_segments(clips: list[Clip], sampling: Sampling) -> Sequence[DecodedClip | ClipError]:
    try:
        return decode_clips(clips, sampling)
    except ImportError:
        raise  # the machine's fault, not the clip's
    except Exception as error:
        return [ClipError(f"Decoding {clips[0].path} failed: {describe(error)}")] * len(clips)
