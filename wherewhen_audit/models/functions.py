"""A model that is only ever called: a function, an exported or frozen graph, or a network in the midst of training."""

import dis
import functools
import hashlib
import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from types import CodeType, ModuleType
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from wherewhen_audit.models.calls import Calls
from wherewhen_audit.models.devices import CPU, device_of, visible_gpus
from wherewhen_audit.models.fingerprint import network_sha256
from wherewhen_audit.models.modules import held_modules, in_evaluation_mode

_DEEPEST, _LONGEST_CONTAINER = 4, 32  # of the search for a function's networks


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
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self.networks = function, list({id(one): one for one in _networks(function)}.values())
        self._modules = [module for network in self.networks for module in held_modules(network).values()]
        gpus = [device for device in map(device_of, self.networks) if device != CPU][:1]
        is_on_a_gpu = gpus and isinstance(function, nn.Module)
        self._devices = gpus if is_on_a_gpu else [CPU, *(gpus or [torch.device("cuda")] * bool(visible_gpus()))]

    def __call__(self, video: Tensor | list[Tensor]) -> Any:
        """Until it has answered once, a failure on the CPU may mean that it takes its clips on a GPU."""
        with in_evaluation_mode(self._modules):
            for device in self._devices:
                try:
                    output = self._function(
                        [one.to(device) for one in video] if isinstance(video, list) else video.to(device)
                    )
                except RuntimeError as error:
                    if device == self._devices[-1] or "cuda" not in str(error).lower():
                        raise
                else:
                    break
        self._devices = [device]
        return output

    @property
    def weights_sha256(self) -> str:
        """Of the networks that it refers to. All else about it shows only in its answers."""
        hashes = []
        for network in self.networks:
            with suppress(RuntimeError, TypeError):  # weights that are packed, or lie on a disk
                hashes.append(network_sha256(network))
        return hashlib.sha256(" ".join(hashes).encode()).hexdigest()


def is_sealed(model: Any) -> bool:
    """Whether it is no module, or a graph with its mode, its types and its device built in."""
    if not isinstance(model, nn.Module):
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


def _networks(value: Any, depth: int = 0) -> Iterator[nn.Module]:
    if isinstance(value, nn.Module):
        yield value
    elif depth < _DEEPEST and not isinstance(value, type | ModuleType):
        for part in _referred_to(value, is_called=depth == 0):
            yield from _networks(part, depth + 1)


def _referred_to(value: Any, *, is_called: bool) -> list[Any]:
    if isinstance(value, functools.partial):
        return [value.func, *value.args, *value.keywords.values()]
    if inspect.ismethod(value):
        return [value.__self__, value.__func__, *getattr(value.__self__, "__dict__", {}).values()][:_LONGEST_CONTAINER]
    if inspect.isfunction(value):
        if "site-packages" in value.__code__.co_filename:  # a decorator, such as no_grad
            return [getattr(value, "__wrapped__", None)]
        cells = []
        for cell in value.__closure__ or ():
            with suppress(ValueError):  # not yet assigned
                cells.append(cell.cell_contents)
        defaults = [*(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values()]
        return [*cells, *defaults, *map(value.__globals__.get, _global_names(value.__code__))]
    if type(value) in (list, tuple, dict):
        return [] if len(value) > _LONGEST_CONTAINER else list(value.values() if isinstance(value, dict) else value)
    return list(getattr(value, "__dict__", {}).values()) if is_called or callable(value) else []


def _global_names(code: CodeType) -> list[str]:
    own = [step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"]
    return own + [name for inner in code.co_consts if isinstance(inner, CodeType) for name in _global_names(inner)]
