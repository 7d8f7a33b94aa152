"""The background: a clip's actor is put on it."""

from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

from wherewhen_audit.cues.cue import Shots
from wherewhen_audit.cues.shot import Layers, Shot
from wherewhen_audit.cues.transplant import Transplant
from wherewhen_audit.schemas.cue_records import CueKind


class Scene(Transplant):
    kind = CueKind(
        "scene",
        "Scene",
        "scene",
        "the background",
        layer=3,
        needs_layers=True,
        removal_proves=False,
        is_scene=True,
        words_by_source="the background",
    )

    @classmethod
    def propose(cls, own: Shots, others: Shots) -> Self | None:
        return cls.taken("the background", own, others)

    def is_in(self, shot: Shot) -> bool:
        """Whether the most similar background is one of the class's."""
        still = functional.adaptive_avg_pool2d(shot.still.cpu(), 12)
        ours, theirs = (
            (functional.adaptive_avg_pool2d(side, 12) - still).abs().mean((1, 2, 3)).min()
            for side in (self.own, self.others)
        )
        return bool(ours < theirs)

    @staticmethod
    def _part(giver: Shot, layers: Layers) -> Tensor:
        return layers.background[:, 0]

    def _transplanted(self, receiver: Shot, layers: Layers, part: Tensor) -> Tensor:
        return torch.lerp(part[:, None], receiver.steady_video, layers.actor)
