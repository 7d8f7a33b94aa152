"""Makes a network keep the contract: it is fed as it was trained, and its output becomes logits by head."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import astuple, dataclass, field
from typing import Any, Literal

import torch
import torch.fx
from torch import Tensor, nn
from torch.nn import functional

from wherewhen_audit.models.contract import Logits, as_heads
from wherewhen_audit.models.named_answers import marked
from wherewhen_audit.schemas.model_card import Precision

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)
TIMESFORMER_MEAN = (0.45, 0.45, 0.45)
TIMESFORMER_STD = (0.225, 0.225, 0.225)

torch.fx.wrap("_audited")  # tracing, which folds batch norms, passes over it


@dataclass(frozen=True)
class InputForm:
    """What a network takes instead of RGB clips (B, 3, T, H, W) in [0, 1]."""

    mean: Sequence[float] | None = None  # with `std`, in the network's channel order
    std: Sequence[float] | None = None
    bgr: bool = False
    layout: str = "CTHW"  # the order of a clip's axes
    pathways: tuple[tuple[int, ...], ...] = ()  # if it takes a list of clips: the frames of each
    fixed_batch_size: int | None = None
    runs_as_it_is: bool = False  # it is not converted to float32, and gets no speed-up
    precision: Precision = "float32"  # the one that it then computes in
    needs: Literal["its input cast", "autocast", ""] = ""  # to that precision


@dataclass(frozen=True)
class Reading:
    """How one of a network's outputs becomes a head's logits."""

    key: str | int | None  # in the output; None is the whole of it
    shape: tuple[int, ...]  # for one clip, without axes of length 1: the classes, and perhaps the frames
    frame_axis: int | None = None  # in the batch
    over_frames: str = "mean"
    kind: str = "logits"  # or softmax, or sigmoid

    @property
    def class_count(self) -> int:
        return max(2, self.shape[0] if self.frame_axis != 1 else self.shape[1])

    def scores(self, output: Any, clips: int) -> Tensor:
        """(clips, outputs), as the network means them."""
        values = (output if self.key is None else output[self.key]).reshape(clips, *self.shape)
        if self.frame_axis is None:
            return values
        if self.over_frames == "last":
            return values.select(self.frame_axis, -1)
        return values.amax(self.frame_axis) if self.over_frames == "max" else values.mean(self.frame_axis)

    def logits(self, output: Any, clips: int) -> Tensor:
        values, limits = self.scores(output, clips).float(), torch.finfo(torch.float32)
        if self.kind == "softmax":
            values = values.clamp(min=limits.tiny).log()
        elif self.kind == "sigmoid":
            values = values.clamp(limits.tiny, 1 - limits.eps / 2).logit()
        # One logit is that of the second class, against a first that scores 0.
        return functional.pad(values, (1, 0)) if values.shape[1] == 1 else values


@dataclass(frozen=True)
class OutputForm:
    """How a network's output becomes the audit's heads.

    `part_indices["verb"][a]` is the verb of action `a`. A verb's logit is the logsumexp of its actions' logits, so its
    probability is the sum of theirs.
    """

    readings: Mapping[str, Reading] = field(default_factory=dict)  # by head; with none, `as_heads` applies
    heads: tuple[str, ...] = ()  # other names for the network's heads, in order
    part_indices: Mapping[str, Sequence[int]] = field(default_factory=dict)
    keeps_contract: bool = False  # whether `as_heads` gives the same as the readings
    is_whole: bool = True  # whether the readings leave no output out
    answers: Mapping[str, Sequence[str]] = field(default_factory=dict)  # by head, the classes of one that gives names
    gives_several: bool = False  # names for one clip


class Adapter(nn.Module):
    mean: Tensor | None
    std: Tensor | None

    def __init__(self, network: nn.Module, takes: InputForm | None = None, gives: OutputForm | None = None) -> None:
        super().__init__()
        self.network: Any = network
        self.takes, self.gives = takes or InputForm(), gives or OutputForm()
        for name, values in {"mean": self.takes.mean, "std": self.takes.std}.items():
            by_channel = None if values is None else torch.tensor(values, dtype=torch.float32).view(-1, 1, 1, 1)
            self.register_buffer(name, by_channel, persistent=False)
        for part, indices in self.gives.part_indices.items():
            members = [[a for a, index in enumerate(indices) if index == wanted] for wanted in range(max(indices) + 1)]
            # One row of actions for each class, padded with -1.
            table = nn.utils.rnn.pad_sequence([torch.tensor(row) for row in members], True, padding_value=-1)
            self.register_buffer(f"{part}_actions", table, persistent=False)

    def forward(self, video: Tensor) -> Logits:
        size = self.takes.fixed_batch_size
        if size is None:
            return self._logits(self.run_network(video), video.shape[0])
        filled = torch.cat([video, video[-1:].expand(-len(video) % size, -1, -1, -1, -1)])
        parts = [self._logits(self.run_network(clips), size) for clips in filled.split(size)]
        return {head: torch.cat([part[head] for part in parts])[: len(video)] for head in parts[0]}

    def run_network(self, video: Tensor) -> Any:
        """The network's own output."""
        pixels, axes = self._pixels(video), (0, *(1 + "CTHW".index(axis) for axis in self.takes.layout))
        clips = [pixels[:, :, list(frames)] for frames in self.takes.pathways] or [pixels]
        arranged = clips if self.takes.layout == "CTHW" else [clip.permute(*axes).contiguous() for clip in clips]
        dtype = getattr(torch, self.takes.precision)
        arranged = [clip.to(dtype) for clip in arranged] if self.takes.needs == "its input cast" else arranged
        with _autocast(dtype) if self.takes.needs == "autocast" else nullcontext():
            output = self.network(arranged if self.takes.pathways else arranged[0])
        return marked(output, self.gives.answers, len(video), video.device) if self.gives.answers else output

    @property
    def run_framewise_layers(self) -> Callable[[Tensor], Tensor]:
        """Present only if the network has it, so that a tuned network still shares work between copied frames."""
        run = self.network.run_framewise_layers
        return lambda frames: run(self._pixels(frames[:, :, None])[:, :, 0])

    def run_temporal_layers(self, encoded: Tensor) -> Logits:
        return self._logits(self.network.run_temporal_layers(encoded), len(encoded))

    def _pixels(self, video: Tensor) -> Tensor:
        video = video.flip(1) if self.takes.bgr else video
        return video if self.mean is None or self.std is None else (video - self.mean) / self.std

    def _logits(self, output: Any, clips: int) -> Logits:
        actions = {part: getattr(self, f"{part}_actions") for part in self.gives.part_indices}
        readings = {head: astuple(reading) for head, reading in self.gives.readings.items()}  # tracing takes tuples
        return _audited(output, clips, readings, self.gives.heads, actions)


def _autocast(dtype: torch.dtype) -> ExitStack:
    """On each kind of device, since a function may move its clips."""
    stack = ExitStack()
    for kind in ["cpu", *["cuda"] * torch.cuda.is_available()]:
        stack.enter_context(torch.autocast(kind, dtype))
    return stack


def _audited(
    output: object, clips: int, readings: dict[str, tuple[Any, ...]], heads: Sequence[str], actions: dict[str, Tensor]
) -> Logits:
    own = {head: Reading(*reading).logits(output, clips) for head, reading in readings.items()} or as_heads(output)
    logits = {head: values.float() for head, values in zip(heads or own, own.values(), strict=True)}
    for part, table in actions.items():
        logits[part] = logits["action"][:, table].masked_fill(table < 0, -torch.inf).logsumexp(dim=2)
    return logits
