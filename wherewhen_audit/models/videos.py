"""Clips as a model takes them: RGB tensors (B, 3, T, H, W) in [0, 1]."""

import numpy as np
import torch
from torch import Tensor

from wherewhen_audit.schemas.model_card import Sampling


def as_video(frames: np.ndarray, device: torch.device | None = None) -> Tensor:
    """From decoded bytes (..., T, H, W, 3) to (..., 3, T, H, W)."""
    return torch.tensor(frames, device=device).movedim(-1, -4).contiguous() / 255


def noise_video(sampling: Sampling) -> Tensor:
    """One clip, the same every time."""
    shape = (1, 3, sampling.num_frames, sampling.input_size, sampling.input_size)
    return torch.rand(shape, generator=torch.Generator().manual_seed(0))


def take_frames(video: Tensor, source: Tensor) -> Tensor:
    """Frame t of clip b becomes its frame `source[b, t]`."""
    clips = torch.arange(len(video), device=video.device)[:, None]
    return video.transpose(1, 2)[clips, source].transpose(1, 2).contiguous()
