"""What a run must know about a model without loading it."""

from dataclasses import dataclass
from typing import Literal

FrameRule = Literal[
    "segment_centres",  # index i is floor((i + 0.5) * N / T)
    "timesformer_segments",  # with s = (N - 1) / T: (round(s * i) + round(s * (i + 1))) // 2, on frames at 30 fps
    "dense_from_start",  # T even steps over a span of T * frame_stride * fps / 30 frames, from frame 0
    "dense_centred",  # every frame_stride-th frame, centred in the clip
]

SAMPLING_LIMITS = {"num_frames": (2, 128), "resize": (8, 2048), "input_size": (8, 1024), "frame_stride": (1, 1024)}


@dataclass(frozen=True)
class Sampling:
    """How a clip becomes the model's input."""

    num_frames: int
    resize: int  # short side, in pixels
    input_size: int  # centre crop, in pixels
    frame_rule: FrameRule = "segment_centres"
    frame_stride: int | None = None  # dense rules only
    antialias: bool = True  # True is PIL's bilinear resize; False is OpenCV's


@dataclass(frozen=True)
class ModelCard:
    spec: str
    family: str
    weights_sha256: str
    sampling: Sampling
    class_counts: dict[str, int]  # by head
    class_names: dict[str, list[str]]  # by head, in output order; a head without names is left out
    trained_on: tuple[str, str] | None = None  # (dataset, split), where known
