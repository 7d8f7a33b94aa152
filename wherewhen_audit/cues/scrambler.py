"""Which cues a training clip gains and loses, so that they say nothing of its label and its action stays legible."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from numbers import Real

from torch import Tensor
from torch.nn import functional

from wherewhen_audit.cues.cue import Cue, random_below
from wherewhen_audit.cues.shot import Shot
from wherewhen_audit.errors import AuditError

Supply = Callable[[Cue], Cue | None]  # gives a cue the footage of another training clip, if it finds one

_SHARE = 0.5  # of the edited clips, which get a cue
_MOST_MARKS, _MOST_OTHER_CUES = 1.5, 1.0  # that a clip gets, on average
_PLAIN_MOTION, _LEAST_MOTION_KEPT = 0.04, 0.4  # an edit must leave this much, or that share
_CELLS, _MOVING_CELLS, _ABOVE_THE_REST = 28, 0.02, 5


class Scrambler:
    """It draws on torch's random state."""

    def __init__(self, cues: Iterable[Cue], strength: float | None, usual_swap_share: float) -> None:
        """With no `strength`, only that share of the clips takes another's footage, and all may get the other edits."""
        if strength is not None and not (isinstance(strength, Real) and 0 <= float(strength) <= 1):
            raise AuditError(f"strength is {strength!r}. Give the share of the clips to edit, from 0 to 1.")
        self.swap_share, self.edit_share = (usual_swap_share, 1.0) if strength is None else (strength, strength)
        by_aspect: dict[object, list[Cue]] = defaultdict(list)
        for cue in sorted(cues, key=lambda cue: cue.kind.layer):
            by_aspect[cue.aspect].append(cue)
        self.swaps = [cues[0] for cues in by_aspect.values() if cues[0].holds_footage]
        self._others = [cues for cues in by_aspect.values() if not cues[0].holds_footage]

    def chosen(self, chance: float) -> tuple[bool, bool]:
        """From a random number below 1: whether a clip takes another's footage, and whether it gets the other edits."""
        return bool(self.swaps) and chance < self.swap_share, bool(self._others) and chance < self.edit_share

    def swapped(self, shot: Shot, supply: Supply) -> Tensor:
        """With one part of another clip at most. It comes first, since the clip's masks fit only the clip."""
        cue = supply(self.swaps[random_below(len(self.swaps))])
        edited = cue.scrambled(shot, 1) if cue else shot.video
        return (
            edited.clamp(0, 1)
            if edited is not shot.video and _keeps_action(shot.video, edited, is_swap=True)
            else shot.video
        )

    def edited(self, video: Tensor) -> Tensor:
        counts = Counter(cues[0].kind.hides_others for cues in self._others)
        shot = Shot("", "", video)
        for cues in self._others:
            cue = cues[random_below(len(cues))]
            is_mark = cue.kind.hides_others
            share = min(_SHARE, (_MOST_MARKS if is_mark else _MOST_OTHER_CUES) / counts[is_mark])
            edited = cue.scrambled(replace(shot, clip_id=str(random_below(2**31))), share)
            if edited is not shot.video and (not cue.can_hide_action or _keeps_action(video, edited)):
                shot = shot.showing(edited.clamp(0, 1))
        return shot.video


def _keeps_action(original: Tensor, edited: Tensor, *, is_swap: bool = False) -> bool:
    if (left := _peak(_changes(edited))) >= _PLAIN_MOTION:
        return True
    before = _changes(original)
    by_camera = _ABOVE_THE_REST * before.median() * is_swap  # which a new background takes away
    return bool(left >= _LEAST_MOTION_KEPT * (_peak(before) - by_camera))


def _changes(video: Tensor) -> Tensor:
    """In each frame and place, on a grid that is too coarse for noise."""
    cells = functional.avg_pool2d(video, max(1, min(video.shape[2:]) // _CELLS)).clamp(0, 1)
    return (cells - cells.mean(1, keepdim=True)).abs().amax(0).flatten()


def _peak(changes: Tensor) -> Tensor:
    return changes.topk(max(1, round(_MOVING_CELLS * len(changes))), sorted=False).values.mean()
