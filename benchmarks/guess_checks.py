"""Whether a run stops when what it assumes about a real model is wrong, and goes on when it is right.

    python -m benchmarks.guess_checks [--seeds 2]

The real TSM is wrapped so that it needs something that it does not state. Each seed takes other clips as the first.
"""

import argparse
import tempfile

import torch
from torch import nn

import wherewhen_audit as wa
from benchmarks.helpers.real_clips import REAL
from wherewhen_audit.models.adapter import IMAGENET_MEAN, IMAGENET_STD
from wherewhen_audit.pipeline.audit import run_audit
from wherewhen_audit.pipeline.inputs.plan import FIRST_CLIPS
from wherewhen_audit.pipeline.inputs.python_call import read_call
from wherewhen_audit.pipeline.progress import Progress

NAMES = (REAL / "classes.txt").read_text().split()
MEAN, STD = (torch.tensor(values).view(3, 1, 1, 1) for values in (IMAGENET_MEAN, IMAGENET_STD))
SIZES = {"resize": 128, "input_size": 112}
NAMED = SIZES | {"class_names": NAMES}
OUTPUTS = list(range(len(NAMES)))


def swapped(first, second):
    one, other = NAMES.index(first), NAMES.index(second)
    return [{one: other, other: one}.get(output, output) for output in OUTPUTS]


# What is done to its input, the order of its outputs, and the options.
SET_UPS = {
    "right, with no class names": (lambda video: video, OUTPUTS, SIZES),
    "simply bad, with its classes named": (lambda video: video, OUTPUTS[1:] + OUTPUTS[:1], NAMED),
    "all classes in another order": (lambda video: video, OUTPUTS[1:] + OUTPUTS[:1], SIZES),
    "two classes swapped": (lambda video: video, swapped("PullUps", "PushUps"), SIZES | {"limit": None}),
    "takes normalised pixels": (lambda video: video * STD + MEAN, OUTPUTS, NAMED),
    "takes BGR": (lambda video: video.flip(1), OUTPUTS, NAMED),
    "takes 112 px, and gets 224": (lambda video: video, OUTPUTS, {"class_names": NAMES}),
}


class Wrapped(nn.Module):
    num_frames = 8

    def __init__(self, change, order):
        super().__init__()
        self.model, self.change, self.order = wa.load_model(REAL / "tsm_resnet18.pth", 8, 128, 112), change, order

    def forward(self, video):
        return self.model(self.change(video))["action"][:, self.order]


def outcome(change, order, options, seed):
    with tempfile.TemporaryDirectory() as out:
        options = {"limit": FIRST_CLIPS, "masks_per_class": 0, "skip_cues": True, "seed": seed, "out": out} | options
        config, live = read_call(Wrapped(change, order), REAL / "clips", options)
        try:
            run_audit(config, Progress(), live)
        except wa.AuditError as error:
            return f"stopped: {error}"
        return "went on, at an accuracy of {accuracy:.0%}".format(**wa.open_run(out).rows("from head_accuracy")[0])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=2)
    seeds = parser.parse_args().seeds
    for name, (change, order, options) in SET_UPS.items():
        for seed in range(1 if "limit" in options else seeds):
            print(f"{name}, seed {seed}: {outcome(change, order, options, seed)}", flush=True)


if __name__ == "__main__":
    main()
