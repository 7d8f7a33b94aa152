"""The numbered pictures of a folder or a tar, and where each one lies."""

import hashlib
import io
import re
import tarfile
import zipfile
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from typing import cast

import numpy as np

from wherewhen_audit.datasets.suffixes import IMAGE_SUFFIXES
from wherewhen_audit.errors import AuditError, ClipError
from wherewhen_audit.storage import files
from wherewhen_audit.storage.atomic import replacing
from wherewhen_audit.storage.downloads import cache_folder

_NUMBER = re.compile(r"\d{1,18}")
_DECIMAL = re.compile(r"(\d{1,18})\.(\d{1,18})\D*$")
_OPTICAL_FLOW_PREFIXES = ("flow_", "x_", "y_")  # mmaction2 extracts these beside the RGB frames
_REMOTE_READ_BYTES = 2**23  # one request then holds hundreds of headers
_INDEX_KEPT_FROM_BYTES = 2**26  # of a tar on a disk


@dataclass(frozen=True)
class FrameIndex:
    """In order of frame number. Arrays keep the cache small."""

    numbers: np.ndarray
    places: np.ndarray  # in a folder, the file's name; in a tar, its offset and size


def is_frame(name: str) -> bool:
    is_picture = files.suffix_of(name) in IMAGE_SUFFIXES and not name.startswith((".", *_OPTICAL_FLOW_PREFIXES))
    return is_picture and bool(_NUMBER.search(name))


@lru_cache(maxsize=512)
def frame_index(location: str, tar_bytes: int | None, modified_ns: int | None) -> FrameIndex:
    """Listing a long video's frames takes seconds, so a tar's index is also kept for other processes and commands."""
    if tar_bytes is None:
        return _indexed(location, {name: name.encode() for name in files.list_folder(location)})
    if tar_bytes < _INDEX_KEPT_FROM_BYTES and not files.is_remote(location):
        return _tar_index(location)
    key = hashlib.sha256(ascii((location, tar_bytes, modified_ns)).encode()).hexdigest()[:32]
    kept = cache_folder() / "tar_indexes" / f"{key}.npz"
    with suppress(OSError, ValueError, EOFError, zipfile.BadZipFile), np.load(kept) as arrays:
        return FrameIndex(**arrays)
    index = _tar_index(location)
    with suppress(OSError, AuditError), replacing(kept) as draft, draft.open("wb") as file:
        np.savez_compressed(file, **vars(index))
    return index


def _tar_index(location: str) -> FrameIndex:
    with files.open_file(location) as opened:
        is_remote = files.is_remote(location)
        file = io.BufferedReader(cast(io.RawIOBase, opened), _REMOTE_READ_BYTES) if is_remote else opened
        try:
            with tarfile.open(fileobj=file, mode="r:") as tar:
                members = [member for member in tar if member.isfile()]
                file.seek(tar.offset)
                if file.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
                    raise tarfile.ReadError("it has no end marker")
        except tarfile.TarError as error:
            raise ClipError(f"{location} is truncated, or not a plain tar: {error}. Download it again.") from error
    return _indexed(location, {member.name: (member.offset_data, member.size) for member in members})


def _indexed(location: str, places: dict[str, bytes] | dict[str, tuple[int, int]]) -> FrameIndex:
    names = [name for name in places if is_frame(files.name_of(name))]
    if not names:
        raise ClipError(f"{location} holds no numbered pictures, such as frame_0001.jpg.", "absent")
    numbers = _frame_numbers([files.stem_of(name) for name in names])
    order = np.argsort(numbers)
    if len(repeated := numbers[order][1:][np.diff(numbers[order]) == 0]):
        raise ClipError(f"{location} holds several pictures numbered {repeated[0]}. Keep one clip's frames in it.")
    return FrameIndex(numbers[order], np.array([places[name] for name in names])[order])


def _frame_numbers(stems: list[str]) -> np.ndarray:
    """The last number that tells the names apart. Where that is a time, such as 12.033, they count up from 1."""
    decimals = [found for stem in stems if (found := _DECIMAL.search(stem))]
    has_times = len(decimals) == len(stems)
    fields = [list(map(int, _NUMBER.findall(stem)))[: -2 if has_times else None] for stem in stems]
    columns = zip(*fields, strict=True) if len(set(map(len, fields))) == 1 else ()
    if distinct := [column for column in columns if len(set(column)) == len(stems)]:
        return np.array(distinct[-1])
    if has_times and len(set(times := [Decimal(f"{found[1]}.{found[2]}") for found in decimals])) == len(stems):
        is_named_and_numbered = len({stem[: found.end(1)] for stem, found in zip(stems, decimals, strict=True)}) == 1
        if not (is_named_and_numbered and stems[0][: decimals[0].start()][-1:].isalpha()):  # as shot1.0001 is
            return np.argsort(sorted(range(len(times)), key=times.__getitem__)) + 1
    return np.array([int(_NUMBER.findall(stem)[-1]) for stem in stems])
