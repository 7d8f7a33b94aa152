"""Decodes a batch. Under Ray it is a CPU task, whose frames go to a worker without passing through the driver."""

import socket
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

import numpy as np

from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.datasets.frames import DecodedClip, FrameSource
from wherewhen_audit.errors import ClipError, FailureKind
from wherewhen_audit.pipeline.work import Failure
from wherewhen_audit.schemas.tables import Row
from wherewhen_audit.storage.files import is_remote
from wherewhen_audit.text import describe


@dataclass(frozen=True)
class DecodeReport:
    outcomes: list[Row | Failure]  # for each clip, the columns that came with its frames, or why it has none
    unseen_paths: list[str]  # those of the failures that this machine cannot open at all
    seconds: float
    host: str


def decode_batch(
    clips_with_companions: Sequence[tuple[Clip, ...]],
    source: FrameSource,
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
            results = _decode_segments(list(segments.values()), source)
            if all(isinstance(result, ClipError) for result in results) and not source.can_see(path):
                unseen_paths.append(path)
        decoded.update(zip(segments, results, strict=True))

    frames = []
    outcomes: list[Row | Failure] = []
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
            outcomes.append({"frame_times": found[0].frame_times} | found[0].columns)
    report = DecodeReport(outcomes, unseen_paths, time.perf_counter() - started, socket.gethostname())
    return np.array(frames), report


def _decode_segments(clips: list[Clip], source: FrameSource) -> Sequence[DecodedClip | ClipError]:
    try:
        return source.read(clips)
    except ImportError:
        raise  # the machine's fault, not the clip's
    except Exception as error:
        kind: FailureKind = "unreachable" if isinstance(error, OSError) and is_remote(clips[0].path) else "unreadable"
        return [ClipError(f"Decoding {clips[0].path} failed: {describe(error)}", kind)] * len(clips)
