"""A hash of a network that exists only in memory."""

import hashlib
import re

import torch
from torch import Tensor, nn

from wherewhen_audit.models.adapter import Adapter


def network_sha256(network: nn.Module) -> str:
    """Covers every tensor that the modules hold, registered or not."""
    digest = hashlib.sha256()
    tensors = {**dict(network.named_parameters()), **dict(network.named_buffers())}
    for prefix, module in network.named_modules():
        tensors |= {f"{prefix}.{name}": value for name, value in vars(module).items() if isinstance(value, Tensor)}
    for prefix, module in network.named_modules():
        if isinstance(module, Adapter) and module.takes.frames_first:
            # Stored runs hashed these networks one level deeper.
            inner = f"{prefix}.network.".lstrip(".")
            tensors = {re.sub(f"^{re.escape(inner)}", f"{inner}network.", name): v for name, v in tensors.items()}
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tuple(tensor.shape)} {tensor.dtype}".encode())
        flat = torch.empty(tensor.numel(), dtype=tensor.dtype).copy_(tensor.detach().to_dense().reshape(-1))
        digest.update(flat.view(torch.uint8).numpy().data)
    return digest.hexdigest()
