"""What a model owes to each class's backgrounds, by JHMDB's own masks. It shares no code with the product's edits.

A background is the whole moving clip, with its person painted out frame by frame.
"""

import functools
from collections.abc import Callable

import numpy as np
import pandas as pd
from PIL import Image
from scipy import ndimage

from benchmarks.helpers.jhmdb import JHMDB, all_frames, all_masks

FRAMES, RESIZED_PIXELS, SIDE_PIXELS = 8, 128, 112
_MARGIN = 1 / 28  # of the frame
_DRAWS = 6  # of a background, for each of a class's clips and each side of a comparison


def as_input(picture: np.ndarray, resized_pixels: int = RESIZED_PIXELS, side_pixels: int = SIDE_PIXELS) -> np.ndarray:
    width = resized_pixels * picture.shape[1] // picture.shape[0]
    resized = np.asarray(Image.fromarray(picture).resize((width, resized_pixels), Image.Resampling.BILINEAR))
    top, left = (round((length - side_pixels) / 2) for length in resized.shape[:2])
    return resized[top : top + side_pixels, left : left + side_pixels]


def spread(frames: np.ndarray, count: int = FRAMES) -> np.ndarray:
    return frames[[int((step + 0.5) * len(frames) / count) for step in range(count)]]


@functools.cache
def clip_and_mask(path: str) -> tuple[np.ndarray, np.ndarray]:
    """Bytes (T, S, S, 3), and (T, S, S) from 0 to 255."""
    frames, masks = all_frames(JHMDB / "clips" / path), all_masks(path)
    return np.stack(list(map(as_input, spread(frames)))), np.stack(list(map(as_input, spread(masks))))


def painted_out(frames: np.ndarray, masks: np.ndarray) -> np.ndarray:
    painted, margin = [], round(_MARGIN * frames.shape[1])
    for frame, mask in zip(frames, masks, strict=True):
        hole = ndimage.binary_dilation(mask > 0, iterations=margin)
        nearest = frame[tuple(ndimage.distance_transform_edt(hole, return_distances=False, return_indices=True))]
        painted.append(np.where(hole[..., None], ndimage.gaussian_filter(nearest, (margin, margin, 0)), frame))
    return np.stack(painted)


def put_on(background: np.ndarray, frames: np.ndarray, masks: np.ndarray) -> np.ndarray:
    cover = masks[..., None] / np.float32(255)
    return (frames * cover + background * (1 - cover)).round().astype(np.uint8)


@functools.cache
def _background(path: str) -> np.ndarray:
    return painted_out(*clip_and_mask(path))


def swapped(person: str, background: str) -> np.ndarray:
    return put_on(_background(background), *clip_and_mask(person))


def swap_pairs(test: pd.DataFrame) -> pd.DataFrame:
    """Each clip on backgrounds of each class, from other recordings: `_DRAWS` of its own, and as many of the rest."""
    rng, rows = np.random.default_rng(0), []
    for clip in test.itertuples():
        for label, donors in test[test.group != clip.group].groupby("label"):
            draws = _DRAWS if label == clip.label else -(-_DRAWS // (test.label.nunique() - 1))
            chosen = rng.choice(donors.path, draws, replace=len(donors) < draws)
            rows += [(clip.path, clip.label, path, label) for path in chosen]
    return pd.DataFrame(rows, columns=["person", "label", "background", "scene_label"])


def true_effects(pairs: pd.DataFrame, answer: Callable[[pd.DataFrame], np.ndarray]) -> pd.DataFrame:
    """For each class, both directions, against the same swap within the receiver's class."""
    pairs = pairs.assign(said=answer(pairs))
    rows = []
    for name in pairs.label.unique():
        is_called, is_own, is_home = pairs.said == name, pairs.label == name, pairs.label == pairs.scene_label
        loss = is_called[is_own & is_home].mean() - is_called[is_own & ~is_home].mean()
        capture = is_called[~is_own & (pairs.scene_label == name)].mean() - is_called[~is_own & is_home].mean()
        rows.append({"class_name": name, "true_loss": loss, "true_capture": capture, "truth": max(loss, capture)})
    return pd.DataFrame(rows)
