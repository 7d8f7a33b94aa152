"""Decodes a batch."""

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
from wherewhen_audit.pipeline.engine.work import Failure
from wherewhen_audit.schemas.tables import Row
from wherewhen_audit.storage.files import is_remote
from wherewhen_audit.text import describe


@dataclass(frozen=True)
class DecodeReport:
    outcomes: list[tuple[int, Row] | Failure]  # for each clip: its bytes and what came with them, or why it has none
    unseen_paths: list[str]  # those of the failures that this machine cannot open at all
    seconds: float
    host: str


Decoded = tuple[list[np.ndarray | None], DecodeReport]

NOTHING_DECODED = DecodeReport([], [], 0.0, "")


def decode_batch(
    clips: Sequence[Clip],
    source: FrameSource,
    time_limit: Callable[[int], AbstractContextManager[object]] = nullcontext,
) -> Decoded:
    """Each clip's frames (T, H, W, 3), if it has any. `time_limit` takes a number of clips."""
    started = time.perf_counter()
    by_path: dict[str, list[Clip]] = defaultdict(list)
    for clip in clips:
        by_path[clip.path].append(clip)
    decoded: dict[str, DecodedClip | ClipError] = {}
    unseen_paths = []
    for path, segments in by_path.items():
        with time_limit(len(segments)):
            results = _decode_segments(segments, source)
            if all(isinstance(result, ClipError) for result in results) and not source.can_see(path):
                unseen_paths.append(path)
        decoded |= {clip.clip_id: result for clip, result in zip(segments, results, strict=True)}
    results = [decoded[clip.clip_id] for clip in clips]
    outcomes = [
        Failure(one.kind, str(one)) if isinstance(one, ClipError) else (one.frames.nbytes, one.all_columns)
        for one in results
    ]
    frames = [None if isinstance(one, ClipError) else np.ascontiguousarray(one.frames) for one in results]
    return frames, DecodeReport(outcomes, unseen_paths, time.perf_counter() - started, socket.gethostname())


def _decode_segments(clips: list[Clip], source: FrameSource) -> Sequence[DecodedClip | ClipError]:
    try:
        return source.read(clips)
    except ImportError:
        raise  # the machine's fault, not the clip's
    except Exception as error:
        kind: FailureKind = "unreachable" if isinstance(error, OSError) and is_remote(clips[0].path) else "unreadable"
        return [ClipError(f"Decoding {clips[0].path} failed: {describe(error)}", kind)] * len(clips)
