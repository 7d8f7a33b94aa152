"""A layer that is taken from one clip into another. What replaces it comes from another class, and may bring that
class's shortcut along, so only adding it proves anything.

The control makes the same transplant from a clip of the receiver's own side, so that the seams count for nothing.
"""

import math
from abc import abstractmethod
from dataclasses import dataclass, replace
from itertools import islice
from typing import Self

import torch
from torch import Tensor

from wherewhen_audit.cues.cue import Cue, Edit, Shots, by_chance
from wherewhen_audit.cues.shot import Layers, Shot
from wherewhen_audit.method.pixels import fitted

_MOST_GIVERS = 8
_TRANSPLANTED_SHARE = 0.9


def can_be_parted(own: Shots, others: Shots) -> bool:
    def has_enough(shots: Shots, share: float) -> bool:
        least = max(3, math.ceil(share * len(shots)))
        return len(list(islice((shot for shot in shots if shot.layers), least))) == least  # layers are slow to make

    return has_enough(own, 0.3) and has_enough(others, 0.2)


@dataclass(frozen=True, eq=False)
class Transplant(Cue):
    holds_footage = True
    own: Tensor  # (N, C, H, W): what is taken from each of the class's clips
    others: Tensor

    @classmethod
    def taken(cls, description: str, own: Shots, others: Shots) -> Self | None:
        if not can_be_parted(own, others):
            return None
        sides = (
            islice(((shot, shot.layers) for shot in shots if shot.layers), _MOST_GIVERS) for shots in (own, others)
        )
        return cls(description, *(torch.stack([cls._part(*giver) for giver in side]) for side in sides))

    def added_to(self, shot: Shot) -> Edit | None:
        return self._edit(shot, self.own, self.others)

    def removed_from(self, shot: Shot) -> Edit | None:
        return self._edit(shot, self.others, self.own)

    def without_footage(self) -> Self:
        return replace(self, own=torch.empty(0), others=torch.empty(0))

    def with_footage_of(self, donor: Shot) -> Self | None:
        if (layers := donor.layers) is None:
            return None
        parts = self._part(donor, layers)[None]
        return replace(self, own=parts, others=parts)

    def scrambled(self, shot: Shot, share: float) -> Tensor:
        """The clip takes its donor's. A few stay whole, so that the model still sees some without seams."""
        edit = by_chance(_TRANSPLANTED_SHARE) and self.added_to(shot)
        return edit.edited if edit else shot.video

    def _edit(self, shot: Shot, givers: Tensor, control_givers: Tensor) -> Edit | None:
        if (layers := shot.layers) is None:
            return None

        def given(parts: Tensor) -> Tensor:
            return self._transplanted(shot, layers, fitted(shot.one_of(parts), shot.video))

        return Edit(given(givers), lambda: given(control_givers))

    @staticmethod
    @abstractmethod
    def _part(giver: Shot, layers: Layers) -> Tensor: ...

    @abstractmethod
    def _transplanted(self, receiver: Shot, layers: Layers, part: Tensor) -> Tensor: ...
