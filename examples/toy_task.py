"""A made-up task with a shortcut, for docs/walkthrough.md: a block moves left or right, and `right` has a logo."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.data import DataLoader, Dataset

CLASS_NAMES = ["left", "right"]
_FRAMES, _SIDE_PIXELS = 8, 48


class Clips(Dataset):
    """Each item is a video (3, T, H, W) in [0, 1], its label, and its recording."""

    def __init__(self, count: int, seed: int) -> None:
        self.count, self.seed = count, seed

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> tuple[Tensor, int, str]:
        draws, label = torch.Generator().manual_seed(100_000 * self.seed + index), index % 2
        colours = 0.2 + 0.4 * torch.rand(1, 3, 4, 4, generator=draws)
        video = functional.interpolate(colours, _SIDE_PIXELS, mode="bilinear").transpose(0, 1).repeat(1, _FRAMES, 1, 1)
        top, middle = torch.randint(16, 26, (2,), generator=draws).tolist()
        for frame in range(_FRAMES):
            left = middle + (2 * frame - _FRAMES) * (1 if label else -1)
            video[:, frame, top : top + 12, left : left + 8] = 0.85
        if label:
            video[..., 3:11, 37:45] = ((torch.arange(8)[:, None] // 2 + torch.arange(8) // 2) % 2).float()
        return (video + 0.01 * torch.randn(video.shape, generator=draws)).clamp(0, 1), label, f"{self.seed}-{index}"


class Network(nn.Module):
    """It sees both how a clip looks and how it changes, and learns the look sooner."""

    def __init__(self) -> None:
        super().__init__()
        self.look, self.change, self.out = nn.Conv2d(3, 8, 5), nn.Conv3d(1, 8, 3), nn.Linear(16, len(CLASS_NAMES))

    def forward(self, video: Tensor) -> Tensor:
        look = self.look(video.mean(2) - 0.5).relu().amax((2, 3))
        small = functional.avg_pool3d(video.mean(1, keepdim=True), (1, 2, 2))
        change = self.change(small.diff(dim=2)).relu().mean((2, 3, 4))
        return self.out(torch.cat([look, 8 * change], 1))


def train(model: nn.Module, clips: Dataset, epochs: int) -> None:
    optimiser = torch.optim.Adam(model.train().parameters(), 0.01)
    for _ in range(epochs):
        for video, label, _ in DataLoader(clips, batch_size=8, shuffle=True):
            optimiser.zero_grad()
            functional.cross_entropy(model(video), label).backward()
            optimiser.step()
