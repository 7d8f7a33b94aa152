"""Summaries of where and when a mask pair lies."""

import torch
from torch import Tensor
from torch.nn import functional

from wherewhen_audit.method.masks.problem import MaskPair
from wherewhen_audit.method.perturb import blur, frame_change

_MOVING_CHANGE = 0.03  # in [0, 1] pixel values, above compression noise
_MOVING_SMOOTHING_SHARE = 0.015


def mask_shape(video: Tensor, masks: MaskPair) -> dict[str, Tensor]:
    """One value a clip for each summary column of an explain row."""
    appearance, keep = masks.appearance, masks.keep
    frames, height, width = appearance.shape[1:]
    kept_count = keep.sum(1)
    visible = appearance * keep[:, :, None, None]
    mass = visible / visible.sum((1, 2, 3), keepdim=True).clamp(min=1e-12)
    moving = blur(frame_change(video), _MOVING_SMOOTHING_SHARE) > _MOVING_CHANGE

    def centres(count: int) -> Tensor:
        return (torch.arange(count, device=video.device) + 0.5) / count

    return {
        "kept_frames": kept_count,
        "kept_position": (keep * torch.linspace(0, 1, frames, device=video.device)).sum(1) / kept_count,
        "appearance_area": appearance.mean((1, 2, 3)),
        "visible_area": visible.mean((2, 3)).sum(1) / kept_count,
        "regions_per_kept_frame": (_regions(masks) * keep).sum(1) / kept_count,
        "staticness": _overlap(visible, keep),
        "share_on_moving_pixels": (mass * moving).sum((1, 2, 3)),
        "moving_pixel_area": (moving.float().mean((2, 3)) * keep).sum(1) / kept_count,
        "centre_x": (mass.sum((1, 2)) * centres(width)).sum(1),
        "centre_y": (mass.sum((1, 3)) * centres(height)).sum(1),
    }


def _overlap(visible: Tensor, keep: Tensor) -> Tensor:
    """The mean cosine between the masks of two kept frames; 1 when only one is kept."""
    unit = functional.normalize(visible.flatten(2), dim=2)
    pairs = keep.sum(1) * (keep.sum(1) - 1)
    total = unit.sum(1).square().sum(1) - unit.square().sum((1, 2))
    return torch.where(pairs > 0, total / pairs.clamp(min=1), 1.0).clamp(0, 1)


def _regions(masks: MaskPair) -> Tensor:
    """(B, T): 8-connected regions of the stored grid above half of the clip's highest value."""
    grid = (masks.levels / 255) ** 2
    inside = grid > grid.amax((1, 2, 3), keepdim=True) / 2
    own = torch.arange(1.0, grid[0, 0].numel() + 1, device=grid.device).view(grid.shape[2:])
    labels = own * inside
    while not torch.equal(spread := functional.max_pool2d(labels, 3, 1, 1) * inside, labels):
        labels = spread
    return (labels == own).sum((2, 3))
