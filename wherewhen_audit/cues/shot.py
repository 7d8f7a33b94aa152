"""One clip, with the measurements that cues are proposed from. Each is made once."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.nn import functional

from wherewhen_audit.cues.camera_motion import camera_steps
from wherewhen_audit.method.pixels import cell_means, filled_in, grown, moved, smooth

_TEXTURE = 0.006  # mean detail of a cell in which motion can be seen
_MOST_CAMERA_TRAVEL = 0.15  # of the frame, for a background to be made
_MOST_ACTOR_AREA = 0.6

Value = TypeVar("Value")


@dataclass(frozen=True)
class Layers:
    """A clip as seen by a steady camera, parted into what moves and what is behind it."""

    background: Tensor  # (3, 1, H, W), filled in where the actor never leaves
    is_actor: Tensor  # (T, H, W), with a wide margin
    is_moving: Tensor  # the same, without one
    pixel: float

    @property
    def actor(self) -> Tensor:
        """In [0, 1]."""
        return smooth(self.is_actor.float(), self.pixel)

    @property
    def outline(self) -> Tensor:
        return smooth(self.is_moving.float(), self.pixel / 2)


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
        return Shot(self.clip_id, self.source_group, source, self.masked)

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

    @property
    def steady_video(self) -> Tensor:
        """The one that `layers` are of."""
        return self.steadied(self.camera_path) if self.camera_path.abs().max() > self.pixel / 4 else self.video

    @property
    @measured
    def layers(self) -> Layers | None:
        """None where actor and scene cannot be parted: nothing moves, or too much does."""
        if self.camera_path.abs().max() > _MOST_CAMERA_TRAVEL * self.side:
            return None
        video = self.steady_video
        background = video.median(1, keepdim=True).values
        edges = (background - smooth(background, self.pixel)).abs().amax(0)
        least_change = float((0.3 * background.std()).clamp(0.03, 0.08))

        def differs(behind: Tensor) -> Tensor:
            change = video - behind
            change = change - change.flatten(2).median(2).values[..., None, None]  # the exposure may drift
            # An edge flickers when the camera is half a pixel off.
            return smooth(change.abs().amax(0) - edges, 1.2 * self.pixel) > least_change

        moving = differs(background)
        swept = smooth(moving.any(0).float(), 2 * self.pixel) > 0.7  # without specks, and streaks along edges
        if swept.float().mean() < 0.002:
            return None
        margin = max(2, round(0.03 * self.side))
        if _passes_through(moving):  # so the median is free of it
            actor = grown(moving, margin)
        else:  # the parts of an actor that keep still lie between those that move
            body = grown(_hull(swept), round(1.5 * margin))
            background, actor = filled_in(background, body), body | grown(moving, margin // 2)
            moving = differs(background) & actor
        if actor.float().mean() > _MOST_ACTOR_AREA:
            return None
        return Layers(background, actor, moving, self.pixel)


def _passes_through(moving: Tensor) -> bool:
    """Whether what moves (T, H, W) is in view only briefly, or crosses well beyond its own size."""
    areas = moving.sum((1, 2))
    shown = moving[areas > 0.2 * areas.max()]
    columns = functional.normalize(shown.sum(1).float(), 1)
    places = torch.arange(columns.shape[1], device=moving.device).float()
    centres = columns @ places
    widths = (columns @ places**2 - centres**2).clamp(min=0).sqrt()
    return len(shown) <= len(moving) / 4 or bool(centres.max() - centres.min() > 2.5 * widths.median())


def _hull(region: Tensor) -> Tensor:
    """A polygon of 16 sides around all but its stray pixels."""
    angles = torch.arange(8, device=region.device)[:, None, None] * torch.pi / 8
    down, across = (torch.arange(length, device=region.device) for length in region.shape)
    distances = down[:, None] * angles.sin() + across * angles.cos()
    low, high = distances[:, region].quantile(angles.new_tensor([0.005, 0.995]), 1)[..., None, None]
    return ((distances >= low) & (distances <= high)).all(0)
