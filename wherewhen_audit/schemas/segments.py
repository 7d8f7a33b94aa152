"""A clip's actor and what it handles, as a run stores them: a bit a pixel of the model's frames, through zlib."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel

AUTO, MOTION = "auto", "motion"  # segmenters, beside a model's id or folder
Part = Literal["scene", "actor", "object"]
FoundBy = Literal["given", "network", "motion"]


@dataclass(frozen=True)
class Segments:
    actor: np.ndarray  # (T, H, W) in [0, 1]
    object: np.ndarray  # the same, of what the actor holds or touches

    def as_bytes(self) -> bytes:
        return zlib.compress(np.packbits(np.stack([self.actor, self.object]) > 0.5).tobytes())

    @classmethod
    def from_bytes(cls, content: bytes, shape: tuple[int, ...]) -> "Segments":
        bits = np.unpackbits(np.frombuffer(zlib.decompress(content), np.uint8), count=2 * int(np.prod(shape)))
        return cls(*bits.reshape(2, *shape).astype(np.float32))


def has_part(rows: Mapping[str, Mapping[str, Any]], clip_id: str, part: str | None) -> bool:
    """By the stored rows of the clips that are segmented."""
    return clip_id in rows and part in (rows[clip_id]["parts"] or ())


class ObjectOnly(Segments):
    """The user's mask of an object, which says nothing of the actor."""


class SegmenterChoice(BaseModel):
    """What `--segmenter` came to in a run."""

    asked: str
    used: str  # `motion`, a Hub id with its revision, or a folder
    sha256: str = ""  # of that folder's files
    given_sha256: str = ""  # of the user's own masks
    # Why `auto` came to `motion`.
    reason: Literal["", "small_frames", "all_given", "no_people", "no_weights"] = ""

    @property
    def short_names(self) -> list[str]:
        """Without their owners or folders."""
        return [name.rpartition("/")[2] for name in self.used.split(",")]
