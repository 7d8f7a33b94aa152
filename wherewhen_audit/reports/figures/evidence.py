"""One clip and its mask pair as rows of pictures. The figure, the GIF and the report all draw from these."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageColor
from scipy import ndimage

from wherewhen_audit.reports import palette

ToneCurve = Callable[[np.ndarray], np.ndarray]

DEFAULT_BLUR_SIGMA_SHARE = 20 / 224  # the method's own, which cannot be imported without torch

UNINFORMATIVE = "This appearance mask says nothing: an empty or a random one does as well."

# A clip is very dark if 90% of its pixels are under this level.
_DARK_LEVEL = 0.3
_BRIGHTENED_MEDIAN = 0.35
_FAINTEST_OUTLINED = 0.1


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
    notice: str = ""  # why not to trust the masks


def draw_evidence(
    appearance: np.ndarray,
    motion: np.ndarray,
    keep: np.ndarray,
    frames: np.ndarray | None = None,
    *,
    informative: bool | None = None,
    frame_times: Sequence[float] | None = None,
    height_pixels: int = 224,
    blur_sigma_share: float = DEFAULT_BLUR_SIGMA_SHARE,
) -> Evidence:
    """`appearance` is (T, H, W) in [0, 1], and `frames` is the model's input as uint8 (T, H, W, 3)."""
    motion, keep = np.asarray(motion, np.float32), np.asarray(keep, bool)
    size = (round(height_pixels * appearance.shape[2] / appearance.shape[1]), height_pixels)
    mask = _resize(np.asarray(appearance, np.float32), size).clip(0, 1)
    sources, notice = frame_sources(keep), UNINFORMATIVE * (informative is False)
    if frames is None:
        ground = np.full((*mask.shape, 3), 220, np.uint8)
        return Evidence(motion, keep, sources, _overlay(ground, mask, keep), frame_times=frame_times, notice=notice)

    video = frames.astype(np.float32) / 255
    brighten = _brightening(video)
    original, as_seen = (
        _displayed(clip, brighten, size) for clip in (video, perturbed(video, appearance, keep, blur_sigma_share))
    )
    overlay = _overlay(original, mask, keep)
    return Evidence(motion, keep, sources, overlay, original, as_seen, brighten is not None, frame_times, notice)


def draw_frames(frames: np.ndarray, height_pixels: int) -> tuple[np.ndarray, bool]:
    """A clip that has no masks, and whether it was brightened."""
    video = frames.astype(np.float32) / 255
    brighten = _brightening(video)
    size = (round(height_pixels * frames.shape[2] / frames.shape[1]), height_pixels)
    return _displayed(video, brighten, size), brighten is not None


def frame_sources(keep: np.ndarray) -> np.ndarray:
    """The nearest kept frame to each frame. A tie goes to the earlier one, as in `freeze_frames`."""
    kept = np.flatnonzero(keep)
    return kept[np.abs(np.arange(len(keep))[:, None] - kept).argmin(axis=1)]


def perturbed(video: np.ndarray, appearance: np.ndarray, keep: np.ndarray, blur_sigma_share: float) -> np.ndarray:
    """`method.perturb.perturb` for one clip (T, H, W, 3), without torch. A test holds the two equal."""
    sigma = blur_sigma_share * min(video.shape[1:3])
    blended = video.copy()
    blurred = ndimage.gaussian_filter(video[keep], sigma, mode="nearest", radius=int(4 * sigma) + 1, axes=(1, 2))
    blended[keep] = blurred + appearance[keep, ..., None] * (video[keep] - blurred)
    return blended[frame_sources(keep)]


def _displayed(video: np.ndarray, brighten: ToneCurve | None, size: tuple[int, int]) -> np.ndarray:
    return _resize(((brighten(video) if brighten else video).clip(0, 1) * 255).round().astype(np.uint8), size)


def _brightening(video: np.ndarray) -> ToneCurve | None:
    """One tone curve for all of a very dark clip's pictures, so that they can still be compared."""
    median, most, white = np.quantile(video[:, ::2, ::2].max(axis=-1), [0.5, 0.9, 0.998])
    if most >= _DARK_LEVEL or white == 0:
        return None
    white = max(white, 8 / 255)
    gamma = np.clip(np.log(_BRIGHTENED_MEDIAN) / np.log(np.clip(median / white, 1e-3, 0.9)), 0.4, 1)
    return lambda clip: (clip.clip(0, white) / white) ** gamma


def _overlay(pictures: np.ndarray, mask: np.ndarray, keep: np.ndarray) -> np.ndarray:
    """Dims what the mask leaves out and outlines the rest. Frozen frames fade, since the model never sees them."""
    dimmed = 0.55 * pictures
    overlay = dimmed + mask[..., None] * (pictures - dimmed)
    inside = mask >= max(mask[keep].max() / 2, _FAINTEST_OUTLINED)
    overlay[_edge(inside, width_pixels=max(1, round(mask.shape[1] / 90)))] = ImageColor.getrgb(palette.MASK_OUTLINE)
    overlay[~keep] = 0.35 * overlay[~keep] + 0.65 * 255
    return overlay.round().astype(np.uint8)


def _edge(inside: np.ndarray, width_pixels: int) -> np.ndarray:
    within_a_frame = ndimage.generate_binary_structure(2, 1)[None]
    return inside & ~ndimage.binary_erosion(inside, within_a_frame, iterations=width_pixels)


def _resize(pictures: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    resized = (Image.fromarray(picture).resize(size, Image.Resampling.BICUBIC) for picture in pictures)
    return np.stack([np.asarray(picture) for picture in resized])
