"""A network that needs only torch, so that an earlier release can load it too."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class FrozenFeatures(nn.Module):
    """A ResNet's first layer, pooled over a grid, with the change between frames, under a linear head."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 64, 7, 2, 3, bias=False), nn.BatchNorm2d(64), nn.ReLU())
        self.head = nn.Sequential(
            nn.BatchNorm1d(64 * 13 + 6, affine=False, momentum=None), nn.Linear(64 * 13 + 6, classes)
        )

    def features(self, video: Tensor) -> Tensor:
        frames = video.transpose(1, 2).flatten(0, 1).contiguous(memory_format=torch.channels_last)
        maps = functional.max_pool2d(self.stem((frames - 0.45) / 0.225), 2).unflatten(0, (len(video), -1))
        look, change = maps.mean(1), maps.diff(dim=1).abs()
        pace = change.mean((2, 3, 4)).sort(1).values[:, [0, 1, 3, 4, 5, 6]]
        pooled = [functional.adaptive_max_pool2d(look, 3), look.mean((2, 3)), change.mean((1, 3, 4))]
        pooled += [change.mean((3, 4)).amin(1), change.mean((3, 4)).amax(1), pace]
        return torch.cat([(one.flatten(1) + 0.01).log() for one in pooled], 1)

    def forward(self, video: Tensor) -> Tensor:
        return self.head(self.features(video))
