"""What a run has committed. The part files are the only record of it."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wherewhen_audit.schemas.mask_codec import APPEARANCE_COLUMNS, array_rows
from wherewhen_audit.schemas.run_record import RunRecord
from wherewhen_audit.storage.migrations.zlib_masks import columns_to_read, with_levels
from wherewhen_audit.storage.run_folder import RunFolder

_FEW_AT_A_TIME = {"batch_size": 1024, "batch_readahead": 1, "fragment_readahead": 4}


class Outcome(NamedTuple):
    attempt: int
    error_kind: str | None
    error: str | None


def stored_rows(
    folder: RunFolder, step: str, settings_hash: str, columns: list[str], **among: Collection[str]
) -> Iterator[dict[str, Any]]:
    """The rows made under these settings, oldest first, with few in memory at a time. `among` narrows by columns."""
    for batch in _batches(folder, step, settings_hash, columns, among):
        yield from batch.to_pylist()


def _batches(
    folder: RunFolder, step: str, settings_hash: str, columns: list[str], among: Mapping[str, Collection[str]]
) -> Iterator[pa.RecordBatch]:
    wanted = pc.field("settings_hash") == settings_hash
    for name, values in among.items():
        wanted &= pc.field(name).isin(pa.array(list(values), pa.string()))
    return map(with_levels, folder.dataset(step).to_batches(columns_to_read(columns), wanted, **_FEW_AT_A_TIME))


def latest_outcomes(folder: RunFolder, step: str, settings_hash: str) -> dict[str, Outcome]:
    """Each item's latest attempt under these settings."""
    rows = stored_rows(folder, step, settings_hash, [*folder.tables[step].item_columns, *Outcome._fields])
    return {
        row.get("item_id") or row["clip_id"]: Outcome(row["attempt"], row["error_kind"], row["error"]) for row in rows
    }


def succeeded(outcomes: dict[str, Outcome]) -> Collection[str]:
    return {clip_id for clip_id, outcome in outcomes.items() if outcome.error is None}


def clips_done(folder: RunFolder, record: RunRecord, step: str) -> set[str]:
    """Those that have succeeded under the step's current settings."""
    return set(succeeded(latest_outcomes(folder, step, record.current.get(step, ""))))


def clips_with_masks(folder: RunFolder, record: RunRecord) -> set[str]:
    """Those whose masks point somewhere, or were not checked."""
    rows = stored_rows(folder, "explain", record.current["explain"], ["clip_id", "error", "informative"])
    return {row["clip_id"] for row in rows if row["error"] is None and row["informative"] is not False}


def stored_appearances(folder: RunFolder, record: RunRecord, clip_ids: Collection[str]) -> dict[str, dict[str, Any]]:
    """Rows for `decode_appearance`, by clip."""
    batches = _batches(folder, "explain", record.current["explain"], APPEARANCE_COLUMNS, {"clip_id": clip_ids})
    return {row["clip_id"]: row for batch in batches for row in array_rows(batch) if row["error"] is None}


def has_results(folder: RunFolder, beyond_clips: int = 0) -> bool:
    """Or may have: where files are missing or another run's, nothing says what it holds."""
    try:
        scored = sum(batch["error"].null_count for batch in folder.dataset("screen").to_batches(columns=["error"]))
        return scored > beyond_clips or bool(folder.lacking_parts() or folder.foreign_parts())
    except (OSError, pa.ArrowException):  # a damaged part, which a resume sets aside
        return True


def video_signs(folder: RunFolder, record: RunRecord) -> dict[str, dict[str, Any]]:
    """By screened clip, as far as they were recorded."""
    signs = ["video_hash", "content_hash", "video_stamp", "picture_names"]
    found = {}
    for row in stored_rows(folder, "screen", record.current.get("screen", ""), ["clip_id", "error", *signs]):
        row["video_hash"] = row["video_hash"] or record.video_hashes.get(row["clip_id"])
        if row["video_hash"] and row["error"] is None:
            found[row["clip_id"]] = row
    return found


def frame_checksums(folder: RunFolder, record: RunRecord) -> dict[str, int]:
    """By clip, where they were recorded."""
    rows = stored_rows(folder, "screen", record.current.get("screen", ""), ["clip_id", "frames_checksum"])
    return {row["clip_id"]: row["frames_checksum"] for row in rows if row["frames_checksum"] is not None}


def clips_with_same_frames(first: RunFolder, second: RunFolder, second_record: RunRecord) -> set[str]:
    """Those that both runs have screened, in the very same pixels."""
    theirs, ours = frame_checksums(first, first.read_record()), frame_checksums(second, second_record)
    return {clip_id for clip_id, _ in theirs.items() & ours.items()}


def stored_segments(
    folder: RunFolder, record: RunRecord, clip_ids: Collection[str] | None = None
) -> dict[str, dict[str, Any]]:
    """Each segmented clip's latest row. Only those that are asked for by id come with their masks."""
    columns, among = ["clip_id", "error", "found_by", "parts"], {} if clip_ids is None else {"clip_id": clip_ids}
    rows = stored_rows(folder, "segment", record.current.get("segment", ""), columns + ["masks"] * bool(among), **among)
    return {row["clip_id"]: row for row in rows}


def have_same_cues(first: tuple[RunFolder, RunRecord], second: tuple[RunFolder, RunRecord]) -> bool:
    """Whether the second run has proposed cues from the first's pixels, in the same way."""
    theirs, ours = (
        (record.current.get("propose"), record.current.get("segment"), record.screened_sha256, record.model.sampling)
        for _, record in (first, second)
    )
    if ours != theirs or all(one.origin != "pixels" for one in second[1].proposals):
        return False
    checksums = frame_checksums(*first)
    return all(checksums.get(clip_id, own) == own for clip_id, own in frame_checksums(*second).items())


def screened_items(folder: RunFolder, settings_hash: str) -> dict[str, dict[str, Any]]:
    """What came with the frames of each item of a torch Dataset."""
    rows = stored_rows(folder, "screen", settings_hash, ["clip_id", "item_label", "item_group", "item_signature"])
    return {row["clip_id"]: row for row in rows if row["item_label"] is not None}


def predicted_classes(folder: RunFolder, record: RunRecord, head: str) -> dict[str, str]:
    """The top class by clip, for those that were screened."""
    return {
        row["clip_id"]: record.model.class_names[head][prediction["class_index"]]
        for row in stored_rows(folder, "screen", record.current["screen"], ["clip_id", "predictions"])
        for prediction in reversed(row["predictions"] or ())  # in a multi-label head, other labels follow the top one
        if prediction["head"] == head
    }


def intact_logits(
    folder: RunFolder, record: RunRecord, clip_ids: Collection[str]
) -> dict[tuple[str, str], tuple[int | None, np.ndarray]]:
    """By clip and head, with the checksum of the frames that gave them, where that was recorded."""
    found, columns = {}, ["clip_id", "frames_checksum", "scores"]
    for batch in _batches(folder, "screen", record.current["screen"], columns, {"clip_id": clip_ids}):
        for clip_id, checksum, scores in zip(*batch.filter(batch["scores"].is_valid()).columns, strict=True):
            for score in (score for score in scores.values if score["probe"].as_py() == "intact"):
                found[clip_id.as_py(), score["head"].as_py()] = checksum.as_py(), np.array(score["logits"].values)
    return found
