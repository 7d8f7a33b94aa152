"""A classifier of a clip's colour that runs in no time, and misbehaves on clips of certain greys."""

import os
import signal
import time
from pathlib import Path

import torch
from torch import nn

COLOURS = ["red", "green", "blue"]
FAULT_GREYS = {"crash": 10, "hang": 30, "raise": 220, "nan": 245}


class ColourModel(nn.Module):
    num_frames, resize, input_size = 4, 16, 16
    class_names = COLOURS

    def __init__(self, gain=20.0):
        super().__init__()
        self.mix = nn.Linear(3, 3, bias=False)
        self.mix.weight.data = gain * torch.eye(3)

    def forward(self, video):
        return self.mix(video.mean((2, 3, 4)))


class FaultyModel(ColourModel):
    def forward(self, video):
        pixels = video.detach().flatten(1) * 255
        shows = {fault: (pixels - grey).abs().amax(1) < 5 for fault, grey in FAULT_GREYS.items()}
        if shows["crash"].any():
            os.kill(os.getpid(), signal.SIGKILL)
        if shows["hang"].any():
            time.sleep(3600)
        if shows["raise"].any():
            raise ValueError("this grey is not allowed")
        return super().forward(video) + torch.where(shows["nan"], torch.nan, 0)[:, None]


class GatedModel(ColourModel):
    """Waits at each pass over a blue clip while a file named `gate` lies beside this one."""

    def forward(self, video):
        blue = (video[:, 2].mean((1, 2, 3)) - video[:, 0].mean((1, 2, 3)) > 0.3).any()
        while blue and Path(__file__).with_name("gate").exists():
            time.sleep(0.05)
        return super().forward(video)


def build():
    return ColourModel()


def build_other():
    return ColourModel(gain=10.0)


def build_faulty():
    return FaultyModel()


def build_gated():
    return GatedModel()
