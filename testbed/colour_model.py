"""A classifier of a clip's colour that costs next to nothing, so that the pipeline is all that is measured."""

import time

import torch
from torch import Tensor, nn


class ColourModel(nn.Module):
    num_frames, resize, input_size = 4, 16, 16
    class_names = ("red", "green", "blue")

    def __init__(self, gain: float = 20.0, pause_seconds: float = 0.0) -> None:
        super().__init__()
        self.pause_seconds = pause_seconds
        self.mix = nn.Linear(3, 3, bias=False)
        self.mix.weight.data = gain * torch.eye(3)

    def forward(self, video: Tensor) -> Tensor:
        if self.pause_seconds and video.numel():  # a test on the input keeps tracing from dropping the pause
            time.sleep(self.pause_seconds)
        return self.mix(video.mean((2, 3, 4)))


class SpotModel(nn.Module):
    """Reads the colour of one pixel."""

    def forward(self, video: Tensor) -> Tensor:
        return 10 * video[..., 2, 2].mean(2)


def build() -> nn.Module:
    return ColourModel()


def build_paced() -> nn.Module:
    """Slow enough for a kill to land in the middle of a batch."""
    return ColourModel(pause_seconds=0.03)
