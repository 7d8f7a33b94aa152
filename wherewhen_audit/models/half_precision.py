"""A network in 16 bits is run in float32 if it can be, and else as it is."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import nn

from wherewhen_audit.models.modules import held_modules
from wherewhen_audit.schemas.model_card import Precision


def converted_to_float32(network: nn.Module) -> Callable[[], None]:
    """What is returned gives the 16-bit tensors their type back, which loses nothing."""
    modules = held_modules(network).values()
    lowered = [
        (module, name, tensor.dtype)
        for module in modules
        for name, tensor in (*module.named_parameters(recurse=False), *module.named_buffers(recurse=False))
        if tensor.dtype in (torch.float16, torch.bfloat16)
    ]
    for module in modules:
        module.float()

    def undo() -> None:
        for module, name, dtype in lowered:
            tensor = getattr(module, name)
            tensor.data = tensor.data.to(dtype)

    return undo


def precision_of(networks: Sequence[nn.Module]) -> Precision:
    types = {one.dtype for network in networks for one in network.parameters()}
    return "bfloat16" if torch.bfloat16 in types else "float16" if torch.float16 in types else "float32"


def ways_around(error: RuntimeError, *, was_converted: bool) -> Iterator[dict[str, Any]]:
    """Fields of `InputForm` to try in turn, if the error names a 16-bit type."""
    if named := re.search(r"bfloat16|float16|\bhalf", str(error), re.IGNORECASE):
        precision = "bfloat16" if named[0].lower() == "bfloat16" else "float16"
        for needs in [""] * was_converted + ["its input cast", "autocast"]:
            yield {"runs_as_it_is": True, "precision": precision, "needs": needs}
