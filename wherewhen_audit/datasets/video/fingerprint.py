"""A cheap sign that a video is still the one that was audited, wherever it now lies."""

import hashlib
from contextlib import suppress
from functools import lru_cache

from wherewhen_audit.datasets.suffixes import IMAGE_SUFFIXES
from wherewhen_audit.storage import files

_HASHED_BYTES = 2**16


def video_hash(path: str) -> str | None:
    """Of the size and the start of a file, or of a folder's first picture. None if it cannot be read."""
    with suppress(OSError):
        if files.is_folder(path):
            path = files.join(path, _first_picture(path, files.info(path).mtime_ns))
        if (found := files.info(path)).is_file:
            with files.open_file(path) as file:
                return hashlib.sha256(b"%d:%b" % (found.size, file.read(_HASHED_BYTES))).hexdigest()[:16]
    return None


@lru_cache(maxsize=512)
def _first_picture(folder: str, modified_ns: int | None) -> str:
    """Listing a long video's frames takes seconds."""
    return next((name for name in files.list_folder(folder) if files.suffix_of(name) in IMAGE_SUFFIXES), "")
