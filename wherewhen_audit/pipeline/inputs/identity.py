"""What a run is an audit of, and whether a command may add to it."""

import os
import platform
import random
import time
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from importlib import metadata
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any

import numpy as np
import torch

from wherewhen_audit.datasets.clips import SEGMENT_FIELDS, Clip
from wherewhen_audit.datasets.torch_items import same_signature
from wherewhen_audit.datasets.video.fingerprint import video_hash
from wherewhen_audit.errors import AuditError, ClipError
from wherewhen_audit.models.devices import device_of
from wherewhen_audit.models.precision import AUTO_TOLERANCE, logit_error
from wherewhen_audit.models.scorer import Scorer
from wherewhen_audit.models.videos import as_video
from wherewhen_audit.pipeline.inputs.inputs import Inputs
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
from wherewhen_audit.storage.ledger import (
    has_results,
    intact_logits,
    latest_outcomes,
    screened_items,
    succeeded,
    video_hashes,
)
from wherewhen_audit.storage.migrations.from_format_1 import completed_card
from wherewhen_audit.storage.run_folder import RunFolder

_PACKAGES = ("wherewhen-audit", "torch", "torchvision", "ray", "av", "pyarrow", "numpy")
_HASHED_VIDEOS = 32
_HASHING_SECONDS = 3
_REREAD_ITEMS = 8
_ROUNDING_SHARE = 3e-4  # of the logits: more than float32 differs by from one device to another


def resumed_record(folder: RunFolder, inputs: Inputs) -> RunRecord:
    """The stored record if it is of these inputs, or else a new one where nothing would be lost."""
    dataset = inputs.dataset
    now = DatasetRecord(
        name=dataset.name,
        split=dataset.split,
        root=dataset.root,
        annotations_sha256=dataset.annotations_sha256,
        annotated_clips=len(dataset.clips),
    )
    if not folder.exists():
        if any(folder.parts(step) for step in folder.tables):
            raise AuditError(f"{folder.location} has results but no run.json. Restore it, or give another --out.")
        return RunRecord(kind=inputs.kind, dataset=now, model=inputs.card, settings={}, current={})
    record = folder.read_record()
    if record.kind != inputs.kind:
        raise AuditError(f"{folder.location} holds {KIND_WORDS[record.kind]}. Give another --out.")
    card = completed_card(record.model, inputs.card, inputs.recipe.code_hashed)
    differences = _dataset_differences(record.dataset, now) + _model_differences(card, inputs.card)
    if not differences and inputs.item_labels:
        differences = _item_differences(folder, record, inputs)
    elif not differences:
        differences = _video_differences(folder, record, inputs.clips)
    if not differences and record.model.form is None:
        differences = _score_differences(folder, record, inputs)
    if not differences:  # either may have moved
        if now.annotations_sha256 != record.dataset.annotations_sha256:
            record.set_screened(now.annotations_sha256)  # until the screening is whole again
        return record.model_copy(
            update={"dataset": now, "model": inputs.card, "format_version": FORMAT_VERSION, "caveat": ""}
        )
    if has_results(folder):
        raise AuditError(
            f"{folder.location} holds an audit of something else: {'; '.join(differences)}. "
            f"Undo the change, or start a new run with another --out. {record.caveat}".strip()
        )
    for part in folder.stored_parts("screen"):  # failures only, perhaps for the very reason that was just put right
        folder.delete(f"screen/{part.name}")
    return RunRecord(kind=inputs.kind, dataset=now, model=inputs.card, settings={}, current={})


def sample_video_hashes(plan: list[Clip]) -> dict[str, str]:
    """Of the clips that are screened first. A file that blocks its reader is left out, for the decoder to time out."""
    give_up = time.monotonic() + _HASHING_SECONDS
    with ThreadPool(_HASHED_VIDEOS) as threads:  # unlike an executor, it does not wait for a stuck thread
        hashes = {clip.clip_id: threads.apply_async(video_hash, (clip.path,)) for clip in plan[:_HASHED_VIDEOS]}
        for pending in hashes.values():
            pending.wait(max(0, give_up - time.monotonic()))
    if all(pending.ready() for pending in hashes.values()):
        threads.join()
    return {clip_id: found for clip_id, pending in hashes.items() if pending.ready() and (found := pending.get())}


def new_invocation(command: str, config: RunConfig) -> Invocation:
    versions = {"python": platform.python_version()} | {name: metadata.version(name) for name in _PACKAGES}
    return Invocation(
        command=command,
        started_at=datetime.now(UTC),
        options=config.model_dump(),
        working_folder=os.fspath(Path.cwd()),
        versions=versions,
    )


def _dataset_differences(then: DatasetRecord, now: DatasetRecord) -> list[str]:
    if found := _changed("the dataset", then.name, now.name) + _changed("the split", then.split, now.split):
        return found
    if then.annotations_sha256 == now.annotations_sha256 or now.name != TORCH_DATASET:
        return []  # files are compared clip by clip, and may be relabelled, added or left out
    return _changed("the number of clips in the dataset", then.annotated_clips, now.annotated_clips) or [
        "the Dataset lists other labels or indices"
    ]


