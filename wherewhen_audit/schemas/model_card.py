"""What a run must know about a model without loading it."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, Final, Literal

FrameRule = Literal[
    "segment_centres",  # index i is floor((i + 0.5) * N / T)
    "timesformer_segments",  # with s = (N - 1) / T: (round(s * i) + round(s * (i + 1))) // 2, on frames at 30 fps
    "dense_from_start",  # T even steps over a span of T * frame_stride * fps / 30 frames, from frame 0
    "dense_centred",  # every frame_stride-th frame, centred in the clip
]

Fit = Literal[
    "crop",  # the short side goes to `resize`, and the shape is kept
    "squash",  # both sides go to `resize`
    "pad",  # the whole frame goes within `resize`, between black bars
]
Precision = Literal["float32", "bfloat16", "float16"]
Size = int | tuple[int, int]  # in pixels: a side, or a height and a width

AS_GIVEN: Final = "as_given"  # the frame rule of a torch Dataset, which chooses and resizes its own frames
LABEL_SEPARATOR = "|"  # between a clip's labels in a multi-label head
NO_CLASS = "(no class)"  # the last class of a model that gives only names: any answer that names no other

SAMPLING_LIMITS = {"num_frames": (2, 128), "resize": (8, 2048), "input_size": (8, 1024), "frame_stride": (1, 1024)}


@dataclass(frozen=True)
class Sampling:
    """How a clip becomes the model's input."""

    num_frames: int
    resize: int  # in pixels, as `fit` says
    input_size: int  # height of the centre crop that follows, in pixels
    frame_rule: FrameRule | Literal["as_given"] = "segment_centres"
    frame_stride: int | None = None  # dense rules only
    antialias: bool = True  # True is PIL's bilinear resize; False is OpenCV's
    fit: Fit = "crop"
    resize_width: int | None = None  # this and the next are None where the width equals the height
    input_width: int | None = None
    assumed: tuple[str, ...] = field(default=(), compare=False)  # the fields that neither the model nor the user states

    @property
    def frame_size(self) -> tuple[int, int]:
        return self.input_size, self.input_width or self.input_size

    @property
    def resized_size(self) -> tuple[int, int]:
        return self.resize, self.resize_width or self.resize

    def as_options(self) -> dict[str, Any]:
        """As a user states it."""
        options = {name: value for name, value in vars(self).items() if not name.endswith(("_width", "assumed"))}
        return options | {"resize": as_size(*self.resized_size), "input_size": as_size(*self.frame_size)}

    @property
    def geometry(self) -> str:
        """What is done to a frame, in words."""
        resized, crop = ("{}x{} px".format(*size) for size in (self.resized_size, self.frame_size))
        if self.frame_rule == AS_GIVEN:
            return f"at {crop}"
        if self.fit == "crop":
            return f"resized to a short side of {self.resize} px and centre-cropped to {crop}"
        return f"{'squashed' if self.fit == 'squash' else 'padded'} to {resized}" + (
            f" and centre-cropped to {crop}" if crop != resized else ""
        )


def leading_head(heads: Collection[str]) -> str:
    """The head whose classes samples are balanced over."""
    return next(head for head in ("verb", "action", *heads) if head in heads)


def as_size(height: int, width: int) -> Size:
    return height if height == width else (height, width)


def sides(size: Size) -> tuple[int, int]:
    return (size[0], size[1]) if isinstance(size, tuple | list) else (size, size)


@dataclass(frozen=True)
class ModelCard:
    spec: str
    family: str
    weights_sha256: str
    sampling: Sampling
    class_counts: dict[str, int]  # by head
    class_names: dict[str, list[str]]  # by head, in output order; a head without names is left out
    trained_on: tuple[str, str] | None = None  # (dataset, split), where known
    multi_label_heads: tuple[str, ...] = ()  # those whose classes are each present or absent, whatever the others are
    form: dict[str, Any] | None = None  # how it is fed and read, by option, where that is not the contract's way
    probe_logits: list[float] = field(default_factory=list)  # on made-up clips: a sign of what a user's model computes
    precision: Precision = "float32"  # of the stored scores
    code_sha256: dict[str, str] = field(default_factory=dict)  # by module of the user's; "" is the factory and weights
    revision: str = ""  # of a download from the Hub
    overrides_own_names: bool = False  # the model carries other class names than it was given
    has_scores: bool = True  # or else it gives only names, and its logits merely mark each answer

    def classes_in(self, head: str, label: str) -> list[str]:
        """Those that a clip's label names: several only in a multi-label head."""
        return label.split(LABEL_SEPARATOR) if head in self.multi_label_heads else [label]
