"""Computes a layer once for a frame and all its copies: stills, frozen frames, and the same clip in another order."""

import contextlib
import functools
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor, nn

_KEPT_BYTES = 2**28


class FrameMemory:
    def __init__(self) -> None:
        self._rows: dict[Hashable, Tensor] = {}
        self._bytes = 0

    @contextlib.contextmanager
    def in_use(self) -> Iterator[None]:
        token = memory_in_use.set(self)
        try:
            yield
        finally:
            memory_in_use.reset(token)

    def recall(self, keys: Sequence[Hashable], compute: Callable[[list[int] | slice], Tensor]) -> Tensor:
        """A row for each key. `compute` gives those at some places, and is asked only for keys that are new."""
        places = {key: place for place, key in enumerate(keys) if key not in self._rows}
        are_all_new = len(places) == len(keys)
        computed = compute(slice(None) if are_all_new else list(places.values())) if places else torch.empty(0)
        new = dict(zip(places, computed, strict=True))
        rows = computed if are_all_new else torch.stack([new[key] if key in new else self._rows[key] for key in keys])
        if self._bytes + computed.nbytes <= _KEPT_BYTES and not computed.requires_grad:
            self._rows |= new
            self._bytes += computed.nbytes
        return rows


memory_in_use: ContextVar[FrameMemory | None] = ContextVar("memory_in_use", default=None)


def _fingerprints(frames: Tensor) -> list[float]:
    """Equal for equal frames. Two that differ in one value's last bit differ here."""
    values = frames.detach().flatten(1)
    return (values.double() * _weights(values.shape[1], values.device)).sum(1).tolist()


@functools.lru_cache(maxsize=8)
@torch.inference_mode(False)
def _weights(count: int, device: torch.device) -> Tensor:
    return torch.randn(count, dtype=torch.float64, generator=torch.Generator().manual_seed(0)).to(device)


class Remembered(nn.Module):
    """Stands in for a user's image backbone."""

    def __init__(self, backbone: nn.Module) -> None:
        super().__init__()
        self.backbone = backbone

    def __getattr__(self, name: str) -> Any:
        try:
            return super().__getattr__(name)
        except AttributeError:
            if name.startswith("_"):  # such as __deepcopy__
                raise
            return getattr(super().__getattr__("backbone"), name)

    def forward(self, frames: Tensor) -> Tensor:
        if (memory := memory_in_use.get()) is None:
            return self.backbone(frames)
        keys = [(id(self), frames.shape[1:], fingerprint) for fingerprint in _fingerprints(frames)]
        return memory.recall(keys, lambda places: self.backbone(frames[places])).clone()  # it may be changed in place


def image_backbones(model: nn.Module, run: Callable[[], object]) -> list[str]:
    """The outermost layers that, while `run` calls the model, map RGB frames to a row each, whatever their company."""
    inputs: dict[str, Tensor] = {}

    def watch(name: str, _: nn.Module, given: tuple[Any, ...], keywords: dict[str, Any], output: Any) -> None:
        is_plain_call = len(given) == 1 and not keywords and isinstance(given[0], Tensor) and isinstance(output, Tensor)
        if is_plain_call and given[0].ndim == 4 and given[0].shape[1] == 3 and output.shape[:1] == given[0].shape[:1]:
            inputs[name] = given[0].clone()

    with contextlib.ExitStack() as hooks, torch.no_grad():
        for name, layer in model.named_modules():
            if name and any(isinstance(inner, nn.Conv2d) for inner in layer.children() for inner in inner.modules()):
                hooks.enter_context(layer.register_forward_hook(functools.partial(watch, name), with_kwargs=True))
        run()
    found: list[str] = []
    for name in sorted(inputs, key=len):
        is_inside = any(name.startswith(f"{outer}.") for outer in found)
        if not is_inside and _sees_frames_apart(model.get_submodule(name), inputs[name]):
            found.append(name)
    return found


@torch.no_grad()
def _sees_frames_apart(layer: nn.Module, frames: Tensor) -> bool:
    try:
        together, alone = layer(torch.cat([frames, 0.5 * frames.flip(3)]))[:1], layer(frames[:1].clone())
    except Exception:  # as a layer does that counts on whole clips
        return False
    return together.shape == alone.shape and bool((together - alone).abs().max() <= 1e-4 * alone.abs().max())
