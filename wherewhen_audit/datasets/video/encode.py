"""Frames as a video file from which a model's own sampling reads those very frames again."""

import io

import av
import numpy as np

from wherewhen_audit.schemas.model_card import Sampling

_REPEATS = 4  # of each frame, for rules without a stride
_FRAMES_PER_SECOND = 30  # at which the dense rules are defined


def lossless_mp4(frames: np.ndarray, sampling: Sampling) -> bytes:
    """H.264 in RGB, from bytes (T, H, W, 3). The frames get the margin that the sampling's centre crop takes off."""
    (height, width), resized = sampling.frame_size, sampling.resized_size
    spare = [max(0, one - own) for one, own in zip(resized, (height, width), strict=True)]
    margins = [(round(pixels / 2), pixels - round(pixels / 2)) for pixels in spare]
    frames, file = np.pad(frames, [(0, 0), *margins, (0, 0)], mode="edge"), io.BytesIO()
    repeats = (sampling.frame_stride or 1) if sampling.frame_rule.startswith("dense") else _REPEATS
    with av.open(file, "w", format="mp4") as container:
        stream = container.add_stream(
            "libx264rgb", _FRAMES_PER_SECOND, {"crf": "0", "preset": "veryfast", "threads": "1"}
        )
        assert isinstance(stream, av.VideoStream)
        stream.codec_context.height, stream.codec_context.width = frames.shape[1:3]
        stream.codec_context.pix_fmt = "rgb24"
        for frame in frames.repeat(repeats, 0):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
        container.mux(stream.encode())
    return file.getvalue()
