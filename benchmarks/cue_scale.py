"""How the cost of cue tests grows with the classes and with the clips. `python -m benchmarks.cue_scale`

Each class has a colour cast that the model reads, so each has a cue that is tested in full.
"""

import tempfile

import torch
from torch import Tensor, nn

import wherewhen_audit as wa
from wherewhen_audit import api

_SHAPE = (3, 4, 24, 24)


class NearestCast(nn.Module):
    def __init__(self, casts: Tensor) -> None:
        super().__init__()
        self.register_buffer("casts", casts)

    def forward(self, video: Tensor) -> Tensor:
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
        run = wa.audit(NearestCast(casts), items, out=out, masks_per_class=0, output="logits")
        [cost] = run.rows("select sum(model_seconds + decode_seconds) as seconds from latest_cues")
        [passes] = run.rows("select count(*) + count(control_lead) as most from cue_trials")
    seconds = cost["seconds"]
    print(
        f"{classes} classes, {len(items):,} clips: {seconds:.0f} s; for each class {seconds / classes:.2f} s "
        f"and at most {passes['most'] / classes:.0f} passes"
    )


if __name__ == "__main__":
    api.own_the_process()
    for size in ((25, 20), (25, 200), (400, 20)):
        measure(*size)
