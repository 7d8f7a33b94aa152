"""TSM for inference and input gradients: batch norm folded, channels last, and one copy per temporal shift."""

from collections.abc import Hashable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from wherewhen_audit.models.contract import Logits
from wherewhen_audit.models.precision import faster_precisions
from wherewhen_audit.models.speedups.convolutions import LinearMap, PackedConvolution, StemConvolution
from wherewhen_audit.models.speedups.frame_memory import memory_in_use
from wherewhen_audit.models.speedups.tuning import Arithmetic
from wherewhen_audit.models.speedups.winograd import WinogradConvolution

_WINOGRAD_BEATS_BFLOAT16_CHANNELS = 256
_REMEMBERED_BLOCKS = 5  # by then nearly every frame has seen the whole clip


class TunedTsm(nn.Module):
    def __init__(self, tsm: Any, arithmetic: Arithmetic) -> None:
        super().__init__()
        self.stem = StemConvolution(_folded(tsm.backbone.conv1, tsm.backbone.bn1).to(_dtype(arithmetic)))
        self.pool = tsm.backbone.maxpool
        self.blocks: Any = nn.ModuleList(
            _Block(block, tsm.shift_divisor if shifts else None, tsm.shift_place == "block", arithmetic)
            for shifts, block in tsm.blocks()
        )
        self.fc, self.class_counts = tsm.fc, tsm.class_counts
        self.mean, self.std = tsm.mean, tsm.std

    def run_framewise_layers(self, frames: Tensor) -> Tensor:
        """The layers before the first temporal one, on (N, 3, H, W). A copied frame needs them only once."""
        frames = ((frames - self.mean) / self.std).to(self.stem.adjoint_weight.dtype, memory_format=torch.channels_last)
        # Pooling commutes with ReLU, which then has a quarter of the values to do.
        return self.pool(self.stem(frames)).relu_().permute(0, 2, 3, 1)

    def run_temporal_layers(self, encoded: Tensor) -> Logits:
        """Logits from (B, T, ...) encoded frames."""
        num_frames = encoded.shape[1]
        features = encoded.flatten(0, 1).permute(0, 3, 1, 2)
        memory = None if encoded.requires_grad else memory_in_use.get()
        keys = memory.frame_keys if memory else []
        for depth, block in enumerate(self.blocks):
            if memory is None or not keys or depth >= _REMEMBERED_BLOCKS:
                features = block(features, block.shifted(features, num_frames))
                continue
            keys = _with_neighbours(keys, num_frames) if block.shift_divisor else [(key,) for key in keys]
            some = partial(block.of_some, features, block.shifted(features, num_frames))
            features = memory.recall(keys, some).permute(0, 3, 1, 2)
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

    def shifted(self, features: Tensor, num_frames: int) -> Tensor:
        if not self.shift_divisor:
            return features
        shift = partial(_shift, num_frames=num_frames, fold=features.shape[1] // self.shift_divisor)
        return LinearMap.apply(features, partial(shift, adjoint=False), partial(shift, adjoint=True))

    def forward(self, features: Tensor, shifted: Tensor) -> Tensor:
        shortcut = self.shortcut(shifted if self.shifts_shortcut else features)
        *inner, last = self.convolutions
        for convolution in inner:
            shifted = convolution(shifted).relu_()
        return last(shifted).add_(shortcut).relu_()

    def of_some(self, features: Tensor, shifted: Tensor, frames: list[int] | slice) -> Tensor:
        """The output for these frames, with the channels last."""
        if isinstance(frames, list):
            index = torch.tensor(frames, device=features.device)
            features, shifted = (
                one.permute(0, 2, 3, 1).index_select(0, index).permute(0, 3, 1, 2) for one in (features, shifted)
            )
        return self(features, shifted).permute(0, 2, 3, 1)


def _folded(convolution: Any, norm: Any) -> Any:
    return nn.utils.fuse_conv_bn_eval(convolution, norm).requires_grad_(False).to(memory_format=torch.channels_last)


def _dtype(arithmetic: Arithmetic) -> torch.dtype:
    return torch.float32 if arithmetic == "Winograd" else getattr(torch, arithmetic)


def _fastest(convolution: Any, norm: Any, arithmetic: Arithmetic) -> nn.Module:
    fused = _folded(convolution, norm)
    device = fused.weight.device
    has_kernels = torch.backends.mkldnn.is_available() and arithmetic in ("Winograd", *faster_precisions(device))
    if device.type != "cpu" or not has_kernels:
        return fused.to(_dtype(arithmetic))
    # Winograd's float32 outruns bfloat16 too in the widest layers, unless the CPU has matrix units.
    is_wide = fused.in_channels >= _WINOGRAD_BEATS_BFLOAT16_CHANNELS and not torch.cpu._is_amx_tile_supported()
    suits_winograd = fused.kernel_size == (3, 3) and fused.stride == (1, 1)
    if suits_winograd and (arithmetic == "Winograd" or is_wide):
        return WinogradConvolution(fused)
    return PackedConvolution(fused.to(_dtype(arithmetic)))


def _with_neighbours(keys: list[Hashable], num_frames: int) -> list[Hashable]:
    """After a shift, two frames are equal only if the frames beside them were too."""
    clips = [[None, *keys[start : start + num_frames], None] for start in range(0, len(keys), num_frames)]
    return [tuple(clip[frame : frame + 3]) for clip in clips for frame in range(num_frames)]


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