def _video_differences(folder: RunFolder, record: RunRecord, clips: list[Clip]) -> list[str]:
    """Videos may move, and one that failed may be replaced. One that was screened must stay what it was."""
    by_id, suspects = {clip.clip_id: clip for clip in clips}, list(record.video_hashes)
    hashes, hashed = video_hashes(folder, record), cache(video_hash)
    screened = succeeded(latest_outcomes(folder, "screen", record.current.get("screen", "")))
    if screened and not by_id.keys() & screened:
        return [f"the dataset has none of the clips that were screened, such as {min(screened)!r}"]
    with suppress(AuditError, OSError):  # a lost or damaged plan is about to be written again
        planned = folder.read_plan().select(["clip_id", "path", *SEGMENT_FIELDS]).to_pylist()
        if returned := (by_id.keys() & screened) - {row["clip_id"] for row in planned}:
            return [
                f"the clip {min(returned)!r} was left out, so nothing shows that it is still the one that was screened"
            ]
        for row in planned:
            if row["clip_id"] not in screened or (clip := by_id.get(row["clip_id"])) is None:
                continue
            for name in SEGMENT_FIELDS:
                if changed := _changed(f"{name} of the clip {clip.clip_id!r}", row[name], getattr(clip, name)):
                    return changed
            has_moved = row["path"] != clip.path and clip.clip_id in hashes
            suspects += [clip.clip_id] * (has_moved or name_of(row["path"]) != name_of(clip.path))
    for clip in (by_id[clip_id] for clip_id in suspects if clip_id in screened and clip_id in by_id):
        if hashed(clip.path) not in (None, hashes.get(clip.clip_id)):
            return [f"{clip.path} is not the video that was screened as {clip.clip_id!r}"]
    return []


def _item_differences(folder: RunFolder, record: RunRecord, inputs: Inputs) -> list[str]:
    """Reads a few of a torch Dataset's screened items again."""
    stored = screened_items(folder, record.current.get("screen", ""))
    clips = [
        inputs.clips[int(clip_id)]
        for clip_id in random.Random(0).sample(sorted(stored), min(len(stored), _REREAD_ITEMS))
    ]
    for clip, item in zip(clips, inputs.frames.read(clips), strict=True):
        if isinstance(item, ClipError):
            return [f"{clip.path} was screened, and now cannot be read ({item})"]
        then, now = stored[clip.clip_id], item.columns
        for part in ("label", "group"):
            if changed := _changed(f"the {part} of {clip.path}", then[f"item_{part}"], now[f"item_{part}"]):
                return changed
        if inputs.is_repeatable and not same_signature(then["item_signature"], now["item_signature"]):
            return [f"{clip.path} gives other frames than were screened"]
    return []


def _score_differences(folder: RunFolder, record: RunRecord, inputs: Inputs) -> list[str]:
    """Scores a few of the screened clips again."""
    screened = succeeded(latest_outcomes(folder, "screen", record.current.get("screen", "")))
    clips = [c for c in inputs.clips if c.clip_id in screened and c.clip_id not in inputs.dataset.absent_clip_ids]
    clips = random.Random(0).sample(clips, min(len(clips), _REREAD_ITEMS))
    stored, errors = intact_logits(folder, record, [clip.clip_id for clip in clips]) if clips else {}, []
    assert inputs.model is not None
    for clip, decoded in zip(clips, inputs.frames.read(clips), strict=True):
        if not isinstance(decoded, ClipError):
            with torch.no_grad():
                now = Scorer(inputs.model)(as_video(decoded.frames[None], device_of(inputs.model)))
            then = {head: torch.from_numpy(stored[clip.clip_id, head][1])[None] for head in now}
            errors.append(logit_error({head: logits.cpu() for head, logits in now.items()}, then))
    if screened and not errors:
        return ["none of the screened clips can be read, so nothing shows that the model still scores them alike"]
    if np.median(errors or [0]) <= AUTO_TOLERANCE:
        return []
    return [f"the model's scores of the screened clips have moved by {np.median(errors):.0%} of their range"]


def _model_differences(then: ModelCard, now: ModelCard) -> list[str]:
    found = _changed("--precision", then.precision, now.precision)
    before = then.sampling.as_options()
    for name, value in now.sampling.as_options().items():
        is_unused = name == "frame_stride" and not now.sampling.frame_rule.startswith("dense")
        found += (
            _changed(f"the sampling's {flag(name) if name in OPTIONS else name}", before[name], value)
            if not is_unused
            else []
        )
    old_form, new_form = then.form or {}, now.form or {}
    for name in sorted(old_form | new_form):
        usual = {"channels": "rgb", "output": "logits"}.get(name)
        found += _changed(f"the model's {flag(name)}", old_form.get(name, usual), new_form.get(name, usual))
    if then.weights_sha256 != now.weights_sha256:
        found.append(
            f"the model was {then.spec} (hash {then.weights_sha256[:8]}) and is now {now.spec} "
            f"(hash {now.weights_sha256[:8]}), with other weights or code"
        )
    elif not found and len(then.probe_logits) == len(now.probe_logits) > 0:
        moved = np.abs(np.subtract(then.probe_logits, now.probe_logits)).max()
        if moved > _ROUNDING_SHARE * max(np.ptp(then.probe_logits), np.abs(then.probe_logits).max()):
            found.append(f"the model computes something else: its logits for a made-up clip have moved by {moved:.3g}")
    if changed := _changed("the model's class count", then.class_counts, now.class_counts):
        return found + changed
    for head, names in now.class_names.items():
        for index, (old, new) in enumerate(zip(then.class_names[head], names, strict=True)):
            if old != new:
                return found + _changed(f"the name of the model's {head} class {index}", old, new)
    return found


def _changed(what: str, then: Any, now: Any) -> list[str]:
    return [] if then == now else [f"{what} was {then!r} and is now {now!r}"]
