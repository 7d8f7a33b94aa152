"""Where a model runs."""

import torch
from torch import nn

from wherewhen_audit.errors import AuditError


def visible_gpus() -> int:
    """Those that CUDA_VISIBLE_DEVICES leaves, if this build of PyTorch can use them."""
    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def choose_device(wanted: str) -> torch.device:
    """`wanted` is auto, cpu or cuda."""
    if wanted == "cuda" and not visible_gpus():
        raise AuditError(
            "--device cuda was given, but PyTorch sees no GPU. Check its build and the driver, or give --device cpu."
        )
    return torch.device("cuda" if wanted != "cpu" and visible_gpus() else "cpu")


def device_of(model: nn.Module) -> torch.device:
    return next((parameter.device for parameter in model.parameters()), torch.device("cpu"))
