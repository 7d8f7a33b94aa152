"""`folder`: ROOT/<class>/<video or folder of frames>."""

from collections.abc import Iterator
from itertools import islice

from wherewhen_audit.datasets import limits
from wherewhen_audit.datasets.annotations.text_files import plain_name
from wherewhen_audit.datasets.clips import Clip, ClipSet
from wherewhen_audit.datasets.readers.assembly import assemble
from wherewhen_audit.datasets.readers.groups import source_group_of
from wherewhen_audit.datasets.suffixes import VIDEO_SUFFIXES
from wherewhen_audit.datasets.video.frame_clips import frame_number
from wherewhen_audit.errors import AuditError
from wherewhen_audit.storage import files

_MAX_DEPTH = 6  # also ends a loop of links


def read_folder(root: str | None, annotations: str | None, split: str | None) -> ClipSet:
    if root is None:
        raise AuditError("--dataset folder needs --root, a folder that holds one folder of videos for each class.")
    if annotations is not None:
        raise AuditError("--dataset folder takes its labels from folder names. For a CSV, use --dataset manifest.")
    top = files.join(root, split) if split else root
    if not files.is_folder(top):
        raise AuditError(f"{top} is not a folder. Check --root{' and --split' if split else ''}.")
    paths = list(islice(_clip_paths(top, "", 0), limits.MAX_CLIPS + 1))
    limits.check_clip_count(len(paths), top)
    notes = []
    if garbled := {path for path in paths if path.encode(errors="replace").decode() != path}:
        notes.append(
            f"Left out file names that are not UTF-8 ({len(garbled):,}), such as {min(garbled)!a}. Rename them."
        )
        paths = [path for path in paths if path not in garbled]
    if not paths:
        raise AuditError(f"{top} holds no videos. Arrange them as ROOT/<class>/<video>, such as ROOT/open/001.mp4.")
    if (in_classes := [path for path in paths if "/" in path]) and len(in_classes) < len(paths):
        notes.append(f"Left out the videos in {top} that are in no class's folder ({len(paths) - len(in_classes):,}).")
        paths = in_classes
    clips = [
        Clip(
            path,
            f"{top}/{path}",
            source_group_of(path),
            {"action": plain_name(path.partition("/")[0])} if in_classes else {},
        )
        for path in paths
    ]
    names = sorted({clip.labels["action"] for clip in clips if clip.labels})
    if names and {name.lower() for name in names} <= {"train", "val", "valid", "validation", "test"}:
        raise AuditError(f"{top} holds splits ({', '.join(names)}), not classes. Choose one with --split {names[-1]}.")
    return assemble("folder", top, clips, {"action": names} if names else {}, source=top, split=split, notes=notes)


def _clip_paths(folder: str, prefix: str, depth: int) -> Iterator[str]:
    entries = files.list_folder(folder)
    found_any = False
    for name, is_folder in entries.items():
        if is_folder and depth < _MAX_DEPTH:
            paths = _clip_paths(f"{folder}/{name}", f"{prefix}{name}/", depth + 1)
        else:
            paths = iter([prefix + name] if files.suffix_of(name) in VIDEO_SUFFIXES else [])
        for path in paths:
            found_any = True
            yield path
    if depth > 1 and not found_any and sum(frame_number(name) is not None for name in entries) > 1:
        yield prefix.removesuffix("/")
