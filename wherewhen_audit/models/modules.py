"""The modules that a network holds, and how to lend it out."""

import contextlib
from collections.abc import Iterator, Mapping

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
    modes = [(module, module.training) for module in modules]
    try:
        for tensor, values, _ in states:
            tensor.grad, tensor.data = None, values.clone()
        yield
    finally:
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
