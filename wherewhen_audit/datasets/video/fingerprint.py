"""Cheap signs that a video is still the one that was audited, wherever it now lies.

`pictures` are the files that were read, where a clip is a folder of them. Each sign is None if it cannot be had.
"""

import os
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache

from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.datasets.suffixes import IMAGE_SUFFIXES
from wherewhen_audit.storage import files
from wherewhen_audit.storage.parts import checksum_of

_BLOCK_BYTES = 2**16
_WHOLE_UP_TO_BYTES, _BLOCKS = 2**22, 16


def video_stamp(path: str, pictures: Sequence[str] = ()) -> str | None:
    """Of its place, sizes and times. It reads nothing, and while it stays the same, so does the content."""
    try:
        states = [_state(one) for one in (path, *(f"{path}/{name}" for name in pictures))]
    except OSError:
        return None
    return checksum_of(ascii((path, states)).encode())


def content_hash(clip: Clip, pictures: Sequence[str] = ()) -> str | None:
    """Of a small file's bytes, and of blocks spread over a large one's."""
    with suppress(OSError):
        if not files.is_folder(clip.path):
            return _file_hash(clip.path, _state(clip.path))
        # Which frames of a whole folder are chosen depends on how many it has.
        is_whole = clip.first_frame is None and not clip.start_seconds and clip.stop_seconds is None
        count = _listing(clip.path, _state(clip.path))[1] if is_whole else None
        paths = [f"{clip.path}/{name}" for name in pictures]
        return checksum_of(
            ascii((count, [files.is_file(one) and _file_hash(one, _state(one)) for one in paths])).encode()
        )
    return None


def video_hash(path: str) -> str | None:
    """Of the size and the start of a file, or of a folder's first picture: enough to find it after a move."""
    with suppress(OSError):
        if files.is_folder(path):
            path = files.join(path, _listing(path, _state(path))[0])
        if (found := files.info(path)).is_file:
            with files.open_file(path) as file:
                return checksum_of(b"%d:%b" % (found.size, file.read(_BLOCK_BYTES)))
    return None


def _state(path: str) -> tuple[int | None, ...]:
    """A copy may keep the size and the time of change, but not the time at which the inode changed."""
    if files.is_remote(path):
        found = files.info(path)
        return found.size, found.mtime_ns
    status = os.stat(path)  # noqa: PTH116 (several times faster on a whole dataset)
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


@lru_cache(maxsize=512)
def _file_hash(path: str, state: tuple[int | None, ...]) -> str:
    if not files.is_file(path):  # a pipe would never answer
        raise FileNotFoundError(path)
    size, blocks = state[0] or 0, []
    with files.open_file(path) as file:
        if size <= _WHOLE_UP_TO_BYTES:
            return checksum_of(file.read())
        for number in range(_BLOCKS):
            file.seek((size - _BLOCK_BYTES) * number // (_BLOCKS - 1))
            blocks.append(file.read(_BLOCK_BYTES))
    return checksum_of(b"%d:%b" % (size, b"".join(blocks)))


@lru_cache(maxsize=512)
def _listing(folder: str, state: tuple[int | None, ...]) -> tuple[str, int]:
    """The first picture, and how many there are. Listing a long video's frames takes seconds."""
    names = [name for name in files.list_folder(folder) if files.suffix_of(name) in IMAGE_SUFFIXES]
    return next(iter(names), ""), len(names)
