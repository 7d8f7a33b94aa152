"""The scene, and the look of what moves in it, each taken from one clip into another.

The control makes the same transplant from a clip of the receiver's own side, so that the seams count for nothing.
"""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from wherewhen_audit.method.cues.cue import Cue, Edit, Shots
from wherewhen_audit.method.cues.pixels import cut_out, fitted, moved, pasted
from wherewhen_audit.method.cues.shot import Layers, Shot

_MOST_GIVERS = 8


def can_be_parted(own: Shots, others: Shots) -> bool:
    ours, theirs = (sum(shot.layers is not None for shot in shots) for shots in (own, others))
    return ours >= max(2, 0.4 * len(own)) and theirs >= max(2, 0.3 * len(others))


@dataclass(frozen=True, eq=False)
class _Transplant(Cue):
    needs_layers = True
    own: Tensor  # (N, C, H, W): what is taken from each of the class's clips
    others: Tensor

    @classmethod
    def taken(cls, description: str, own: Shots, others: Shots) -> Self | None:
        if not can_be_parted(own, others):
            return None
        sides = ([shot.layers for shot in shots if shot.layers][:_MOST_GIVERS] for shots in (own, others))
        return cls(description, *(torch.stack([cls._part(layers) for layers in side]) for side in sides))

    def added_to(self, shot: Shot) -> Edit | None:
        return self._edit(shot, self.own, self.others)

    def removed_from(self, shot: Shot) -> Edit | None:
        return self._edit(shot, self.others, self.own)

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

    @staticmethod
    def _part(giver: Layers) -> Tensor:
        return giver.background[:, 0]

    def _transplanted(self, receiver: Layers, part: Tensor) -> Tensor:
        return torch.lerp(part[:, None], receiver.video, receiver.actor)


class Actor(_Transplant):
    """One frame of the giver's actor follows the receiver's path, so that none of the giver's motion comes along."""

    kind = "actor"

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
