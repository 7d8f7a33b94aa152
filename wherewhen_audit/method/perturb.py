"""The factored perturbation: blur outside `Ma`, then freeze outside `Mm`."""

import functools

import torch
from torch import Tensor
from torch.nn import functional

from wherewhen_audit.method.freeze import freeze_frames
from wherewhen_audit.models.precision import without_tf32

BLUR_SIGMA_SHARE = 20 / 224  # of the frame's short side


def blur(video: Tensor, sigma_share: float = BLUR_SIGMA_SHARE) -> Tensor:
    """A Gaussian blur of the last two axes that replicates the border."""
    height, width = video.shape[-2:]
    sigma = sigma_share * min(height, width)
    with without_tf32(video.device):
        return _blur_matrix(height, sigma, video.device) @ video @ _blur_matrix(width, sigma, video.device).T


def blend(video: Tensor, blurred: Tensor, appearance: Tensor) -> Tensor:
    return torch.lerp(blurred, video, appearance[:, None])


def perturb(video: Tensor, appearance: Tensor, keep: Tensor) -> Tensor:
    """The clip (B, 3, T, H, W) as the model sees it under `appearance` (B, T, H, W) and `keep` (B, T)."""
    return freeze_frames(blend(video, blur(video), appearance), keep)


def upsample(grid: Tensor, size: tuple[int, ...]) -> Tensor:
    return functional.interpolate(grid, size, mode="bilinear", align_corners=False)


def frame_change(video: Tensor) -> Tensor:
    """(B, T, H, W): how much each pixel differs from the neighbouring frames. Camera motion counts too."""
    steps = video.diff(dim=2).abs().mean(1)
    return torch.maximum(torch.cat([steps[:, :1], steps], 1), torch.cat([steps, steps[:, -1:]], 1))


@functools.lru_cache(maxsize=64)
@torch.inference_mode(False)
def _blur_matrix(length: int, sigma: float, device: torch.device) -> Tensor:
    radius = int(4 * sigma) + 1
    offsets = torch.arange(-radius, radius + 1)
    taps = (-0.5 * (offsets / max(sigma, 1e-3)) ** 2).softmax(0)
    columns = (torch.arange(length)[:, None] + offsets).clamp(0, length - 1)
    return torch.zeros(length, length).scatter_add_(1, columns, taps.expand(length, -1)).to(device)
