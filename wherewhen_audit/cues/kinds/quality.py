"""Noise, and sharpness. Heavy compression and a low resolution show as a lack of sharpness."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import torch
from torch import Tensor

from wherewhen_audit.cues.cue import Cue, Edit, Shots, beyond, by_group, stands_out, typical
from wherewhen_audit.cues.shot import Shot, measured
from wherewhen_audit.method.pixels import cell_means, normal_noise, smooth, with_wash_like
from wherewhen_audit.schemas.cue_records import CueKind

_LEAST_CAPTURED = 0.15  # a filter touches every pixel, so adding it must change some answers too
_LEAST_NOISE = 0.006
_LEAST_SHARPNESS_GAP = 0.1
_BLURS = (0.35, 0.4, 0.45, 0.5, 0.6, 0.7, 0.8, 1.0, 1.3, 1.7, 2.2, 3.0)  # sigma, in a shot's pixels
_SHARPENINGS = (0.15, 0.3, 0.45, 0.6, 0.8, 1.0, 1.4, 2.0, 3.0, 5.0)
_CALIBRATING_CLIPS = 8
_quality_kind = partial(
    CueKind,
    shown_as="quality",
    words="picture quality",
    layer=5,
    least_captured=_LEAST_CAPTURED,
    travels_with_scene=True,
    is_artefact=True,
)


@dataclass(frozen=True, eq=False)
class Noise(Cue):
    kind = _quality_kind("noise", "Noise")
    sigma: float
    usual_sigma: float

    @classmethod
    def propose(cls, own: Shots, others: Shots) -> Self | None:
        usual = float(by_group(others, lambda shot: shot.noise).median())
        sigma = beyond(typical(own, lambda shot: shot.noise), usual)
        is_distinct = stands_out(own, others, lambda shot: (shot.noise + 3e-3).log())
        return cls("noise in the picture", sigma, usual) if is_distinct and sigma > _LEAST_NOISE else None

    def added_to(self, shot: Shot) -> Edit:
        return _edit(shot, shot.video + self.sigma * normal_noise(shot.video.shape[1:], shot.seed, shot.video))

    def removed_from(self, shot: Shot) -> Edit | None:
        if shot.noise < self.usual_sigma + self.sigma / 3:
            return None
        mean = shot.video.mean(1, keepdim=True)
        is_steady = smooth((shot.video - mean).abs().mean(0).amax(0), shot.pixel) < 3 * self.sigma
        return _edit(shot, torch.where(is_steady, smooth(mean, 0.4 * shot.pixel), smooth(shot.video, 0.8 * shot.pixel)))


@dataclass(frozen=True, eq=False)
class Sharpness(Cue):
    kind = _quality_kind("sharpness", "Sharpness")
    usual: float  # the other classes' sharpness
    gap: float  # from that to the class's
    adding: float  # an amount, as `_sharpened` takes it
    removing: float

    @classmethod
    def propose(cls, own: Shots, others: Shots) -> Self | None:
        ours, theirs = by_group(own, _sharpness_of), by_group(others, _sharpness_of)
        usual = float(theirs.median())
        direction = 1 if ours.mean() > usual else -1
        gap = typical(own, _sharpness_of, direction) - usual
        if gap * direction < _LEAST_SHARPNESS_GAP or not stands_out(own, others, _sharpness_of, direction):
            return None
        words = "an unusually sharp picture" if gap > 0 else "a blurred or heavily compressed picture"
        detail_gap = typical(own, _detail_of, direction) - float(by_group(others, _detail_of).median())
        return cls(words, usual, gap, _amount_for(gap, detail_gap, others), _amount_for(-gap, -detail_gap, own))

    @property
    def aspect(self) -> object:
        return Sharpness, self.gap > 0

    def added_to(self, shot: Shot) -> Edit:
        return _edit(shot, _sharpened(shot.video, self.adding, shot.pixel))

    def removed_from(self, shot: Shot) -> Edit | None:
        has_it = (_sharpness_of(shot) - self.usual) / self.gap > 0.25
        return _edit(shot, _sharpened(shot.video, self.removing, shot.pixel)) if has_it else None


def _edit(shot: Shot, edited: Tensor) -> Edit:
    return Edit(edited, lambda: with_wash_like(shot.video, edited))


@measured
def _first_frame(shot: Shot) -> Tensor:
    return shot.video[:, 0].mean(0)


@measured
def _sharpness_of(shot: Shot) -> Tensor:
    return _sharpness(shot.grey[:2], shot.pixel).mean()


def _sharpness(grey: Tensor, pixel: float) -> Tensor:
    """Each frame's finest band against a coarser one, so that neither contrast nor one sharp corner counts."""
    fine, coarse = smooth(grey, 0.7 * pixel), smooth(grey, 2.5 * pixel)
    finest, coarser = (cell_means(band.abs()) + 1e-4 for band in (grey - fine, fine - coarse))
    return (finest / coarser).log().median(1).values


@measured
def _detail_of(shot: Shot) -> Tensor:
    return _detail(shot.grey[:2], shot.pixel).mean()


def _detail(grey: Tensor, pixel: float) -> Tensor:
    """Each frame's finest band against its contrast."""
    return (((grey - smooth(grey, 0.7 * pixel)).std((1, 2)) + 1e-4) / (grey.std((1, 2)) + 1e-2)).log()


def _sharpened(pictures: Tensor, amount: float, pixel: float) -> Tensor:
    """A negative amount blurs."""
    return smooth(pictures, -amount * pixel) if amount < 0 else pictures + amount * (pictures - smooth(pictures, pixel))


def _amount_for(gap: float, detail_gap: float, shots: Shots) -> float:
    """The one that comes nearest to moving these clips' sharpness by this much."""
    pixel, frames = shots[0].pixel, torch.stack([_first_frame(shot) for shot in shots[:_CALIBRATING_CLIPS]])

    def miss(amount: float) -> float:
        edited = (_sharpened(frames, amount, pixel).clamp(0, 1) * 255).round() / 255  # as a file would hold it
        change, detail_change = (
            float((one(edited, pixel) - one(frames, pixel)).median()) for one in (_sharpness, _detail)
        )
        # A filter moves the coarser band too, so by sharpness alone it could go far beyond any real clip.
        return abs(max(change / gap, detail_change / gap / max(detail_gap / gap, 0.75)) - 1)

    return min([-sigma for sigma in _BLURS] if gap < 0 else _SHARPENINGS, key=miss)
