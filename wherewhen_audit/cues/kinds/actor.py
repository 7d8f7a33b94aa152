"""The look of the actor. A class may rest on it."""

from typing import Self

import torch
from torch import Tensor

from wherewhen_audit.cues.backdrop import following, lifted, without
from wherewhen_audit.cues.cue import Shots
from wherewhen_audit.cues.shot import Parts, Shot
from wherewhen_audit.cues.transplant import Transplant
from wherewhen_audit.schemas.cue_records import CueKind


class Actor(Transplant):
    kind = CueKind(
        "actor", "Actor", "actor", "the actor", layer=2, swaps="actor", can_be_shortcut=False, removal_proves=False
    )
    can_be_recognised = False

    @classmethod
    def propose(cls, own: Shots, others: Shots) -> Self | None:
        return cls("the look of the actor", torch.empty(0), torch.empty(0)) if cls.has_parts(own, others) else None

    @staticmethod
    def _part(donor: Shot, parts: Parts) -> Tensor:
        return lifted(donor, parts.actor)

    def _transplanted(self, receiver: Shot, parts: Parts, part: Tensor) -> Tensor:
        return following(without(receiver, parts, parts.actor, parts.object), part, parts.actor)
