"""TSM for inference and input gradients: batch norm folded, channels last, and one copy per temporal shift."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from wherewhen_audit.models.contract import Logits
from wherewhen_audit.models.speedups.linear_map import LinearMap
from wherewhen_audit.models.speedups.tuning import Arithmetic
from wherewhen_audit.models.speedups.winograd import WinogradConvolution


class TunedTsm(nn.Module):
    def __init__(self, tsm: Any, arithmetic: Arithmetic) -> None:
        super().__init__()
        self.stem = _folded(tsm.backbone.conv1, tsm.backbone.bn1).to(_dtype(arithmetic))
        self.pool = tsm.backbone.maxpool
        self.blocks: Any = nn.ModuleList(
            _Block(block, tsm.shift_divisor if shifts else None, tsm.shift_place == "block", arithmetic)
            for shifts, block in tsm.blocks()
        )
        self.fc, self.class_counts = tsm.fc, tsm.class_counts
        self.mean, self.std = tsm.mean, tsm.std

    def run_framewise_layers(self, frames: Tensor) -> Tensor:
        """The layers before the first temporal one, on (N, 3, H, W). A copied frame needs them only once."""
        frames = ((frames - self.mean) / self.std).to(self.stem.weight.dtype, memory_format=torch.channels_last)
        # Pooling commutes with ReLU, which then has a quarter of the values to do.
        return self.pool(self.stem(frames)).relu_().permute(0, 2, 3, 1)

    def run_temporal_layers(self, encoded: Tensor) -> Logits:
        """Logits from (B, T, ...) encoded frames."""
        num_frames = encoded.shape[1]
        features = encoded.flatten(0, 1).permute(0, 3, 1, 2)
        for block in self.blocks:
            features = block(features, num_frames)
        pooled = features.permute(0, 2, 3, 1).reshape(len(encoded), -1, features.shape[1]).mean(1, dtype=torch.float32)
        logits = self.fc(pooled)
        return dict(zip(self.class_counts, logits.split(list(self.class_counts.values()), dim=1), strict=True))

    def forward(self, video: Tensor) -> Logits:
        encoded = self.run_framewise_layers(video.transpose(1, 2).flatten(0, 1))
        return self.run_temporal_layers(encoded.unflatten(0, (len(video), -1)))


class _Block(nn.Module):
    def __init__(self, block: Any, shift_divisor: int | None, shifts_shortcut: bool, arithmetic: Arithmetic) -> None:
        super().__init__()
        self.convolutions = nn.ModuleList(
            _fastest(getattr(block, f"conv{index}"), getattr(block, f"bn{index}"), arithmetic)
            for index in (1, 2, 3)
            if hasattr(block, f"conv{index}")
        )
        downsample = block.downsample
        self.shortcut = _fastest(downsample[0], downsample[1], arithmetic) if downsample else nn.Identity()
        self.shift_divisor, self.shifts_shortcut = shift_divisor, shifts_shortcut

    def forward(self, features: Tensor, num_frames: int) -> Tensor:
        shifted = features
        if self.shift_divisor:
            shift = partial(_shift, num_frames=num_frames, fold=features.shape[1] // self.shift_divisor)
            shifted = LinearMap.apply(features, partial(shift, adjoint=False), partial(shift, adjoint=True))
        shortcut = self.shortcut(shifted if self.shifts_shortcut else features)
        *inner, last = self.convolutions
        for convolution in inner:
            shifted = convolution(shifted).relu_()
        return last(shifted).add_(shortcut).relu_()


def _folded(convolution: Any, norm: Any) -> Any:
    return nn.utils.fuse_conv_bn_eval(convolution, norm).requires_grad_(False).to(memory_format=torch.channels_last)


def _dtype(arithmetic: Arithmetic) -> torch.dtype:
    return torch.float32 if arithmetic == "Winograd" else getattr(torch, arithmetic)


def _fastest(convolution: Any, norm: Any, arithmetic: Arithmetic) -> nn.Module:
    fused = _folded(convolution, norm)
    if arithmetic == "Winograd" and fused.kernel_size == (3, 3) and fused.stride == (1, 1):
        return WinogradConvolution(fused)
    return fused.to(_dtype(arithmetic))


def _shift(features: Tensor, *, num_frames: int, fold: int, adjoint: bool) -> Tensor:
    shifted = torch.empty_like(features, memory_format=torch.channels_last)
    source, target = features.unflatten(0, (-1, num_frames)), shifted.unflatten(0, (-1, num_frames))
    ahead, behind = slice(0, fold), slice(fold, 2 * fold)
    if adjoint:
        ahead, behind = behind, ahead
    target[:, :-1, ahead], target[:, -1, ahead] = source[:, 1:, ahead], 0
    target[:, 1:, behind], target[:, 0, behind] = source[:, :-1, behind], 0
    target[:, :, 2 * fold :] = source[:, :, 2 * fold :]
    return shifted
