"""How the cost of cue tests grows with the classes and with the clips. `python -m benchmarks.cue_scale`

Each class has a colour cast that the model reads, so each has a cue that is tested in full. The time and the passes
are those of a second call, which adds cue tests and their report to a finished screening.
"""

import tempfile
import time

import torch
from torch import Tensor, nn

import wherewhen_audit as wa
from wherewhen_audit import api

_SHAPE = (3, 4, 24, 24)


class NearestCast(nn.Module):
    passes = 0  # of a clip, in any copy

    def __init__(self, casts: Tensor) -> None:
        super().__init__()
        self.register_buffer("casts", casts)

    def forward(self, video: Tensor) -> Tensor:
        NearestCast.passes += len(video)
        return -torch.cdist(video.mean((2, 3, 4)), self.casts)


def measure(classes: int, clips_per_class: int) -> None:
    torch.manual_seed(0)
    casts = 0.2 + 0.6 * torch.rand(classes, 3)
    items = [
        (casts[label, :, None, None, None] + 0.1 * torch.rand(_SHAPE) - 0.05, label)
        for label in range(classes)
        for _ in range(clips_per_class)
    ]
    with tempfile.TemporaryDirectory() as out:
        options = {"out": out, "masks_per_class": 0, "output": "logits"}
        wa.audit(NearestCast(casts), items, skip_cues=True, **options)
        NearestCast.passes, started = 0, time.perf_counter()
        wa.audit(NearestCast(casts), items, **options)
        seconds = time.perf_counter() - started
    passes = NearestCast.passes / classes
    print(f"{classes} classes, {len(items):,} clips: {seconds:.0f} s, and {passes:.0f} passes a class")


if __name__ == "__main__":
    api.own_the_process()
    for size in ((25, 20), (25, 200), (400, 20)):
        measure(*size)
