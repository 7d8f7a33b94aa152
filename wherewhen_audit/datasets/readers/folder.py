"""`folder`: ROOT/<class>/<video or folder of frames>."""

from collections.abc import Iterator
from itertools import islice

from wherewhen_audit.datasets import limits
from wherewhen_audit.datasets.annotations.text_files import plain_name
from wherewhen_audit.datasets.clips import Clip, ClipSet
from wherewhen_audit.datasets.readers.assembly import assemble
from wherewhen_audit.datasets.readers.groups import source_group_of
from wherewhen_audit.datasets.readers.splits import standard_split
from wherewhen_audit.datasets.suffixes import VIDEO_SUFFIXES
from wherewhen_audit.datasets.video.frame_index import is_frame
from wherewhen_audit.errors import AuditError
from wherewhen_audit.storage import files

_MAX_DEPTH = 6  # also ends a loop of links


def read_folder(root: str | None, annotations: str | None, split: str | None) -> ClipSet:
    if root is None:
        raise AuditError("--dataset folder needs --root, a folder that holds one folder of videos for each class.")
    if annotations is not None:
        raise AuditError("--dataset folder takes its labels from folder names. For a CSV, use --dataset manifest.")
    top = _split_folder(root, split) if split else root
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
    if names and set(map(standard_split, names)) <= {"train", "val", "test", "dev", "eval"}:
        raise AuditError(f"{top} holds splits ({', '.join(names)}), not classes. Choose one with --split {names[-1]}.")
    return assemble("folder", top, clips, {"action": names} if names else {}, source=top, split=split, notes=notes)


def _split_folder(root: str, split: str) -> str:
    """`--split val` finds Validation/ too."""
    alike = [name for name in files.list_folder(root) if standard_split(name) == standard_split(split)]
    return files.join(root, alike[0] if len(alike) == 1 else split)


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
    if depth and not found_any and sum(map(is_frame, entries)) > 1:
        yield prefix.removesuffix("/")
