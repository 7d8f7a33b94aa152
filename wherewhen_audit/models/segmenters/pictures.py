"""Frames (N, 3, H, W) in [0, 1], as image networks take them."""

import torch
from torch import Tensor
from torch.nn import functional

from wherewhen_audit.models.adapter import IMAGENET_MEAN, IMAGENET_STD

_SAME_COLOUR = 0.12
_DIM = 0.25  # a mean brightness under which networks lose their way


def brightened(frames: Tensor) -> Tensor:
    """Dim ones are brought up to a usual exposure, all by one curve."""
    mean = frames.mean().clamp(min=0.004)
    return frames ** (torch.tensor(_DIM).log().item() / mean.log()) if mean < _DIM else frames


def resized(pictures: Tensor, size: tuple[int, ...]) -> Tensor:
    return functional.interpolate(pictures, size, mode="bilinear", antialias=True)


def size_with_area(frames: Tensor, side_pixels: float, step_pixels: int) -> tuple[int, ...]:
    """In the frames' shape, and about as large as a square of that side."""
    scale = side_pixels / frames.shape[2:].numel() ** 0.5
    return tuple(step_pixels * max(1, round(length * scale / step_pixels)) for length in frames.shape[2:])


def normalised(frames: Tensor, size: tuple[int, ...]) -> Tensor:
    pixels = functional.interpolate(frames, size, mode="bicubic", antialias=True).clamp(0, 1)
    mean, std = (frames.new_tensor(values).view(3, 1, 1) for values in (IMAGENET_MEAN, IMAGENET_STD))
    return (pixels - mean) / std


def snapped(maps: Tensor, frames: Tensor) -> Tensor:
    """Coarse maps (N, H, W), with their edges drawn to those of the frames: a joint bilateral filter."""
    step = max(1, round(frames.shape[2:].numel() ** 0.5 / 56))
    both, (height, width) = torch.cat([frames, maps[:, None]], 1), maps.shape[1:]
    padded, total, weights = functional.pad(both, (2 * step,) * 4, "replicate"), 0 * maps, 0 * maps
    for top in range(0, 5 * step, step):
        for left in range(0, 5 * step, step):
            near = padded[..., top : top + height, left : left + width]
            weight = (-(near[:, :3] - frames).square().sum(1) / (2 * _SAME_COLOUR**2)).exp()
            total, weights = total + weight * near[:, 3], weights + weight
    return total / weights
