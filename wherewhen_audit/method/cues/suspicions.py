"""Cues that the user suspects: what is in a box, a picture to paste, or a pair of edits of their own."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from wherewhen_audit.errors import AuditError
from wherewhen_audit.method.cues.cue import Cue, Edit
from wherewhen_audit.method.cues.overlay import Overlay
from wherewhen_audit.method.cues.pixels import cut_out, fitted, smooth, with_wash_like
from wherewhen_audit.method.cues.shot import Shot
from wherewhen_audit.models.process_state import seeded
from wherewhen_audit.text import describe

Box = tuple[float, ...]  # left, top, right and bottom, as shares of the frame
UserEdit = Callable[[Tensor], Tensor]  # of a clip (3, T, H, W) in [0, 1]


def box_region(box: Box, size: tuple[int, int]) -> Tensor:
    """(H, W). It holds at least one pixel."""
    left, top, right, bottom = (share * length for share, length in zip(box, 2 * size[::-1], strict=True))
    region = torch.zeros(size, dtype=torch.bool)
    region[int(top) : max(int(top) + 1, round(bottom)), int(left) : max(int(left) + 1, round(right))] = True
    return region


def picture_overlay(description: str, picture: Tensor, region: Tensor) -> Overlay:
    """A picture (4, h, w), with its opacity last, stretched over a box's region."""
    rows, columns = region.any(1).nonzero()[:, 0].tolist(), region.any(0).nonzero()[:, 0].tolist()
    margins = (columns[0], region.shape[1] - columns[-1] - 1, rows[0], region.shape[0] - rows[-1] - 1)
    patch = functional.pad(fitted(cut_out(picture[:3], picture[3]), torch.empty(len(rows), len(columns))), margins)
    on_grey = Shot("", "", (patch[:3] + 0.5 * (1 - patch[3]))[:, None])
    return Overlay(description, patch, on_grey.still_detail * (smooth(patch[3], on_grey.pixel / 2) > 0.3))


@dataclass(frozen=True, eq=False)
class UserEdits(Cue):
    kind = "region"
    add: UserEdit
    remove: UserEdit

    def added_to(self, shot: Shot) -> Edit:
        return _edit(shot, self.add)

    def removed_from(self, shot: Shot) -> Edit:
        return _edit(shot, self.remove)


def _edit(shot: Shot, change: UserEdit) -> Edit:
    try:
        with seeded(shot.seed):
            edited = change(shot.video.clone()).to(shot.video)
    except Exception as error:
        raise AuditError(f"Your suspected edit failed on the clip {shot.clip_id}: {describe(error)}") from error
    return Edit(edited, lambda: with_wash_like(shot.video, edited))
