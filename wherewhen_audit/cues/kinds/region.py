"""What a place in the class's clips holds: the place that a mask shows, or a box that the user suspects.

A patch is one frame's, so that no motion comes along. The control pastes the same shape from another class's clip.
"""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from wherewhen_audit.cues.cue import Cue, Edit, Shots, random_below
from wherewhen_audit.cues.kinds.overlay import erased
from wherewhen_audit.cues.shot import Shot
from wherewhen_audit.method.pixels import box_region, cut_out, fitted, grown, pasted, place_in_words
from wherewhen_audit.schemas.cue_records import CueKind

_MOST_PATCHES = 8
_LEAST_OFF_ACTOR = 0.3  # of a mask
_MASK_MARGIN = 0.04  # of the frame: a mask covers the least that suffices, and an edit must cover the whole cue
MOST_AREA = 0.45


@dataclass(frozen=True, eq=False)
class Region(Cue):
    kind = CueKind("region", "Region", "region", "what the masks show", layer=4, origin="masks")
    can_be_recognised = False
    holds_footage = True
    patches: Tensor  # (N, 4, H, W)
    decoys: Tensor  # (N, 3, H, W): other classes' frames

    @classmethod
    def propose(cls, own: Shots, others: Shots) -> Self | None:
        """From the part of each mask that the actor never enters."""
        masked = [(shot.masked, shot.parts) for shot in own if shot.masked is not None]
        margin = round(_MASK_MARGIN * own[0].side)
        rests = [
            (whole, whole * ~grown(parts.both.any(0), margin * (not parts.is_rough)))
            for whole, parts in masked
            if parts
        ]
        patches = [
            part for whole, part in rests if part[3].sum() > _LEAST_OFF_ACTOR * whole[3].sum() and _is_local(part)
        ]
        if not patches or len(patches) < len(masked) / 2:
            return None
        usual = torch.stack(patches)[:, 3].mean(0)
        where = f", {place_in_words(usual > 0.5)}" if (usual > 0.5).any() else ""
        return cls(f"a part of the scene that the masks show{where}", *_with_decoys(patches, others))

    @classmethod
    def in_box(cls, box: tuple[float, ...], own: Shots, others: Shots) -> Self:
        region = box_region(box, own[0].shape[1:])
        patches = [cut_out(shot.still, region.float()) for shot in own]
        return cls(f"what is in the suspected box {place_in_words(region)}", *_with_decoys(patches, others))

    @property
    def aspect(self) -> object:
        return self

    def added_to(self, shot: Shot) -> Edit:
        patch, decoy = (fitted(shot.one_of(pictures), shot.video) for pictures in (self.patches, self.decoys))
        return Edit(pasted(shot.video, patch[:, None]), lambda: pasted(shot.video, cut_out(decoy, patch[3])[:, None]))

    def removed_from(self, shot: Shot) -> Edit | None:
        usual_place = fitted(self.patches[:, 3:].mean(0), shot.video)[0] > 0.5
        return erased(shot, usual_place) if usual_place.any() else None

    @property
    def can_be_removed(self) -> bool:
        return bool((self.patches[:, 3].mean(0) > 0.5).any())

    def without_footage(self) -> Self:
        """Only the places are kept."""
        places = [cut_out(torch.zeros_like(patch[:3]), patch[3]) for patch in self.patches]
        return replace(self, patches=torch.stack(places), decoys=torch.empty(0))

    def with_footage_of(self, donor: Shot) -> Self:
        place = fitted(self.patches[random_below(len(self.patches))], donor.video)[3]
        return replace(self, patches=cut_out(donor.still, place)[None], decoys=donor.still[None])

    def scrambled(self, shot: Shot, share: float) -> Tensor:
        """The place holds what its donor has there."""
        return self.added_to(shot).edited


def masked_patch(video: Tensor, appearance: Tensor, keep: Tensor) -> Tensor:
    """(4, H, W): where the mask is over half of its peak, in the kept frame that has most of it."""
    frame = int((appearance.sum((1, 2)) * keep).argmax())
    region = grown(appearance[frame] > appearance[frame].max() / 2, round(_MASK_MARGIN * min(video.shape[2:])))
    return cut_out(video[:, frame], region.float())


def _is_local(patch: Tensor) -> bool:
    return bool(0 < patch[3].mean() <= MOST_AREA)


def _with_decoys(patches: list[Tensor], others: Shots) -> tuple[Tensor, Tensor]:
    return torch.stack(patches[:_MOST_PATCHES]), torch.stack([shot.video[:, 0] for shot in others[:_MOST_PATCHES]])
