"""Would one clip's answer differ without a class's cue, or with it? Unlike a trial, this takes a clip of any class."""

from collections.abc import Sequence

from wherewhen_audit.cues.cue import Cue, Edit
from wherewhen_audit.cues.shot import Shot


def counterfactual(cue: Cue, shot: Shot, donors: Sequence[Shot], *, is_added: bool) -> Edit | None:
    """None if the clip is so already, or cannot be parted. A swap's `donors` are the edit's and the control's."""
    if cue.kind.swaps:
        made = [
            edit.edited for donor in donors if (given := cue.with_footage_of(donor)) and (edit := given.added_to(shot))
        ]
        return Edit(made[0], lambda: made[1]) if len(made) == 2 else None
    if cue.can_be_recognised and cue.is_in(shot) == is_added:
        return None
    return (cue.added_to if is_added else cue.removed_from)(shot)
