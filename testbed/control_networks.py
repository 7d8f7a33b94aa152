"""Networks whose truth follows from how they are built, screened with the real probes."""

import tempfile
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from testbed.verdict_runs import VARIANTS, begin_run, store_scores
from wherewhen_audit import open_run
from wherewhen_audit.method import probes
from wherewhen_audit.models.scorer import Scorer

FRAMES, SIZE_PIXELS = 8, 12
CLIPS_PER_CLASS = 16
PLAIN_CONTRAST = 4


class FrameAverage(nn.Module):
    def __init__(self, classes: int) -> None:
        super().__init__()
        self.per_frame = nn.Linear(3 * SIZE_PIXELS**2, classes)

    def forward(self, video: Tensor) -> Tensor:
        return self.per_frame(video.transpose(1, 2).flatten(2) - 0.5).mean(1)


def draw_clips(looks: Tensor, noise: float) -> tuple[Tensor, Tensor]:
    """Every class has a look of its own, under noise that changes from frame to frame."""
    labels = torch.arange(len(looks)).repeat_interleave(CLIPS_PER_CLASS)
    video = 0.5 + looks[labels, :, None] + noise * torch.randn(len(labels), 3, FRAMES, SIZE_PIXELS, SIZE_PIXELS)
    return video.clamp(0, 1), labels


def frame_average_verdicts(classes: int, seed: int, contrast: float = 1) -> list[str]:
    """At a contrast of 1 the looks are faint, so a few stills rank far worse than all the frames do."""
    torch.manual_seed(seed)
    looks = torch.randn(classes, 3, SIZE_PIXELS, SIZE_PIXELS) * torch.linspace(0.005, 0.012, classes).view(-1, 1, 1, 1)
    looks *= contrast
    network = FrameAverage(classes)
    optimiser = torch.optim.Adam(network.parameters(), 0.05)
    for _ in range(40):
        video, labels = draw_clips(looks, noise=0.2)
        optimiser.zero_grad()
        functional.cross_entropy(network(video), labels).backward()
        optimiser.step()
    return _verdicts(network, *draw_clips(looks, noise=0.2))


def random_weight_verdicts(classes: int, seed: int) -> list[str]:
    """The hard case: the looks are plain, and batch norm has seen them, so the answers vary with the class."""
    torch.manual_seed(seed)
    video, labels = draw_clips(0.05 * torch.randn(classes, 3, 1, 1), noise=0.1)
    layers = [nn.Conv3d(3, 16, 3, 2), nn.BatchNorm3d(16, momentum=None), nn.ReLU(), nn.AdaptiveAvgPool3d(1)]
    network = nn.Sequential(*layers, nn.Flatten(), nn.Linear(16, classes))
    with torch.no_grad():
        network(video)
    return _verdicts(network, video, labels)


def _verdicts(network: nn.Module, video: Tensor, labels: Tensor) -> list[str]:
    screened = probes.screen(Scorer(network.eval()), video)
    logits = {
        probe: np.stack([heads["action"].numpy() for (name, _), heads in screened.items() if name == probe], axis=1)
        for probe in VARIANTS
    }
    with tempfile.TemporaryDirectory() as folder:
        begin_run(Path(folder), labels.tolist(), range(len(labels)), len(labels.unique()))
        store_scores(Path(folder), 0, logits)
        return open_run(folder).sql("from class_verdicts")["verdict"].tolist()
