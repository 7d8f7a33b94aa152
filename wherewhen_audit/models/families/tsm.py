"""The Temporal Shift Module network (Lin, Gan and Han, 2019) on torchvision's ResNets."""

from collections.abc import Collection, Sequence
from typing import Literal

import torch
import torchvision
from torch import Tensor, nn

from wherewhen_audit.models.contract import Logits
from wherewhen_audit.models.speedups.tuned_tsm import TunedTsm
from wherewhen_audit.models.speedups.tuning import Arithmetic

STAGES = ("layer1", "layer2", "layer3", "layer4")


def temporal_shift(features: Tensor, num_frames: int, divisor: int) -> Tensor:
    """In (B * T, C, H, W), the first C // divisor channels look one frame ahead and the next as many one back."""
    clips = features.unflatten(0, (-1, num_frames))
    fold = clips.shape[2] // divisor
    blank = torch.zeros_like(clips[:, :1, :fold])
    ahead = torch.cat([clips[:, 1:, :fold], blank], dim=1)
    behind = torch.cat([blank, clips[:, :-1, fold : 2 * fold]], dim=1)
    return torch.cat([ahead, behind, clips[:, :, 2 * fold :]], dim=2).flatten(0, 1)


class Tsm(nn.Module):
    """Keys are `backbone.` plus torchvision's, and `fc.`. The heads are consecutive columns of `fc`."""

    mean: Tensor
    std: Tensor

    def __init__(
        self,
        *,
        depth: int,
        class_counts: dict[str, int],
        shifted_blocks: Collection[str],  # such as "layer1.0"
        mean: Sequence[float],
        std: Sequence[float],
        shift_divisor: int = 8,
        shift_place: Literal["blockres", "block"] = "blockres",
    ) -> None:
        super().__init__()
        self.backbone = torchvision.models.get_model(f"resnet{depth}")
        self.fc = nn.Linear(self.backbone.fc.in_features, sum(class_counts.values()))
        del self.backbone.fc
        self.class_counts = dict(class_counts)
        self.shifted_blocks = frozenset(shifted_blocks)
        self.shift_divisor = shift_divisor
        self.shift_place = shift_place
        self.register_buffer("mean", torch.tensor(mean).view(3, 1, 1), persistent=False)
        self.register_buffer("std", torch.tensor(std).view(3, 1, 1), persistent=False)

    def blocks(self) -> list[tuple[bool, nn.Module]]:
        """Each residual block, and whether it shifts."""
        return [
            (f"{stage}.{index}" in self.shifted_blocks, block)
            for stage in STAGES
            for index, block in enumerate(getattr(self.backbone, stage))
        ]

    def split_heads(self, logits: Tensor) -> Logits:
        return dict(zip(self.class_counts, logits.split(list(self.class_counts.values()), dim=1), strict=True))

    def tuned_for_audit(self, arithmetic: Arithmetic) -> nn.Module:
        """The faster equivalent that `method.tuning` asks for."""
        return TunedTsm(self, arithmetic)

    def forward(self, video: Tensor) -> Logits:
        num_frames, net = video.shape[2], self.backbone
        frames = (video.transpose(1, 2).flatten(0, 1) - self.mean) / self.std
        features = net.maxpool(net.bn1(net.conv1(frames)).relu())
        for shifts, block in self.blocks():
            shifted = temporal_shift(features, num_frames, self.shift_divisor) if shifts else features
            features = _residual(block, shifted, shifted if self.shift_place == "block" else features)
        return self.split_heads(self.fc(features.mean((2, 3))).unflatten(0, (-1, num_frames)).mean(1))


def _residual(block: nn.Module, branch: Tensor, shortcut: Tensor) -> Tensor:
    layers = dict(block.named_children())
    branch = layers["bn2"](layers["conv2"](layers["bn1"](layers["conv1"](branch)).relu()))
    if "conv3" in layers:
        branch = layers["bn3"](layers["conv3"](branch.relu()))
    return (branch + (layers["downsample"](shortcut) if "downsample" in layers else shortcut)).relu()
