"""`filelist`: the lists of mmaction2, and of the TSM and TimeSformer code bases."""

import re
from dataclasses import replace

from wherewhen_audit.datasets.annotations.text_files import read_lines
from wherewhen_audit.datasets.clips import Clip, ClipSet
from wherewhen_audit.datasets.readers.assembly import absent_from_list, assemble
from wherewhen_audit.datasets.readers.groups import source_group_of
from wherewhen_audit.datasets.suffixes import VIDEO_SUFFIXES
from wherewhen_audit.errors import AuditError
from wherewhen_audit.storage import files

_ROW = re.compile(r"(?P<path>.+?)(?P<numbers>(?:[\s,;]+-?\d{1,9})*)")
_MAX_LABEL = 99_999
_ONE_LABEL = "A clip can have only one label: keep the first."


def read_file_list(root: str | None, annotations: str | None, split: str | None) -> ClipSet:
    if annotations is None:
        raise AuditError(
            "--dataset filelist needs --annotations, a file with a row such as `path.mp4 3` for each clip."
        )
    root = root or files.parent_of(annotations)
    rows = [(place, *_split_row(line)) for place, line in read_lines(annotations)]
    frame_row_lengths = {len(numbers) for _, path, numbers in rows if not _is_video(path)}
    if len(frame_row_lengths) > 1 and max(frame_row_lengths) > 2:
        raise AuditError(f"{annotations} has rows of several lengths, as a multi-label list does. {_ONE_LABEL}")
    clips = [_clip(place, path, numbers, root) for place, path, numbers in rows]
    class_count = max((int(label) + 1 for clip in clips for label in clip.labels.values()), default=0)
    notes = [f"Reading the rows of {annotations} as folder, offset, frames, label."] if 3 in frame_row_lengths else []
    return assemble(
        "filelist",
        root,
        clips,
        {"action": [str(index) for index in range(class_count)]} if class_count else {},
        source=annotations,
        split=split,
        absent_clip_ids=absent_from_list(clips, annotations),
        notes=notes,
    )


def _split_row(line: str) -> tuple[str, list[int]]:
    row = _ROW.fullmatch(line)
    assert row is not None
    return row["path"].replace("\\", "/"), [int(number) for number in re.findall(r"-?\d+", row["numbers"])]


def _is_video(path: str) -> bool:
    return files.suffix_of(path) in VIDEO_SUFFIXES


def _clip(place: str, path: str, numbers: list[int], root: str) -> Clip:
    """A video's row is `path label`. A folder's is `path frames label` or `path offset frames label`."""
    if len(numbers) > (1 if _is_video(path) else 3):
        raise AuditError(f"{place}: {path} has several labels. {_ONE_LABEL}")
    if not numbers and not _is_video(path):
        raise AuditError(f"{place}: {path[:100]!r} should be a path, then a class id. A file list has no header.")
    *extent, label = numbers or [-1]
    if not -1 <= label <= _MAX_LABEL:
        raise AuditError(f"{place}: {label} should be a class id from 0 to {_MAX_LABEL}, or -1 for none.")
    clip = Clip(path, files.join(root, path), source_group_of(path), {"action": str(label)} if label >= 0 else {})
    if not extent:
        return clip
    offset, count = [0, *extent][-2:]
    clip_id = f"{path}@{offset}+{count}" if len(extent) == 2 else path
    return replace(clip, clip_id=clip_id, first_frame=offset + 1, last_frame=offset + count)
