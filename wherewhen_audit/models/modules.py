"""The modules that a network holds, and how to lend it out."""

import contextlib
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import torch
from torch import Tensor, nn


def held_modules(network: nn.Module) -> dict[str, nn.Module]:
    """By path: its submodules, and those in plain lists and dicts, which PyTorch does not see."""
    found: dict[int, tuple[str, nn.Module]] = {}

    def visit(path: str, value: object) -> None:
        if isinstance(value, nn.Module) and id(value) not in found:
            found[id(value)] = path, value
            plain = {name: held for name, held in vars(value).items() if name != "_modules"}
            visit(path, dict(value.named_children()) | plain)
        elif isinstance(value, Mapping | list | tuple) and id(value) not in open_containers:
            open_containers.add(id(value))
            for key, held in value.items() if isinstance(value, Mapping) else enumerate(value):
                visit(f"{path}.{key}", held)
            open_containers.remove(id(value))

    open_containers: set[int] = set()
    visit("", network)
    return dict(found.values())


def held_tensors(network: nn.Module) -> list[Tensor]:
    """Its buffers, and the tensors that were never registered, such as a mean to subtract."""
    found: list[Tensor] = []

    def note(tensor: Tensor) -> Tensor:
        found.append(tensor)
        return tensor

    for module in held_modules(network).values():
        found += module.buffers(recurse=False)
        _changed_attributes(module, note)
    return found


def move(network: nn.Module, device: torch.device) -> None:
    """Unlike `to`, this also moves what was never registered."""
    for module in held_modules(network).values():
        module.to(device)
        vars(module).update(_changed_attributes(module, lambda tensor: tensor.to(device)))


def _changed_attributes(module: nn.Module, change: Callable[[Tensor], Tensor]) -> dict[str, object]:
    """Those whose tensors it changes. Their lists and dicts are new ones, so that `borrowed` can put the old back."""

    def changed(value: Any, within: tuple[int, ...] = ()) -> Any:
        if type(value) not in (list, tuple, dict) or id(value) in within:
            return change(value) if isinstance(value, Tensor) else value
        parts = list(value.values() if isinstance(value, dict) else value)
        new = [changed(part, (*within, id(value))) for part in parts]
        if all(map(operator.is_, new, parts)):
            return value
        return dict(zip(value, new, strict=True)) if isinstance(value, dict) else type(value)(new)

    plain = {name: value for name, value in vars(module).items() if name not in ("_parameters", "_buffers")}
    return {name: new for name, value in plain.items() if (new := changed(value)) is not value}


@contextlib.contextmanager
def in_evaluation_mode(modules: Iterable[nn.Module]) -> Iterator[None]:
    training = [module for module in modules if getattr(module, "training", False)]  # a frozen graph has no mode
    try:
        for module in training:
            module.training = False
        yield
    finally:
        for module in training:
            module.training = True


@contextlib.contextmanager
def borrowed(network: nn.Module) -> Iterator[None]:
    """Within, the network may be moved, converted and run. It ends with the very tensors and modes that it had.

    A deep copy would not do: its hooks would still write to the original.
    """
    modules = held_modules(network).values()
    attributes = [(module, dict(vars(module)), dict(module.named_buffers(recurse=False))) for module in modules]
    tensors: list[Tensor] = [
        *{id(held): held for module in modules for held in (*module.parameters(False), *module.buffers(False))}.values()
    ]
    states = [
        (held, held.data, held.grad if held.is_leaf else None)
        for held in tensors
        if not (nn.parameter.is_lazy(held) or held.is_inference())
    ]
    modes = [(module, getattr(module, "training", False)) for module in modules]
    spares = []
    try:
        for tensor, values, _ in states:
            if values.device.type == "cpu" or values.is_meta or not values.is_contiguous():
                tensor.grad, tensor.data = None, values.clone()
            else:  # a GPU's memory is scarce, so there the spare copy is kept on the CPU
                tensor.grad = None
                spares.append((values, values.cpu()))
        yield
    finally:
        for values, spare in spares:
            values.copy_(spare)
        for tensor, values, gradient in states:
            tensor.grad, tensor.data = None, values
            tensor.grad = gradient
        for module, own, buffers in attributes:
            vars(module).clear()
            vars(module).update(own)
            for name, buffer in buffers.items():
                setattr(module, name, buffer)
        for module, training in modes:
            module.training = training
