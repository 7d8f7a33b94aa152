"""A part of a clip that is swapped for another clip's: its scene, its actor, or what that handles.

The cue holds no part until it is given a donor. A control is the same swap with a donor of the receiver's own class, so
that seams and holes count for nothing.
"""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from wherewhen_audit.cues.cue import Cue, Edit, Shots
from wherewhen_audit.cues.shot import Parts, Shot
from wherewhen_audit.method.pixels import fitted

_FEWEST_PARTED, _LEAST_PARTED_SHARE = 3, 0.3


@dataclass(frozen=True, eq=False)
class Transplant(Cue):
    holds_footage = True
    own: Tensor  # (N, C, H, W): the donor's part, or else small pictures by which the class is recognised
    others: Tensor

    @classmethod
    def has_parts(cls, own: Shots, others: Shots) -> bool:
        ours, theirs = (sum(cls._parts(shot) is not None for shot in side) for side in (own, others))
        return min(ours, theirs) >= _FEWEST_PARTED and ours >= _LEAST_PARTED_SHARE * len(own)

    def added_to(self, shot: Shot) -> Edit | None:
        if (parts := self._parts(shot)) is None:
            return None
        swapped = self._transplanted(shot, parts, fitted(self.own[0], shot.video))
        return Edit(swapped, lambda: swapped)

    removed_from = added_to

    def without_footage(self) -> Self:
        return replace(self, own=torch.empty(0), others=torch.empty(0))

    def with_footage_of(self, donor: Shot) -> Self | None:
        parts = self._parts(donor)
        return None if parts is None else self.with_part(self._part(donor, parts))

    def with_part(self, part: Tensor) -> Self:
        return replace(self, own=part[None])

    def scrambled(self, shot: Shot, share: float) -> Tensor:
        """The clip takes its donor's."""
        return edit.edited if (edit := self.added_to(shot)) else shot.video

    @classmethod
    def _parts(cls, shot: Shot) -> Parts | None:
        assert cls.kind.swaps
        return parts if (parts := shot.parts) and parts.has(cls.kind.swaps) else None

    @staticmethod
    @abstractmethod
    def _part(donor: Shot, parts: Parts) -> Tensor: ...

    @abstractmethod
    def _transplanted(self, receiver: Shot, parts: Parts, part: Tensor) -> Tensor: ...
