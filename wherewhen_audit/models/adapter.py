"""Makes a network keep the contract: it is fed as it was trained, and its output becomes logits by head."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
import torch.fx
from torch import Tensor, nn

from wherewhen_audit.models.contract import Logits, as_heads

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
    frames_first: bool = False  # (B, T, 3, H, W)


@dataclass(frozen=True)
class OutputForm:
    """How a network's output becomes the audit's heads.

    `part_indices["verb"][a]` is the verb of action `a`. A verb's logit is the logsumexp of its actions' logits, so its
    probability is the sum of theirs.
    """

    key: str | None = None  # the entry that holds the scores, in an output that has others
    heads: tuple[str, ...] = ()  # other names for the network's heads, in order
    softmax_heads: tuple[str, ...] = ()  # those that give probabilities
    part_indices: Mapping[str, Sequence[int]] = field(default_factory=dict)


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
        pixels = self._pixels(video)
        return self._logits(self.network(pixels.transpose(1, 2) if self.takes.frames_first else pixels))

    @property
    def run_framewise_layers(self) -> Callable[[Tensor], Tensor]:
        """Present only if the network has it, so that a tuned network still shares work between copied frames."""
        run = self.network.run_framewise_layers
        return lambda frames: run(self._pixels(frames[:, :, None])[:, :, 0])

    def run_temporal_layers(self, encoded: Tensor) -> Logits:
        return self._logits(self.network.run_temporal_layers(encoded))

    def _pixels(self, video: Tensor) -> Tensor:
        video = video.flip(1) if self.takes.bgr else video
        return video if self.mean is None or self.std is None else (video - self.mean) / self.std

    def _logits(self, output: Any) -> Logits:
        gives = self.gives
        actions = {part: getattr(self, f"{part}_actions") for part in gives.part_indices}
        return _audited(output[gives.key] if gives.key else output, gives.heads, gives.softmax_heads, actions)


def _audited(output: object, heads: Sequence[str], softmax_heads: Sequence[str], actions: dict[str, Tensor]) -> Logits:
    own = as_heads(output)
    logits = {head: values.float() for head, values in zip(heads or own, own.values(), strict=True)}
    for head in softmax_heads:
        logits[head] = logits[head].clamp(min=torch.finfo(torch.float32).tiny).log()
    for part, table in actions.items():
        logits[part] = logits["action"][:, table].masked_fill(table < 0, -torch.inf).logsumexp(dim=2)
    return logits
