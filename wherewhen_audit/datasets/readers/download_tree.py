"""Finds annotation files and clips in a downloaded dataset, wherever its download script left them."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache

from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.datasets.readers.assembly import NoAnnotationsError, NoVideosError
from wherewhen_audit.datasets.suffixes import VIDEO_SUFFIXES
from wherewhen_audit.errors import AuditError
from wherewhen_audit.storage import files

_ANNOTATION_FOLDER = re.compile(r"annot|label|split|list|meta", re.IGNORECASE)
# These hold files named like the clips that are not the clips: optical flow, sparse frames, masks.
_OTHER_MEDIA_FOLDER = re.compile(r"(optical.?)?flow([_-].*)?|object_detection.*|masks|.*\bvisor.*|groundtruth.*", re.I)
_MAX_DEPTH = 6


class DownloadTree:
    def __init__(self, title: str, root: str | None, annotations: str | None, how_to_get: str) -> None:
        """`how_to_get` ends every message about something that is missing."""
        if root is None:
            raise AuditError(f"Give --root, the folder that holds {title}. {how_to_get}")
        if not files.is_folder(root):
            raise AuditError(f"{title} is not at {root}: there is no such folder. {how_to_get}")
        self.root, self._title, self._how_to_get = root, title, how_to_get
        self.given_file = annotations if annotations and files.is_file(annotations) else None
        self._given_folder = files.parent_of(self.given_file) if self.given_file else annotations
        if self._given_folder and not files.is_folder(self._given_folder):
            raise AuditError(f"--annotations {annotations} does not exist. Check the path.")
        self._list = cache(files.list_folder)

    def annotation_places(self) -> Iterator[dict[str, str]]:
        """Files by lower-case name: those under --annotations, then under the root, then beside the root."""
        for top in filter(None, [self._given_folder, self.root]):
            yield self._annotation_files(top, 2)
        with suppress(OSError):  # the folder above may be closed to the user, or not exist on S3
            if not (above := files.parent_of(self.root)).endswith(":/"):
                yield self._annotation_files(above, 1)

    def find(self, *names: str) -> str | None:
        found = (place[name.lower()] for place in self.annotation_places() for name in names if name.lower() in place)
        return next(found, None)

    def require(self, *names: str) -> str:
        found = self.find(*names)
        if found is None:
            raise self.missing(" or ".join(names))
        return found

    def missing(self, what: str) -> AuditError:
        return NoAnnotationsError(
            f"{self._title} needs {what}, which is not in {self._given_folder or self.root}. "
            f"Put it there, or give its folder as --annotations. {self._how_to_get}"
        )

    def media(self, is_clip_name: Callable[[str], object], *, prefer_frames: bool = False) -> dict[str, str]:
        """The video, tar or folder of frames for each file name without its suffix. Fails if there is none."""
        videos: dict[str, str] = {}
        tars: dict[str, str] = {}
        folders: dict[str, str] = {}
        for folder, name, is_folder in self._walk(self.root, is_clip_name, 0):
            suffix = "" if is_folder else files.suffix_of(name)
            key = name[: len(name) - len(suffix)]
            if suffix in VIDEO_SUFFIXES:
                found = videos
            elif is_folder or (suffix == ".tar" and is_clip_name(key)):
                found = folders if is_folder else tars
            else:
                continue
            if key not in found or "replacement" in folder.removeprefix(self.root):  # Kinetics' repaired files
                found[key] = f"{folder}/{name}"
        if not (videos or tars or folders):
            raise NoVideosError(f"{self.root} holds no videos or frames of {self._title}. {self._how_to_get}")
        if not prefer_frames:
            return folders | tars | videos
        return videos | tars | {key: folder for key, folder in folders.items() if files.has_entries(folder)}

    def absent_clip_ids(self, clips: list[Clip], media: dict[str, str], source: str) -> list[str]:
        """Fails if every clip is absent."""
        present = set(media.values())
        absent = [clip.clip_id for clip in clips if clip.path not in present]
        if clips and len(absent) == len(clips):
            raise NoVideosError(
                f"None of the {len(clips):,} clips in {source} is under {self.root}, such as {clips[0].path}. "
                f"Choose the split that you have with --split, or download this one. {self._how_to_get}"
            )
        return absent

    def _annotation_files(self, folder: str, depth: int) -> dict[str, str]:
        found: dict[str, str] = {}
        entries = self._list(folder)
        for name, is_folder in entries.items():
            if is_folder and depth and _ANNOTATION_FOLDER.search(name):
                found = self._annotation_files(f"{folder}/{name}", depth - 1) | found
        tables = (name for name in entries if name.lower().endswith((".csv", ".txt", ".json")))
        return found | {name.lower(): f"{folder}/{name}" for name in tables}

    def _walk(self, folder: str, is_clip_name: Callable[[str], object], depth: int) -> Iterator[tuple[str, str, bool]]:
        """Files, and the folders that are clips. Those are not entered: one can hold 100,000 frames."""
        for name, is_folder in self._list(folder).items():
            if not is_folder or is_clip_name(name):
                yield folder, name, is_folder
            elif depth < _MAX_DEPTH and not _OTHER_MEDIA_FOLDER.fullmatch(name):
                with suppress(PermissionError):
                    yield from self._walk(f"{folder}/{name}", is_clip_name, depth + 1)
