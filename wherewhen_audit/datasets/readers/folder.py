"""`folder`: ROOT/<class>/<video or folder of frames>."""

import mimetypes
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from wherewhen_audit.datasets import limits
from wherewhen_audit.datasets.annotations.text_files import plain_name
from wherewhen_audit.datasets.clips import TRAINING_SPLIT, Clip, ClipSet
from wherewhen_audit.datasets.readers.assembly import NoVideosError, assemble
from wherewhen_audit.datasets.readers.groups import source_group_of
from wherewhen_audit.datasets.readers.on_disk import Disk, found_on
from wherewhen_audit.datasets.readers.splits import (
    EVERY_SPLIT,
    SPLIT_NAMES,
    chosen_split_note,
    held_out_split,
    of_split_in_paths,
    standard_split,
)
from wherewhen_audit.datasets.suffixes import VIDEO_SUFFIXES
from wherewhen_audit.datasets.video.frame_index import is_frame
from wherewhen_audit.errors import AuditError
from wherewhen_audit.storage import files


def read_folder(root: str | None, annotations: str | None, split: str | None) -> ClipSet:
    if root is None:
        raise AuditError("--dataset folder needs --root, a folder that holds one folder of videos for each class.")
    if annotations is not None:
        raise AuditError("--dataset folder takes its labels from folder names. For a CSV, use --dataset manifest.")
    disk, notes = Disk(), []
    if not split and (splits := _splits_instead_of_classes(disk, root)):
        split = held_out_split(splits, lambda name: any(disk.entries(f"{root}/{name}").values()), root)
        notes.append(chosen_split_note(split, splits))
    top = _split_folder(disk, root, split) if split and split != EVERY_SPLIT else root
    if split and not files.is_folder(top) and _has_split_in_classes(disk, root, split):
        top = root
    if not files.is_folder(top):
        raise NoVideosError(f"{top} is not a folder. Check --root{' and --split' if split else ''}.")
    tree = _Tree(disk, top)
    paths = list(islice(tree.clip_paths(), limits.MAX_CLIPS + 1))
    limits.check_clip_count(len(paths), top)
    if not paths:
        raise NoVideosError(f"{top} holds no videos. Arrange them as ROOT/<class>/<video>, such as ROOT/open/001.mp4.")
    in_classes = any("/" in path for path in paths)
    storable = [path.encode(errors="backslashreplace").decode() for path in paths]
    if garbled := set(storable) - set(paths):
        notes.append(f"File names that are not UTF-8 count as absent, such as {min(garbled)}. Rename them.")
    clips = [
        Clip(path, f"{top}/{path}", source_group_of(path), {"action": _class_of(path)} if "/" in path else {})
        for path in storable
    ]
    if unfiled := tuple(clip for clip in clips if in_classes and not clip.labels):
        notes.append(f"Left out the videos in {top} that are in no class's folder ({len(unfiled):,}).")
        clips = [clip for clip in clips if clip.labels]
    clips = of_split_in_paths(clips, split, top, must_choose=split not in (None, EVERY_SPLIT)) if top == root else clips
    clips, absent = found_on(disk, clips, has_ids=False, has_groups=False)
    split = None if split == EVERY_SPLIT else split
    if len(absent) == len(clips):
        raise NoVideosError(f"{top} holds no videos that can be opened: {clips[0].path} leads nowhere, like the rest.")
    names = sorted({clip.labels["action"] for clip in clips if clip.labels})
    by_head = {"action": names} if names else {}
    dataset = assemble("folder", top, clips, by_head, source=top, split=split, absent_clip_ids=absent, notes=notes)
    empty = {plain_name(name) for name in tree.class_folders} - set(names) if names else ()
    return replace(dataset, empty_classes=tuple(sorted(empty)), unfiled_clips=unfiled)


def subfolders(disk: Disk, folder: str) -> list[str]:
    """Those that stand for classes or splits, where a link that leads nowhere would hide a whole one."""
    for name in sorted(disk.links(folder)):
        if name in disk.entries(folder) and not _has_suffix(name) and disk.is_dead_link(f"{folder}/{name}"):
            raise AuditError(f"{folder}/{name} is a link that leads nowhere. Mend it, or remove it to go on without.")
    return [name for name, is_folder in disk.entries(folder).items() if is_folder]


