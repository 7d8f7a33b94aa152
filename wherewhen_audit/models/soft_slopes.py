"""Gradients that do not follow the noise, for any network of ReLUs (after Dombrowski et al., 2019).

A ReLU's slope jumps at zero, so noise of 1/255 redraws a deep network's gradient. Here the output stays exact, and the
backward pass uses the slope's mean under noise at that layer: in one pass, much what averaging many noisy ones gives.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

_IN_PLACE = (torch.relu_, Tensor.relu_)
_RELUS = (functional.relu, torch.relu, Tensor.relu, *_IN_PLACE)


class SoftSlopes(TorchFunctionMode):
    """A context for the forward pass. `softness` is the width of the step, as a share of a feature map's size."""

    def __init__(self, softness: float) -> None:
        super().__init__()
        self._softness = softness

    def __torch_function__(self, func: Callable, types: Any, args: tuple = (), kwargs: dict | None = None) -> Any:
        kwargs = kwargs or {}
        is_relu = self._softness and not torch.compiler.is_compiling() and func in _RELUS
        if is_relu and args and args[0].requires_grad and args[0].ndim >= 4:
            return _Relu.apply(args[0], self._softness, func in _IN_PLACE or kwargs.get("inplace", False))
        return func(*args, **kwargs)


class _Relu(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, features: Tensor, softness: float, in_place: bool) -> Tensor:
        size = features.abs().mean(tuple(range(1, features.ndim)), keepdim=True)
        ctx.slopes = (features / (softness * size).clamp(min=torch.finfo(features.dtype).tiny)).sigmoid_()
        if in_place:
            ctx.mark_dirty(features)
        output = features.relu_() if in_place else features.relu()
        ctx.save_for_backward(output)  # as a plain ReLU does, which is what a checkpointed layer runs again
        return output

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        slopes, ctx.slopes, (output,), (gradient,) = ctx.slopes, None, ctx.saved_tensors, gradients
        # A plain ReLU discards what reaches a dead unit, such as the infinite slope of a square root at zero.
        # At a live unit it stays not finite, even times zero. This is three times as fast as `where`.
        at_live_units = torch.ops.aten.threshold_backward(gradient, output, 0)
        return gradient.nan_to_num(0, 0, 0).mul_(slopes).add_(at_live_units, alpha=0), None, None
