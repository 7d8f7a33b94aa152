"""Two classes of textured clips in which a patch moves. One also has a cue, which the model reads or ignores."""

import numpy as np
import torch
from scipy import ndimage
from torch import nn

from testbed import drawn_cues
from wherewhen_audit.models.videos import as_video

SIDE, NAMES = 48, ["plain", "<b>cued"]
LOGO = np.indices((8, 8)).sum(0) // 2 % 2 * 255


def footage(index):
    rng = np.random.default_rng(index)
    scene = ndimage.gaussian_filter(rng.normal(0, 90, (SIDE, SIDE, 1)), (1, 1, 0)) + rng.normal(125, 4, 3)
    frames = np.repeat(scene[None], 8, 0)
    for time, top in enumerate([rng.integers(16, 30)] * 8):
        frames[time, top : top + 8, 8 + 3 * time : 16 + 3 * time] = 30
    return drawn_cues.as_bytes(frames)


def with_logo(frames, rng):
    frames[:, 3:11, 37:45] = LOGO[..., None]
    return frames


def change(video):
    return video.diff(dim=2).abs().mean(1)


# The cue, what a model reads of it, and words of its description.
CUES = {
    "overlay": (
        with_logo,
        lambda v: (v[..., 3:11, 37:45] * v.new_tensor(LOGO - 127.5)).mean((1, 2, 3, 4)),
        "top right",
    ),
    "colour": (
        lambda f, _: drawn_cues.as_bytes(f * [1.2, 1, 0.8]),
        lambda v: (v[:, 0] - v[:, 2]).mean((1, 2, 3)),
        "a warm cast",
    ),
    "quality": (
        lambda f, _: ndimage.gaussian_filter(f, (0, 1.5, 1.5, 0)),
        lambda v: -v.diff(n=2).abs().mean((1, 2, 3, 4)),
        "blurred",
    ),
    "camera": (
        lambda f, rng: drawn_cues.shifted(f, rng.normal(0, 1.5, (8, 2))),
        lambda v: change(v)[..., :12, :].mean((1, 2, 3)),
        "shakes",
    ),
    "timing": (lambda f, _: f[np.arange(8) // 2 * 2], lambda v: -change(v).amax((2, 3)).amin(1), "repeat"),
}


class Reader(nn.Module):
    def __init__(self, read, clips, scale=1.0):
        super().__init__()
        means = [read(torch.stack([video for video, own, _ in clips if own == label])).mean() for label in (0, 1)]
        self.read, self.middle, self.gain = read, sum(means) / 2, 8 * scale / (means[1] - means[0])

    def forward(self, video):
        return self.gain * (self.read(video) - self.middle)


def dataset(draw, count=24):
    rng = np.random.default_rng(0)
    return [(as_video(draw(footage(n), rng) if n % 2 else footage(n)), n % 2, f"source {n % 12}") for n in range(count)]


def with_lamp(frames, rng):
    """It has no detail, and no fixed place within its corner, so it is no overlay."""
    down, across = np.indices((SIDE, SIDE)) - np.array([rng.uniform(4, 8), rng.uniform(38, 42)])[:, None, None]
    return drawn_cues.as_bytes(frames + 100 * np.exp(-(down**2 + across**2) / 30)[..., None])


def reads_lamp(video):
    return video[..., :12, 34:46].mean((1, 2, 3, 4))


def brighten_corner(video):
    video[..., :12, 34:46] += 0.2
    return video


def flatten_corner(video):
    video[..., :12, 34:46] = 0.5
    return video
