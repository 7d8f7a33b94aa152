"""The model-sized frames of the clips that later steps need, so that a trial does not decode its clip again.

Under Ray they lie in the object store, where every node reaches them. Whatever is lost is decoded again.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from wherewhen_audit.schemas.tables import Row

MEMORY_SHARE = 1 / 16  # of the machine, or of the cluster


@dataclass(frozen=True)
class Frames:
    pixels: Any  # an array (T, H, W, 3), or Ray's reference to one
    size_bytes: int
    columns: Row  # what came with them


class FrameCache:
    """Once full it takes no more. Each round passes over all of its clips, so to evict would be to keep none."""

    def __init__(self) -> None:
        self.most_bytes = 0.0
        self._wanted: set[str] = set()
        self._held: dict[str, Frames] = {}
        self._held_bytes = 0

    def want(self, clip_ids: Collection[str], *, alone: bool = False) -> None:
        self._wanted = set(clip_ids) if alone else self._wanted.union(clip_ids)
        self.drop(self._held.keys() - self._wanted)

    def held(self, clip_ids: Iterable[str]) -> dict[str, Frames]:
        return {clip_id: self._held[clip_id] for clip_id in clip_ids if clip_id in self._held}

    def offer(self, decoded: Mapping[str, Frames]) -> None:
        for clip_id, frames in decoded.items():
            is_new = clip_id in self._wanted and clip_id not in self._held
            if is_new and self._held_bytes + frames.size_bytes <= self.most_bytes:
                self._held[clip_id] = frames
                self._held_bytes += frames.size_bytes

    def drop(self, clip_ids: Iterable[str]) -> None:
        for clip_id in self.held(clip_ids):
            self._held_bytes -= self._held.pop(clip_id).size_bytes
