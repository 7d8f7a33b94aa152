"""Removing motion without removing appearance."""

from typing import Literal, overload

import torch
from torch import Tensor

from wherewhen_audit.errors import AuditError
from wherewhen_audit.models.videos import take_frames

KEEP_THRESHOLD = 0.5
_KERNEL_SCALE_FRAMES = 1.0


@overload
def freeze_frames(video: Tensor, keep: Tensor, return_source: Literal[False] = False) -> Tensor: ...
@overload
def freeze_frames(video: Tensor, keep: Tensor, return_source: Literal[True]) -> tuple[Tensor, Tensor]: ...
def freeze_frames(video: Tensor, keep: Tensor, return_source: bool = False) -> Tensor | tuple[Tensor, Tensor]:
    """Replace each frame by an exact copy of the nearest kept frame (Vasu, Raffa and Tadepalli, 2026).

    `video` is (B, C, T, H, W) and `keep` is (B, T) in [0, 1]. A frame is kept where `keep` is at least 0.5; if none
    is, the highest one is. A tie in distance goes to the earlier frame. `source[b, t]` is the frame that t copies.

    The gradient of `keep` is straight-through: that of weights proportional to exp(-|t - s|) * keep[s].
    """
    if video.ndim != 5 or keep.shape != (video.shape[0], video.shape[2]):
        raise AuditError(
            f"freeze_frames takes video (B, C, T, H, W) and keep (B, T), not {tuple(video.shape)} "
            f"and {tuple(keep.shape)}."
        )
    keep = keep.to(video.device)
    source = source_frames(keep)
    frozen = take_frames(video, source)
    if keep.requires_grad:
        scores = (keep + 1e-6).log()[:, None] - _distances(keep) / _KERNEL_SCALE_FRAMES
        weights = scores.softmax(-1).to(video.dtype)
        frozen = frozen + torch.einsum("bts,bcshw->bcthw", weights - weights.detach(), video.detach())
    return (frozen, source) if return_source else frozen


def kept_frames(keep: Tensor) -> Tensor:
    """The keep-set of a motion mask (..., T), never empty."""
    keep = keep.detach().float()
    is_highest = torch.arange(keep.shape[-1], device=keep.device) == keep.argmax(-1, keepdim=True)
    return (keep >= KEEP_THRESHOLD) | is_highest


def source_frames(keep: Tensor) -> Tensor:
    """For each frame of (..., T), the index of the frame that it copies."""
    # argmin returns the first of equal values, which is the earlier frame.
    return torch.where(kept_frames(keep)[..., None, :], _distances(keep), keep.shape[-1]).argmin(-1)


def _distances(keep: Tensor) -> Tensor:
    times = torch.arange(keep.shape[-1], device=keep.device)
    return (times[:, None] - times).abs()
