"""Cross-fitting: source groups are dealt into folds, and a clip meets only a cue that the other folds proposed."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

from torch import Tensor

from wherewhen_audit.cues.cue import Cue, Shots
from wherewhen_audit.cues.shot import Shot

FOLDS = 3

Proposer = Callable[[Shots, Shots], Sequence[Cue]]  # as `Cue.propose_each`
ByClip = dict[str, Cue]  # the cue that each clip meets


def proposed(own: Shots, others: Shots, propose: Proposer, kind: type[Cue] = Cue) -> list[ByClip]:
    """Each cue on which the folds agree, by the rule of that `kind`."""
    groups = dict.fromkeys(shot.source_group for shot in (*own, *others))
    folds, cues = {group: number % FOLDS for number, group in enumerate(groups)}, list[dict[int, Cue]]()
    for fold in range(FOLDS):
        sides = [[shot for shot in side if folds[shot.source_group] != fold] for side in (own, others)]
        for cue in propose(*sides) if min(len({shot.source_group for shot in side}) for side in sides) >= 2 else ():
            if same := next((one for one in cues if fold not in one and any(map(cue.is_like, one.values()))), None):
                same[fold] = cue
            else:
                cues.append({fold: cue})
    agreed = []
    for by_fold in cues:
        met = {shot: by_fold[fold] for shot in (*own, *others) if (fold := folds[shot.source_group]) in by_fold}
        if kind.is_agreed(len(by_fold) / FOLDS, *({s: met[s] for s in side if s in met} for side in (own, others))):
            agreed.append({shot.clip_id: cue for shot, cue in met.items()})
    return agreed


def proposed_kinds(own: Shots, others: Shots, kinds: Iterable[type[Cue]]) -> dict[str, list[ByClip]]:
    """By name. Overlays come off first, or they would tilt the colours."""
    found = {}
    for kind in sorted(kinds, key=lambda one: not one.kind.hides_others):
        found[kind.kind.name] = proposed(own, others, kind.propose_each, kind)
        for cues in found[kind.kind.name] if kind.kind.hides_others else ():
            carriers = {shot for shot in own if shot.clip_id in cues and cues[shot.clip_id].is_in(shot)}
            own = [s.showing(partial(_without, s, cues[s.clip_id])) if s in carriers else s for s in own]
    return found


def _without(shot: Shot, cue: Cue) -> Tensor:
    made = cue.removed_from(shot)
    return made.edited.clamp(0, 1) if made else shot.video
