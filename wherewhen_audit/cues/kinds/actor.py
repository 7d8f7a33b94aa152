"""The look of whoever or whatever moves. A class may rest on it."""

from typing import Self

import torch
from torch import Tensor

from wherewhen_audit.cues.cue import Shots
from wherewhen_audit.cues.shot import Layers, Shot
from wherewhen_audit.cues.transplant import Transplant
from wherewhen_audit.method.pixels import cut_out, moved, pasted
from wherewhen_audit.schemas.cue_records import CueKind


class Actor(Transplant):
    """One frame of the giver's actor follows the receiver's path, so that none of the giver's motion comes along."""

    kind = CueKind(
        "actor",
        "Actor",
        "actor",
        "the actor",
        layer=2,
        needs_layers=True,
        can_be_shortcut=False,
        removal_proves=False,
        is_named_by_nouns=True,
    )
    can_be_recognised = False

    @classmethod
    def propose(cls, own: Shots, others: Shots) -> Self | None:
        return cls.taken("the look of whoever or whatever moves", own, others)

    @staticmethod
    def _part(giver: Shot, layers: Layers) -> Tensor:
        outline = layers.outline
        frame = int(outline.sum((1, 2)).argsort()[len(outline) // 2])
        return cut_out(giver.steady_video[:, frame], outline[frame])

    def _transplanted(self, receiver: Shot, layers: Layers, part: Tensor) -> Tensor:
        outline = layers.outline
        path = _centres(outline) - _centres(part[3:])
        following = moved(part[:, None].expand(-1, len(path), -1, -1), path.round(), mirrors_border=False)
        is_in_view = outline.amax((1, 2), keepdim=True) > 0.5
        return pasted(layers.background, following * is_in_view)


def _centres(outline: Tensor) -> Tensor:
    mass = outline / outline.sum((1, 2), keepdim=True).clamp(min=1e-6)
    along = (mass.sum(2), mass.sum(1))
    return torch.stack([line @ torch.arange(line.shape[1], device=mass.device).float() for line in along], 1)
