"""The ways of training that the repair benchmarks compare. Each gives the same number of views of every clip."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torchvision.transforms import v2

_BATCH_CLIPS = 16
_JITTER = v2.ColorJitter(0.4, 0.4, 0.4, 0.1)


class Arm(NamedTuple):
    dataset: Any  # of (video, label), or of dicts with those
    augment: Callable[[Tensor], Tensor] = lambda video: video

    def loader(self) -> torch.utils.data.DataLoader:
        return torch.utils.data.DataLoader(self.dataset, _BATCH_CLIPS, shuffle=True)

    def batches(self, views: int) -> Iterator[tuple[Tensor, Tensor]]:
        """It draws on torch's random state."""
        for _ in range(views):
            for batch in self.loader():
                video, labels = (batch["video"], batch["label"]) if isinstance(batch, dict) else batch[:2]
                yield self.augment(video), labels


def jittered(video: Tensor) -> Tensor:
    """In half of the clips."""
    return torch.stack([_JITTER(one.transpose(0, 1)).transpose(0, 1) if torch.rand(()) < 0.5 else one for one in video])


def mixed_with_stills(video: Tensor) -> Tensor:
    """As StillMix does, in half of the clips. The batches are shuffled, so the next clip is a random one."""
    weights = torch.rand(len(video), 1, 1, 1, 1) * 0.5 * (torch.rand(len(video), 1, 1, 1, 1) < 0.5)
    return torch.lerp(video, video.roll(1, 0)[:, :, int(torch.randint(video.shape[2], ())), None], weights)
