"""Exact access by time to the frames of one video file."""

import math
from bisect import bisect
from collections.abc import Iterator
from contextlib import ExitStack, closing
from itertools import dropwhile
from typing import NamedTuple, cast

import av
from av.container import InputContainer

from wherewhen_audit.datasets.video.damage import LossWatch, is_cut_short
from wherewhen_audit.datasets.video.video_stream import open_video_stream
from wherewhen_audit.errors import ClipError
from wherewhen_audit.storage import files

_INDEXED_FORMATS = {"mp4", "matroska", "avi"}
_FORMATS_WITHOUT_DISPLAY_TIMES = {"avi", "asf"}
_UNINDEXED_SEEK_SECONDS = 2.0  # with no index of keyframes, a shorter gap is decoded through
_MISSING_END_SECONDS = 1.0  # headers overstate a duration by less than this
_MOST_KEPT_PIXELS = 40_000_000  # 60 MB, which is 17 s at 320x240


class TimedFrame(NamedTuple):
    seconds: float  # from the video's start
    frame: av.VideoFrame


class VideoReader:
    """Asking for times in rising order is fastest: it seeks only when a keyframe lies on the way."""

    def __init__(self, location: str) -> None:
        self.location = location
        self._resources = ExitStack()
        self._end_seconds: float | None = None
        self._shown: TimedFrame | None = None  # the last answer, and the frame after it
        self._next: TimedFrame | None = None
        self._counted: list[TimedFrame] = []  # every frame of a short video, if they were decoded to be counted
        try:
            self._open()
            with files.open_file(location) as file:
                if is_cut_short(file, files.info(location).size, self._stream):
                    raise self._truncated("it is smaller than its header says")
        except BaseException:
            self.close()
            raise
        formats = set(self._container.format.name.split(","))
        self._indexed = bool(formats & _INDEXED_FORMATS)
        self._has_display_times = not formats & _FORMATS_WITHOUT_DISPLAY_TIMES
        self._is_raw = av.format.Flags.no_timestamps in av.format.Flags(self._container.format.flags)
        # After a seek in an MPEG program stream, frames can carry their neighbours' times.
        self._can_seek = not self._is_raw and "mpeg" not in formats
        self._tick_seconds = float(self._stream.time_base or 1)
        self._start_tick = self._stream.start_time or 0
        self.frames_per_second = float(self._stream.average_rate or self._stream.guessed_rate or 25)
        # Containers round times to their tick, so a frame may be stamped a little after the moment it is due.
        self._slack_seconds = 1e-6 + (self._tick_seconds / 2 if self._tick_seconds <= 0.001 else 0)

    def close(self) -> None:
        self._frames: Iterator[TimedFrame] = iter(())  # it refers back to this reader, and holds the decoder's memory
        self._counted = []
        self._resources.close()

    def frame_times(self) -> list[float]:
        """When each frame appears. Frames are decoded only where the container does not say."""
        if not self._is_unread:
            self._open()
        if self._has_display_times and not self._is_raw:
            times = self._read_to_end()
            if times:
                return times
            self._open()
        self._target_seconds = -math.inf
        times, kept = [], []
        for timed in self._decode(self._packets(self._stream)):
            self._check_intact(timed)
            times.append(timed.seconds)
            kept.append(timed)
            if len(times) * timed.frame.width * timed.frame.height > _MOST_KEPT_PIXELS:
                kept.clear()
        if not times:
            raise ClipError(f"{self.location} holds no frame that can be decoded.")
        self._end_seconds = times[-1] + 1 / self.frames_per_second
        if self._indexed:  # elsewhere, the header's duration may be that of the sound
            self._check_end(self._end_seconds + self._start_tick * self._tick_seconds)
        self._counted = kept if len(kept) == len(times) and times == sorted(times) else []
        return times

    def end_seconds(self) -> float:
        """When the last frame ends, by the packets that are there and not by the header."""
        if self._end_seconds is None and self._can_seek and self._container.duration:
            for seconds in _backing_off(self._container.duration / av.time_base):
                if self._seek(seconds) and self._read_to_end():
                    break
        if self._end_seconds is None:
            self.frame_times()
        assert self._end_seconds is not None
        return self._end_seconds

    def frame_at(self, seconds: float) -> TimedFrame:
        """The frame that is on screen at this time."""
        self._target_seconds = seconds + self._slack_seconds
        if self._counted:
            return self._counted[max(0, bisect(self._counted, self._target_seconds, key=lambda one: one.seconds) - 1)]
        shown, self._shown = self._shown, None  # after an error, the next call seeks afresh
        if shown is None or shown.seconds > self._target_seconds or self._seeking_is_shorter(shown.seconds):
            shown = self._start_decoding()
        self._check_intact(shown)
        while self._next is not None and self._next.seconds <= self._target_seconds:
            shown, self._next = self._next, next(self._frames, None)
            self._check_intact(shown)
        if self._next is None and self.end_seconds() > self._end_of(shown) + _MISSING_END_SECONDS:
            raise self._truncated(f"its frames stop at {shown.seconds:.2f} s of {self.end_seconds():.2f} s")
        self._shown = shown
        return shown

    def _open(self) -> None:
        self.close()
        self._losses = self._resources.enter_context(closing(LossWatch()))
        self._stream = self._resources.enter_context(open_video_stream(self.location))
        self._container = cast(InputContainer, self._stream.container)
        self._is_unread = True
        self._shown = None

    def _packets(self, *streams: av.VideoStream) -> Iterator[av.Packet]:
        """Of every stream if none is given."""
        self._is_unread = False
        for packet in self._container.demux(*streams):
            if self._losses.lost_data() or (packet.is_corrupt and packet.stream_index == self._stream.index):
                raise ClipError(f"{self.location} is truncated or damaged: data is missing. Download or copy it again.")
            yield packet

    def _seek(self, seconds: float) -> bool:
        self._is_unread, self._shown = False, None
        try:
            self._container.seek(self._tick(seconds), stream=self._stream)
        except av.FFmpegError:
            return False
        return True

    def _read_to_end(self) -> list[float]:
        """The times of the remaining frames, without decoding them."""
        spans, any_stream_end_seconds, can_decode = [], 0.0, False
        for packet in self._packets():
            tick = packet.pts if self._has_display_times and packet.pts is not None else packet.dts
            if tick is None or not packet.size or packet.time_base is None:
                continue
            any_stream_end_seconds = max(
                any_stream_end_seconds, float((tick + (packet.duration or 0)) * packet.time_base)
            )
            if packet.stream_index != self._stream.index:
                continue
            can_decode |= packet.is_keyframe  # a recording may start between keyframes
            if can_decode and not packet.is_discard:
                spans.append((self._seconds(tick), (packet.duration or 0) * self._tick_seconds))
        if spans:
            last_seconds, last_duration_seconds = max(spans)
            self._check_end(any_stream_end_seconds)
            self._end_seconds = last_seconds + (last_duration_seconds or 1 / self.frames_per_second)
        return sorted(seconds for seconds, _ in spans)

    def _check_end(self, reached_seconds: float) -> None:
        stated = [(self._stream.duration or 0) * self._tick_seconds, (self._container.duration or 0) / av.time_base]
        stated_seconds = min((seconds for seconds in stated if seconds > 0), default=0)
        if reached_seconds < stated_seconds - _MISSING_END_SECONDS - 1 / self.frames_per_second:
            raise self._truncated(f"it stops at {reached_seconds:.2f} s of {stated_seconds:.2f} s")

    def _seeking_is_shorter(self, position_seconds: float) -> bool:
        if not self._indexed:
            return self._can_seek and self._target_seconds - position_seconds > _UNINDEXED_SEEK_SECONDS
        # The index holds decoding times, which run a few frames ahead of display times.
        lead_seconds = 3 / self.frames_per_second
        entries = self._stream.index_entries
        keyframe = entries.search_timestamp(self._tick(self._target_seconds - lead_seconds))
        return keyframe >= 0 and self._seconds(entries[keyframe].timestamp) > position_seconds + lead_seconds

    def _start_decoding(self) -> TimedFrame:
        """The first frame of a fresh run of decoding that begins at or before the target. Seeks can overshoot."""
        first = None
        for seconds in _backing_off(self._target_seconds) if self._can_seek else []:
            if self._seek(seconds):
                packets = dropwhile(lambda packet: not packet.is_keyframe, self._packets(self._stream))
                self._frames = self._decode(packets)
                first = next(self._frames, None)
                if first is not None and first.seconds <= self._target_seconds:
                    break
        else:
            self._open()
            self._frames = self._decode(self._packets(self._stream))
            first = next(self._frames, None)
        if first is None:
            raise ClipError(f"{self.location} holds no frame that can be decoded.")
        self._next = next(self._frames, None)
        return first

    def _decode(self, packets: Iterator[av.Packet]) -> Iterator[TimedFrame]:
        codec = self._stream.codec_context
        frame_seconds = 1 / self.frames_per_second
        seconds = latest_due_seconds = -math.inf
        for packet in packets:
            if self._has_display_times and packet.pts is not None and codec.name == "h264":
                # A frame that no other depends on is not decoded if a later one is already due by the target.
                due_seconds = self._seconds(packet.pts)
                codec.skip_frame = "NONREF" if due_seconds < latest_due_seconds else "DEFAULT"
                if due_seconds <= self._target_seconds:
                    latest_due_seconds = max(latest_due_seconds, due_seconds)
            for frame in packet.decode():
                assert isinstance(frame, av.VideoFrame)
                if self._has_display_times and frame.pts is not None and not self._is_raw:
                    seconds = self._seconds(frame.pts)
                elif frame.dts is not None and not self._is_raw:
                    # The decoder gives frames in display order, a fixed number of packets late.
                    seconds = max(0, self._seconds(frame.dts) - codec.reorder_depth * frame_seconds)
                else:
                    seconds = max(0, seconds + frame_seconds)
                yield TimedFrame(seconds, frame)

    def _end_of(self, timed: TimedFrame) -> float:
        return timed.seconds + ((timed.frame.duration or 0) * self._tick_seconds or 1 / self.frames_per_second)

    def _check_intact(self, timed: TimedFrame) -> None:
        if timed.frame.is_corrupt:
            raise ClipError(f"{self.location} is damaged at {timed.seconds:.2f} s. Download or copy it again.")

    def _truncated(self, evidence: str) -> ClipError:
        return ClipError(f"{self.location} is truncated: {evidence}. Download or copy it again.")

    def _seconds(self, tick: int) -> float:
        return (tick - self._start_tick) * self._tick_seconds

    def _tick(self, seconds: float) -> int:
        return self._start_tick + math.floor(seconds / self._tick_seconds)


def _backing_off(seconds: float) -> Iterator[float]:
    """This time, then ever earlier ones, down to the start."""
    margin_seconds = 0.0
    while margin_seconds < seconds:
        yield seconds - margin_seconds
        margin_seconds = max(0.5, 2 * margin_seconds)
    yield 0
