"""The model-sized frames of the clips that have been decoded, so that no later step decodes them again.

Under Ray they lie in the object store, where every node reaches them. Whatever is lost is decoded again.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from wherewhen_audit.allocation import allocated_memory_bytes
from wherewhen_audit.datasets.clips import Clip, Resampled
from wherewhen_audit.datasets.frames import DecodedClip
from wherewhen_audit.schemas.tables import Row

MEMORY_SHARE = 1 / 8  # of the machine, or of the cluster


@dataclass(frozen=True)
class Frames:
    pixels: Any  # an array (T, H, W, 3), or Ray's reference to one
    size_bytes: int
    columns: Row  # what came with them


def local_cache_bytes() -> float:
    return MEMORY_SHARE * allocated_memory_bytes()


class FrameCache:
    """Once it is full, only a clip that a step has asked for gets in, in place of one that none has.

    Wanted clips never displace each other: each round passes over all of them, so that would keep none.
    """

    def __init__(self, *, keeps_spares: bool = True) -> None:
        self.most_bytes = local_cache_bytes()  # until a runner says
        self.decodings = Counter[str]()  # by clip id
        self._keeps_spares = keeps_spares
        self._wanted: set[str] = set()
        self._held: dict[str, Frames] = {}
        self._spares: dict[str, None] = {}  # the latest goes first, since samples favour the start of the plan
        self._held_bytes = 0
        self._along: dict[str, list[Resampled]] = {}

    def want(self, clip_ids: Collection[str], *, alone: bool = False) -> None:
        self._wanted = set(clip_ids) if alone else self._wanted.union(clip_ids)
        self._spares = {clip_id: None for clip_id in self._held if clip_id not in self._wanted}

    def want_along(self, views: Mapping[str, list[Resampled]]) -> None:
        """By clip id: other frames, to be taken when the clip is decoded. They replace any earlier ones."""
        self.drop(view.clip_id for own in self._along.values() for view in own)
        self._along = dict(views)
        self.want([view.clip_id for own in views.values() for view in own])

    def held(self, clip_ids: Iterable[str]) -> dict[str, Frames]:
        return {clip_id: self._held[clip_id] for clip_id in clip_ids if clip_id in self._held}

    def missing(self, clips: Iterable[Clip]) -> list[Clip]:
        """What must be decoded for these clips, with what is wanted along."""
        absent = [clip for clip in clips if clip.clip_id not in self._held]
        views = [
            view for clip in absent if clip.clip_id not in self.decodings for view in self._along.get(clip.clip_id, ())
        ]
        return list({clip.clip_id: clip for clip in (*absent, *views)}.values())

    def count_decoding(self, clips: Iterable[Clip]) -> None:
        """Of one batch, in which a clip and its views are decoded together."""
        self.decodings.update({clip.own_id if isinstance(clip, Resampled) else clip.clip_id for clip in clips})

    def keep(self, clip_id: str, decoded: DecodedClip) -> np.ndarray:
        """One that the driver has decoded itself."""
        pixels = np.ascontiguousarray(decoded.frames)
        self.decodings[clip_id] += 1
        self.offer({clip_id: Frames(pixels, pixels.nbytes, decoded.all_columns)})
        return pixels

    def offer(self, decoded: Mapping[str, Frames]) -> None:
        for clip_id, frames in decoded.items():
            is_wanted = clip_id in self._wanted
            if clip_id in self._held or not (is_wanted or self._keeps_spares):
                continue
            while is_wanted and self._spares and self._held_bytes + frames.size_bytes > self.most_bytes:
                self.drop([next(reversed(self._spares))])
            if self._held_bytes + frames.size_bytes <= self.most_bytes:
                self._held[clip_id] = frames
                self._held_bytes += frames.size_bytes
                self._spares |= {} if is_wanted else {clip_id: None}

    def drop(self, clip_ids: Iterable[str]) -> None:
        for clip_id in self.held(clip_ids):
            self._held_bytes -= self._held.pop(clip_id).size_bytes
            self._spares.pop(clip_id, None)

    def clear(self) -> None:
        self.drop(list(self._held))
