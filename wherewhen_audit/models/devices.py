"""Where a model runs."""

import re

import torch
from torch import nn

from wherewhen_audit.errors import AuditError

_OLDER_WHEELS = "https://download.pytorch.org/whl/cu126"


def visible_gpus() -> int:
    """Those that CUDA_VISIBLE_DEVICES leaves, if this build of PyTorch can use them."""
    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def choose_device(wanted: str) -> torch.device:
    """`wanted` is auto, cpu or cuda."""
    if wanted != "cpu" and (fault := _gpu_fault()):
        raise AuditError(
            f"{fault} Install a build that fits, such as: pip install --force-reinstall torch torchvision --index-url "
            f"{_OLDER_WHEELS}. Or give --device cpu."
        )
    if wanted == "cuda" and not visible_gpus():
        raise AuditError(
            "--device cuda was given, but PyTorch sees no GPU. Check its build and the driver, or give --device cpu."
        )
    return torch.device("cuda" if wanted != "cpu" and visible_gpus() else "cpu")


def _gpu_fault() -> str | None:
    """Why this build cannot use a GPU that is there. The count comes from the driver, without starting CUDA."""
    if torch.version.cuda is None or not torch.cuda.device_count():
        return None
    build = f"PyTorch {torch.__version__}, for CUDA {torch.version.cuda}"
    if not torch.cuda.is_available():
        return f"There is a GPU, but {build}, cannot start it. Its driver is probably too old for that: see nvidia-smi."
    major, minor = torch.cuda.get_device_capability()
    oldest = min((int(re.sub(r"\D", "", arch)) for arch in torch.cuda.get_arch_list()), default=0)
    if 10 * major + minor < oldest:
        return f"The {torch.cuda.get_device_name()} is sm_{major}{minor}, and {build}, needs sm_{oldest} or later."
    return None


def device_of(model: nn.Module) -> torch.device:
    return next((parameter.device for parameter in model.parameters()), torch.device("cpu"))
