"""Torch's default device, which a user may have set to a GPU. Their code may rely on that. Ours relies on the CPU."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

import torch

_users: ContextVar[torch.device | None] = ContextVar("users_default_device", default=None)


@contextmanager
def cpu_by_default() -> Iterator[None]:
    if (device := torch.empty(0).device).type == "cpu":
        yield
        return
    token = _users.set(device)
    try:
        with torch.device("cpu"):
            yield
    finally:
        _users.reset(token)


def users_default(device: torch.device | None = None) -> AbstractContextManager[object]:
    """For their code. If they have set one, a model's tensors are made on the `device` that it runs on."""
    return nullcontext() if (chosen := _users.get()) is None else device or chosen
