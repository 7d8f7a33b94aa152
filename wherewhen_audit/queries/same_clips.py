"""Whether two runs mean the same footage by a clip's id. A Dataset's ids are only its indices."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING

import numpy as np

from wherewhen_audit.datasets.clips import SEGMENT_FIELDS
from wherewhen_audit.datasets.suffixes import VIDEO_SUFFIXES
from wherewhen_audit.errors import AuditError
from wherewhen_audit.schemas.signatures import SIGNATURE_CELLS, same_signature
from wherewhen_audit.schemas.tables import Row
from wherewhen_audit.storage import files
from wherewhen_audit.text import counted, first_few

if TYPE_CHECKING:
    from wherewhen_audit.queries.run import StoredRun

_SIGNS = """
    select stored_plan.* exclude (labels, metadata), frames_checksum, video_hash, content_hash, item_signature
    from stored_plan join latest_screen using (clip_id) where error is null
"""
_MOST_RELATIVE_DISTANCE = 0.5


def require_same_clips(first: StoredRun, second: StoredRun, clip_ids: Collection[str] | None = None) -> None:
    """By default, of every clip that both have screened."""
    ours, theirs = ({row["clip_id"]: row for row in run.rows(_SIGNS)} for run in (first, second))
    pairs = [
        (ours[clip_id], theirs[clip_id])
        for clip_id in sorted(ours.keys() & theirs.keys() if clip_ids is None else clip_ids)
    ]
    same_sampling = first.record.model.sampling == second.record.model.sampling
    if differing := list(_differing(pairs, has_same_sampling=same_sampling)):
        raise AuditError(
            f"{first.folder.location} and {second.folder.location} have other footage under the same ids, in "
            f"{len(differing):,} of {counted(len(pairs), 'clip')} ({first_few(differing)}). A change would then not "
            "be the model's. Audit both models on the same clips, in the same order."
        )


def _differing(pairs: list[tuple[Row, Row]], *, has_same_sampling: bool) -> Iterator[str]:
    items = [(a, b) for a, b in pairs if a["item_signature"] and b["item_signature"]]
    if has_same_sampling:
        yield from (a["clip_id"] for a, b in items if not same_signature(a["item_signature"], b["item_signature"]))
    elif len(items) > 1:
        # Another crop or number of frames moves every signature, but less than another clip does.
        ours, theirs = (
            np.array([one[side]["item_signature"][: SIGNATURE_CELLS**2] for one in items]) for side in (0, 1)
        )
        paired, crossed = (np.abs(ours - np.roll(theirs, step, 0)).mean(1) for step in (0, len(items) // 2))
        if np.median(paired) > (most := _MOST_RELATIVE_DISTANCE * np.median(crossed)):
            yield from (a["clip_id"] for (a, _), distance in zip(items, paired, strict=True) if distance > most)
    for a, b in pairs:
        has_same_frames = a["frames_checksum"] is not None and a["frames_checksum"] == b["frames_checksum"]
        # The content of a folder of pictures is hashed by those that were read.
        hashes = ["video_hash", *["content_hash"] * (has_same_sampling or files.suffix_of(a["path"]) in VIDEO_SUFFIXES)]
        is_other_video = any(a[name] and b[name] and a[name] != b[name] for name in hashes)
        if not has_same_frames and (is_other_video or any(a[name] != b[name] for name in SEGMENT_FIELDS)):
            yield a["clip_id"]
