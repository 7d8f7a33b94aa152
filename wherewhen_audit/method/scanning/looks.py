"""What is kept of a clip in order to compare it with others."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from wherewhen_audit.method.pixels import filled_in

MIDDLE_FRAME, SCENE = 1, 3  # among a clip's four embeddings
MOTION_SHAPE = (8, 6, 6)
_COLOUR_BINS = (6, 11, 9)  # brightness, red against blue, green against magenta
_COLOUR_PIXELS = (4, 32, 32)


class Looks(NamedTuple):
    embeddings: Tensor  # (N, 4, D): the first, middle and last frames, and the scene
    colours: Tensor  # (N, bins): the square roots of a histogram
    motion: Tensor  # (N, cells): how each frame differs from the clip's mean, coarsely, at unit length


def looks_of(video: Tensor, embed: Callable[[Tensor], Tensor]) -> Looks:
    """`video` is (N, 3, T, H, W)."""
    pictures = torch.cat([video[:, :, [0, video.shape[2] // 2, -1]], _scene(video)], 2)
    coarse = functional.adaptive_avg_pool3d(video.mean(1, keepdim=True), MOTION_SHAPE)
    motion = functional.normalize((coarse - coarse.mean(2, keepdim=True)).flatten(1))
    return Looks(embed(pictures).unflatten(1, (pictures.shape[2], -1)), colour_histograms(video), motion)


def _scene(video: Tensor) -> Tensor:
    """The median frame, which drops whoever passes through, without its middle, where others stand.

    The hole is the same in every clip, so that its shape says nothing.
    """
    height, width = video.shape[3:]
    hole = torch.zeros(height, width, dtype=torch.bool, device=video.device)
    hole[height // 8 : -height // 10, width // 5 : -width // 5] = True
    return filled_in(video.median(2, keepdim=True).values, hole)


def colour_histograms(video: Tensor) -> Tensor:
    red, green, blue = functional.interpolate(video, _COLOUR_PIXELS).flatten(2).unbind(1)
    brightness = (red + green + blue) / 3
    # Most colours are near grey, so the bins are finest there.
    hues = [hue / (brightness + 0.1) for hue in (red - blue, green - (red + blue) / 2)]
    axes = [brightness, *(0.5 + hue.sign() * hue.abs().sqrt() / span for hue, span in zip(hues, (2.4, 2), strict=True))]
    weights = [
        (1 - (axis.clamp(0, 1)[..., None] * (bins - 1) - torch.arange(bins, device=video.device)).abs()).clamp(min=0)
        for axis, bins in zip(axes, _COLOUR_BINS, strict=True)
    ]
    return functional.normalize(torch.einsum("npa,npb,npc->nabc", *weights).flatten(1).sqrt())
