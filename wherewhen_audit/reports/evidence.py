"""One clip and its mask pair as rows of pictures. The figure, the GIF and the report all draw from these."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageColor

from wherewhen_audit.reports import palette

# A clip is very dark if 90% of its pixels are under this level.
_DARK_LEVEL = 0.2
_BRIGHTENED_MEDIAN = 0.35
_MASK_EDGE = 0.5


@dataclass(frozen=True)
class Evidence:
    """Pictures are uint8 (T, H, W, 3). Without the video, only the mask is drawn, on a plain ground."""

    motion: np.ndarray
    keep: np.ndarray
    sources: np.ndarray  # the frame that each frame copies
    overlay: np.ndarray
    original: np.ndarray | None = None
    as_seen: np.ndarray | None = None
    brightened: bool = False
    frame_times: Sequence[float] | None = None


def draw_evidence(
    appearance: np.ndarray,
    motion: np.ndarray,
    keep: np.ndarray,
    frames: np.ndarray | None = None,
    *,
    frame_times: Sequence[float] | None = None,
    height_pixels: int = 224,
) -> Evidence:
    """`appearance` is (T, H, W) in [0, 1], and `frames` is the model's input as uint8 (T, H, W, 3)."""
    motion, keep = np.asarray(motion, np.float32), np.asarray(keep, bool)
    size = (round(height_pixels * appearance.shape[2] / appearance.shape[1]), height_pixels)
    mask = _resize(np.asarray(appearance, np.float32), size).clip(0, 1)
    sources = frame_sources(keep)
    if frames is None:
        ground = np.full((*mask.shape, 3), 220, np.uint8)
        return Evidence(motion, keep, sources, _overlay(ground, mask, keep), frame_times=frame_times)

    video = frames.astype(np.float32) / 255
    brighten = _brightening(video)
    original, as_seen = (
        _resize(((brighten(clip) if brighten else clip).clip(0, 1) * 255).round().astype(np.uint8), size)
        for clip in (video, _perturbed(video, appearance, keep))
    )
    overlay = _overlay(original, mask, keep)
    return Evidence(motion, keep, sources, overlay, original, as_seen, brighten is not None, frame_times)


def frame_sources(keep: np.ndarray) -> np.ndarray:
    """The nearest kept frame to each frame. A tie goes to the earlier one, as in `freeze_frames`."""
    kept = np.flatnonzero(keep)
    return kept[np.abs(np.arange(len(keep))[:, None] - kept).argmin(axis=1)]


def _perturbed(video: np.ndarray, appearance: np.ndarray, keep: np.ndarray) -> np.ndarray:
    # The method's own operator, so the picture cannot drift from the model's input. Masks alone need no torch.
    import torch

    from wherewhen_audit.method.perturb import perturb

    clip = torch.from_numpy(video).permute(3, 0, 1, 2)[None]
    seen = perturb(clip, torch.tensor(appearance, dtype=torch.float32)[None], torch.tensor(keep)[None])
    return seen[0].permute(1, 2, 3, 0).numpy()


def _brightening(video: np.ndarray) -> Callable[[np.ndarray], np.ndarray] | None:
    """One tone curve for all of a very dark clip's pictures, so that they can still be compared."""
    median, most, white = np.quantile(video[:, ::2, ::2].max(axis=-1), [0.5, 0.9, 0.998])
    if most >= _DARK_LEVEL or white == 0:
        return None
    white = max(white, 8 / 255)
    gamma = np.clip(np.log(_BRIGHTENED_MEDIAN) / np.log(np.clip(median / white, 1e-3, 0.9)), 0.4, 1)
    return lambda clip: (clip.clip(0, white) / white) ** gamma


def _overlay(pictures: np.ndarray, mask: np.ndarray, keep: np.ndarray) -> np.ndarray:
    """Dims what the mask leaves out and outlines the rest. Frozen frames fade, since the model never sees them."""
    grey = pictures.mean(axis=-1, keepdims=True)
    dimmed = 0.25 * pictures + 0.25 * grey
    overlay = dimmed + mask[..., None] * (pictures - dimmed)
    inside = mask >= _MASK_EDGE
    overlay[_edge(inside, width_pixels=max(1, round(mask.shape[1] / 90)))] = ImageColor.getrgb(palette.MASK_OUTLINE)
    overlay[~keep] = 0.4 * overlay[~keep] + 0.6 * 255
    return overlay.round().astype(np.uint8)


def _edge(inside: np.ndarray, width_pixels: int) -> np.ndarray:
    core = inside
    for _ in range(width_pixels):
        padded = np.pad(core, ((0, 0), (1, 1), (1, 1)))
        core = core & padded[:, :-2, 1:-1] & padded[:, 2:, 1:-1] & padded[:, 1:-1, :-2] & padded[:, 1:-1, 2:]
    return inside & ~core


def _resize(pictures: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    return np.stack([Image.fromarray(picture).resize(size, Image.Resampling.BICUBIC) for picture in pictures])
