"""One clip, with the measurements that cues are proposed from. Each is made once."""

import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.nn import functional

from wherewhen_audit.cues.camera_motion import camera_steps
from wherewhen_audit.method.pixels import cell_means, moved, smooth
from wherewhen_audit.schemas.segments import MOTION, Part, Segments

_TEXTURE = 0.006  # mean detail of a cell in which motion can be seen

Value = TypeVar("Value")


@dataclass(frozen=True)
class Parts:
    """Where a clip's actor is, and what that handles. The rest is the scene."""

    actor: Tensor  # (T, H, W), boolean
    object: Tensor
    is_rough: bool = False  # with a margin, and whatever else moves

    @property
    def both(self) -> Tensor:
        return self.actor | self.object

    def has(self, part: Part) -> bool:
        return bool((self.both if part == "scene" else getattr(self, part)).any())


def measured(measure: Callable[["Shot"], Value]) -> Callable[["Shot"], Value]:
    """Makes it once for each shot. Its result must be small, and no view of the video."""

    def once(shot: "Shot") -> Value:
        if measure not in shot.measurements:
            shot.measurements[measure] = measure(shot)
        return shot.measurements[measure]

    return once


@lru_cache(maxsize=2)
def _loaded(load: Callable[[], Tensor]) -> Tensor:
    return load()


@dataclass(frozen=True, eq=False)
class Shot:
    """It keeps nothing as large as its video, so that a class's whole sample fits in memory."""

    clip_id: str
    source_group: str
    source: Tensor | Callable[[], Tensor]  # the video, or how to make it whenever it is needed
    masked: Tensor | None = None  # (4, H, W): the patch that its appearance mask shows, if it has one
    measurements: dict[object, Any] = field(default_factory=dict)  # which shots of the same frames may share
    segmenter: Callable[["Shot"], Parts | None] = lambda _: None

    @property
    def video(self) -> Tensor:
        """(3, T, H, W) in [0, 1]."""
        return self.source if isinstance(self.source, Tensor) else _loaded(self.source)

    @property
    @measured
    def shape(self) -> torch.Size:
        """(T, H, W)."""
        return self.video.shape[1:]

    def showing(self, source: Tensor | Callable[[], Tensor]) -> "Shot":
        """The same clip, edited."""
        return Shot(self.clip_id, self.source_group, source, self.masked, segmenter=self.segmenter)

    @property
    def parts(self) -> Parts | None:
        """None where it is not segmented, or no actor was found."""
        return self.segmenter(self)

    @property
    def seed(self) -> int:
        return zlib.crc32(self.clip_id.encode())

    def one_of(self, choices: Sequence[Any] | Tensor) -> Any:
        """The same one every time."""
        return choices[self.seed % len(choices)]

    @property
    def side(self) -> int:
        return min(self.shape[1:])

    @property
    def pixel(self) -> float:
        """The finest detail that is looked at, in pixels."""
        return max(1.0, self.side / 112)

    @property
    def grey(self) -> Tensor:
        return self.video.mean(0)

    @property
    @measured
    def still(self) -> Tensor:
        """(3, H, W): what stays in place."""
        return self.video.median(1).values

    @property
    @measured
    def calm_colours(self) -> Tensor:
        """(3, N): the colours of the calmer parts of the middle frame, so not those of the actor."""
        coarse = functional.adaptive_avg_pool2d(self.video, 16).flatten(2)
        restlessness = coarse.diff(dim=1).abs().mean((0, 1))
        return coarse[:, coarse.shape[1] // 2, restlessness <= restlessness.quantile(0.65)]

    @property
    def detail(self) -> Tensor:
        """(T, H, W): the finest band of the grey frames."""
        grey = self.grey
        return grey - smooth(grey, self.pixel)

    @property
    @measured
    def changes(self) -> Tensor:
        """(T - 1, cells): from each frame to the next."""
        return cell_means(self.grey.diff(dim=0).abs())

    @property
    @measured
    def noise(self) -> Tensor:
        """Its deviation, in the calmest or the plainest parts of the frame: it is no more than either shows."""
        flicker = self.detail.diff(dim=0).square() / (2 * 0.76)  # white noise keeps 0.76 of its variance in `detail`
        grain = self.grey.diff(2, 1).diff(2, 2).square() / 36
        cells = (functional.adaptive_avg_pool2d(one, 8).flatten(1).median(0).values for one in (flicker, 2 * grain))
        return torch.stack([variances.quantile(0.15) for variances in cells]).min().sqrt()

    @property
    @measured
    def still_detail(self) -> Tensor:
        return self.still - smooth(self.still, 1.5 * self.pixel)

    @property
    @measured
    def still_energy(self) -> Tensor:
        return smooth(self.still_detail.square().mean(0), 2.5 * self.pixel)

    @property
    @measured
    def shows_camera(self) -> bool:
        """Whether it has enough texture for a move of the camera to show."""
        return bool((cell_means(self.detail.abs()).mean(0) > _TEXTURE).float().mean() > 0.5)

    @property
    @measured
    def camera_steps(self) -> Tensor:
        """(T - 1, 2): how far the picture as a whole moves down and right from each frame to the next."""
        return camera_steps(self.grey, self.pixel)

    @property
    @measured
    def camera_path(self) -> Tensor:
        """(T, 2), about its mean."""
        path = functional.pad(self.camera_steps, (0, 0, 1, 0)).cumsum(0)
        return path - path.mean(0)

    def steadied(self, path: Tensor) -> Tensor:
        """Without this much of the camera's path. What falls outside a frame is taken from the other frames."""
        video, is_seen = (
            moved(self.video, -path),
            moved(torch.ones_like(self.video[:1]), -path, mirrors_border=False) > 0.99,
        )
        sightings = is_seen.sum(1, keepdim=True)
        return torch.where(
            is_seen | (sightings == 0), video, (video * is_seen).sum(1, keepdim=True) / sightings.clamp(min=1)
        )


def stored_parts(row: Mapping[str, Any] | None, shot: Shot) -> Parts | None:
    """From a row of the step `segment`."""
    if not row or not row["masks"]:
        return None
    found = Segments.from_bytes(row["masks"], tuple(shot.shape))
    return Parts(torch.from_numpy(found.actor > 0), torch.from_numpy(found.object > 0), row["found_by"] == MOTION)
