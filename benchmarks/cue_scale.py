"""How an audit's time and memory grow with the classes and with the clips. `python -m benchmarks.cue_scale`

Each class has ten recordings, and a colour cast that the model reads. The first is told by a logo instead, which must
be proven however many classes there are. Each audit has a process of its own. A first call screens the clips and makes
two mask pairs a class. The passes are those of a second call, which adds the cue tests.
"""

import sys
import tempfile
import time

import torch
from torch import Tensor, nn

import wherewhen_audit as wa
from benchmarks.helpers.release import PROJECT, measured
from wherewhen_audit import api

_SHAPE, _RECORDINGS = (3, 4, 24, 24), 10
_LOGO = (torch.arange(6)[:, None] // 2 + torch.arange(6) // 2) % 2.0


class NearestCast(nn.Module):
    passes = 0  # of a clip, in any copy

    def __init__(self, casts: Tensor) -> None:
        super().__init__()
        self.register_buffer("casts", casts)

    def forward(self, video: Tensor) -> Tensor:
        NearestCast.passes += len(video)
        has_logo = (video[..., 1:7, 1:7] - _LOGO).abs().mean((1, 2, 3, 4)) < 0.2
        return torch.cat([10 * has_logo[:, None] - 5, -torch.cdist(video.mean((2, 3, 4)), self.casts[1:])], 1)


def measure(classes: int, clips_per_class: int) -> None:
    torch.manual_seed(0)
    casts = 0.2 + 0.6 * torch.rand(classes, 3)
    items = [
        (casts[label, :, None, None, None] + 0.1 * torch.rand(_SHAPE) - 0.05, label, f"{label} {clip % _RECORDINGS}")
        for label in range(classes)
        for clip in range(clips_per_class)
    ]
    for video, *_ in items[:clips_per_class]:
        video[..., 1:7, 1:7] = _LOGO
    with tempfile.TemporaryDirectory() as out:
        options = {"out": out, "masks_per_class": 2, "output": "logits"}
        wa.audit(NearestCast(casts), items, skip_cues=True, **options)
        NearestCast.passes, started = 0, time.perf_counter()
        run = wa.audit(NearestCast(casts), items, **options)
        seconds = time.perf_counter() - started
        [logo] = run.rows("select outcome from cue_outcomes where kind = 'overlay' order by class_name limit 1")
    passes = NearestCast.passes / classes
    print(f"{classes} classes, {len(items):,} clips: {seconds:.0f} s, and {passes:.0f} passes a class")
    print(f"The logo is {logo['outcome']}.")


if __name__ == "__main__" and sys.argv[1:]:
    api.own_the_process()
    measure(*map(int, sys.argv[1:]))
elif __name__ == "__main__":
    for size in ((4, 20), (25, 20), (25, 200), (40, 20), (400, 20)):
        audit = measured(PROJECT, ["-m", "benchmarks.cue_scale", *size], {"OMP_NUM_THREADS": "1"})
        print(f"{audit.output}In all: {audit.seconds:.0f} s, and {audit.peak_bytes / 1e9:.2f} GB at the peak.")
