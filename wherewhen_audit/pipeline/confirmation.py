"""`confirm`: edit the explained clips of flagged classes where their masks point."""

import contextlib
import os
import random
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.errors import AuditError
from wherewhen_audit.pipeline.inputs import Subject, prepare_subject
from wherewhen_audit.pipeline.progress import Progress
from wherewhen_audit.pipeline.session import Session
from wherewhen_audit.pipeline.steps.stage import CONFIRM_SETTINGS
from wherewhen_audit.pipeline.work import Item, Step
from wherewhen_audit.queries.run import open_run
from wherewhen_audit.schemas.config import RunConfig
from wherewhen_audit.schemas.run_record import RunRecord
from wherewhen_audit.storage.ledger import latest_outcomes, predicted_classes, stored_rows, succeeded
from wherewhen_audit.storage.run_folder import RunFolder

ClassKey = tuple[str, str]  # head and class name

_PATH_OPTIONS = ("root", "annotations", "model", "classes")
_SUBJECT_OPTIONS = ("dataset", "split", "frames", "resize", "size", *_PATH_OPTIONS)
_MASK_COLUMNS = ["clip_id", "error", "keep", "grid_height", "grid_width", "upsampling", "appearance_mask"]


def confirm_step(explain_hash: str) -> Step:
    return Step("confirm", CONFIRM_SETTINGS | {"masks": explain_hash})


def run_confirm(
    location: str | os.PathLike[str],
    progress: Progress | None = None,
    *,
    classes: Iterable[ClassKey] | None = None,
    options: Mapping[str, Any] | None = None,
) -> RunFolder:
    """Tests `classes`, by default the flagged ones. `options` are RunConfig's: where things now are, and hardware."""
    folder = RunFolder(location)
    record = folder.read_record()
    if classes is None:
        flagged = open_run(location).rows("select head, class_name from class_verdicts where suspected_shortcut")
        classes = [(row["head"], row["class_name"]) for row in flagged]
    if not (classes := set(classes)):
        return folder
    config, subject = _find_subject(folder, record, options or {})
    with Session("confirm", config, subject, progress or Progress()).opened() as session:
        # The stored paths still start where they did, whichever folder this command runs in.
        session.record.invocations[-1].working_folder = record.invocations[-1].working_folder
        _confirm(session, classes)
    return folder


def _find_subject(folder: RunFolder, record: RunRecord, options: Mapping[str, Any]) -> tuple[RunConfig, Subject]:
    """The last command's paths are read from the folder that it ran in."""
    last = record.invocations[-1]
    values: dict[str, Any] = {name: last.options.get(name) for name in _SUBJECT_OPTIONS} | dict(options)
    values |= {name: _from_here(options[name]) for name in _PATH_OPTIONS if name in options}
    config = RunConfig(**values, masks_per_class=0)
    try:
        with contextlib.chdir(last.working_folder if Path(last.working_folder).is_dir() else os.curdir):
            subject = prepare_subject(config)
    except AuditError as error:
        raise AuditError(
            f"{error} confirm needs the run's model and videos. If they have moved, give --model, --root, "
            "--annotations or --classes."
        ) from error
    return config, replace(subject, out=folder.location)


def _from_here(spec: str) -> str:
    """A path, or the path within a model's SPEC, made absolute."""
    prefix = "hf:" if spec.startswith("hf:") else ""
    path = Path(spec.removeprefix(prefix))
    return f"{prefix}{path.absolute()}" if path.exists() or ".py:" in spec else spec


def _confirm(session: Session, classes: set[ClassKey]) -> None:
    folder, record = session.folder, session.record
    explain_hash = record.current["explain"]
    step = confirm_step(explain_hash)
    record.settings[step.settings_hash] = step.settings
    record.current["confirm"] = step.settings_hash
    by_id = {clip.clip_id: clip for clip in session.subject.clips}
    plan = [by_id[clip_id] for clip_id in folder.read_plan()["clip_id"].to_pylist()]
    session.save_record()
    folder.write_plan(plan)  # the videos may have moved

    predicted = {
        head: predicted_classes(folder, record.current["screen"], head, record.model.class_names[head])
        for head in sorted({head for head, _ in classes})
    }
    present = [clip for clip in plan if clip.clip_id not in session.subject.dataset.absent_clip_ids]
    explained = succeeded(latest_outcomes(folder, "explain", explain_hash))
    donors: dict[str, tuple[Clip, ...]] = {}
    for head, name in sorted(classes):
        others = [
            clip for clip in present if name not in (clip.labels.get(head), predicted[head].get(clip.clip_id, name))
        ]
        for clip in plan if others else []:
            if clip.clip_id in explained and clip.labels.get(head) == name == predicted[head].get(clip.clip_id):
                donors.setdefault(clip.clip_id, _draw_donors(clip, others))

    def with_masks(items: list[Item]) -> Iterator[Item]:
        waiting = {item.clip.clip_id: item for item in items}
        for row in stored_rows(folder, "explain", explain_hash, _MASK_COLUMNS):
            if row["error"] is None and (item := waiting.pop(row["clip_id"], None)):
                yield replace(item, donors=donors[row["clip_id"]], explain_row=row)

    session.complete(step, "Confirming", [by_id[clip_id] for clip_id in donors], with_masks)


def _draw_donors(clip: Clip, others: list[Clip]) -> tuple[Clip, ...]:
    """`others` are screened clips that neither belong to the class nor are taken for it."""
    generator, count = random.Random(clip.clip_id), CONFIRM_SETTINGS["donors"]
    return tuple(generator.sample(others, count) if len(others) >= count else generator.choices(others, k=count))
