"""Tries cues on one class: takes each off the class's clips, and puts it onto other classes'."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

import torch
from torch import Tensor

from wherewhen_audit.method.cues.cue import Cue, Edit, Proposer, Shots
from wherewhen_audit.method.cues.folds import Folds
from wherewhen_audit.method.cues.overlay import propose_overlay
from wherewhen_audit.method.cues.shot import Shot

FIRST_OWN_CLIPS, FIRST_OTHER_CLIPS = 8, 12  # a cue that changes none of these answers, and comes near none, stops here
CONTROLLED_FROM = 0.1  # a cue that changes a smaller share of the answers gets no control, and so no proof
_NEAR = 0.5  # of the way from the intact clip's lead to another answer

_BATCH_CLIPS = 4

# Of clips (B, 3, T, H, W): the class's logit less its best rival's. Above 0, a clip is called that class.
Lead = Callable[[Tensor], list[float]]


@dataclass
class Trial:
    shot: Shot
    cue: Cue
    is_added: bool  # to a clip of another class, or else removed from one of its own
    intact_lead: float
    edited_lead: float
    control_lead: float | None = None

    def edit(self) -> Edit | None:
        return (self.cue.added_to if self.is_added else self.cue.removed_from)(self.shot)

    @property
    def gain(self) -> int:
        """1 if the answer moved as it would if the class rested on the cue, and -1 if it moved the other way."""
        return ((self.edited_lead > 0) - (self.intact_lead > 0)) * (1 if self.is_added else -1)

    @property
    def came_near(self) -> bool:
        sign = 1 if self.is_added else -1
        return sign * self.intact_lead <= 0 < sign * (self.edited_lead - _NEAR * self.intact_lead)


@dataclass(frozen=True)
class TriedCue:
    cue: Cue  # one fold's
    trials: list[Trial]


class ClassTrial:
    def __init__(self, own: Shots, others: Shots, lead: Lead, known_leads: dict[Shot, float]) -> None:
        self._own, self._others, self._lead = list(own), list(others), lead
        self._givers = list(own)  # as they propose later cues: without any overlay
        self._intact_leads = dict(known_leads)

    def tried(self, propose: Proposer, *, stops_early: bool = True) -> TriedCue | None:
        if not (cues := Folds(self._givers, self._others).proposed(propose)):
            return None
        cues |= {shot: cues[giver] for shot, giver in zip(self._own, self._givers, strict=True) if giver in cues}
        description = Counter(
            cues[shot].description for shot in (*self._own, *self._others) if shot in cues
        ).most_common(1)[0][0]
        cue = next(cue for cue in cues.values() if cue.description == description)
        trials: list[Trial] = []
        for is_added, shots, first in ((True, self._others, FIRST_OTHER_CLIPS), (False, self._own, FIRST_OWN_CLIPS)):
            edits = _edits(shots, cues, is_added=is_added)
            side = self._trials(islice(edits, first), is_added=is_added)
            if not stops_early or any(trial.came_near for trial in trials + side):
                side += self._trials(edits, is_added=is_added)
            self._control(side)
            trials += side
        if propose is propose_overlay:  # or it would travel with the scene, and tilt the colours
            self._take_off(cues)
        return TriedCue(cue, trials)

    def _trials(self, edits: Iterator[tuple[Shot, Cue, Edit | None]], *, is_added: bool) -> list[Trial]:
        trials = []
        while batch := list(islice(edits, _BATCH_CLIPS)):
            new = {shot: shot.video for shot, _, _ in batch if shot not in self._intact_leads}
            self._intact_leads |= self._leads(new)
            edited = self._intact_leads | self._leads(
                {shot: made.edited.clamp(0, 1) for shot, _, made in batch if made}
            )
            trials += [Trial(shot, cue, is_added, self._intact_leads[shot], edited[shot]) for shot, cue, _ in batch]
        return trials

    def _control(self, trials: list[Trial]) -> None:
        if sum(trial.gain for trial in trials) < CONTROLLED_FROM * len(trials):
            return
        for start in range(0, len(trials), _BATCH_CLIPS):
            batch = trials[start : start + _BATCH_CLIPS]
            leads = self._leads({one.shot: made.control().clamp(0, 1) for one in batch if (made := one.edit())})
            for trial in batch:
                trial.control_lead = leads.get(trial.shot, trial.intact_lead)

    def _leads(self, videos: dict[Shot, Tensor]) -> dict[Shot, float]:
        return dict(zip(videos, self._lead(torch.stack(list(videos.values()))), strict=True)) if videos else {}

    def _take_off(self, cues: dict[Shot, Cue]) -> None:
        for place, shot in enumerate(self._own):
            if (cue := cues.get(shot)) and (made := cue.removed_from(shot)):
                self._givers[place] = replace(shot, video=made.edited.clamp(0, 1))


def _edits(shots: Shots, cues: dict[Shot, Cue], *, is_added: bool) -> Iterator[tuple[Shot, Cue, Edit | None]]:
    """A clip that lacks the cue stays as it is. One that cannot be parted into layers is left out."""
    for shot in shots:
        if cue := cues.get(shot):
            made = (cue.added_to if is_added else cue.removed_from)(shot)
            if made or not cue.needs_layers:
                yield shot, cue, made


def leads_of(logits: Tensor, class_index: int, *, is_multi_label: bool) -> list[float]:
    rivals = torch.cat([logits[:, :class_index], logits[:, class_index + 1 :]], 1)
    return (logits[:, class_index] - (0 if is_multi_label else rivals.amax(1))).tolist()
