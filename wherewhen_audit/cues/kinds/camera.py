"""A camera that shakes, or pans. The control moves every frame alike, by as much. Lengths are shares of the frame."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from wherewhen_audit.cues.cue import Cue, Edit, Shots, beyond, typical
from wherewhen_audit.cues.shot import Shot
from wherewhen_audit.method.pixels import moved, normal_noise, smooth
from wherewhen_audit.schemas.cue_records import CueKind

_SLIGHT = 0.009  # a pixel in 112
_LEAST_CAPTURED = 0.1  # steadying also blurs what moves, so adding it must change some answers too


@dataclass(frozen=True, eq=False)
class Shake(Cue):
    kind = CueKind("shake", "Shake", "camera", "camera motion", layer=1, least_captured=_LEAST_CAPTURED)
    can_hide_action = False
    deviation: float
    is_in_the_class: bool

    @classmethod
    def propose(cls, own: Shots, others: Shots) -> Self | None:
        """Also where the class has no more of it than others, since a slight shake may be mistaken for the action."""
        ours, theirs = typical(own, _shakiness), typical(others, _shakiness)
        excess = beyond(ours, typical(others, _shakiness, -1))
        is_in_the_class = ours - theirs > _SLIGHT / 2 or beyond(ours, theirs) > _SLIGHT
        if not is_in_the_class and sum(shot.shows_camera for shot in others) <= len(others) / 2:
            return None
        deviation = max(_SLIGHT, excess * is_in_the_class)
        return cls(f"a camera that shakes by {deviation * own[0].side:.1f} px", deviation, is_in_the_class)

    @property
    def aspect(self) -> object:
        return Shake, self.is_in_the_class

    @property
    def can_be_removed(self) -> bool:
        return self.is_in_the_class

    def added_to(self, shot: Shot) -> Edit:
        return _along(shot, self.deviation * normal_noise((shot.video.shape[1], 2), shot.seed, shot.video))

    def removed_from(self, shot: Shot) -> Edit | None:
        return (
            _steadied(shot, _jitter(shot)) if self.is_in_the_class and _shakiness(shot) > self.deviation / 4 else None
        )


@dataclass(frozen=True, eq=False)
class Pan(Cue):
    kind = CueKind("pan", "Pan", "camera", "camera motion", layer=1, least_captured=_LEAST_CAPTURED)
    can_hide_action = False
    travels: Tensor  # (N, 2), from the first frame to the last

    @classmethod
    def propose(cls, own: Shots, others: Shots) -> Self | None:
        ours, theirs = (typical(shots, lambda shot: _travel(shot).norm()) for shots in (own, others))
        travels = [_travel(shot) for shot in own if _travel(shot).norm() > (ours + theirs) / 2]
        is_in_the_class = ours - theirs > 4 * _SLIGHT or beyond(ours, theirs) > 8 * _SLIGHT
        return cls("a camera that pans", torch.stack(travels)) if is_in_the_class else None

    def added_to(self, shot: Shot) -> Edit:
        return _along(shot, _times(shot) * shot.one_of(self.travels).to(shot.video))

    def removed_from(self, shot: Shot) -> Edit | None:
        has_it = _travel(shot).norm() > float(self.travels.norm(dim=1).median()) / 4
        return _steadied(shot, _times(shot) * _travel(shot)) if has_it else None


def _times(shot: Shot) -> Tensor:
    return torch.linspace(-0.5, 0.5, shot.shape[0], device=shot.camera_path.device)[:, None]


def _travel(shot: Shot) -> Tensor:
    return (_times(shot) * shot.camera_path).sum(0) / _times(shot).square().sum() / shot.side


def _jitter(shot: Shot) -> Tensor:
    return shot.camera_path / shot.side - _times(shot) * _travel(shot)


def _shakiness(shot: Shot) -> Tensor:
    """The line through the path takes up two of its degrees of freedom."""
    return (_jitter(shot).square().mean(1).sum() / max(1, shot.shape[0] - 2)).sqrt()


def _along(shot: Shot, path: Tensor) -> Edit:
    path = path * shot.side
    return Edit(moved(shot.video, path), lambda: moved(shot.video, path.square().mean(0).sqrt().expand_as(path)))


def _steadied(shot: Shot, path: Tensor) -> Edit:
    """Resampling leaves edges flickering, which would pass for the camera's motion. That goes too."""
    video = shot.steadied(path * shot.side)
    usual = video.median(1, keepdim=True).values
    flicker = smooth((usual - smooth(usual, shot.pixel)).abs().amax(0), shot.pixel)
    is_flicker = smooth((video - usual).abs().amax(0), shot.pixel) < 0.8 * flicker
    return Edit(torch.where(is_flicker, usual, video), _along(shot, path).control)
