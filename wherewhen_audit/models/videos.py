"""Clips as a model takes them: RGB tensors (B, 3, T, H, W) in [0, 1]."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from wherewhen_audit.schemas.model_card import Sampling


def as_video(frames: np.ndarray, device: torch.device | None = None) -> Tensor:
    """From decoded bytes, or floats in [0, 1], (..., T, H, W, 3) to (..., 3, T, H, W)."""
    if device is not None and device.type != "cpu":  # which puts the axes in order faster than a core does
        video = torch.tensor(np.ascontiguousarray(frames), device=device).movedim(-1, -4).contiguous()
    else:  # one copy, and NumPy's: torch's aligned blocks leave holes in the heap that it cannot use again
        video = torch.from_numpy(np.moveaxis(frames, -1, -4).copy())
    return video if video.is_floating_point() else video / 255


def as_frames(video: Tensor) -> np.ndarray:
    """From (3, T, H, W) to bytes (T, H, W, 3)."""
    return (video.clamp(0, 1) * 255).round().byte().permute(1, 2, 3, 0).cpu().numpy()


def noise_video(sampling: Sampling) -> Tensor:
    """One clip, the same every time."""
    shape = (1, 3, sampling.num_frames, *sampling.frame_size)
    return torch.rand(shape, generator=torch.Generator().manual_seed(0))


def varied_video(clip_shape: tuple[int, ...], clips: int) -> Tensor:
    """Made-up clips of shape (T, H, W), the same every time. Unlike noise, they differ in colour, layout and motion."""
    generator = torch.Generator().manual_seed(0)

    def layer(*cells: int) -> Tensor:
        return functional.interpolate(torch.rand(1, 3, *cells, generator=generator), clip_shape, mode="trilinear")

    return torch.cat([0.35 * layer(2, 1, 1) + 0.45 * layer(4, 4, 4) + 0.2 * layer(*clip_shape) for _ in range(clips)])


def take_frames(video: Tensor, source: Tensor) -> Tensor:
    """Frame t of clip b becomes its frame `source[b, t]`."""
    clips = torch.arange(len(video), device=video.device)[:, None]
    return video.transpose(1, 2)[clips, source].transpose(1, 2).contiguous()
