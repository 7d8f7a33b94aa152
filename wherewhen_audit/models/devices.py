"""Where a model runs."""

import re

import torch
from torch import nn

from wherewhen_audit.errors import AuditError, variables_set
from wherewhen_audit.models.modules import held_tensors

CPU = torch.device("cpu")
_INSTALL = "pip install --force-reinstall torch torchvision --index-url https://download.pytorch.org/whl/"


def visible_gpus() -> int:
    """Those that CUDA_VISIBLE_DEVICES leaves, if this build of PyTorch can use them."""
    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def choose_device(wanted: str, model_device: torch.device = CPU) -> torch.device:
    """`wanted` is auto, cpu, cuda or cuda:N. Unless it names a GPU, a model that is on one stays there."""
    if wanted == "cpu":
        return CPU
    device = torch.device(wanted if ":" in wanted else model_device if model_device.type == "cuda" else "cuda")
    if fault := _gpu_fault(device):
        raise AuditError(f"{fault} Or give --device cpu.{variables_set('CUDA_*')}")
    if (device.index or 0) < visible_gpus():
        return device
    if wanted == "auto":
        return CPU
    seen = f"only {visible_gpus()}, counted from 0" if visible_gpus() else "no GPU. Check its build and the driver"
    raise AuditError(
        f"--device {wanted} was given, but PyTorch sees {seen}. Or give --device cpu.{variables_set('CUDA_*')}"
    )


def _gpu_fault(device: torch.device) -> str | None:
    """Why this build cannot use a GPU that is there. The count comes from the driver, without starting CUDA."""
    if torch.version.cuda is None or (device.index or 0) >= torch.cuda.device_count():
        return None
    build = f"PyTorch {torch.__version__}, for CUDA {torch.version.cuda},"
    if not torch.cuda.is_available():
        return (
            f"There is a GPU, but {build} cannot start it. Its driver is probably too old for that: see nvidia-smi. "
            f"Update the driver, or install a build for the CUDA that it shows, such as: {_INSTALL}cu126."
        )
    major, minor = torch.cuda.get_device_capability(device)
    own, archs = 10 * major + minor, {arch: int(re.sub(r"\D", "", arch)) for arch in torch.cuda.get_arch_list()}
    # A kernel runs on later GPUs of its own generation. `compute_` code is compiled on the spot for any later one.
    if not archs or any(sm <= own and (sm // 10 == major or arch.startswith("compute")) for arch, sm in archs.items()):
        return None
    oldest, newest = min(archs.values()), max(archs.values())
    limit, wheels = (f"needs sm_{oldest} or later", "cu126") if own < oldest else (f"stops at sm_{newest}", "cu130")
    return (
        f"The {torch.cuda.get_device_name(device)} is sm_{own}, and {build} {limit}. Install a build that fits, such "
        f"as: {_INSTALL}{wheels}."
    )


def device_of(model: nn.Module) -> torch.device:
    """That of its parameters, or else of any tensor that it holds, or else where it was last run."""
    devices = [one.device for one in model.parameters()] or [one.device for one in held_tensors(model)]
    return next((device for device in devices if device != CPU), getattr(model, "runs_on", CPU))
