"""The effects of a run's cues on any later model, cheaply enough for every epoch."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from statistics import mean
from typing import Any

import torch

from wherewhen_audit.cues.evidence import Called, Direction
from wherewhen_audit.cues.rounds import CONTROLLED_FROM
from wherewhen_audit.errors import AuditError, is_out_of_memory
from wherewhen_audit.models.process_state import process_state_kept, seeded
from wherewhen_audit.models.sampling import PartialSampling
from wherewhen_audit.pipeline.inputs.config_file import build_config, named_options
from wherewhen_audit.pipeline.inputs.prepare import given_by
from wherewhen_audit.pipeline.monitor.edited_clips import Trials, edited_clips
from wherewhen_audit.pipeline.monitor.later_model import Audited, LaterModel
from wherewhen_audit.pipeline.monitor.watched_footage import Footage, footage_of, summed_actions
from wherewhen_audit.pipeline.progress import terminal_progress
from wherewhen_audit.pipeline.repair.footage import recorded_options
from wherewhen_audit.pipeline.steps.screen import Screen
from wherewhen_audit.queries.run import StoredRun
from wherewhen_audit.reports.stored_cues import stored_cues
from wherewhen_audit.schemas.config import DATASET_FORM_OPTIONS

_MODEL_OPTIONS = ("layout", "mean", "std", "channels", "pathways", "output", "heads", "frame_axis", "over_frames")
_OTHER_OPTIONS = ("class_names", "batch_size", "device", "root", "annotations", "split", "limit")
# No more than the audit surely made: a trial whose clip lacks the cue costs no pass.
_AUDIT_PASSES = """
    select (select count(*) from latest_screen where error is null) * ?
        + (select count(*) from latest_trial where edited is distinct from intact) as passes
"""
_SHARE_OF_AN_AUDIT, _SET_UP_PASSES, _BATCH_SIZE = 0.1, 4, 8

Answers = dict[int, dict[str, set[str]]]  # by the clip's place, and by head


class Monitor:
    """Call it with a model. It gives a flat dict of floats, with the same keys each time."""

    def __init__(self, run: StoredRun, data: Any, chosen: Sequence[str] | None, options: Mapping[str, Any]) -> None:
        options = named_options(options)
        for name in options.keys() - {*_MODEL_OPTIONS, *_OTHER_OPTIONS, *DATASET_FORM_OPTIONS}:
            raise AuditError(f"monitor takes no {name}=. It takes {', '.join([*_MODEL_OPTIONS, *_OTHER_OPTIONS])}.")
        cues, notes = stored_cues(run, chosen)
        self.cues = {one.cue_id: one.cue.description for one in cues}
        with (
            seeded(),
            torch.no_grad(),
            terminal_progress() as progress,
            footage_of(run, data, options, progress) as seen,
        ):
            with progress.waiting("Editing the monitor's clips"):
                self._clips = edited_clips(seen, cues, _affordable_passes(run))
            self._audited = _audited(run, seen, options)
        self._batch_size = self._audited.given.form.batch_size or _BATCH_SIZE
        for cue_id in self.cues.keys() - {one.cue_id for one in self._clips.trials}:
            del self.cues[cue_id]
            notes.append(f"{cue_id} is left out: these data have too few clips of its class, or none to swap.")
        for note in notes:
            warnings.warn(note if self.cues else f"{note} The monitor gives only accuracy.", stacklevel=3)

    def __len__(self) -> int:
        """Its clips. A call passes each through the model once at most."""
        return len(self._clips.videos)

    def __repr__(self) -> str:
        return f"Monitor({len(self):,} clips; {', '.join(self.cues) or 'no cue'})"

    def __call__(self, model: Any) -> dict[str, float]:
        trials, answers = self._clips.trials, Answers()
        with process_state_kept():
            later = LaterModel(model, self._audited)
            if lacking := {one.head for one in trials} - set(later.heads):
                raise AuditError(f"The model has no {min(lacking)} outputs, and the monitor's cues are of that head.")
            self._ask(later, [*self._clips.intact, *(place.edited for one in trials for place in one.places)], answers)
            # As in an audit, a cue that changes hardly any answer gets no control.
            controlled = [
                one
                for one in trials
                if one.kind.control_is_baseline or _direction(one, answers).gross.share >= CONTROLLED_FROM
            ]
            self._ask(later, (place.control for one in controlled for place in one.places), answers)
        figures = self._accuracies(later.heads, answers)
        for one in trials:
            effect = _direction(one, answers, is_controlled=one in controlled).net.share
            figures[f"{'others_captured' if one.is_added else 'recall_lost'}/{one.cue_id}"] = float(effect)
        return figures

    def _ask(self, model: LaterModel, places: Iterable[int], answers: Answers) -> None:
        waiting = [place for place in dict.fromkeys(places) if place not in answers]
        while batch := waiting[: self._batch_size]:
            try:
                found = model.answers(torch.from_numpy(self._clips.videos[batch]).float())
            except RuntimeError as error:
                if len(batch) == 1 or not is_out_of_memory(error):
                    raise
                self._batch_size = len(batch) // 2
            else:
                answers |= zip(batch, found, strict=True)
                del waiting[: len(batch)]

    def _accuracies(self, heads: Sequence[str], answers: Answers) -> dict[str, float]:
        """On the intact clips. An effect of 0 is good news only while its class is still recognised."""
        card, figures = self._audited.card, {}
        for head in heads:
            pairs = [
                (set(filter(None, card.classes_in(head, clip.labels[head]))), answers[place][head])
                for place, clip in self._clips.intact.items()
                if head in clip.labels
            ]
            if pairs:
                figures[f"accuracy/{head}"] = float(mean(label == answer for label, answer in pairs))
            for name in dict.fromkeys(one.class_name for one in self._clips.trials if one.head == head):
                if hits := [name in answer for label, answer in pairs if name in label]:
                    figures[f"recall/{head}:{name}"] = float(mean(hits))
        return figures


def _direction(trials: Trials, answers: Answers, *, is_controlled: bool = False) -> Direction:
    def is_called(place: int | None) -> bool:
        return place is not None and trials.class_name in answers[place][trials.head]

    clips = [
        Called("", "", is_called(one.intact), is_called(one.edited), is_called(one.control) if is_controlled else None)
        for one in trials.places
    ]
    return Direction(trials.is_added, clips, trials.kind.removal_proves, trials.kind.control_is_baseline)


def _affordable_passes(run: StoredRun) -> int:
    for_each_clip = Screen().calls_for_each(run.record.current_settings("screen"))
    return int(_SHARE_OF_AN_AUDIT * run.rows(_AUDIT_PASSES, [for_each_clip])[0]["passes"]) - _SET_UP_PASSES


def _audited(run: StoredRun, footage: Footage, options: Mapping[str, Any]) -> Audited:
    """The run's class names stand in for any that were given to it, whose file may be gone."""
    card, stated = run.record.model, recorded_options(run.record, [*_MODEL_OPTIONS, "batch_size"]) | dict(options)
    given = given_by(build_config(None, stated | {"dataset": run.record.dataset.name, "workers": 0}))
    if footage.items:
        given = footage.items.applied_to(given)
    else:
        given = replace(given, sampling=PartialSampling(**card.sampling.as_options()))
    return Audited(card, given, bool(footage.items and footage.items.gives_lists), summed_actions(run))
