"""A pair of edits that the user wrote. It is code, so it is never stored."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor

from wherewhen_audit.cues.cue import Cue, Edit
from wherewhen_audit.cues.shot import Shot
from wherewhen_audit.errors import AuditError
from wherewhen_audit.method.pixels import with_wash_like
from wherewhen_audit.models.process_state import seeded
from wherewhen_audit.schemas.cue_records import CueKind
from wherewhen_audit.text import describe

UserEdit = Callable[[Tensor], Tensor]  # of a clip (3, T, H, W) in [0, 1]


@dataclass(frozen=True, eq=False)
class UserEdits(Cue):
    kind = CueKind("suspected_edits", "UserEdits", "region", "your own edits", layer=4, origin="given")
    add: UserEdit
    remove: UserEdit

    def added_to(self, shot: Shot) -> Edit:
        return _edit(shot, self.add)

    def removed_from(self, shot: Shot) -> Edit:
        return _edit(shot, self.remove)

    def is_in(self, shot: Shot) -> bool:
        return not self.removed_from(shot).edited.equal(shot.video)


def _edit(shot: Shot, change: UserEdit) -> Edit:
    try:
        with seeded(shot.seed):
            edited = change(shot.video.clone()).to(shot.video)
    except Exception as error:
        raise AuditError(f"Your suspected edit failed on the clip {shot.clip_id}: {describe(error)}") from error
    return Edit(edited, lambda: with_wash_like(shot.video, edited))
