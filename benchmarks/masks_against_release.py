"""The cost of a mask pair with its curves, against release 4ecd8ae's. The two take turns at each batch.

python -m benchmarks.masks_against_release [real|resnet50] [--clips N] [--batch-size N]
"""

import argparse
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import torch

from benchmarks.helpers import real_clips
from benchmarks.helpers.release import PROJECT, unpack
from benchmarks.helpers.seeded_tsm import seeded_resnet50

_RELEASED = """
from wherewhen_audit.method.allocation import keep_freed_memory
from wherewhen_audit.method.masks import Problem
from wherewhen_audit.method.methods import find_masks
from wherewhen_audit.method.tuning import TunedModel
from wherewhen_audit.models.tsm import Tsm
find = lambda problem: find_masks(problem, "fast")
"""
_TODAYS = """
from wherewhen_audit.method.masks.informative import checked_masks
from wherewhen_audit.method.masks.problem import Problem
from wherewhen_audit.method.masks.registry import find_masks
from wherewhen_audit.models.families.tsm import Tsm
from wherewhen_audit.models.speedups.allocator import keep_freed_memory
from wherewhen_audit.models.speedups.tuning import TunedModel
find = lambda problem: checked_masks(problem, lambda one: find_masks(one, "fast"), tries_grey=True).masks
"""
# Answers each line with the CPU seconds of a batch's masks, of its curves, and of one plain pass with its gradient.
_TIMER = """
import sys, time, torch
from wherewhen_audit.method.measure import measure
keep_freed_memory()
settings, weights, batches = torch.load(sys.argv[1])
model = Tsm(**settings).eval().requires_grad_(False)
model.load_state_dict(weights)
tuned = TunedModel(model, batches[0], *sys.argv[2:])
for line in sys.stdin:
    video, times = batches[int(line)], [time.process_time()]
    masks = find(problem := Problem(tuned, video, 0))
    times.append(time.process_time())
    measure(problem, masks)
    times.append(time.process_time())
    for _ in range(2):
        started = time.process_time()
        model(video[:1].clone().requires_grad_())["action"][:, 0].sum().backward()
    print(times[1] - times[0], times[2] - times[1], time.process_time() - started, flush=True)
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("network", nargs="?", choices=["real", "resnet50"], default="real")
    parser.add_argument("--clips", type=int, default=16)
    parser.add_argument("--batch-size", type=int, default=8)
    parser.add_argument("--precision", help="also time this checkout with its curves in this precision")
    options = parser.parse_args()
    if options.network == "real":
        tsm, video = real_clips.classifier().network, real_clips.videos(real_clips.clip_ids(options.clips))
    else:
        tsm, video = seeded_resnet50(options.clips)
    settings = {"depth": 18 if options.network == "real" else 50, "shifted_blocks": sorted(tsm.shifted_blocks)}
    settings |= {
        "class_counts": tsm.class_counts,
        "mean": tsm.mean.flatten().tolist(),
        "std": tsm.std.flatten().tolist(),
    }
    batches = video.split(options.batch_size)

    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        torch.save((settings, tsm.state_dict(), batches), inputs := Path(scratch) / "inputs.pt")
        versions = {"4ecd8ae": (unpack("4ecd8ae", Path(scratch) / "release"), _RELEASED, [])}
        versions["this checkout"] = PROJECT, _TODAYS, []
        versions |= {options.precision: (PROJECT, _TODAYS, [options.precision])} if options.precision else {}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        timers = {
            name: stack.enter_context(
                subprocess.Popen([sys.executable, "-c", code + _TIMER, inputs, *more], cwd=source, **pipes)
            )
            for name, (source, code, more) in versions.items()
        }
        turns = [0, *range(len(batches))]  # the first only warms up
        answers = torch.tensor([[_asked(timer, batch) for timer in timers.values()] for batch in turns])[1:]

    per_clip, budget = answers[..., :2].sum(0) / len(video), 500 * answers[..., 2].mean()
    for name, (masks, curves) in zip(timers, per_clip, strict=True):
        print(
            f"{name}: masks {masks:.2f} and curves {curves:.2f} CPU s a clip; "
            f"{per_clip[0].sum() / (masks + curves):.2f} times cheaper than the release; "
            f"1/{budget / (masks + curves):.0f} of 500 plain passes"
        )


def _asked(timer: subprocess.Popen, batch: int) -> list[float]:
    print(batch, file=timer.stdin, flush=True)
    return [float(word) for word in timer.stdout.readline().split()]


if __name__ == "__main__":
    main()
