"""Cross-fitting: source groups are dealt into folds, and a clip meets only a cue that the other folds proposed."""

from wherewhen_audit.method.cues.cue import Cue, Proposer, Shots
from wherewhen_audit.method.cues.overlay import propose_overlay
from wherewhen_audit.method.cues.shot import Shot

FOLDS = 3


class Folds:
    def __init__(self, own: Shots, others: Shots) -> None:
        self._own, self._others = own, others
        groups = dict.fromkeys(shot.source_group for shot in (*own, *others))
        self._fold = {group: number % FOLDS for number, group in enumerate(groups)}

    def proposed(self, propose: Proposer) -> dict[Shot, Cue]:
        """The cue that each clip meets. Empty unless the folds agree that there is one."""
        by_fold = {}
        for fold in range(FOLDS):
            own, others = (
                [s for s in side if self._fold[s.source_group] != fold] for side in (self._own, self._others)
            )
            has_variety = min(len({shot.source_group for shot in shots}) for shots in (own, others)) >= 2
            if has_variety and (cue := propose(own, others)):
                by_fold[fold] = cue
        cues = {s: cue for s in (*self._own, *self._others) if (cue := by_fold.get(self._fold[s.source_group]))}
        if propose is propose_overlay:  # any few clips share some edge by chance
            carriers = {shot.source_group for shot in self._own if shot in cues and cues[shot].is_in(shot)}
            return cues if len(carriers) >= 2 else {}
        return cues if len(by_fold) > FOLDS / 2 else {}
