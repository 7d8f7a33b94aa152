"""What the hands hold or touch. They are given another clip's object, which moves as their own did."""

from typing import Self

import torch
from torch import Tensor

from wherewhen_audit.cues.backdrop import following, lifted, opacity, without
from wherewhen_audit.cues.cue import Shots
from wherewhen_audit.cues.shot import Parts, Shot
from wherewhen_audit.cues.transplant import Transplant
from wherewhen_audit.schemas.cue_records import CueKind


class HeldObject(Transplant):
    kind = CueKind(
        "object",
        "HeldObject",
        "object",
        "a handled object",
        layer=2,
        swaps="object",
        control_is_baseline=True,
        is_only_for_verbs=True,
        can_be_named=True,
    )
    can_be_recognised = False

    @classmethod
    def propose(cls, own: Shots, others: Shots) -> Self | None:
        """Where few other clips have one, this is no first-person video, and the object is part of an odd pose."""
        is_usual = 2 * sum(cls._parts(shot) is not None for shot in others) >= sum(bool(shot.parts) for shot in others)
        return cls("the object", torch.empty(0), torch.empty(0)) if is_usual and cls.has_parts(own, others) else None

    @staticmethod
    def _part(donor: Shot, parts: Parts) -> Tensor:
        return lifted(donor, parts.object)

    def _transplanted(self, receiver: Shot, parts: Parts, part: Tensor) -> Tensor:
        swapped = following(without(receiver, parts, parts.object, parts.actor), part, parts.object)
        return torch.lerp(swapped, receiver.video, opacity(receiver, parts.actor))  # the hands stay in front
