"""The arithmetic that a model runs in, whatever its process has chosen, and when less than float32 will do."""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from wherewhen_audit.schemas.model_card import Precision

# The largest error in a logit, as a share of the logits' range.
FLOAT32_TOLERANCE = 1e-4  # of a speed-up
AUTO_TOLERANCE = 0.01  # of the stored scores, under --precision auto
SEARCH_TOLERANCE = 0.05  # of what only steers the search for masks

# Each of these may otherwise round float32 to 10 bits or fewer.
_backends: Any = torch.backends
_FLOAT32_SWITCHES = (
    *(_backends.cuda.matmul, _backends.cudnn.conv, _backends.cudnn.rnn),
    *(_backends.mkldnn.matmul, _backends.mkldnn.conv, _backends.mkldnn.rnn),
)


def faster_precisions(device: torch.device) -> list[Precision]:
    """Those that this device has hardware for, the more exact first."""
    if device.type == "cuda":
        return ["float16", "bfloat16"] if torch.cuda.is_bf16_supported(including_emulation=False) else ["float16"]
    has_it = device.type == "cpu" and (torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported())
    return ["bfloat16"] if has_it else []


def logit_error(found: dict[str, Tensor], expected: dict[str, Tensor]) -> float:
    """NaN, which passes no tolerance, if any logit is not finite."""
    theirs, ours = (torch.cat(list(heads.values()), 1) for heads in (expected, found))
    return float((ours - theirs).abs().max() / (theirs.max() - theirs.min()).clamp(min=1e-6))


@contextlib.contextmanager
def arithmetic(device: torch.device, precision: Precision) -> Iterator[None]:
    """Full float32, or the lower precision where autocast allows it."""
    with contextlib.ExitStack() as stack:
        _hold_float32(stack)
        if device.type in ("cpu", "cuda"):
            lower = torch.float16 if precision == "float16" else torch.bfloat16
            stack.enter_context(torch.autocast(device.type, lower, enabled=precision != "float32"))
        yield


@contextlib.contextmanager
def without_tf32(device: torch.device) -> Iterator[None]:
    """For our own products on a GPU, which training code often leaves rounding to 10 bits."""
    with contextlib.ExitStack() as stack:
        if device.type == "cuda":
            _hold_float32(stack)
        yield


def _hold_float32(stack: contextlib.ExitStack) -> None:
    """Torch has an older and a newer set of switches, and refuses to read the older unless the two agree."""
    for switch in _FLOAT32_SWITCHES:
        stack.callback(_put_back, switch, switch.fp32_precision)
    with contextlib.suppress(RuntimeError):  # the user has mixed them
        if _backends.cudnn.allow_tf32:
            stack.enter_context(setting(_backends.cudnn, "allow_tf32", False))
    with contextlib.suppress(RuntimeError):
        if (before := torch.get_float32_matmul_precision()) != "highest":
            torch.set_float32_matmul_precision("highest")
            stack.callback(torch.set_float32_matmul_precision, before)
    for switch in _FLOAT32_SWITCHES:
        if switch.fp32_precision not in ("none", "ieee"):
            switch.fp32_precision = "ieee"


def _put_back(switch: Any, precision: str) -> None:
    if switch.fp32_precision != precision:
        switch.fp32_precision = precision


@contextlib.contextmanager
def setting(owner: object, name: str, value: object) -> Iterator[None]:
    before = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, before)
