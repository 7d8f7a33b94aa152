"""`filelist`: the lists of mmaction2, and of the TSM and TimeSformer code bases."""

import re
from dataclasses import replace

from wherewhen_audit.datasets.annotations.text_files import read_lines
from wherewhen_audit.datasets.clips import Clip, ClipSet
from wherewhen_audit.datasets.readers.assembly import assemble, listed_clips
from wherewhen_audit.datasets.readers.groups import source_group_of
from wherewhen_audit.datasets.readers.splits import EVERY_SPLIT, of_split_in_paths
from wherewhen_audit.datasets.suffixes import VIDEO_SUFFIXES
from wherewhen_audit.errors import AuditError
from wherewhen_audit.storage import files

_ROW = re.compile(r"(?P<path>.+?)(?P<numbers>(?:[\s,;|]+\"?-?\d{1,9}(?:\.0+)?\"?)*)[\s,;|]*")
# MXNet's lists have an index, a label and a path. Some others have the last two.
_NUMBERS_FIRST = re.compile(r"(?:\d{1,9}[\s,;|]+)?(?P<label>-?\d{1,9})(?:\.0+)?[\s,;|]+(?P<path>.+)")
_MAX_LABEL = 99_999
_ONE_LABEL = "A clip can have only one label: keep the first."


def read_file_list(root: str | None, annotations: str | None, split: str | None) -> ClipSet:
    if annotations is None:
        raise AuditError(
            "--dataset filelist needs --annotations, a file with a row such as `path.mp4 3` for each clip."
        )
    root = root or files.parent_of(annotations)
    lines = [(place, line) for place, line in read_lines(annotations) if line.strip(',;|\t "')]
    rows = [(place, *_split_row(line)) for place, line in _with_paths_first(lines, root)]
    frame_row_lengths = {len(numbers) for _, path, numbers in rows if not _is_video(path)}
    if len(frame_row_lengths) > 1 and max(frame_row_lengths) > 2:
        raise AuditError(f"{annotations} has rows of several lengths, as a multi-label list does. {_ONE_LABEL}")
    clips = [_clip(place, path, numbers, root) for place, path, numbers in rows]
    clips = of_split_in_paths(clips, split, annotations)
    clips, absent = listed_clips(clips, annotations, has_ids=False, has_groups=False)
    class_count = max((int(label) + 1 for clip in clips for label in clip.labels.values()), default=0)
    notes = [f"Reading the rows of {annotations} as folder, offset, frames, label."] if 3 in frame_row_lengths else []
    return assemble(
        "filelist",
        root,
        clips,
        {"action": [str(index) for index in range(class_count)]} if class_count else {},
        source=annotations,
        split=None if split == EVERY_SPLIT else split,
        absent_clip_ids=absent,
        notes=notes,
    )


def _with_paths_first(lines: list[tuple[str, str]], root: str) -> list[tuple[str, str]]:
    """Unless the numbers are part of the names, as in `3 cats.mp4`."""
    found = [(place, row) for place, line in lines if (row := _NUMBERS_FIRST.fullmatch(line)) and _is_video(line)]
    if not found or len(found) < len(lines) or any(files.is_file(files.join(root, line)) for _, line in lines[:20]):
        return lines
    if len(found) > 2 and [int(row["label"]) - int(found[0][1]["label"]) for _, row in found] == list(
        range(len(found))
    ):
        raise AuditError(f"{found[0][0]}: the number before the path counts the rows. Put a class id after each path.")
    return [(place, f"{row['path']} {row['label']}") for place, row in found]


def _split_row(line: str) -> tuple[str, list[int]]:
    row = _ROW.fullmatch(line)
    assert row is not None
    numbers = [int(number) for number in re.findall(r"(-?\d+)(?:\.0+)?", row["numbers"])]
    return row["path"].strip('"').replace("\\", "/"), numbers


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
