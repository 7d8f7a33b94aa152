"""Cross-fitting: source groups are dealt into folds, and a clip meets only a cue that the other folds proposed."""

from collections.abc import Callable, Iterable
from functools import partial

from torch import Tensor

from wherewhen_audit.cues.cue import Cue, Shots
from wherewhen_audit.cues.shot import Shot

FOLDS = 3

Proposer = Callable[[Shots, Shots], Cue | None]  # as `Cue.propose`
ByClip = dict[str, Cue]  # the cue that each clip meets


def proposed(own: Shots, others: Shots, propose: Proposer, kind: type[Cue] = Cue) -> ByClip:
    """Empty unless the folds agree, by the rule of that `kind`, that there is a cue."""
    groups = dict.fromkeys(shot.source_group for shot in (*own, *others))
    folds, by_fold = {group: number % FOLDS for number, group in enumerate(groups)}, {}
    for fold in range(FOLDS):
        sides = [[shot for shot in side if folds[shot.source_group] != fold] for side in (own, others)]
        if min(len({shot.source_group for shot in side}) for side in sides) >= 2 and (cue := propose(*sides)):
            by_fold[fold] = cue
    met = {shot: cue for shot in (*own, *others) if (cue := by_fold.get(folds[shot.source_group]))}
    is_agreed = kind.is_agreed(len(by_fold) / FOLDS, {shot: met[shot] for shot in own if shot in met})
    return {shot.clip_id: cue for shot, cue in met.items() if is_agreed}


def proposed_kinds(own: Shots, others: Shots, kinds: Iterable[type[Cue]]) -> dict[str, ByClip]:
    """By name. An overlay comes off first, or it would travel with the scene, and tilt the colours."""
    found = {}
    for kind in sorted(kinds, key=lambda one: not one.kind.hides_others):
        found[kind.kind.name] = cues = proposed(own, others, kind.propose, kind)
        if kind.kind.hides_others:
            carriers = {shot for shot in own if shot.clip_id in cues and cues[shot.clip_id].is_in(shot)}
            own = [s.showing(partial(_without, s, cues[s.clip_id])) if s in carriers else s for s in own]
    return found


def _without(shot: Shot, cue: Cue) -> Tensor:
    made = cue.removed_from(shot)
    return made.edited.clamp(0, 1) if made else shot.video
