"""A stand-in for a model on a GPU: it sleeps for as long as a real one would work, and computes next to nothing."""

import os
import time
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from unittest import mock

import torch
from torch import Tensor, nn

from wherewhen_audit.pipeline.steps.step import Batch

_CELLS = 4
_THINNING = 7  # of 224 pixels, that leaves all those that the model reads


class StandIn(nn.Module):
    """Gives the class whose mean picture is nearest, so that its answers follow backgrounds and colours."""

    def __init__(self, video: Tensor, labels: Tensor, pass_seconds: float, log: Path) -> None:
        super().__init__()
        self.pass_seconds, self.log = pass_seconds, str(log)
        features = _features(video)
        self.register_buffer("means", torch.stack([features[labels == one].mean(0) for one in labels.unique()]))

    def forward(self, video: Tensor) -> Tensor:
        logits = -20 * (_features(video)[:, None] - self.means).square().sum(2)
        self._work(len(video))
        if logits.requires_grad:  # a gradient for the input alone costs about one more pass
            logits.register_hook(lambda gradient: self._work(len(gradient)))
        return logits

    def _work(self, clips: int) -> None:
        time.sleep(seconds := clips * self.pass_seconds)
        with Path(self.log).open("a") as log:
            print(time.time(), seconds, file=log)


def _features(video: Tensor) -> Tensor:
    height, width = (length // (4 * _CELLS) for length in video.shape[3:])
    return nn.functional.adaptive_avg_pool2d(video[..., ::height, ::width].mean(2), _CELLS).flatten(1)


def thin_the_clips() -> None:
    """A GPU also blurs, blends and reorders the clips. From here on this process does that to a few of their pixels."""
    whole = Batch.video.func

    def video(batch: Batch) -> Tensor:
        if batch.loaded is None:
            return whole(batch)
        return whole(
            replace(batch, frames={name: one[:, ::_THINNING, ::_THINNING] for name, one in batch.frames.items()})
        )

    Batch.video = property(video)


@contextmanager
def declared_gpu(set_up_process):
    """An embedded Ray then treats its worker as one that holds a GPU, though that computes on the CPU."""
    import ray

    start, hook = ray.init, {"runtime_env": {"worker_process_setup_hook": set_up_process}}
    with (
        mock.patch("wherewhen_audit.pipeline.engine.ray.cluster.visible_gpus", return_value=1),
        mock.patch.dict(os.environ, CUDA_VISIBLE_DEVICES="0"),
        mock.patch.object(ray, "init", lambda *words, **options: start(*words, **options | hook)),
    ):
        yield
