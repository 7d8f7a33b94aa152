"""Planted clips as video files."""

from pathlib import Path
from typing import BinaryIO

import av
import numpy as np

FRAMES_PER_SECOND = 4
# Without these, x264 can give other bytes for the same frames.
_REPEATABLE = {"threads": "1", "x264-params": "cpu-independent=1"}


def write_video(target: Path | BinaryIO, frames: np.ndarray, *, crf: int = 12) -> None:
    """Encodes uint8 (T, S, S, 3) as ordinary H.264 in MP4."""
    with av.open(target, "w", format="mp4") as container:
        stream = container.add_stream("libx264", rate=FRAMES_PER_SECOND, options=_REPEATABLE | {"crf": str(crf)})
        stream.codec_context.height, stream.codec_context.width = frames.shape[1:3]
        stream.codec_context.pix_fmt = "yuv420p"
        for frame in frames:
            container.mux(
                stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24").reformat(format="yuv420p", threads=1))
            )
        container.mux(stream.encode())
