"""What every reader does last: check its clips, hash them, and count those that are absent."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable

from wherewhen_audit.datasets.clips import Clip, ClipSet
from wherewhen_audit.errors import AuditError
from wherewhen_audit.storage import files


class AllAbsentError(AuditError):
    """The annotations can be read, but none of their videos is there."""

    def __init__(self, message: str, clips: list[Clip]) -> None:
        super().__init__(message)
        self.annotations_sha256 = _hash(clips)


def assemble(
    name: str,
    root: str,
    clips: list[Clip],
    class_names: dict[str, list[str]],
    *,
    source: str,
    split: str | None = None,
    absent_clip_ids: Iterable[str] = (),
    default_model: str | None = None,
    action_parts: dict[str, tuple[str, str]] | None = None,
    notes: Iterable[str] = (),
) -> ClipSet:
    """`source` is the file or folder that lists the clips."""
    if not clips:
        raise AuditError(f"{source} lists no clips.")
    clip_id, uses = Counter(clip.clip_id for clip in clips).most_common(1)[0]
    if uses > 1:
        raise AuditError(f"{source} lists the clip {clip_id!r} {uses} times. List each clip once.")
    absent = frozenset(absent_clip_ids)
    all_notes = list(notes)
    if absent:
        example = next(clip.path for clip in clips if clip.clip_id in absent)
        all_notes.append(
            f"{len(absent):,} of {len(clips):,} clips are absent, such as {example}. "
            "They count as failed, and the same command tries them again."
        )
    unlabelled = sum(not clip.labels for clip in clips)
    if unlabelled == len(clips):
        all_notes.append("These clips have no labels. They get predictions and masks, but verdicts need labels.")
    elif unlabelled:
        all_notes.append(f"{unlabelled:,} of {len(clips):,} clips have no label, and count towards no verdict.")
    return ClipSet(
        name, split, root, clips, class_names, _hash(clips), absent, default_model, action_parts or {}, tuple(all_notes)
    )


def absent_from_list(clips: list[Clip], source: str) -> list[str]:
    """The ids of the clips whose paths, as a user's list gives them, do not exist. Fails if that is all of them."""
    absent_paths = files.absent_among(clip.path for clip in clips)
    absent = [clip.clip_id for clip in clips if clip.path in absent_paths]
    if clips and len(absent) == len(clips):
        is_absolute = clips[0].clip_id.startswith(clips[0].path)
        remedy = "Correct its paths." if is_absolute else "Give --root, the folder that its paths start from."
        text = f"None of the {len(clips):,} clips in {source} is there, such as {clips[0].path}. {remedy}"
        raise AllAbsentError(text, clips)
    return absent


def _hash(clips: list[Clip]) -> str:
    digest = hashlib.sha256()
    for clip in sorted(clips, key=lambda clip: clip.clip_id):
        segment = (clip.start_seconds, clip.stop_seconds, clip.first_frame, clip.last_frame, clip.frames_per_second)
        digest.update(json.dumps([clip.clip_id, clip.source_group, sorted(clip.labels.items()), segment]).encode())
    return digest.hexdigest()
