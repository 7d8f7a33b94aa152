"""Where a run's pixels come from: video files, or a torch Dataset."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.errors import ClipError


@dataclass(frozen=True)
class DecodedClip:
    frames: np.ndarray  # RGB, (T, H, W, 3): bytes, or floats in [0, 1]
    frame_times: list[float] | None  # of the frames that were decoded, in seconds from the video's start
    columns: dict[str, Any] = field(default_factory=dict)  # what else came with them, for the screening to store

    @property
    def all_columns(self) -> dict[str, Any]:
        return {"frame_times": self.frame_times} | self.columns


def frames_checksum(frames: np.ndarray) -> int:
    return zlib.crc32(np.ascontiguousarray(frames).data)


class FrameSource(Protocol):
    @property
    def reads_in_any_thread(self) -> bool: ...

    def read(self, clips: Sequence[Clip]) -> Sequence[DecodedClip | ClipError]: ...

    def can_see(self, path: str) -> bool:
        """Whether this machine can open it at all."""
