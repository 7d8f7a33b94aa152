"""Small classifiers that are really trained on a cued world."""

import copy
import functools
from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

import wherewhen_audit as wa
from benchmarks.helpers.cued_worlds import CuedWorld
from benchmarks.helpers.frozen_features import FrozenFeatures
from benchmarks.helpers.real_clips import REAL


@functools.cache
def _backbone() -> nn.Module:
    return wa.load_model(REAL / "tsm_resnet18.pth", 8, 128, 112).network.backbone


class WholeNetwork(nn.Module):
    """The real TSM up to its second stage, with its temporal shifts. Every weight is trained."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        net = copy.deepcopy(_backbone()).requires_grad_()
        self.body = nn.Sequential(net.conv1, net.bn1, nn.ReLU(), net.maxpool, net.layer1[0], net.layer2[0])
        self.head = nn.Sequential(nn.BatchNorm1d(256), nn.Linear(256, classes))

    def forward(self, video: Tensor) -> Tensor:
        maps = self.body((video.transpose(1, 2).flatten(0, 1) - 0.45) / 0.225).unflatten(0, (len(video), -1))
        return self.head(torch.cat([maps.mean((1, 3, 4)), maps.amax((3, 4)).mean(1)], 1))


def is_whole_network(seed: int) -> bool:
    return seed % 8 == 6


def training_set(world: CuedWorld) -> tuple[Tensor, Tensor]:
    rows = world.rows[world.rows.is_training]
    return world.clips(rows), torch.tensor([world.classes.index(label) for label in rows.label])


def trained_head(video: Tensor, labels: Tensor, seed: int) -> FrozenFeatures:
    return head_on([zip(video.split(8), labels.split(8), strict=True)], int(labels.max()) + 1, seed)


def head_on(views: Iterable[Iterable[tuple[Tensor, Tensor]]], classes: int, seed: int) -> FrozenFeatures:
    """Each view is all the clips, in batches with their labels. The steps take turns among the views."""
    torch.manual_seed(seed)
    model = FrozenFeatures(classes).eval()
    model.stem.load_state_dict(nn.Sequential(_backbone().conv1, _backbone().bn1).state_dict())
    with torch.no_grad():
        seen = [[(model.features(video), labels) for video, labels in view] for view in views]
    joined = [tuple(map(torch.cat, zip(*view, strict=True))) for view in seen]
    optimiser = torch.optim.AdamW(model.head.train().parameters(), 2e-3, weight_decay=0.1)
    for step in range(150):
        features, labels = joined[step % len(joined)]
        optimiser.zero_grad()
        functional.cross_entropy(model.head(features), labels).backward()
        optimiser.step()
    return model.eval()


def fine_tuned(video: Tensor, labels: Tensor, seed: int, epochs: int = 5) -> WholeNetwork:
    torch.manual_seed(seed)
    model = WholeNetwork(int(labels.max()) + 1).train()
    optimiser = torch.optim.AdamW(
        [{"params": model.body.parameters(), "lr": 5e-4}, {"params": model.head.parameters()}], 5e-3
    )
    for _ in range(epochs):
        for batch in torch.randperm(len(video)).tensor_split(len(video) // 12):
            optimiser.zero_grad()
            functional.cross_entropy(model(video[batch]), labels[batch]).backward()
            optimiser.step()
    return model.eval()


def answers(model: nn.Module, video: Tensor) -> np.ndarray:
    with torch.no_grad():
        return torch.cat([model(clips).argmax(1) for clips in video.split(4)]).numpy()
