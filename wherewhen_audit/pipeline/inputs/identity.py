"""What a run is an audit of, and whether a command may add to it."""

import os
import platform
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path

import numpy as np

from wherewhen_audit.datasets.clips import SEGMENT_FIELDS, Clip
from wherewhen_audit.datasets.readers.splits import standard_split
from wherewhen_audit.errors import AuditError
from wherewhen_audit.pipeline.inputs.changed_videos import changed_video
from wherewhen_audit.pipeline.inputs.inputs import Inputs
from wherewhen_audit.pipeline.inputs.plan import FIRST_CLIPS
from wherewhen_audit.pipeline.inputs.witnesses import score_tolerance, witness_differences
from wherewhen_audit.schemas.config import OPTIONS, RunConfig, flag
from wherewhen_audit.schemas.model_card import ModelCard
from wherewhen_audit.schemas.run_record import (
    FORMAT_VERSION,
    KIND_WORDS,
    TORCH_DATASET,
    DatasetRecord,
    Invocation,
    RunRecord,
)
from wherewhen_audit.storage.files import name_of
from wherewhen_audit.storage.ledger import clips_done, has_results, video_signs
from wherewhen_audit.storage.migrations.from_format_1 import completed_card
from wherewhen_audit.storage.run_folder import RunFolder
from wherewhen_audit.text import changed

_PACKAGES = ("wherewhen-audit", "torch", "torchvision", "ray", "av", "pyarrow", "numpy")
_ROUNDING_SHARE = 3e-4  # of the logits: more than float32 differs by from one device to another


def resumed_record(folder: RunFolder, inputs: Inputs, config: RunConfig) -> RunRecord:
    """The stored record if it is of these inputs, or else a new one where nothing would be lost."""
    dataset = inputs.dataset
    now = DatasetRecord(
        name=dataset.name,
        split=dataset.split,
        root=dataset.root,
        annotations_sha256=dataset.annotations_sha256,
        annotated_clips=len(dataset.clips) + dataset.unsampled_clips,
        where=config.where or None,
        chosen_clips=len(inputs.clips) + dataset.unsampled_clips if config.where else None,
        present_clips=inputs.present_clips,
        empty_classes=list(dataset.empty_classes),
        unread_splits=list(dataset.unread_splits),
    )
    new = RunRecord(kind=inputs.kind, dataset=now, model=inputs.card, settings={}, current={})
    if not folder.exists():
        if folder.foreign_parts() or any(map(folder.parts, folder.tables)):
            raise AuditError(f"{folder.location} has results but no run.json. Restore it, or give another --out.")
        return new
    record = folder.read_record()
    if record.kind != inputs.kind:
        raise AuditError(f"{folder.location} holds {KIND_WORDS[record.kind]}. Give another --out.")
    if not (differences := _differences(folder, record, inputs, config, now)):  # either may have moved
        if now.annotations_sha256 != record.dataset.annotations_sha256:
            record.set_screened(now.annotations_sha256)  # until the screening is whole again
        card = replace(inputs.card, code_sha256=record.model.code_sha256 | inputs.card.code_sha256)
        fresh = {"format_version": FORMAT_VERSION, "caveat": "", "faults": [], "is_unsettled": False}
        return record.model_copy(update={"dataset": now, "model": card} | fresh)
    if has_results(folder, FIRST_CLIPS * record.is_unsettled):
        raise AuditError(
            f"{folder.location} holds an audit of something else: {'; '.join(differences)}. "
            f"Undo the change, or start a new run with another --out. {record.caveat}".strip()
        )
    # Failures, or the sample that refuted a guess: perhaps for the very reason that was just put right.
    folder.discard_parts(record)
    return new


def new_invocation(command: str, config: RunConfig) -> Invocation:
    versions = {"python": platform.python_version()} | {name: metadata.version(name) for name in _PACKAGES}
    return Invocation(
        command=command,
        started_at=datetime.now(UTC),
        options=config.model_dump(),
        working_folder=os.fspath(Path.cwd()),
        versions=versions,
    )


def _differences(
    folder: RunFolder, record: RunRecord, inputs: Inputs, config: RunConfig, dataset: DatasetRecord
) -> list[str]:
    """The cheapest checks come first."""
    card = completed_card(record.model, inputs.card, inputs.recipe.code_hashed)
    are_heads_summed = bool(inputs.recipe.gives and inputs.recipe.gives.part_indices)
    if record.is_unsettled and not are_heads_summed and card.class_counts == inputs.card.class_counts:
        card = replace(card, class_names=inputs.card.class_names)  # scores are stored by position
    runs_as_it_is = bool(inputs.model and inputs.model.runs_as_it_is)
    if found := _dataset_differences(record.dataset, dataset) + _model_differences(card, inputs.card, runs_as_it_is):
        return found
    screened = clips_done(folder, record, "screen")
    found = [] if inputs.item_labels else _video_differences(folder, record, inputs.clips, screened)
    return found or witness_differences(folder, record, inputs, config, screened)


