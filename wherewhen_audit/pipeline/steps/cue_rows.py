"""How a cue test is stored: each clip's leads, the cue itself, and pictures of it at work."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import pyarrow as pa

from wherewhen_audit.pipeline.steps.rows import jpeg
from wherewhen_audit.schemas.tables import Row, StageTable, floats, stage_table, structs

if TYPE_CHECKING:
    from torch import Tensor

    from wherewhen_audit.method.cues.trial import Trial, TriedCue

_NAME = ("name", pa.string())
_CLIP = [("clip_id", pa.string()), ("is_added", pa.bool_())]
_LEADS = ("intact_lead", "edited_lead", "control_lead")
_TRIALS = ("trials", structs(*_CLIP, *floats(*_LEADS)))
_SHOWN = pa.struct([("jpeg", pa.binary()), ("class_index", pa.int32()), *floats("probability")])  # with its answer
_PICTURES = ("pictures", structs(*_CLIP, ("frames", pa.int32()), ("intact", _SHOWN), ("edited", _SHOWN)))
_OTHER_FOLDS = ("other_folds", structs(("saved_cue", pa.binary()), ("clip_ids", pa.list_(pa.string()))))
_MOST_PICTURED_FRAMES = 16

Answer = Callable[["Tensor"], Row]  # of a clip: a `class_index` and its `probability`


def cue_table(stage: str) -> StageTable:
    return stage_table(
        stage,
        ("head", pa.string()),
        ("class_index", pa.int32()),
        ("cues", structs(_NAME, ("kind", pa.string()), ("description", pa.string()), _TRIALS)),
        (f"{stage}_evidence", structs(_NAME, ("saved_cue", pa.binary()), _OTHER_FOLDS, _PICTURES)),
        large_columns=(f"{stage}_evidence",),
    )


def cue_columns(stage: str, tried: dict[str, TriedCue], answer: Answer) -> Row:
    """Only a cue that changed enough answers to get a control has evidence."""
    from wherewhen_audit.method.cues.saving import can_be_saved, cues_as_bytes

    cues, evidence = [], []
    for name, one in tried.items():
        trials = [_clip(trial) | {lead: getattr(trial, lead) for lead in _LEADS} for trial in one.trials]
        cues.append({"name": name, "kind": one.cue.kind, "description": one.cue.description, "trials": trials})
        if controlled := [trial for trial in one.trials if trial.control_lead is not None]:
            saved = cues_as_bytes({name: one.cue}) if can_be_saved(one.cue) else None
            others = {id(trial.cue): trial.cue for trial in one.trials if saved and trial.cue is not one.cue}
            folds = [
                {
                    "saved_cue": cues_as_bytes({name: cue}),
                    "clip_ids": [trial.shot.clip_id for trial in one.trials if trial.cue is cue],
                }
                for cue in others.values()
            ]
            pictures = _pictures(controlled, answer)
            evidence.append({"name": name, "saved_cue": saved, "other_folds": folds, "pictures": pictures})
    return {"cues": cues, f"{stage}_evidence": evidence}


def _clip(trial: Trial) -> Row:
    return {"clip_id": trial.shot.clip_id, "is_added": trial.is_added}


def _pictures(trials: list[Trial], answer: Answer) -> list[Row]:
    """A typical clip whose answer changed, each way."""
    pictures = []
    for is_added in (False, True):
        changed = [trial for trial in trials if trial.is_added == is_added and trial.gain > 0]
        changed.sort(key=lambda trial: abs(trial.edited_lead - trial.intact_lead))
        if changed and (made := (trial := changed[len(changed) // 2]).edit()):
            frames = min(trial.shot.video.shape[1], _MOST_PICTURED_FRAMES)
            videos = {"intact": trial.shot.video, "edited": made.edited.clamp(0, 1)}
            shown = {name: {"jpeg": jpeg(video, frames)} | answer(video) for name, video in videos.items()}
            pictures.append(_clip(trial) | {"frames": frames} | shown)
    return pictures
