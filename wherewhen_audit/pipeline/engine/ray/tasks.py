"""What Ray's CPU tasks do. Their results go to a worker without passing through the driver."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.datasets.frames import FrameSource
from wherewhen_audit.pipeline.engine.decoding import decode_batch
from wherewhen_audit.pipeline.engine.ray.deadline import deadline
from wherewhen_audit.pipeline.engine.ray.parcel import Parcel
from wherewhen_audit.pipeline.engine.work import Assistance, Call

if TYPE_CHECKING:
    from wherewhen_audit.pipeline.engine.host import Host


def decode(clips: Sequence[Clip], source: Parcel[FrameSource], seconds_per_clip: float) -> tuple[object, ...]:
    frames, report = decode_batch(clips, source.open_in_worker(), lambda count: deadline(count * seconds_per_clip))
    return *frames, report


def assist(host: "Parcel[Host]", call: Call, limit_seconds: float, *frames: np.ndarray) -> Assistance:
    """A process keeps its copy of the host, and with it what it has measured of the clips."""
    import torch  # here, so that a process that only decodes does without it

    torch.set_num_threads(1)
    opened = host.open_in_worker()
    with deadline(limit_seconds):
        return opened.assist(call, frames)
