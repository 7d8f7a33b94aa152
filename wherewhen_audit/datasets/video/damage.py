"""Signs that part of a video file is missing. FFmpeg plays most such files without raising an error."""

import os
import threading
from typing import BinaryIO

import av
from av.video.stream import VideoStream

_MATROSKA_SEGMENT_ID = bytes.fromhex("18538067")
_TRANSPORT_PACKET_BYTES = (188, 192, 204)

# FFmpeg reports damage for the whole process, so whoever has a video open holds this.
ONE_VIDEO_AT_A_TIME = threading.RLock()
if hasattr(os, "register_at_fork"):
    _release = ONE_VIDEO_AT_A_TIME.release
    os.register_at_fork(before=ONE_VIDEO_AT_A_TIME.acquire, after_in_parent=_release, after_in_child=_release)


class LossWatch:
    """Notices when the Matroska reader skips a damaged stretch, which would otherwise pass for a long frame."""

    def __init__(self) -> None:
        self._previous_level = av.logging.get_level()
        if self._previous_level is None:
            av.logging.set_level(av.logging.PANIC)  # errors are counted, and none is printed
        self._errors_seen = av.logging.get_last_error()[0]

    def close(self) -> None:
        av.logging.set_level(self._previous_level)

    def lost_data(self) -> bool:
        """Since the last call."""
        errors_before, (self._errors_seen, error) = self._errors_seen, av.logging.get_last_error()
        return self._errors_seen > errors_before and error is not None and error[1] == "matroska,webm"


def is_cut_short(file: BinaryIO, size_bytes: int, stream: VideoStream) -> bool:
    formats = stream.container.format.name.split(",")
    if "mp4" in formats:
        lacks_last_frame = any(entry.pos + entry.size > size_bytes for entry in stream.index_entries[-1:])
        return lacks_last_frame or _ends_inside_fragment_header(file, size_bytes)
    if "mpegts" in formats:
        return all(size_bytes % packet_bytes for packet_bytes in _TRANSPORT_PACKET_BYTES)
    if "avi" in formats:
        return _avi_bytes(file) > size_bytes
    if "matroska" in formats:
        return _matroska_bytes(file) > size_bytes
    return False


def _ends_inside_fragment_header(file: BinaryIO, size_bytes: int) -> bool:
    """A fragmented MP4 lists each fragment's frames just before them, so a cut there leaves no trace in the index."""
    end, kind = 0, b""
    while end < size_bytes:
        file.seek(end)
        header = file.read(8)
        length, kind = int.from_bytes(header[:4], "big"), header[4:8]
        if length < 8:  # a box of over 4 GB, or one that runs to the end: not a fragment
            return False
        end += length
    return kind == b"moof"


def _avi_bytes(file: BinaryIO) -> int:
    """A large AVI file is a chain of RIFF chunks."""
    end = 0
    while (header := file.read(8)).startswith(b"RIFF") and header[4:] != b"\xff" * 4:
        end += 8 + int.from_bytes(header[4:], "little")
        file.seek(min(end, file.seek(0, 2)))
    return end - 8  # some writers count the chunk's own header


def _matroska_bytes(file: BinaryIO) -> int:
    """The end of the Segment element, or 0 for a live recording, which does not state it."""
    before, found, after = file.read(256).partition(_MATROSKA_SEGMENT_ID)
    if not after:
        return 0
    width = 9 - after[0].bit_length()
    unknown = (1 << 7 * width) - 1
    length = int.from_bytes(after[:width], "big") & unknown
    return 0 if length == unknown else len(before) + len(found) + width + length
