"""A model that is only ever called: a function, an exported or frozen graph, or a network in the midst of training."""

import hashlib
import re
import threading
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from wherewhen_audit.models.calls import Calls
from wherewhen_audit.models.contract import Classifier
from wherewhen_audit.models.devices import CPU, device_of, visible_gpus
from wherewhen_audit.models.fingerprint import network_sha256
from wherewhen_audit.models.modules import held_modules, in_evaluation_mode


class Function(nn.Module):
    """What it calls is hidden from torch, so it is never converted, moved or tuned."""

    def __init__(self, function: Callable[..., Any], calls: Calls | None) -> None:
        super().__init__()
        self.callee, self.calls = Callee(function), calls or Calls()

    def forward(self, video: Tensor | list[Tensor]) -> Any:
        first = video[0] if isinstance(video, list) else video
        self.calls.spend(len(first))
        return _as_tensors(self.callee(video), first.device)


class Callee:
    """Its `networks` are those that it has run by its first answer. They are kept in evaluation mode while it runs."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self.networks, self.modules = function, list[nn.Module](), dict[int, nn.Module]()
        self._device: torch.device | None = None  # where it takes its clips
        if isinstance(owner := getattr(function, "__self__", function), nn.Module):
            self._note(owner)

    def __call__(self, video: Tensor | list[Tensor]) -> Any:
        """Until it has answered once, a failure on the CPU may mean that it takes its clips on a GPU."""
        with ExitStack() as stack:
            stack.enter_context(in_evaluation_mode(list(self.modules.values())))
            if self._device is not None:
                return self._on(self._device, video)
            thread = threading.get_ident()

            def meet(module: nn.Module, inputs: object) -> None:
                is_ours = not torch.compiler.is_compiling() and threading.get_ident() == thread
                if is_ours and id(module) not in self.modules:
                    stack.enter_context(in_evaluation_mode(self._note(module)))

            stack.enter_context(nn.modules.module.register_module_forward_pre_hook(meet))
            first = (self._gpu() if isinstance(self._function, nn.Module) else None) or CPU
            try:
                return self._on(first, video)
            except RuntimeError as error:
                if first != CPU or not re.search("cuda|device", str(error), re.IGNORECASE) or not visible_gpus():
                    raise
            return self._on(self._gpu() or torch.device("cuda"), video)

    def _on(self, device: torch.device, video: Tensor | list[Tensor]) -> Any:
        output = self._function([one.to(device) for one in video] if isinstance(video, list) else video.to(device))
        self._device = device
        return output

    def _gpu(self) -> torch.device | None:
        return next((device for device in map(device_of, self.networks) if device != CPU), None)

    def _note(self, network: nn.Module) -> list[nn.Module]:
        held = list(held_modules(network).values())
        self.networks.append(network)
        self.modules |= {id(module): module for module in held}
        return held

    @property
    def weights_sha256(self) -> str:
        """Of its networks. All else about it shows only in its answers."""
        hashes = []
        for network in (one for one in self.networks if one.state_dict()):
            with suppress(RuntimeError, TypeError):  # weights that are packed, or lie on a disk
                hashes.append(network_sha256(network))
        return hashlib.sha256(" ".join(hashes).encode()).hexdigest()


def is_sealed(model: Any) -> bool:
    """Whether it is no module, or a graph with its mode, its types and its device built in."""
    if not isinstance(model, nn.Module) or (isinstance(model, Classifier) and model.runs_as_it_is):
        return True
    if isinstance(model, torch.jit.ScriptModule):
        return not model._c.hasattr("training")  # freezing removes it
    return isinstance(model, torch.fx.GraphModule) and "train" in vars(model)


def _as_tensors(output: Any, device: torch.device) -> Any:
    """Names stay as they are."""
    if isinstance(output, Tensor):
        return output.to(device)
    if isinstance(output, Mapping):
        return {key: _as_tensors(value, device) for key, value in output.items()}
    if isinstance(output, tuple):
        return getattr(output, "_make", tuple)(_as_tensors(part, device) for part in output)
    if isinstance(output, list) and output and all(hasattr(part, "shape") for part in output):
        parts = [_as_tensors(part, device) for part in output]
        are_rows = all(isinstance(part, Tensor) and part.ndim < 2 for part in parts)
        return torch.stack(parts) if are_rows else parts  # a session of ONNX Runtime gives a list of its outputs
    if isinstance(output, list) or hasattr(output, "__array__"):
        with suppress(ValueError, TypeError):
            if (array := np.array(output)).dtype.kind in "fiu" and array.size:
                return torch.from_numpy(array).to(device)
        return output.tolist() if hasattr(output, "tolist") else output
    return output
