"""The one way that a model is called."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from wherewhen_audit.default_device import users_default
from wherewhen_audit.models.contract import Logits, as_heads
from wherewhen_audit.models.modules import in_evaluation_mode
from wherewhen_audit.models.precision import arithmetic, setting
from wherewhen_audit.models.speedups.frame_memory import FrameMemory
from wherewhen_audit.models.videos import take_frames
from wherewhen_audit.schemas.model_card import Precision

_ALL = slice(None)

# A signal reaches only the main thread. Once this is set, another ends at its next pass.
abandoned: ContextVar[threading.Event | None] = ContextVar("abandoned", default=None)


@dataclass(frozen=True)
class Scorer:
    """Calls a model in evaluation mode and returns float32 logits by head."""

    model: Any
    autocast: Precision = "float32"
    speed_ups: tuple[str, ...] = ()

    def __call__(self, video: Tensor) -> Logits:
        with self._running(video.device):
            # A copy, since a model may normalise its input in place.
            return _float(self.model(video.clone(memory_format=torch.contiguous_format)))

    def reordering(self, video: Tensor, used: Tensor | None = None) -> Callable[..., Logits]:
        """A function from `source` (B, T) to the logits of the clips whose frame t is their frame `source[b, t]`.

        Its second argument may narrow that to some of the clips.
        Layers that treat each frame alone run once, and only on `used`: indices into the B * T frames.
        """
        if not hasattr(self.model, "run_framewise_layers"):
            return FrameMemory().in_use()(lambda source, clips=_ALL: self(take_frames(video, source)[clips]))
        frames = video.transpose(1, 2).flatten(0, 1)
        positions = torch.arange(len(frames), device=video.device)
        with self._running(video.device):
            encoded = self.model.run_framewise_layers(frames if used is None else frames[used])

        def score(source: Tensor, clips: list[int] | slice = _ALL) -> Logits:
            wanted = (source + positions[:: video.shape[2], None])[clips]
            rows = wanted.flatten() if used is None else torch.searchsorted(used, wanted.flatten())
            with self._running(video.device):
                return _float(self.model.run_temporal_layers(encoded.index_select(0, rows).unflatten(0, wanted.shape)))

        return score

    def _running(self, device: torch.device) -> contextlib.AbstractContextManager[None]:
        return running(self.model, device, self.autocast)


@contextlib.contextmanager
def running(model: Any, device: torch.device, autocast: Precision = "float32") -> Iterator[None]:
    if (event := abandoned.get()) and event.is_set():
        raise KeyboardInterrupt
    modules = list(getattr(model, "modules", tuple)())
    with contextlib.ExitStack() as stack:
        stack.enter_context(in_evaluation_mode(modules))
        stack.enter_context(arithmetic(device, autocast))
        stack.enter_context(users_default(device))
        if device.type == "cuda" and device.index is not None and device.index != torch.cuda.current_device():
            stack.enter_context(torch.cuda.device(device))  # where `.cuda()` puts things
        if device.type == "cuda" and torch.is_grad_enabled() and any(isinstance(one, nn.RNNBase) for one in modules):
            # cuDNN has no gradient for a recurrent layer in evaluation mode.
            stack.enter_context(setting(torch.backends.cudnn, "enabled", False))
        yield


def _float(output: object) -> Logits:
    return {head: logits.float() for head, logits in as_heads(output).items()}
