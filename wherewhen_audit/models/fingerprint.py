"""A hash of a network that exists only in memory."""

import hashlib
import re

import torch
from torch import Tensor, nn

from wherewhen_audit.models.adapter import Adapter
from wherewhen_audit.models.modules import held_modules


def network_sha256(network: nn.Module) -> str:
    """Covers the kind of each of PyTorch's own layers, and the parameters and buffers of every module that is held.

    What code does with them shows in the card's `probe_logits`.
    """
    modules = held_modules(network)
    layers = [
        f"{path} {type(one).__name__}" for path, one in modules.items() if type(one).__module__.startswith("torch.nn")
    ]
    tensors = {
        f"{path}.{name}": tensor
        for path, module in modules.items()
        for name, tensor in (*module.named_parameters(recurse=False), *module.named_buffers(recurse=False))
    }
    return _sha256(tensors, "\n".join(layers))


def attributes_sha256(network: nn.Module) -> str:
    """Covers the tensors of the registered modules, those that are plain attributes included."""
    tensors = {**dict(network.named_parameters()), **dict(network.named_buffers())}
    for prefix, module in network.named_modules():
        tensors |= {f"{prefix}.{name}": value for name, value in vars(module).items() if isinstance(value, Tensor)}
    for prefix, module in network.named_modules():
        if isinstance(module, Adapter) and module.takes.layout == "TCHW":
            # Stored runs have this hash, so these names stay one level deeper.
            inner = f"{prefix}.network.".lstrip(".")
            tensors = {re.sub(f"^{re.escape(inner)}", f"{inner}network.", name): v for name, v in tensors.items()}
    return _sha256(tensors, "")


def _sha256(tensors: dict[str, Tensor], text: str) -> str:
    digest = hashlib.sha256(text.encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tuple(tensor.shape)} {tensor.dtype}".encode())
        flat = torch.empty(tensor.numel(), dtype=tensor.dtype).copy_(tensor.detach().to_dense().reshape(-1))
        digest.update(flat.view(torch.uint8).numpy().data)
    return digest.hexdigest()
