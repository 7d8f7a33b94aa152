"""What a run is an audit of, and whether a command may add to it."""

import os
import platform
import time
from contextlib import suppress
from datetime import UTC, datetime
from importlib import metadata
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any

from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.datasets.video.fingerprint import video_hash
from wherewhen_audit.errors import AuditError
from wherewhen_audit.pipeline.inputs import Inputs
from wherewhen_audit.schemas.config import OPTIONS, RunConfig, flag
from wherewhen_audit.schemas.model_card import ModelCard
from wherewhen_audit.schemas.run_record import DatasetRecord, Invocation, RunRecord
from wherewhen_audit.storage.files import name_of
from wherewhen_audit.storage.ledger import has_results, latest_outcomes, succeeded
from wherewhen_audit.storage.run_folder import RunFolder

_PACKAGES = ("wherewhen-audit", "torch", "torchvision", "ray", "av", "pyarrow", "numpy")
_HASHED_VIDEOS = 32
_HASHING_SECONDS = 3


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
        if any(folder.parts(stage) for stage in folder.tables):
            raise AuditError(f"{folder.location} has results but no run.json. Restore it, or give another --out.")
        return RunRecord(dataset=now, model=inputs.card, settings={}, current={})
    record = folder.read_record()
    differences = _dataset_differences(record.dataset, now) + _model_differences(record.model, inputs.card)
    differences = differences or _video_differences(folder, record, inputs.clips)
    if not differences:
        return record.model_copy(update={"dataset": now, "model": inputs.card})  # either may have moved
    if has_results(folder):
        raise AuditError(
            f"{folder.location} holds an audit of something else: {'; '.join(differences)}. "
            "Undo the change, or start a new run with another --out."
        )
    for part in folder.stored_parts("screen"):  # failures only, perhaps for the very reason that was just put right
        folder.delete(f"screen/{part.name}")
    return RunRecord(dataset=now, model=inputs.card, settings={}, current={})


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
        options=config.stored(),
        working_folder=os.fspath(Path.cwd()),
        versions=versions,
    )


def _dataset_differences(then: DatasetRecord, now: DatasetRecord) -> list[str]:
    if found := _changed("the dataset", then.name, now.name) + _changed("the split", then.split, now.split):
        return found
    if then.annotations_sha256 == now.annotations_sha256:
        return []
    return _changed("the number of clips in the dataset", then.annotated_clips, now.annotated_clips) or [
        "the dataset's annotations have other clip ids, segments, labels or groups"
    ]


def _video_differences(folder: RunFolder, record: RunRecord, clips: list[Clip]) -> list[str]:
    """Videos may move, and one that failed may be replaced. One that was screened must stay what it was."""
    paths = {clip.clip_id: clip.path for clip in clips}
    suspects = list(record.video_hashes)
    with suppress(AuditError, OSError):  # a lost or damaged plan is about to be written again
        planned = folder.read_plan().select(["clip_id", "path"]).to_pylist()
        suspects += [row["clip_id"] for row in planned if name_of(row["path"]) != name_of(paths[row["clip_id"]])]
    screened = succeeded(latest_outcomes(folder, "screen", record.current.get("screen", "")))
    for clip_id in suspects:
        if clip_id in screened and video_hash(paths[clip_id]) not in (None, record.video_hashes.get(clip_id)):
            return [f"{paths[clip_id]} is not the video that was screened as {clip_id!r}"]
    return []


def _model_differences(then: ModelCard, now: ModelCard) -> list[str]:
    found = []
    for name, value in vars(now.sampling).items():
        found += _changed(
            f"the sampling's {flag(name) if name in OPTIONS else name}", getattr(then.sampling, name), value
        )
    if then.weights_sha256 != now.weights_sha256:
        found.append(
            f"the model was {then.spec} (hash {then.weights_sha256[:8]}) and is now {now.spec} "
            f"(hash {now.weights_sha256[:8]}), with other weights or code"
        )
    if changed := _changed("the model's class count", then.class_counts, now.class_counts):
        return found + changed
    for head, names in now.class_names.items():
        for index, (old, new) in enumerate(zip(then.class_names[head], names, strict=True)):
            if old != new:
                return found + _changed(f"the name of the model's {head} class {index}", old, new)
    return found


def _changed(what: str, then: Any, now: Any) -> list[str]:
    return [] if then == now else [f"{what} was {then!r} and is now {now!r}"]
