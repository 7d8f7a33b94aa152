"""Colour models that misbehave. The `inputs` fixture puts this file beside `colour_model.py`."""

import os
import random
import signal
import sys
import time
from pathlib import Path

import numpy as np
import torch
from colour_model import ColourModel

FAULT_GREYS = {"crash": 10, "hang": 30, "raise": 220, "nan": 245}
IN_WORKER = sys.argv[0].endswith("default_worker.py")


class Faulty(ColourModel):
    """Fails on clips of one plain grey, and has memory for only 3 clips."""

    def forward(self, video):
        if len(video) > 3:
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")
        pixels = video.detach().flatten(1) * 255
        shows = {fault: (pixels - grey).abs().amax(1) < 5 for fault, grey in FAULT_GREYS.items()}
        if shows["crash"].any():
            os.kill(os.getpid(), signal.SIGKILL)
        if shows["hang"].any():
            time.sleep(3600)
        if shows["raise"].any():
            raise ValueError("this grey is not allowed")
        return super().forward(video) + torch.where(shows["nan"], torch.nan, 0)[:, None]


class Gated(ColourModel):
    """A worker stops after as many passes as the file named by $GATE says, until that file goes.

    Beside it, the worker notes which GPU it was given.
    """

    passes = 0

    def forward(self, video):
        gate = Path(os.environ["GATE"])
        Gated.passes += 1
        # A test on the input keeps tracing from dropping the gate.
        while video.numel() and IN_WORKER and gate.exists() and Gated.passes > int(gate.read_text()):
            if not (sign := gate.with_suffix(f".{os.getpid()}")).exists():
                sign.write_text(os.environ.get("CUDA_VISIBLE_DEVICES", ""))
            time.sleep(0.05)
        return super().forward(video)


class Meddling(ColourModel):
    """Changes what it can of its process, as training code does."""

    def __init__(self):
        super().__init__()
        os.chdir(Path(__file__).parent)
        torch.set_num_threads(torch.get_num_threads() + 1)
        torch.set_grad_enabled(False)

    def forward(self, video):
        random.random(), np.random.random(), torch.rand(1)
        return super().forward(video)


class Signalled(ColourModel):
    """Gets the signal named by $SIGNAL, if any, in its third batch of five clips, which would then never end."""

    passes = 0

    def forward(self, video):
        Signalled.passes += len(video) == 5
        if Signalled.passes > 20 and "SIGNAL" in os.environ:  # screening takes 8 passes
            os.kill(os.getpid(), signal.Signals[os.environ["SIGNAL"]])
            time.sleep(3600)
        return super().forward(video)


def meddling():
    return Meddling()


def signalled():
    return Signalled()


def plain():
    return ColourModel()


def other():
    return ColourModel(gain=10.0)


def slow():
    return ColourModel(pause_seconds=0.6)


def faulty():
    return Faulty()


def gated():
    return Gated()


def driver_only():
    if IN_WORKER:
        import module_that_only_the_driver_has  # noqa: F401
    return ColourModel()


class Delicate(ColourModel):
    def forward(self, video):
        return self.mix(video.mean((2, 3, 4)) + 100).float() - 2000


def delicate():
    return Delicate()
