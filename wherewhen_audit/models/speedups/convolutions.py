"""Convolutions with fixed weights, for networks that are differentiated with respect to their input only."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


class LinearMap(torch.autograd.Function):
    """An affine function of `features` whose adjoint is known, so that nothing is saved for the backward pass."""

    @staticmethod
    def forward(ctx: Any, features: Tensor, apply: Callable[[Tensor], Tensor], adjoint: Callable) -> Tensor:
        ctx.adjoint = adjoint
        return apply(features)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return ctx.adjoint(gradients[0]), None, None


class PackedWeights:
    """A convolution through oneDNN, whose weights are put into its layout once instead of at every call.

    The layout suits the first call's height and width. Others give the right result, but slowly.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None, stride: int, padding: int, groups: int = 1) -> None:
        self._weight, self._bias = weight, bias
        self._form = ([padding] * 2, [stride] * 2, [1, 1], groups)

    def __call__(self, features: Tensor) -> Tensor:
        operators = torch.ops.mkldnn
        if not self._weight.is_mkldnn:
            self._weight = operators._reorder_convolution_weight(self._weight, *self._form, list(features.shape))
        return operators._convolution_pointwise(features, self._weight, self._bias, *self._form, "none", [], "")


class PackedConvolution(nn.Module):
    """For a CPU. The adjoint of a convolution that keeps its size is another convolution."""

    def __init__(self, convolution: Any) -> None:
        super().__init__()
        self.convolution = convolution
        weight, stride, padding = convolution.weight, convolution.stride[0], convolution.padding[0]
        self._apply_it = PackedWeights(weight, convolution.bias, stride, padding)
        self._adjoint = PackedWeights(weight.transpose(0, 1).flip(2, 3), None, 1, padding) if stride == 1 else None

    def forward(self, features: Tensor) -> Tensor:
        if self._adjoint is None:
            return self.convolution(features) if features.requires_grad else self._apply_it(features)
        return LinearMap.apply(features, self._apply_it, self._adjoint)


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
