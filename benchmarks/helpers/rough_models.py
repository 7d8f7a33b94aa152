"""Classifiers with rough gradients: a frozen ImageNet ResNet on each frame, as it is or under a head of our own."""

import pandas as pd
import torch
import torchvision
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.helpers import real_clips
from benchmarks.helpers.mask_cache import WORK


class FrameNetwork(nn.Module):
    """ResNet-18 goes under a GRU, and ResNet-50 under a maximum over time."""

    def __init__(self, depth: int, classes: int) -> None:
        super().__init__()
        self.backbone = torchvision.models.get_model(f"resnet{depth}")
        width, self.backbone.fc = self.backbone.fc.in_features, nn.Identity()
        self.gru = nn.GRU(width, 128, batch_first=True) if depth == 18 else None
        self.out = nn.Linear(128 if self.gru else width, classes)

    def features(self, video: Tensor) -> Tensor:
        return self.backbone(_frames(video)).unflatten(0, (len(video), -1))

    def head(self, features: Tensor) -> Tensor:
        return self.out(self.gru(features)[0][:, -1] if self.gru else features.amax(1))

    def forward(self, video: Tensor) -> Tensor:
        return self.head(self.features(video))


class FrameMean(nn.Module):
    """The mean over frames of ImageNet's own logits."""

    def __init__(self) -> None:
        super().__init__()
        self.backbone = torchvision.models.resnet18()

    def forward(self, video: Tensor) -> Tensor:
        return self.backbone(_frames(video)).unflatten(0, (len(video), -1)).mean(1)


def imagenet_model() -> FrameMean:
    model = FrameMean().eval()
    model.backbone.load_state_dict(_imagenet_weights(18))
    return model


def rough_model(depth: int) -> FrameNetwork:
    torch.manual_seed(0)
    classes = (real_clips.REAL / "classes.txt").read_text().split()
    model, path = FrameNetwork(depth, len(classes)).eval(), WORK / f"rough-{depth}.pt"
    if not path.exists():
        weights = _imagenet_weights(depth)
        model.backbone.load_state_dict({key: value for key, value in weights.items() if not key.startswith("fc.")})
        rows = pd.read_csv(real_clips.REAL / "train.csv")[::2]
        with torch.no_grad():
            features = torch.cat([model.features(real_clips.videos([name], "train")) for name in rows.path])
        labels, optimiser = torch.tensor(rows.label.map(classes.index).tolist()), torch.optim.AdamW(model.parameters())
        for _ in range(100):
            optimiser.zero_grad()
            functional.cross_entropy(model.head(features), labels).backward()
            optimiser.step()
        WORK.mkdir(parents=True, exist_ok=True)
        torch.save(model.state_dict(), path)
    model.load_state_dict(torch.load(path))
    return model


def _frames(video: Tensor) -> Tensor:
    return (video.transpose(1, 2).flatten(0, 1) - 0.45) / 0.225


def _imagenet_weights(depth: int) -> dict[str, Tensor]:
    from huggingface_hub import hf_hub_download

    return load_file(hf_hub_download(f"timm/resnet{depth}.a1_in1k", "model.safetensors"))
