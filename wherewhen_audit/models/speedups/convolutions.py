"""Convolutions with fixed weights, for networks that are differentiated with respect to their input only."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from wherewhen_audit.models.speedups.tuning import Arithmetic

# Interpolation points, ordered to keep rounding errors small. With the point at infinity they serve tiles up to 7.
_POINTS = (0, 1, -1, 2, -0.5, 0.5, -2, 4 / 3)
# Below this width the transforms cost more than the multiplications that they save.
_WINOGRAD_MIN_CHANNELS = 128


class LinearMap(torch.autograd.Function):
    """An affine function of `features` whose adjoint is known, so that nothing is saved for the backward pass."""

    @staticmethod
    def forward(ctx: Any, features: Tensor, apply: Callable[[Tensor], Tensor], adjoint: Callable) -> Tensor:
        ctx.adjoint = adjoint
        return apply(features)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return ctx.adjoint(gradients[0]), None, None


def folded(convolution: Any, norm: Any, arithmetic: Arithmetic) -> nn.Module:
    """A convolution and its batch norm as one layer."""
    fused = nn.utils.fuse_conv_bn_eval(convolution, norm).requires_grad_(False).to(memory_format=torch.channels_last)
    suits_winograd = fused.kernel_size == (3, 3) and fused.stride == (1, 1)
    if arithmetic == "Winograd" and suits_winograd and fused.in_channels >= _WINOGRAD_MIN_CHANNELS:
        return WinogradConvolution(fused)
    return fused if arithmetic == "Winograd" else fused.to(getattr(torch, arithmetic))


class StemConvolution(nn.Module):
    """ResNet's 7x7 convolution of stride 2. Libraries are slow to give a gradient of only 3 channels."""

    adjoint_weight: Tensor

    def __init__(self, convolution: Any) -> None:
        super().__init__()
        self.convolution = convolution
        # Each of the 2x2 pixel phases gets a 4x4 filter of its own, which makes 12 output channels.
        phases = functional.pixel_unshuffle(functional.pad(convolution.weight, (1, 0, 1, 0)), 2)
        weight = functional.pad(phases.flip(2, 3).transpose(0, 1), (0, 0, 0, 0, 0, 0, 0, 4))
        self.register_buffer("adjoint_weight", weight.contiguous(memory_format=torch.channels_last))

    def forward(self, frames: Tensor) -> Tensor:
        height, width = frames.shape[2:]

        def adjoint(gradient: Tensor) -> Tensor:
            phases = functional.conv2d(gradient, self.adjoint_weight, padding=2)[:, :12, 1:, 1:]
            return functional.pixel_shuffle(phases, 2)[..., :height, :width]

        return LinearMap.apply(frames, self.convolution, adjoint)


class WinogradConvolution(nn.Module):
    """A padded 3x3 convolution by minimal filtering (Lavin and Gray, 2016): up to 5 times fewer multiplications.

    For float32 on a CPU, where the library convolves directly. Filters are transformed at the first call.
    """

    def __init__(self, convolution: Any) -> None:
        super().__init__()
        self.convolution = convolution
        self._filters: dict[tuple[int, bool], Tensor] = {}

    def forward(self, features: Tensor) -> Tensor:
        if features.device.type != "cpu":
            return self.convolution(features)
        return LinearMap.apply(
            features, lambda x: self._convolve(x, adjoint=False), lambda x: self._convolve(x, adjoint=True)
        )

    def _convolve(self, features: Tensor, *, adjoint: bool) -> Tensor:
        frames, channels, height, width = features.shape
        tile = min(7, max(height, width, 2))
        points = tile + 2
        (spread_rows, gather_rows), (spread_columns, gather_columns) = _tiling(height, tile), _tiling(width, tile)
        tile_rows, tile_columns = len(spread_rows) // points, len(spread_columns) // points

        spread = spread_rows @ features.permute(2, 3, 0, 1).reshape(height, -1)
        spread = spread_columns @ spread.view(-1, width, frames * channels)
        spread = spread.view(points, tile_rows, points, -1, channels).transpose(1, 2).reshape(points**2, -1, channels)
        product = torch.bmm(spread, self._filter(tile, adjoint))
        product = product.view(points, points, tile_rows, -1).transpose(1, 2).reshape(points * tile_rows, -1)
        output = gather_columns @ (gather_rows @ product).view(height, points * tile_columns, -1)

        output = output.view(height, width, frames, -1).permute(2, 3, 0, 1)
        result = torch.empty(output.shape, memory_format=torch.channels_last)
        return result.copy_(output) if adjoint else torch.add(output, self.convolution.bias[:, None, None], out=result)

    def _filter(self, tile: int, adjoint: bool) -> Tensor:
        if (tile, adjoint) not in self._filters:
            weight = self.convolution.weight
            weight = weight.flip(2, 3) if adjoint else weight.transpose(0, 1)
            evaluate = _vandermonde(tile + 2, 3)
            transform = torch.kron(evaluate, evaluate).float()
            self._filters[tile, adjoint] = (transform @ weight.reshape(-1, 9).T).view(-1, *weight.shape[:2])
        return self._filters[tile, adjoint]


def _vandermonde(points: int, terms: int) -> Tensor:
    finite = torch.tensor(_POINTS[: points - 1], dtype=torch.float64)[:, None] ** torch.arange(terms)
    return torch.cat([finite, torch.eye(terms, dtype=torch.float64)[-1:]])


@functools.cache
def _tiling(length: int, tile: int) -> tuple[Tensor, Tensor]:
    """Matrices that take one axis to (point, tile) order and back, zero padding included."""
    points, tiles = tile + 2, -(-length // tile)
    interpolate, evaluate = torch.linalg.inv(_vandermonde(points, points)).T, _vandermonde(points, tile).T
    spread, gather = torch.zeros(points, tiles, tiles * tile + 2), torch.zeros(tiles * tile, points, tiles)
    for index in range(tiles):
        spread[:, index, index * tile : index * tile + points] = interpolate
        gather[index * tile : (index + 1) * tile, :, index] = evaluate
    return spread.flatten(0, 1)[:, 1 : length + 1].contiguous(), gather.flatten(1)[:length]
