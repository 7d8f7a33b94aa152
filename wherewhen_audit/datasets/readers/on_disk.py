"""A user's own paths, as the disk has them: in either Unicode form, through links, and perhaps more than once."""

import os
import posixpath
from dataclasses import replace
from functools import cache
from pathlib import Path

from wherewhen_audit.datasets.clips import SEGMENT_FIELDS, Clip
from wherewhen_audit.storage import files


class Disk:
    """Lists each folder once, which on S3 and network disks is far quicker than asking for each file."""

    def __init__(self) -> None:
        self.entries, self.links = cache(files.list_folder), cache(files.links_in)
        self._spelled_folder, self._real_folder = cache(self.spelled), cache(self._resolved)
        self._by_composed = cache(lambda folder: {files.composed(name): name for name in self.entries(folder)})

    def spelled(self, location: str) -> str | None:
        """None if nothing is there."""
        folder, name = files.parent_of(location), files.name_of(location)
        if name in self.entries(folder) and not self.is_link(location):
            return location
        # A disk may ignore letter case, and a listing leaves out hidden files.
        if not files.is_remote(location) and os.path.exists(location):  # noqa: PTH110 (false for any error)
            return location
        if location.isascii():
            return None
        found = folder if folder.isascii() else self._spelled_folder(folder)
        name = (
            name
            if found is None or name in self.entries(found)
            else self._by_composed(found).get(files.composed(name), "")
        )
        return f"{found}/{name}" if found and name else None

    def is_link(self, location: str) -> bool:
        return files.name_of(location) in self.links(files.parent_of(location))

    def is_dead_link(self, location: str) -> bool:
        return self.is_link(location) and not os.path.exists(location)  # noqa: PTH110

    def real(self, location: str) -> str:
        """With no link and no `..` in it."""
        if self.is_link(location):
            return self._resolved(location)
        return f"{self._real_folder(files.parent_of(location)).rstrip('/')}/{files.name_of(location)}"

    @staticmethod
    def _resolved(location: str) -> str:
        return (
            posixpath.normpath(location) if files.is_remote(location) else Path(os.path.realpath(location)).as_posix()
        )


def found_on(disk: Disk, clips: list[Clip], *, has_ids: bool, has_groups: bool) -> tuple[list[Clip], list[str]]:
    """The clips under the paths that the disk has, and the ids of those that are absent.

    Where only their paths name them, two ways to one video are one clip, or with other labels or times, one group.
    """
    paths = {clip.path: disk.spelled(clip.path) for clip in clips}
    videos = {given: _video(disk, path) if path else files.composed(given) for given, path in paths.items()}
    ids, groups, kept = dict[object, str](), dict[object, str](), {}
    # A video keeps its own name rather than a link's.
    for place, clip in sorted(enumerate(clips), key=lambda one: one[1].path != videos[one[1].path]):
        video, segment = videos[clip.path], (getattr(clip, name) for name in SEGMENT_FIELDS)
        same = (video, *segment, *sorted(clip.labels.items()), clip.metadata.get("split"))
        clip_id = clip.clip_id if has_ids else ids.setdefault(same, clip.clip_id)
        group = clip.source_group if has_groups else groups.setdefault(video, clip.source_group)
        found = (paths[clip.path] or clip.path, clip_id, group)
        is_as_given = found == (clip.path, clip.clip_id, clip.source_group)
        if clip_id == clip.clip_id:
            kept[place] = clip if is_as_given else replace(clip, path=found[0], source_group=group)
    absent = [clips[place].clip_id for place in kept if paths[clips[place].path] is None]
    return [kept[place] for place in sorted(kept)], absent


def _video(disk: Disk, path: str) -> object:
    """A copy from a Mac can leave one file under both spellings of its name."""
    real = disk.real(path)
    return real if real.isascii() else (files.composed(real), files.info(path).size)
