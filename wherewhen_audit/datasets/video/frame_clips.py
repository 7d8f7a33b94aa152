"""The chosen frames of a folder or a tar of numbered pictures."""

import io
import math
from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image

from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.datasets.limits import check_frame_size
from wherewhen_audit.datasets.video.frame_choice import frame_positions
from wherewhen_audit.datasets.video.frame_index import frame_index
from wherewhen_audit.errors import ClipError
from wherewhen_audit.schemas.model_card import Sampling
from wherewhen_audit.storage import files

ASSUMED_FPS = 30
# A segment may end this long after the last frame. More means that frames are missing.
_OVERRUN_FRAMES, _OVERRUN_SHARE, _MOST_OVERRUN_SECONDS = 2, 0.1, 1


class FrameClips:
    def __init__(self, location: str) -> None:
        self._location, found = location, files.info(location)
        self._index = frame_index(location, found.size if found.is_file else None, found.mtime_ns)
        self._tar = files.open_file(location) if found.is_file else None
        self.names_read: list[str] = []  # of a folder's pictures, for the last clip
        self._places_read: list[int] = []
        self.is_lossless = True  # whether none of the pictures so far was a JPEG

    def close(self) -> None:
        if self._tar:
            self._tar.close()

    def pictures(self, clip: Clip, sampling: Sampling) -> Iterator[tuple[float, Image.Image]]:
        rate, numbers = clip.frames_per_second or ASSUMED_FPS, self._index.numbers
        self.names_read, self._places_read = [], []
        wanted, start = self._wanted(clip)
        for position in map(int, frame_positions(len(wanted), rate, sampling)):
            place = int(np.searchsorted(numbers, wanted[position]))
            if numbers[place] != wanted[position]:
                raise ClipError(
                    f"{self._location} lacks frame {wanted[position]}: it has {len(numbers):,} of those from "
                    f"{numbers[0]} to {numbers[-1]}. Extract or download it again."
                )
            self._places_read.append(place)
            yield (start + position) / rate, self.picture_at(place)

    @property
    def frame_count(self) -> int:
        return len(self._index.numbers)

    def places_read(self, times_seconds: Sequence[float]) -> list[int]:
        """Among all the frames, of those that `pictures` gave last."""
        return self._places_read

    def span(self, clip: Clip) -> range:
        """The places of the clip's frames."""
        wanted, numbers = self._wanted(clip)[0], self._index.numbers
        return range(int(np.searchsorted(numbers, wanted[0])), int(np.searchsorted(numbers, wanted[-1], "right")))

    def _wanted(self, clip: Clip) -> tuple[np.ndarray, int]:
        """The numbers of the clip's frames, and how many frames come before it."""
        numbers = self._index.numbers
        is_listed_whole = (clip.first_frame, clip.last_frame, clip.frames_per_second) == (1, len(numbers), None)
        if is_listed_whole or (clip.first_frame is None and not clip.start_seconds and clip.stop_seconds is None):
            return self._whole(), 0
        origin = min(1, int(numbers[0]))  # the number of the video's first frame
        first, last = self._range(clip, origin, clip.frames_per_second or ASSUMED_FPS)
        return np.arange(first, last + 1), first - origin

    def _whole(self) -> np.ndarray:
        """The numbers that it should have. Those that keep no beat, such as times, are all that there are."""
        numbers, steps = self._index.numbers, np.diff(self._index.numbers)
        if not len(steps) or (steps % steps.min()).any() or (steps == steps.min()).mean() < 0.75:
            return numbers
        if (numbers[-1] - numbers[0]) // steps.min() > 100 * len(numbers):
            raise ClipError(f"{self._location} has a gap after frame {numbers[steps.argmax()]}. Keep one clip in it.")
        return np.arange(numbers[0], numbers[-1] + 1, steps.min())

    def _range(self, clip: Clip, origin: int, rate: float) -> tuple[int, int]:
        lowest, final = map(int, self._index.numbers[[0, -1]])
        if clip.first_frame is not None:
            first, last = clip.first_frame, final if clip.last_frame is None else clip.last_frame
            # An offset into a folder that starts late may count from a first frame that is missing.
            has_no_offset = first == 1 and "@" not in clip.clip_id and last <= len(self._index.numbers)
            if clip.frames_per_second is None and clip.last_frame and (lowest == 0 or has_no_offset):
                first, last = first + lowest - 1, last + lowest - 1  # a file list counts from the folder's first
        elif clip.frames_per_second is None:
            raise ClipError(f"{self._location} holds frames, so a start or stop time needs their rate: give `fps`.")
        else:
            first = origin + math.floor((clip.start_seconds or 0) * rate + 1e-6)
            last = final if clip.stop_seconds is None else origin + math.ceil(clip.stop_seconds * rate - 1e-6) - 1
        overrun = max(_OVERRUN_FRAMES, min(_OVERRUN_SHARE * (last - first), _MOST_OVERRUN_SECONDS * rate))
        if first > final or last > final + overrun:
            raise ClipError(
                f"The clip needs frames {first} to {last}, but {self._location} ends at frame {final}. "
                "Extract or download it again."
            )
        return first, max(first, min(last, final))

    def picture_at(self, place: int, *, as_stored: bool = False) -> Image.Image:
        where, name = self._index.places[place], f"Frame {self._index.numbers[place]} of {self._location}"
        if self._tar:
            self._tar.seek(int(where[0]))
            content = self._tar.read(int(where[1]))
        else:
            self.names_read.append(where.decode())
            with files.open_file(f"{self._location}/{where.decode()}") as file:
                content = file.read()
        try:
            picture = Image.open(io.BytesIO(content))
            check_frame_size(*picture.size, name)
            self.is_lossless &= picture.format != "JPEG"
            return picture.copy() if as_stored else _in_8_bits(picture, name).convert("RGB")
        except (OSError, SyntaxError, Image.DecompressionBombError) as error:
            reason = "it is not a picture" if isinstance(error, Image.UnidentifiedImageError) else error
            raise ClipError(f"{name} cannot be read: {reason}.") from error


def _in_8_bits(picture: Image.Image, name: str) -> Image.Image:
    """Pillow would clip these to white."""
    if picture.mode in ("I", "F"):
        raise ClipError(f"{name} has signed or 32-bit values, which state no range. Save it as an 8- or 16-bit PNG.")
    if picture.mode.startswith("I;16"):
        return Image.fromarray((np.asarray(picture) / 257).round().astype(np.uint8))
    return picture
