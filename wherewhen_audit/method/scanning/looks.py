"""What is kept of a clip in order to compare it with others."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from wherewhen_audit.method.freeze import source_frames
from wherewhen_audit.method.pixels import filled_in
from wherewhen_audit.method.scanning.cards import CUT_DISTANCE, SAME_DISTANCE, distances
from wherewhen_audit.method.scanning.wrapping import unwrapped

FRAMES = 8
MIDDLE_FRAME, SCENE = 1, 3  # among a clip's four embeddings
TINY_SHAPE = (FRAMES, 3, 6, 6)
_COLOUR_BINS = (6, 11, 9)  # brightness, red against blue, green against magenta
_COLOUR_PIXELS = (32, 32)
_DARKEST_HIGHLIGHT, _LEAST_HIGHLIGHT = 0.02, 0.3


class Looks(NamedTuple):
    """Of clips without their bars."""

    embeddings: Tensor  # (N, 4, D): the key frames, and the scene
    colours: Tensor  # (N, 3, bins): the square roots of each key frame's histogram
    motion: Tensor  # (N, *TINY_SHAPE): the clip at a tiny size
    bars: Tensor  # (N, 4)
    is_blank: Tensor  # (N, FRAMES)


def looks_of(video: Tensor, embed: Callable[[Tensor], Tensor]) -> Looks:
    """`video` is (N, 3, T, H, W)."""
    clips = [unwrapped(one) for one in evenly_sampled(video)]
    video, bars, is_blank = (torch.stack(part) for part in zip(*clips, strict=True))
    video = _brightened(video)
    tiny = functional.adaptive_avg_pool3d(video, (FRAMES, *TINY_SHAPE[2:])).transpose(1, 2)
    keys = torch.stack([one[:, places] for one, places in zip(video, key_frames(tiny, is_blank), strict=True)])
    shown = torch.stack([one[:, places] for one, places in zip(video, source_frames((~is_blank).float()), strict=True)])
    embeddings = embed(torch.cat([keys, _scene(shown)], 2)).unflatten(1, (SCENE + 1, -1))
    colours = torch.stack([colour_histograms(frame) for frame in keys.split(1, 2)], 1)
    return Looks(embeddings, colours, tiny, bars, is_blank)


def evenly_sampled(video: Tensor) -> Tensor:
    """(..., FRAMES, H, W), from the first frame to the last."""
    return video[..., torch.linspace(0, video.shape[-3] - 1, FRAMES, device=video.device).round().long(), :, :]


def key_frames(tiny: Tensor, is_blank: Tensor) -> Tensor:
    """The places (N, 3) of the first, middle and last frames that are not blank.

    Which frames are cards is known only later. So a middle that repeats an end gives way to a shot that both ends lack.
    """
    counts = (~is_blank).sum(1, keepdim=True).clamp(min=1)
    keys = is_blank.byte().argsort(dim=1, stable=True).gather(1, torch.cat([0 * counts, counts // 2, counts - 1], 1))
    frames = tiny.half().float()  # as they are stored, so that the choice can be made again
    ends = frames[torch.arange(len(frames), device=tiny.device)[:, None], keys[:, ::2]]
    novelty = distances(frames[:, :, None], ends[:, None]).amin(2) * ~is_blank
    gives_way = (novelty.gather(1, keys[:, 1:2])[:, 0] < SAME_DISTANCE) & (novelty.amax(1) > CUT_DISTANCE)
    keys[:, 1] = torch.where(gives_way, novelty.argmax(1), keys[:, 1])
    return keys


def _brightened(video: Tensor) -> Tensor:
    """Very dark clips would otherwise all look alike."""
    highlights = video.amax(1)[..., ::4, ::4].flatten(1).quantile(0.99, 1).clamp(_DARKEST_HIGHLIGHT, _LEAST_HIGHLIGHT)
    # The gain sets in gradually, so that a clip and its copy get nearly the same.
    wanted = _LEAST_HIGHLIGHT + (1 - _LEAST_HIGHLIGHT) * (1 - highlights / _LEAST_HIGHLIGHT)
    return (video * (wanted / highlights).view(-1, 1, 1, 1, 1)).clamp(max=1)


def _scene(video: Tensor) -> Tensor:
    """The median frame, which drops whoever passes through, without its middle, where others stand.

    The hole is the same in every clip, so that its shape says nothing.
    """
    height, width = video.shape[3:]
    hole = torch.zeros(height, width, dtype=torch.bool, device=video.device)
    hole[height // 8 : -height // 10, width // 5 : -width // 5] = True
    return filled_in(video.median(2, keepdim=True).values, hole)


def colour_histograms(video: Tensor) -> Tensor:
    size = (min(4, video.shape[2]), *_COLOUR_PIXELS)
    red, green, blue = functional.interpolate(video, size).flatten(2).unbind(1)
    brightness = (red + green + blue) / 3
    # Most colours are near grey, so the bins are finest there.
    hues = [hue / (brightness + 0.1) for hue in (red - blue, green - (red + blue) / 2)]
    axes = [brightness, *(0.5 + hue.sign() * hue.abs().sqrt() / span for hue, span in zip(hues, (2.4, 2), strict=True))]
    weights = [
        (1 - (axis.clamp(0, 1)[..., None] * (bins - 1) - torch.arange(bins, device=video.device)).abs()).clamp(min=0)
        for axis, bins in zip(axes, _COLOUR_BINS, strict=True)
    ]
    return functional.normalize(torch.einsum("npa,npb,npc->nabc", *weights).flatten(1).sqrt())
