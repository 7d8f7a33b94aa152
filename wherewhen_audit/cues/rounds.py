"""Which trials a cue calls for, given the answers so far. It goes onto other classes' clips, and off its own.

A direction's sample doubles until it is settled. To stop early takes more than to be proven or ruled out at the end
(Haybittle and Peto's rule), so the views' ordinary intervals and q-values hold although the answers were looked at.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from wherewhen_audit.cues.evidence import Called, Direction, p_value
from wherewhen_audit.schemas.cue_records import FIRST_CUE_CLIPS, CueKind

CONTROLLED_FROM = 0.1  # a cue that changes a smaller share of the answers gets no control, and so no proof
MOST_DRAWS = 6  # of donors, for one clip in a swap
_EARLY_Z = 2.33
_EARLY_P_VALUE = 0.005  # shared among the classes, so that it passes the correction however few cues are real
_EARLY_WITNESS_GROUPS = 4


class Trial(NamedTuple):
    clip_id: str
    is_added: bool  # to a clip of another class, or else removed from one of its own
    is_control: bool = False
    draw: int = 0  # how often the clip has come before, each time with another donor


class Answer(NamedTuple):
    """Whether the clip is called the cue's class."""

    source_group: str
    intact: bool
    edited: bool


Answers = Mapping[Trial, Answer | None]  # None for a clip that cannot be edited or has failed, and so is left out
Sample = Mapping[bool, Sequence[str]]  # by `is_added`: the clips that a cue may meet, in turn. They may recur


@dataclass(frozen=True)
class StoppingRule:
    most_clips: int  # in each direction
    least_effect: float  # that matters
    classes: int

    def trials_due(self, kind: CueKind, sample: Sample, answers: Answers) -> Iterator[Trial]:
        """Answered or not. Once all are answered, the cue is settled. It asks nothing of other cues, so it resumes."""
        edits: dict[bool, list[Trial]] = {}
        growing, is_controlled = {is_added for is_added, clips in sample.items() if clips}, kind.control_is_baseline
        for size in self._sizes():
            edits |= {is_added: list(_edits(sample[is_added][:size], is_added)) for is_added in growing}
            due = [trial for is_added in sorted(edits) for trial in edits[is_added]]
            if has_edits := all(trial in answers for trial in due):
                seen = _directions(kind, due, answers, is_controlled=False)
                is_controlled |= any(one.gross.share >= self.least_effect for one in seen.values())
            controls = _controls(due, answers) if has_edits and is_controlled else []
            yield from (*due, *controls)
            if not has_edits or not all(trial in answers for trial in controls):
                return
            still_open = self._still_open(kind, _directions(kind, due, answers, is_controlled=is_controlled))
            if not (growing := {one for one in growing & still_open if len(sample[one]) > size}):
                break
        made = [trial for trial in answers if not trial.is_control]  # under an earlier budget, they may be more
        is_controlled |= any(trial.is_control for trial in answers)
        seen = _directions(kind, made, answers, is_controlled=False)
        if is_controlled or any(one.gross.share >= CONTROLLED_FROM for one in seen.values()):
            yield from _controls(made, answers)

    def _sizes(self) -> Iterator[int]:
        size = FIRST_CUE_CLIPS
        while size < self.most_clips:
            yield size
            size *= 2
        yield self.most_clips

    def _still_open(self, kind: CueKind, seen: Mapping[bool, Direction]) -> set[bool]:
        is_significant = p_value(seen.values()) <= _EARLY_P_VALUE / self.classes
        passed = {one.is_added for one in seen.values() if is_significant and self._is_large(kind, one)}
        if True in passed or (passed and True in seen and seen[True].net.share >= kind.least_captured):
            return set()
        return {True, False} - passed - {one.is_added for one in seen.values() if self._is_spent(one)}

    def _is_large(self, kind: CueKind, direction: Direction) -> bool:
        net = direction.net
        is_sure = net.z_above(self.least_effect / 2) >= _EARLY_Z and net.witness_groups >= _EARLY_WITNESS_GROUPS
        least = self.least_effect * (1 if direction.is_added else kind.lone_removal_factor)
        return direction.can_prove and is_sure and net.share >= least

    def _is_spent(self, direction: Direction) -> bool:
        """Whether it is ruled out, or else can neither be that nor prove anything."""
        gross, net = (one.z_above(self.least_effect) for one in (direction.gross, direction.net))
        if direction.control_is_baseline and net > -_EARLY_Z:
            return False
        if direction.can_prove:
            return gross <= -_EARLY_Z or (gross >= 0 and net <= -_EARLY_Z)
        return abs(gross) >= _EARLY_Z


def _edits(clip_ids: Iterable[str], is_added: bool) -> Iterator[Trial]:
    draws = Counter[str]()
    for clip_id in clip_ids:
        yield Trial(clip_id, is_added, draw=draws[clip_id])
        draws[clip_id] += 1


def _controls(edits: Iterable[Trial], answers: Answers) -> list[Trial]:
    return [trial._replace(is_control=True) for trial in edits if answers[trial]]


def _directions(
    kind: CueKind, edits: Iterable[Trial], answers: Answers, *, is_controlled: bool
) -> dict[bool, Direction]:
    clips: dict[bool, list[Called]] = {}
    for trial in edits:
        edit, control = answers[trial], answers.get(trial._replace(is_control=True)) if is_controlled else None
        if edit and (control or not is_controlled):
            clips.setdefault(trial.is_added, []).append(
                Called(trial.clip_id, *edit, control.edited if control else None)
            )
    return {side[0]: Direction(*side, kind.removal_proves, kind.control_is_baseline) for side in clips.items()}
