"""A video classifier small enough to train in seconds on one core."""

from importlib.resources import files

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from wherewhen_audit.demo.world import DEMO_WORLD, NUM_FRAMES, SIZE_PIXELS, class_names

WEIGHTS_FILE = "weights.npz"


class PlantedNet(nn.Module):
    """Reads each frame and its differences from both neighbours, then pools over space and over time."""

    num_frames = NUM_FRAMES
    resize = SIZE_PIXELS
    input_size = SIZE_PIXELS

    def __init__(self, class_names: dict[str, list[str]]) -> None:
        super().__init__()
        self.class_names = class_names
        self.detail = _convolution(3, 24, kernel=6, stride=4)
        self.change = _convolution(6, 16, kernel=3, stride=1)
        self.mix = _convolution(40, 48, kernel=3, stride=2)
        self.over_time = nn.Sequential(nn.Conv1d(96, 64, 3, bias=False), nn.BatchNorm1d(64), nn.ReLU())
        self.heads = nn.ModuleDict({head: nn.Linear(128, len(names)) for head, names in class_names.items()})

    def forward(self, video: Tensor) -> dict[str, Tensor]:
        clips_and_frames = (video.shape[0], video.shape[2])
        frames = video.transpose(1, 2).flatten(0, 1).contiguous(memory_format=torch.channels_last)
        coarse = functional.avg_pool2d(frames, 4).unflatten(0, clips_and_frames)
        steps = functional.pad(coarse.diff(dim=1), (0, 0, 0, 0, 0, 0, 1, 1))
        changes = torch.cat([steps[:, :-1], steps[:, 1:]], dim=2).flatten(0, 1)
        changes = changes.contiguous(memory_format=torch.channels_last)
        features = self.mix(torch.cat([self.detail(frames - 0.7), self.change(changes)], dim=1))
        by_frame = _pool(features.flatten(2)).unflatten(0, clips_and_frames)
        summary = _pool(self.over_time(by_frame.transpose(1, 2)))
        return {head: layer(summary) for head, layer in self.heads.items()}


def demo_model() -> PlantedNet:
    """The demo's classifier. `python -m benchmarks.planted_demo_weights` trains it again."""
    network = PlantedNet(class_names(DEMO_WORLD))
    with files("wherewhen_audit.demo").joinpath(WEIGHTS_FILE).open("rb") as file, np.load(file) as arrays:
        network.load_state_dict({name: torch.from_numpy(array) for name, array in arrays.items()})
    return network.eval()


def _convolution(inputs: int, outputs: int, *, kernel: int, stride: int) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, kernel, stride, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU())


def _pool(features: Tensor) -> Tensor:
    return torch.cat([features.mean(2), features.max(2).values], dim=1)