def _class_of(path: str) -> str:
    return plain_name(path.partition("/")[0])


def _has_suffix(name: str) -> bool:
    """A class may have a dot in its name too."""
    return files.suffix_of(name) in VIDEO_SUFFIXES or mimetypes.guess_type(name)[0] is not None


def _splits_instead_of_classes(disk: Disk, root: str) -> list[str]:
    """A class may be called train too, but then it holds videos, and has no test beside it."""
    folders = subfolders(disk, root)
    splits = [name for name in folders if standard_split(name) in SPLIT_NAMES]
    entries = (entry for name in splits for entry in disk.entries(f"{root}/{name}"))
    are_several = len(splits) > 1 and not any(files.suffix_of(entry) in VIDEO_SUFFIXES for entry in entries)
    if are_several or splits == folders:
        return splits

    def classes_in(name: str) -> set[str]:
        inner = (one for one, is_folder in disk.entries(f"{root}/{name}").items() if is_folder)
        return {one for one in inner if not any(map(is_frame, disk.entries(f"{root}/{name}/{one}")))}

    # Beside a training split, any folder with the same classes is a split too.
    training = [name for name in splits if standard_split(name) == TRAINING_SPLIT]
    own = classes_in(training[0]) if training else set()
    alike = [name for name in folders if own and 2 * len(own & classes_in(name)) > len(own)]
    return alike if len(alike) > 1 else []


def _has_split_in_classes(disk: Disk, root: str, split: str) -> bool:
    """As in ROOT/<class>/test/."""
    inner = (one for name in subfolders(disk, root) for one in disk.entries(f"{root}/{name}"))
    return any(standard_split(one) == standard_split(split) for one in inner)


def _split_folder(disk: Disk, root: str, split: str) -> str:
    """`--split val` finds Validation/ too."""
    alike = [name for name in disk.entries(root) if standard_split(name) == standard_split(split)]
    return files.join(root, alike[0] if len(alike) == 1 else split)


class _Tree:
    """Follows links, but not back to where it came from, nor from one class into another."""

    def __init__(self, disk: Disk, top: str) -> None:
        self._disk, self._top = disk, top
        real = {name: disk.real(f"{top}/{name}") for name in subfolders(disk, top)}
        self.class_folders = {name: path for name, path in real.items() if not _is_within(disk.real(top), path)}

    def clip_paths(self, prefix: str = "", above: tuple[str, ...] = ()) -> Iterator[str]:
        """`above` holds the real places of the folders that led here."""
        folder = f"{self._top}/{prefix}".rstrip("/") or "/"
        entries, above, found_any = self._disk.entries(folder), (*above, self._disk.real(folder)), False
        for name, is_folder in entries.items():
            if is_folder:
                may_enter = not self._disk.is_link(f"{folder}/{name}") or self._may_follow(prefix + name, above)
                paths = self.clip_paths(f"{prefix}{name}/", above) if may_enter else iter([])
            else:
                may_be_frames = not _has_suffix(name) and self._disk.is_dead_link(f"{folder}/{name}")
                paths = iter([prefix + name] * (files.suffix_of(name) in VIDEO_SUFFIXES or may_be_frames))
            for path in paths:
                found_any = True
                yield path
        if prefix and not found_any and sum(map(is_frame, entries)) > 1:
            yield prefix.removesuffix("/")

    def _may_follow(self, link: str, above: tuple[str, ...]) -> bool:
        target = self._disk.real(f"{self._top}/{link}")
        if any(_is_within(one, target) for one in above):
            return False
        for name, other in self.class_folders.items():
            if plain_name(name) != _class_of(link) and (_is_within(target, other) or _is_within(other, target)):
                raise AuditError(
                    f"{self._top}/{link} is a link to videos that {self._top}/{name} has too, so they would count "
                    "twice, under two labels. Remove one of the two."
                )
        return True


def _is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")
