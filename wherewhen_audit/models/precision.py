"""The arithmetic that a model runs in, whatever the process around it has chosen."""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch

# Each of these may otherwise round float32 to 10 bits or fewer. Torch refuses to mix them with `allow_tf32`.
_backends: Any = torch.backends
_FLOAT32_SWITCHES = (
    *(_backends.cuda.matmul, _backends.cudnn.conv, _backends.cudnn.rnn),
    *(_backends.mkldnn.matmul, _backends.mkldnn.conv, _backends.mkldnn.rnn),
)


@contextlib.contextmanager
def arithmetic(device: torch.device, *, reduced: bool) -> Iterator[None]:
    """Full float32, or bfloat16 where autocast allows it."""
    with contextlib.ExitStack() as stack:
        for switch in _FLOAT32_SWITCHES:
            if switch.fp32_precision not in ("none", "ieee"):
                stack.enter_context(setting(switch, "fp32_precision", "ieee"))
        if device.type in ("cpu", "cuda"):
            stack.enter_context(torch.autocast(device.type, torch.bfloat16, enabled=reduced))
        yield


@contextlib.contextmanager
def setting(owner: object, name: str, value: object) -> Iterator[None]:
    before = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, before)
