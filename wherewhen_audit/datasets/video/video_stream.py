"""Opens the picture track of a video file, on a disk or on S3."""

import io
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO, cast

import av
from av.stream import Disposition

from wherewhen_audit.datasets.limits import check_frame_size
from wherewhen_audit.errors import ClipError
from wherewhen_audit.storage import files

_REMOTE_READ_BYTES = 2**18
# Before version 19, PyAV refuses a file whose tags are not UTF-8 unless it is told otherwise.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.partition(".")[0]) < 19 else {}


@contextmanager
def open_video_stream(location: str) -> Iterator[av.VideoStream]:
    with ExitStack() as resources:
        source: Path | BinaryIO = Path(location)  # as text, a name with %d would be a pattern
        if files.is_remote(location):
            remote_file = cast(io.RawIOBase, files.open_file(location))
            source = resources.enter_context(io.BufferedReader(remote_file, _REMOTE_READ_BYTES))
        # The whitelist keeps a playlist that is named like a video from reaching the network.
        options = {"protocol_whitelist": "file"}
        container = resources.enter_context(av.open(source, "r", options=options, **_ANY_TAGS))
        videos = [video for video in container.streams.video if Disposition.attached_pic not in video.disposition]
        if not videos:
            raise ClipError(f"{location} has no video stream.")
        stream = videos[0]
        if stream.codec_context is None:
            raise ClipError(f"{location} uses a codec that cannot be decoded. Convert it to H.264.")
        check_frame_size(stream.codec_context.width, stream.codec_context.height, location)
        stream.codec_context.thread_count = 1
        yield stream
