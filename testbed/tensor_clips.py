"""A torch Dataset and a model, as a user has them in a Python session."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

COLOURS = ["red", "green", "blue"]


class ColourClips(torch.utils.data.Dataset):
    """Noise whose class is its strongest colour. `wrap` makes an item from the clip, its class and its index."""

    def __init__(
        self, count: int = 36, shape: tuple[int, ...] = (4, 16, 16), wrap: Callable[..., object] | None = None
    ) -> None:
        self.count, self.shape, self.wrap = count, shape, wrap
        self.reads: list[int] = []

    def __len__(self) -> int:
        return self.count

    def clip(self, index: int) -> Tensor:
        video = 0.4 * torch.rand(3, *self.shape, generator=torch.Generator().manual_seed(index))
        video[index % 3] += 0.5
        return video

    def __getitem__(self, index: int) -> object:
        self.reads.append(index)
        return self.wrap(self.clip(index), index % 3, index) if self.wrap else (self.clip(index), index % 3)


class ColourNet(nn.Module):
    """`around` gets a function from clips (B, 3, T, H, W) to logits, and the model's input."""

    def __init__(self, around: Callable[..., object] | None = None) -> None:
        super().__init__()
        self.around = around
        self.mix = nn.Linear(3, 3)
        self.mix.weight.data, self.mix.bias.data = 20 * torch.eye(3), torch.full((3,), -9.0)

    def score(self, video: Tensor) -> Tensor:
        return self.mix(video.mean((2, 3, 4)))

    def forward(self, video: Tensor) -> object:
        return self.around(self.score, video) if self.around else self.score(video)
