"""How a cue test is stored: each clip's leads, the cue itself, and pictures of it at work."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pyarrow as pa

from wherewhen_audit.pipeline.steps.rows import jpeg
from wherewhen_audit.schemas.tables import Row, StageTable, floats, stage_table, structs

if TYPE_CHECKING:
    from wherewhen_audit.method.cues.trial import Trial, TriedCue

_NAME = ("name", pa.string())
_CLIP = [("clip_id", pa.string()), ("is_added", pa.bool_())]
_LEADS = ("intact_lead", "edited_lead", "control_lead")
_TRIALS = ("trials", structs(*_CLIP, *floats(*_LEADS)))
_PICTURES = ("pictures", structs(*_CLIP, ("intact_jpeg", pa.binary()), ("edited_jpeg", pa.binary())))
_PICTURED_FRAMES = 4  # of a cue that shows only over time


def cue_table(stage: str) -> StageTable:
    return stage_table(
        stage,
        ("head", pa.string()),
        ("class_index", pa.int32()),
        ("cues", structs(_NAME, ("kind", pa.string()), ("description", pa.string()), _TRIALS)),
        (f"{stage}_evidence", structs(_NAME, ("saved_cue", pa.binary()), _PICTURES)),
        large_columns=(f"{stage}_evidence",),
    )


def cue_columns(stage: str, tried: dict[str, TriedCue]) -> Row:
    """Only a cue that changed enough answers to get a control has evidence."""
    from wherewhen_audit.method.cues.saving import can_be_saved, cues_as_bytes

    cues, evidence = [], []
    for name, one in tried.items():
        trials = [_clip(trial) | {lead: getattr(trial, lead) for lead in _LEADS} for trial in one.trials]
        cues.append({"name": name, "kind": one.cue.kind, "description": one.cue.description, "trials": trials})
        if controlled := [trial for trial in one.trials if trial.control_lead is not None]:
            saved = cues_as_bytes({name: one.cue}) if can_be_saved(one.cue) else None
            evidence.append({"name": name, "saved_cue": saved, "pictures": _pictures(controlled)})
    return {"cues": cues, f"{stage}_evidence": evidence}


def _clip(trial: Trial) -> Row:
    return {"clip_id": trial.shot.clip_id, "is_added": trial.is_added}


def _pictures(trials: list[Trial]) -> list[Row]:
    """A typical clip whose answer changed, each way."""
    pictures = []
    for is_added in (False, True):
        changed = [trial for trial in trials if trial.is_added == is_added and trial.gain > 0]
        changed.sort(key=lambda trial: abs(trial.edited_lead - trial.intact_lead))
        if changed and (made := (trial := changed[len(changed) // 2]).edit()):
            frames = _PICTURED_FRAMES if trial.cue.kind in ("camera", "timing") else 1
            jpegs = {"intact_jpeg": jpeg(trial.shot.video, frames), "edited_jpeg": jpeg(made.edited, frames)}
            pictures.append(_clip(trial) | jpegs)
    return pictures
