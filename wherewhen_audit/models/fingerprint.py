"""A hash of a network that exists only in memory."""

import hashlib

import torch
from torch import Tensor, nn


def network_sha256(network: nn.Module) -> str:
    """Covers every tensor that the modules hold, registered or not."""
    digest = hashlib.sha256()
    tensors = {**dict(network.named_parameters()), **dict(network.named_buffers())}
    for prefix, module in network.named_modules():
        tensors |= {f"{prefix}.{name}": value for name, value in vars(module).items() if isinstance(value, Tensor)}
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tuple(tensor.shape)} {tensor.dtype}".encode())
        flat = torch.empty(tensor.numel(), dtype=tensor.dtype).copy_(tensor.detach().to_dense().reshape(-1))
        digest.update(flat.view(torch.uint8).numpy().data)
    return digest.hexdigest()
