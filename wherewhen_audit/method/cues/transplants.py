"""The scene, and the look of what moves in it, each taken from one clip into another.

The control makes the same transplant from a clip of the receiver's own side, so that the seams count for nothing.
"""

import math
from abc import abstractmethod
from dataclasses import dataclass
from itertools import islice
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

from wherewhen_audit.method.cues.cue import Cue, Edit, Shots, by_chance
from wherewhen_audit.method.cues.pixels import cut_out, fitted, moved, pasted
from wherewhen_audit.method.cues.shot import Layers, Shot

_MOST_GIVERS = 8
_TRANSPLANTED_SHARE = 0.9


def can_be_parted(own: Shots, others: Shots) -> bool:
    def has_enough(shots: Shots, share: float) -> bool:
        least = max(3, math.ceil(share * len(shots)))
        return len(list(islice((shot for shot in shots if shot.layers), least))) == least  # layers are slow to make

    return has_enough(own, 0.3) and has_enough(others, 0.2)


@dataclass(frozen=True, eq=False)
class _Transplant(Cue):
    needs_layers = True
    own: Tensor  # (N, C, H, W): what is taken from each of the class's clips
    others: Tensor

    @classmethod
    def taken(cls, description: str, own: Shots, others: Shots) -> Self | None:
        if not can_be_parted(own, others):
            return None
        sides = (islice((shot.layers for shot in shots if shot.layers), _MOST_GIVERS) for shots in (own, others))
        return cls(description, *(torch.stack([cls._part(layers) for layers in side]) for side in sides))

    def added_to(self, shot: Shot) -> Edit | None:
        return self._edit(shot, self.own, self.others)

    def removed_from(self, shot: Shot) -> Edit | None:
        return self._edit(shot, self.others, self.own)

    def scrambled(self, shot: Shot, share: float) -> Tensor:
        """A few clips stay whole, so that the model still sees some without seams."""
        edit = by_chance(_TRANSPLANTED_SHARE) and self._edit(
            shot, self.own if by_chance(share) else self.others, self.own
        )
        return edit.edited if edit else shot.video

    def _edit(self, shot: Shot, givers: Tensor, control_givers: Tensor) -> Edit | None:
        if (receiver := shot.layers) is None:
            return None

        def given(parts: Tensor) -> Tensor:
            return self._transplanted(receiver, fitted(shot.one_of(parts), shot.video))

        return Edit(given(givers), lambda: given(control_givers))

    @staticmethod
    @abstractmethod
    def _part(giver: Layers) -> Tensor: ...

    @abstractmethod
    def _transplanted(self, receiver: Layers, part: Tensor) -> Tensor: ...


class Scene(_Transplant):
    kind = "scene"

    def is_in(self, shot: Shot) -> bool:
        """Whether the most similar background is one of the class's."""
        still = functional.adaptive_avg_pool2d(shot.still.cpu(), 12)
        ours, theirs = (
            (functional.adaptive_avg_pool2d(side, 12) - still).abs().mean((1, 2, 3)).min()
            for side in (self.own, self.others)
        )
        return bool(ours < theirs)

    @staticmethod
    def _part(giver: Layers) -> Tensor:
        return giver.background[:, 0]

    def _transplanted(self, receiver: Layers, part: Tensor) -> Tensor:
        return torch.lerp(part[:, None], receiver.video, receiver.actor)


class Actor(_Transplant):
    """One frame of the giver's actor follows the receiver's path, so that none of the giver's motion comes along."""

    kind = "actor"
    can_be_recognised = False

    @staticmethod
    def _part(giver: Layers) -> Tensor:
        frame = int(giver.outline.sum((1, 2)).argsort()[len(giver.outline) // 2])
        return cut_out(giver.video[:, frame], giver.outline[frame])

    def _transplanted(self, receiver: Layers, part: Tensor) -> Tensor:
        path = _centres(receiver.outline) - _centres(part[3:])
        following = moved(part[:, None].expand(-1, len(path), -1, -1), path.round(), mirrors_border=False)
        is_in_view = receiver.outline.amax((1, 2), keepdim=True) > 0.5
        return pasted(receiver.background, following * is_in_view)


def propose_scene(own: Shots, others: Shots) -> Scene | None:
    return Scene.taken("the background", own, others)


def propose_actor(own: Shots, others: Shots) -> Actor | None:
    return Actor.taken("the look of whoever or whatever moves", own, others)


def _centres(outline: Tensor) -> Tensor:
    mass = outline / outline.sum((1, 2), keepdim=True).clamp(min=1e-6)
    along = (mass.sum(2), mass.sum(1))
    return torch.stack([line @ torch.arange(line.shape[1], device=mass.device).float() for line in along], 1)
