"""The background: everything but the actor and what the actor handles. Those two are put on another clip's."""

from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

from wherewhen_audit.cues.backdrop import empty_scene, opacity
from wherewhen_audit.cues.cue import Shots
from wherewhen_audit.cues.shot import Parts, Shot
from wherewhen_audit.cues.transplant import Transplant
from wherewhen_audit.method.pixels import fitted
from wherewhen_audit.schemas.cue_records import CueKind

_LEAST_SHOWN, _LEAST_CONTRAST = 0.5, 0.06


class Scene(Transplant):
    kind = CueKind(
        "scene",
        "Scene",
        "scene",
        "the background",
        layer=3,
        swaps="scene",
        control_is_baseline=True,
        is_scene=True,
        can_be_named=True,
    )

    @classmethod
    def propose(cls, own: Shots, others: Shots) -> Self | None:
        sides = (torch.stack([_small(shot.still) for shot in side]) for side in (own, others))
        return cls("the background", *sides) if cls.has_parts(own, others) else None

    def is_in(self, shot: Shot) -> bool:
        """Whether the most similar background is one of the class's."""
        still = _small(shot.still.cpu())
        ours, theirs = ((_small(side) - still).abs().mean((1, 2, 3)).min() for side in (self.own, self.others))
        return bool(ours < theirs)

    def scrambled(self, shot: Shot, share: float) -> Tensor:
        """Not if the actor is missing from most frames, or would not stand out."""
        if (parts := self._parts(shot)) is None or parts.both.flatten(1).any(1).float().mean() < _LEAST_SHOWN:
            return shot.video
        scene, actor = fitted(self.own[0], shot.video), parts.both[:, ::2, ::2]
        contrast = (shot.video[..., ::2, ::2] - scene[:, None, ::2, ::2]).abs().amax(0)
        return (
            shot.video
            if (contrast * actor).sum() < _LEAST_CONTRAST * actor.sum()
            else self._transplanted(shot, parts, scene)
        )

    @staticmethod
    def _part(donor: Shot, parts: Parts) -> Tensor:
        return empty_scene(donor)

    def _transplanted(self, receiver: Shot, parts: Parts, part: Tensor) -> Tensor:
        return torch.lerp(part[:, None], receiver.video, opacity(receiver, parts.both))


def _small(pictures: Tensor) -> Tensor:
    return functional.adaptive_avg_pool2d(pictures, 12)
