"""For networks that are differentiated with respect to their input only."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor


class LinearMap(torch.autograd.Function):
    """An affine function of `features` whose adjoint is known, so that nothing is saved for the backward pass."""

    @staticmethod
    def forward(ctx: Any, features: Tensor, apply: Callable[[Tensor], Tensor], adjoint: Callable) -> Tensor:
        ctx.adjoint = adjoint
        return apply(features)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return ctx.adjoint(gradients[0]), None, None
