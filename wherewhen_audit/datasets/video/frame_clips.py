"""The chosen frames of a folder or a tar of numbered pictures."""

import io
import math
import re
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from PIL import Image

from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.datasets.limits import check_frame_size
from wherewhen_audit.datasets.suffixes import IMAGE_SUFFIXES
from wherewhen_audit.datasets.video.frame_choice import frame_positions
from wherewhen_audit.errors import ClipError
from wherewhen_audit.schemas.model_card import Sampling
from wherewhen_audit.storage import files

ASSUMED_FPS = 30
_OVERRUN_SECONDS = 1  # a segment may end this long after the last frame; more means that frames are missing
_LAST_NUMBER = re.compile(r"(\d{1,18})\D*$")
_OPTICAL_FLOW_PREFIXES = ("flow_", "x_", "y_")  # mmaction2 extracts these beside the RGB frames


def frame_number(name: str) -> int | None:
    """None for a file that is not a frame."""
    if files.suffix_of(name) not in IMAGE_SUFFIXES or name.startswith((".", *_OPTICAL_FLOW_PREFIXES)):
        return None
    number = _LAST_NUMBER.search(name)
    return int(number[1]) if number else None


@dataclass(frozen=True)
class _Contents:
    """In order of frame number. Arrays keep the cache small."""

    numbers: np.ndarray
    places: np.ndarray  # in a folder, the file's name; in a tar, its offset and size


class FrameClips:
    def __init__(self, location: str) -> None:
        self._location = location
        found = files.info(location)
        self._is_tar = found.is_file
        self._contents = _contents(location, self._is_tar, (found.size, found.mtime_ns))

    def close(self) -> None:
        """Nothing stays open between frames."""

    def pictures(self, clip: Clip, sampling: Sampling) -> Iterator[tuple[float, Image.Image]]:
        rate = clip.frames_per_second or ASSUMED_FPS
        numbers = self._contents.numbers
        if clip.first_frame is None and not clip.start_seconds and clip.stop_seconds is None:
            for position in frame_positions(len(numbers), rate, sampling):
                yield int(position) / rate, self._picture(int(position))
            return
        origin = min(1, int(numbers[0]))  # the number of the video's first frame
        first, last = self._range(clip, origin, rate)
        for position in frame_positions(last - first + 1, rate, sampling):
            number = first + int(position)
            index = int(np.searchsorted(numbers, number))
            if numbers[index] != number:
                raise ClipError(f"{self._location} lacks frame {number}. Extract or download it again.")
            yield (number - origin) / rate, self._picture(index)

    def _range(self, clip: Clip, origin: int, rate: float) -> tuple[int, int]:
        final = int(self._contents.numbers[-1])
        if clip.first_frame is not None:
            first, last = clip.first_frame, final if clip.last_frame is None else clip.last_frame
        elif clip.frames_per_second is None:
            raise ClipError(f"{self._location} holds frames, so a start or stop time needs their rate: give `fps`.")
        else:
            first = origin + math.floor((clip.start_seconds or 0) * rate + 1e-6)
            last = final if clip.stop_seconds is None else origin + math.ceil(clip.stop_seconds * rate - 1e-6) - 1
        if first > final or last > final + _OVERRUN_SECONDS * rate:
            raise ClipError(
                f"The clip needs frames {first} to {last}, but {self._location} ends at frame {final}. "
                "Extract or download it again."
            )
        return first, max(first, min(last, final))

    def _picture(self, index: int) -> Image.Image:
        place = self._contents.places[index]
        with files.open_file(self._location if self._is_tar else f"{self._location}/{place.decode()}") as file:
            if self._is_tar:
                file.seek(int(place[0]))
            content = file.read(int(place[1])) if self._is_tar else file.read()
        name = f"Frame {self._contents.numbers[index]} of {self._location}"
        try:
            picture = Image.open(io.BytesIO(content))
            check_frame_size(*picture.size, name)
            return picture.convert("RGB")
        except (OSError, SyntaxError, Image.DecompressionBombError) as error:
            reason = "it is not a picture" if isinstance(error, Image.UnidentifiedImageError) else error
            raise ClipError(f"{name} cannot be read: {reason}.") from error


@lru_cache(maxsize=512)
def _contents(location: str, is_tar: bool, version: object) -> _Contents:
    """Cached until the file's `version` changes, because listing a long video's frames takes seconds."""
    entries = _tar_entries(location) if is_tar else [(name, name.encode()) for name in files.list_folder(location)]
    frames = sorted((number, place) for name, place in entries if (number := frame_number(name)) is not None)
    if not frames:
        raise ClipError(f"{location} holds no numbered pictures, such as frame_0001.jpg.", "absent")
    numbers = np.array([number for number, _ in frames])
    if len(repeated := numbers[1:][np.diff(numbers) == 0]):
        raise ClipError(f"{location} holds several pictures numbered {repeated[0]}. Keep one clip's frames in it.")
    return _Contents(numbers, np.array([place for _, place in frames]))


def _tar_entries(location: str) -> list[tuple[str, tuple[int, int]]]:
    with files.open_file(location) as file:
        try:
            with tarfile.open(fileobj=file, mode="r:") as tar:
                members = [member for member in tar if member.isfile()]
                file.seek(tar.offset)
                if file.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
                    raise tarfile.ReadError("it has no end marker")
        except tarfile.TarError as error:
            raise ClipError(f"{location} is truncated, or not a plain tar: {error}. Download it again.") from error
    return [(files.name_of(member.name), (member.offset_data, member.size)) for member in members]