def _dataset_differences(then: DatasetRecord, now: DatasetRecord) -> list[str]:
    splits = (one.split and standard_split(one.split) for one in (then, now))
    if found := changed("the dataset", then.name, now.name) + changed("the split", *splits):
        return found
    if then.annotations_sha256 == now.annotations_sha256 or now.name != TORCH_DATASET:
        return []  # files are compared clip by clip, and may be relabelled, added or left out
    return changed("the number of clips in the dataset", then.annotated_clips, now.annotated_clips) or [
        "the Dataset lists other labels or indices"
    ]


def _video_differences(folder: RunFolder, record: RunRecord, clips: list[Clip], screened: Collection[str]) -> list[str]:
    """Videos may move, and one that failed may be replaced. One that was screened must stay what it was."""
    by_id = {clip.clip_id: clip for clip in clips if clip.clip_id in screened}
    if screened and not by_id:
        return [f"the dataset has none of the clips that were screened, such as {min(screened)!r}"]
    renamed = []
    with suppress(AuditError, OSError):  # a lost or damaged plan is about to be written again
        planned = folder.read_plan().select(["clip_id", "path", *SEGMENT_FIELDS]).to_pylist()
        if planned and (returned := by_id.keys() - {row["clip_id"] for row in planned}):
            return [
                f"the clip {min(returned)!r} was left out, so nothing shows that it is still the one that was screened"
            ]
        for row, clip in ((row, by_id[row["clip_id"]]) for row in planned if row["clip_id"] in by_id):
            for name in (name for name in SEGMENT_FIELDS if row[name] != getattr(clip, name)):
                return changed(f"{name} of the clip {clip.clip_id!r}", row[name], getattr(clip, name))
            renamed += [clip] * (name_of(row["path"]) != name_of(clip.path))
    if renamed and (unknown := {clip.clip_id for clip in renamed} - video_signs(folder, record).keys()):
        return [f"{by_id[min(unknown)].path} is not the video that was screened as {min(unknown)!r}"]
    return [found] if (found := changed_video(folder, record, by_id)) else []


def _model_differences(then: ModelCard, now: ModelCard, runs_as_it_is: bool) -> list[str]:
    found = changed("--precision", then.precision, now.precision)
    before = then.sampling.as_options()
    for name, value in now.sampling.as_options().items():
        is_unused = name == "frame_stride" and not now.sampling.frame_rule.startswith("dense")
        found += (
            changed(f"the sampling's {flag(name) if name in OPTIONS else name}", before[name], value)
            if not is_unused
            else []
        )
    old_form, new_form = then.form or {}, now.form or {}
    for name in sorted(old_form | new_form):
        usual = {"channels": "rgb", "output": "logits"}.get(name)
        found += changed(f"the model's {flag(name)}", old_form.get(name, usual), new_form.get(name, usual))
    # The working folder decides which modules count as the user's, so those that both know are compared.
    modules = then.code_sha256.keys() & now.code_sha256.keys()
    has_same_parts = modules and all(then.code_sha256[name] == now.code_sha256[name] for name in modules)
    if then.weights_sha256 != now.weights_sha256 and not has_same_parts:
        found.append(
            f"the model was {then.spec} (hash {then.weights_sha256[:8]}) and is now {now.spec} "
            f"(hash {now.weights_sha256[:8]}), with other weights or code"
        )
    elif not found and len(then.probe_logits) == len(now.probe_logits) > 0:
        moved = np.abs(np.subtract(then.probe_logits, now.probe_logits)).max()
        is_lowered = now.precision != "float32" and runs_as_it_is
        share = score_tolerance(now) if is_lowered else _ROUNDING_SHARE
        if moved > share * max(np.ptp(then.probe_logits), np.abs(then.probe_logits).max()):
            found.append(f"the model computes something else: its logits for a made-up clip have moved by {moved:.3g}")
    if counts := changed("the model's class count", then.class_counts, now.class_counts):
        return found + counts
    for head, names in now.class_names.items():
        for index, (old, new) in enumerate(zip(then.class_names[head], names, strict=True)):
            if old != new:
                return found + changed(f"the name of the model's {head} class {index}", old, new)
    return found
