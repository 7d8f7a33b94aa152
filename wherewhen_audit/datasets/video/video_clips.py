"""The chosen frames of a whole video, or of a segment of it."""

import math
from bisect import bisect
from collections.abc import Iterator, Sequence
from functools import cached_property

import av
import numpy as np
from av.sidedata.sidedata import SideDataContainer
from av.video.reformatter import VideoReformatter
from PIL import Image

from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.datasets.limits import check_frame_size
from wherewhen_audit.datasets.video.frame_choice import frame_positions
from wherewhen_audit.datasets.video.video_reader import VideoReader
from wherewhen_audit.errors import ClipError
from wherewhen_audit.schemas.model_card import Sampling

_SLACK_SECONDS = 0.001
_STEADY_RATE_FRAMES = 1.5  # frames that keep this close to an even beat are chosen by number, as training code does


class VideoClips:
    def __init__(self, location: str) -> None:
        self._reader = VideoReader(location)
        self._reformatter = VideoReformatter()

    def close(self) -> None:
        self._reader.close()

    def pictures(self, clip: Clip, sampling: Sampling) -> Iterator[tuple[float, Image.Image]]:
        return map(self.picture_shown, self.chosen_times(clip, sampling))

    def chosen_times(self, clip: Clip, sampling: Sampling) -> list[float]:
        is_whole = not clip.start_seconds and clip.stop_seconds is None
        return self._times_in_whole(sampling) if is_whole else self._times_in_segment(clip, sampling)

    def picture_shown(self, seconds: float) -> tuple[float, Image.Image]:
        """With the time at which it appears."""
        start_seconds, frame = self._reader.frame_at(seconds)
        return start_seconds, self._upright_picture(frame)

    @cached_property
    def _times(self) -> list[float]:
        return self._reader.frame_times()

    @property
    def frame_count(self) -> int:
        return len(self._times)

    def places_read(self, times_seconds: Sequence[float]) -> list[int]:
        """Among all the frames, of those that `pictures` gave at these times."""
        return [max(0, bisect(self._times, seconds + _SLACK_SECONDS) - 1) for seconds in times_seconds]

    def span(self, clip: Clip) -> range:
        """The places of the clip's frames."""
        stop = math.inf if clip.stop_seconds is None else clip.stop_seconds
        return range(self.places_read([clip.start_seconds or 0])[0], bisect(self._times, stop - _SLACK_SECONDS))

    def picture_at(self, place: int) -> Image.Image:
        return self.picture_shown(self._times[place])[1]

    def _times_in_whole(self, sampling: Sampling) -> list[float]:
        times = self._times
        frame_seconds = (self._reader.end_seconds() - times[0]) / len(times)
        positions = frame_positions(len(times), self._reader.frames_per_second, sampling)
        drift_frames = (np.array(times) - times[0]) / frame_seconds - np.arange(len(times))
        if np.abs(drift_frames).max() <= _STEADY_RATE_FRAMES:
            return [times[int(position)] for position in positions]
        return [times[0] + position * frame_seconds for position in positions]

    def _times_in_segment(self, clip: Clip, sampling: Sampling) -> list[float]:
        start, end = clip.start_seconds or 0, self._reader.end_seconds()
        if start >= end:
            raise ClipError(f"The segment starts at {start:g} s, but {clip.path} ends at {end:.2f} s.")
        stop = end if clip.stop_seconds is None else min(clip.stop_seconds, end)
        rate = self._reader.frames_per_second
        return [start + position / rate for position in frame_positions((stop - start) * rate, rate, sampling)]

    def _upright_picture(self, frame: av.VideoFrame) -> Image.Image:
        check_frame_size(frame.width, frame.height, self._reader.location)
        picture = Image.fromarray(self._reformatter.reformat(frame, format="rgb24", threads=1).to_ndarray())
        # `frame.side_data` would keep the frame in memory until the next garbage collection.
        display_matrix = SideDataContainer(frame).get("DISPLAYMATRIX")  # type: ignore[call-arg]
        if display_matrix is None:
            return picture
        (a, b, _), (c, d, _), _ = np.frombuffer(bytes(display_matrix), np.int32).reshape(3, 3).tolist()
        if a * d < b * c:  # a mirror, which the angle alone would show as a half turn
            picture = picture.transpose(Image.Transpose.FLIP_TOP_BOTTOM)
        return picture.rotate(frame.rotation, expand=True)
