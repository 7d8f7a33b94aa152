"""Each cue that an audit names, edited again with Pillow and NumPy. Only its place and its strength are the audit's."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from PIL import ImageFilter
from scipy import ndimage

from benchmarks.helpers.cued_footage import FRAMES, SIDE_PIXELS
from testbed.drawn_cues import Draw, as_bytes, cut, each_frame, shifted

_TO_YCC = np.array([[0.299, 0.587, 0.114], [-0.169, -0.331, 0.5], [0.5, -0.419, -0.081]])


class Edit(NamedTuple):
    is_added: bool  # to the other classes' clips, or else removed from the class's
    draw: Draw
    control: Draw | None = None
    is_random: bool = False


def independent_edits(cue: Any, own: np.ndarray, others: np.ndarray) -> list[Edit]:
    """From the two sides' clips, as bytes (N, T, S, S, 3). Noise and a camera's motion can only be added."""
    return _EDITS[cue.kind.name](cue, own, others)


def _overlay(cue: Any, own: np.ndarray, others: np.ndarray) -> list[Edit]:
    patch = cue.patch.permute(1, 2, 0).numpy()
    region = patch[..., 3] > 0.5

    def filled(place: np.ndarray) -> Draw:
        hole = ndimage.binary_dilation(place)
        rows, columns = ndimage.distance_transform_edt(hole, return_distances=False, return_indices=True)
        return lambda frames, _: frames[:, rows, columns]

    return [
        Edit(True, lambda frames, _: as_bytes(np.where(region[..., None], 255 * patch[..., :3], frames))),
        Edit(False, filled(region), filled(np.roll(region, SIDE_PIXELS // 3, (0, 1)))),
    ]


def _colour(cue: Any, own: np.ndarray, others: np.ndarray) -> list[Edit]:
    """The named traits move by the difference between the two sides' means, and under the control the other way."""
    brightness, hue, _, contrast, saturation = cue.differs.tolist()

    def traits(frames: np.ndarray) -> np.ndarray:
        pixels = _TO_YCC @ frames.reshape(-1, 3).T
        mean, variance = pixels.mean(1), pixels.var(1) + 1
        return np.array([*mean, *np.log(np.sqrt([variance[0], variance[1:].mean()]) / (mean[0] + 8))])

    def moved_by(change: np.ndarray) -> Draw:
        def draw(frames: np.ndarray, rng: np.random.Generator) -> np.ndarray:
            pixels = _TO_YCC @ frames.reshape(-1, 3).T
            mean = pixels.mean(1, keepdims=True)
            gains = np.exp(change[[3, 4, 4], None]) * max(8, mean[0, 0] + change[0] + 8) / (mean[0] + 8)
            changed = mean + change[:3, None] + (pixels - mean) * gains
            return as_bytes(np.linalg.inv(_TO_YCC) @ changed).T.reshape(frames.shape)

        return draw

    ours, theirs = (np.mean([traits(frames) for frames in side], 0) for side in (own, others))
    change = (ours - theirs) * [brightness, hue, hue, contrast, saturation]
    return [Edit(True, moved_by(change), moved_by(-change)), Edit(False, moved_by(-change), moved_by(change))]


def _sharpness(cue: Any, own: np.ndarray, others: np.ndarray) -> list[Edit]:
    """The filters that come nearest to carrying each side's sharpness to the other's."""

    def measured(frames: np.ndarray) -> np.ndarray:
        grey = frames.mean(3)
        return np.log((ndimage.laplace(grey, axes=(1, 2)).std((1, 2)) + 0.1) / (grey.std((1, 2)) + 1))

    def nearest(frames: np.ndarray, gap: float, *, sharpens: bool) -> Draw:
        filters = [ImageFilter.UnsharpMask(1, percent, 0) for percent in (20, 40, 70, 110, 180, 300, 500)]
        filters = filters if sharpens else [ImageFilter.GaussianBlur(one) for one in np.geomspace(0.25, 3, 12).tolist()]
        draws = [each_frame(lambda frame, one=one: frame.filter(one)) for one in filters]
        return min(draws, key=lambda draw: abs(np.median(measured(draw(frames, None)) - measured(frames)) - gap))

    is_sharp, ours, theirs = cue.gap > 0, own[:, 0], others[:, 0]
    gap = np.quantile(measured(ours), 0.7 if is_sharp else 0.3) - np.median(measured(theirs))
    return [
        Edit(True, nearest(theirs, gap, sharpens=is_sharp)),
        Edit(False, nearest(ours, -gap, sharpens=not is_sharp)),
    ]


def _added(draw: Callable[[Any, np.ndarray, np.random.Generator], np.ndarray]) -> Callable[..., list[Edit]]:
    return lambda cue, *_: [Edit(True, lambda frames, rng: draw(cue, frames, rng), is_random=True)]


def _repeated(cue: Any, frames: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return frames[np.maximum.accumulate(np.arange(FRAMES) * (rng.choice(cue.patterns.numpy()) == 0))]


_TIMES = np.linspace(-0.5, 0.5, FRAMES)[:, None]
_EDITS = {
    "overlay": _overlay,
    "colour": _colour,
    "sharpness": _sharpness,
    "noise": _added(lambda cue, f, rng: as_bytes(f + rng.normal(0, 255 * cue.sigma, (*f.shape[:3], 1)))),
    "shake": _added(lambda cue, f, rng: shifted(f, rng.normal(0, cue.deviation * SIDE_PIXELS, (FRAMES, 2)))),
    "pan": _added(lambda cue, f, rng: shifted(f, _TIMES * SIDE_PIXELS * rng.choice(cue.travels.numpy()))),
    "repeats": _added(_repeated),
    "cut": _added(lambda cue, f, rng: cut(rng, SIDE_PIXELS).draw(f, rng)),
}
