"""A researcher's own Dataset of KTH clips, and a small model that tells walking from running."""

import itertools
from collections.abc import Callable
from pathlib import Path

import av
import numpy as np
import pandas as pd
import torch
from PIL import Image
from torch import Tensor, nn

KTH = Path(__file__).resolve().parents[3] / "shared" / "kth"
CLASSES = ["walking", "running"]
FRAMES, SIZE_PIXELS, MEAN, STD = 16, 64, 0.45, 0.225
FORM = {"layout": "TCHW", "mean": MEAN, "std": STD, "class_names": CLASSES}


class Kth(torch.utils.data.Dataset):
    def __init__(self, rows: pd.DataFrame) -> None:
        self.rows = rows

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> tuple[Tensor, int, str]:
        row = self.rows.iloc[index]
        with av.open(KTH / row.path) as video:
            frames = list(video.decode(video=0))
        chosen = (frames[int((step + 0.5) * len(frames) / FRAMES)] for step in range(FRAMES))
        squashed = [frame.to_image().resize((SIZE_PIXELS,) * 2, Image.Resampling.BILINEAR) for frame in chosen]
        pixels = torch.from_numpy(np.stack(squashed)).permute(0, 3, 1, 2) / 255
        return (pixels - MEAN) / STD, CLASSES.index(row.label), row.group


class Runner(nn.Module):
    """Takes (B, T, 3, H, W), and gives one logit."""

    def __init__(self) -> None:
        super().__init__()
        widths = [3, 8, 16, 32]
        blocks = [
            nn.Sequential(nn.Conv3d(a, b, 3, (1 if a == 3 else 2, 2, 2), 1), nn.BatchNorm3d(b), nn.ReLU())
            for a, b in itertools.pairwise(widths)
        ]
        self.layers = nn.Sequential(*blocks, nn.AdaptiveAvgPool3d(1), nn.Flatten(), nn.Linear(widths[-1], 1))

    def forward(self, video: Tensor) -> Tensor:
        return self.layers(video.transpose(1, 2))[:, 0]


def trained(clips: Kth, epochs: int = 30, seed: int = 0, augment: Callable[[Tensor], Tensor] | None = None) -> Runner:
    torch.manual_seed(seed)
    videos, labels, _ = next(iter(torch.utils.data.DataLoader(clips, len(clips))))
    model = Runner()
    optimiser = torch.optim.AdamW(model.parameters(), 3e-3)
    for _ in range(epochs):
        for batch in torch.randperm(len(labels)).chunk(8):
            flipped = videos[batch].flip([-1] if torch.rand(1) < 0.5 else [])
            if augment:
                flipped = (augment(flipped.transpose(1, 2) * STD + MEAN).transpose(1, 2) - MEAN) / STD
            optimiser.zero_grad()
            nn.functional.binary_cross_entropy_with_logits(model(flipped), labels[batch].float()).backward()
            optimiser.step()
    return model.eval()
