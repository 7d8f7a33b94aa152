"""What every reader does last: check its clips, hash them, and count those that are absent."""

import hashlib
import json
from collections.abc import Iterable

from wherewhen_audit.datasets.clips import SEGMENT_FIELDS, Clip, ClipSet
from wherewhen_audit.datasets.readers.on_disk import Disk, found_on
from wherewhen_audit.errors import AuditError
from wherewhen_audit.text import counted


class NoVideosError(AuditError):
    """A split is there, but none of its videos."""


class NoAnnotationsError(AuditError):
    """Nothing says that this split is there at all."""


class AllAbsentError(NoVideosError):
    """The annotations can be read, but none of their videos is there."""

    def __init__(self, message: str, clips: list[Clip]) -> None:
        super().__init__(message)
        self.annotations_sha256 = _hash(list({clip.clip_id: clip for clip in clips}.values()))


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
    listed, clips = len(clips), _each_once(clips, source)
    absent, all_notes = frozenset(absent_clip_ids), list(notes)
    if len(clips) < listed:
        all_notes.append(f"{source} lists some clips again ({listed - len(clips):,}). Each counts once.")
    unlabelled = sum(not clip.labels for clip in clips)
    if unlabelled == len(clips):
        all_notes.append("These clips have no labels. They get predictions and masks, but verdicts need labels.")
    elif unlabelled:
        all_notes.append(f"{unlabelled:,} of {len(clips):,} clips have no label, and count towards no verdict.")
    return ClipSet(
        name, split, root, clips, class_names, _hash(clips), absent, default_model, action_parts or {}, tuple(all_notes)
    )


def _each_once(clips: list[Clip], source: str) -> list[Clip]:
    def telling(clip: Clip) -> dict[str, object]:
        own = {"path": clip.path, "group": clip.source_group, "label": clip.labels}
        cells = {name: cell.casefold() for name, cell in clip.metadata.items()}
        return cells | own | {name: getattr(clip, name) for name in SEGMENT_FIELDS}

    firsts: dict[str, Clip] = {}
    repeats = [(first, clip) for clip in clips if (first := firsts.setdefault(clip.clip_id, clip)) is not clip]
    if conflicts := [(first, clip) for first, clip in repeats if telling(first) != telling(clip)]:
        one, other = map(telling, conflicts[0])
        name = next(name for name in one if one[name] != other.get(name))
        raise AuditError(
            f"{source} lists {counted(len({clip.clip_id for clip, _ in conflicts}), 'clip')} twice in different ways: "
            f"{conflicts[0][0].clip_id!r} has the {name} {one[name]} and {other.get(name)}. List each clip once."
        )
    return list(firsts.values())


def listed_clips(clips: list[Clip], source: str, *, has_ids: bool, has_groups: bool) -> tuple[list[Clip], list[str]]:
    """The clips of a user's list as the disk has them, and the ids of those that are absent. Fails if all are."""
    clips, absent = found_on(Disk(), clips, has_ids=has_ids, has_groups=has_groups)
    if clips and len(absent) == len(clips):
        is_absolute = clips[0].clip_id.startswith(clips[0].path)
        remedy = "Correct its paths." if is_absolute else "Give --root, the folder that its paths start from."
        text = f"None of the {len(clips):,} clips in {source} is there, such as {clips[0].path}. {remedy}"
        raise AllAbsentError(text, clips)
    return clips, absent


def _hash(clips: list[Clip]) -> str:
    digest = hashlib.sha256()
    for clip in sorted(clips, key=lambda clip: clip.clip_id):
        segment = (clip.start_seconds, clip.stop_seconds, clip.first_frame, clip.last_frame, clip.frames_per_second)
        digest.update(json.dumps([clip.clip_id, clip.source_group, sorted(clip.labels.items()), segment]).encode())
    return digest.hexdigest()
