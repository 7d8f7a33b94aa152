"""A stand-in for a model on a GPU: it sleeps for as long as a real one would work, and computes next to nothing."""

import os
import time
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import torch
from torch import Tensor, nn

_CELLS = 4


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


@contextmanager
def declared_gpu():
    """An embedded Ray then treats its worker as one that holds a GPU, though that computes on the CPU."""
    with (
        mock.patch("wherewhen_audit.pipeline.engine.ray.cluster.visible_gpus", return_value=1),
        mock.patch.dict(os.environ, CUDA_VISIBLE_DEVICES="0"),
    ):
        yield
