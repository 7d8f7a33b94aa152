"""Three classes, filmed by a camera that travels. A green actor holds a small thing, and both have masks."""

import numpy as np
import torch
from scipy import ndimage
from torch import nn

import wherewhen_audit as wa
from wherewhen_audit.models.videos import as_video

NAMES = ["dive", "peel", "sit"]
GREEN, RED, BLUE = (20, 220, 20), (230, 20, 20), (20, 20, 230)


def filmed(index, side=48, *, is_striped=False, thing=BLUE):
    """Frames (T, S, S, 3), and the actor's and the thing's masks. The class, `index % 3`, is how the actor moves."""
    rng = np.random.default_rng(index)
    world = ndimage.gaussian_filter(rng.normal(0, 90, (side + 24, side + 24, 1)), (1, 1, 0)) + rng.normal(125, 4, 3)
    world += 45 * is_striped * np.sign(np.sin(np.arange(side + 24) * rng.uniform(0.5, 0.8) + index))[:, None, None]
    path = (12 + np.linspace(-11, 11, 8)[:, None] * [np.sin(index), np.cos(index)]).round().astype(int)
    frames = np.stack([world[top : top + side, left : left + side] for top, left in path]).clip(0, 255).astype(np.uint8)
    actor, held = np.zeros((2, 8, side, side), bool)
    top, start = rng.integers(16, 30), rng.integers(14, 20)
    for time, left in enumerate(start + (index % 3 - 1) * np.arange(8)):
        actor[time, top : top + 12, left : left + 7] = held[time, top + 2 : top + 8, left + 7 : left + 13] = True
    frames[actor], frames[held] = GREEN, thing
    return frames, actor, held


def items(*, striped=None, red=None, head="action", count=36, side=48):
    """The first two name the class that has it."""
    found = []
    for index in range(count):
        name = NAMES[index % 3]
        frames, actor, held = filmed(index, side, is_striped=name == striped, thing=RED if name == red else BLUE)
        masks = {"mask": torch.from_numpy(actor), "object_mask": torch.from_numpy(held)}
        found.append({"video": as_video(frames), "label": {head: index % 3}, "group": f"film {index // 3}"} | masks)
    return found


def travel(video):
    """How far the actor goes to the right: -7, 0 or 7 pixels."""
    green = (video[:, 1] - video[:, 0] - 0.6).relu().sum(2) + 1e-9
    centres = (green * torch.arange(green.shape[2])).sum(2) / green.sum(2)
    return centres[:, -1] - centres[:, 0]


def stripes(video):
    return (video[:, :, :, :14].mean((1, 4)).std(2).mean(1) > 0.1).float()


def redness(video):
    return ((video[:, 0] - video[:, 2] > 0.6).sum((1, 2, 3)) > 80).float()


class Model(nn.Module):
    """It goes by the motion, but calls a clip by `name` if and only if `cue` finds something in it."""

    def __init__(self, name=None, cue=None, head="action"):
        super().__init__()
        self.name, self.cue, self.head = name, cue, head

    def forward(self, video):
        logits = -(travel(video)[:, None] - torch.tensor([-7.0, 0, 7])).abs().nan_to_num()
        if self.cue:
            logits[:, NAMES.index(self.name)] = 100 * (self.cue(video) - 0.5)
        return {self.head: logits}


def audited(model, data, out, **options):
    options = {"class_names": {model.head: NAMES}, "output": "logits", "masks_per_class": 0} | options
    return wa.audit(model, data, out=out, **options)


def proven(run):
    return [(row["class_name"], row["kind"]) for row in run.rows("from shortcuts where proven")]
