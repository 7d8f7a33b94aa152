"""The cost of a mask pair, as ratios within one run. Needs neither Ray nor DuckDB, and PyAV only for `real`.

python -m benchmarks.mask_speed [real|resnet50] [--device cuda] [--batch-size N] [--threads N]
"""

import argparse
import statistics
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.helpers import real_clips
from benchmarks.helpers.seeded_tsm import seeded_resnet50
from wherewhen_audit.method.masks.baselines import STEP, optimise_extremal
from wherewhen_audit.method.masks.informative import checked_masks
from wherewhen_audit.method.masks.problem import Problem
from wherewhen_audit.method.masks.registry import find_masks
from wherewhen_audit.method.measure import measure
from wherewhen_audit.models.scorer import Scorer
from wherewhen_audit.models.speedups.allocator import keep_freed_memory
from wherewhen_audit.models.speedups.tuning import TunedModel

PAPER_STEPS = 500
STEP_STEPS_TIMED = 10


def seconds(work: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def one_pass(model: Callable[[Tensor], dict[str, Tensor]], video: Tensor) -> None:
    model(video.clone().requires_grad_())["action"][:, 0].sum().backward()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("network", nargs="?", choices=["real", "resnet50"], default="real")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--clips", type=int, default=8)
    parser.add_argument("--batch-size", type=int, default=4)
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    keep_freed_memory()
    if options.network == "real":
        model, video = real_clips.classifier(), real_clips.videos(real_clips.clip_ids(options.clips))
    else:
        model, video = seeded_resnet50(options.clips)
    model, video = model.to(options.device).requires_grad_(False), video.to(options.device)
    compare(model, video, options.batch_size)


def compare(model: nn.Module, video: Tensor, batch_size: int) -> None:
    tuned, plain, batch = TunedModel(model, video), TunedModel(model, video), video[:batch_size]
    plain.exact = plain.quick = Scorer(model)
    print(f"{torch.get_num_threads()} threads, {len(video)} clips, speed-ups: {', '.join(tuned.quick.speed_ups)}")

    def per_clip(scorers: TunedModel, size: int, with_curves: bool) -> float:
        def explain_all() -> None:
            for clips in video.split(size):
                problem = Problem(scorers, clips, seed=0)
                masks = checked_masks(problem, partial(find_masks, method="fast"), tries_grey=True).masks
                if with_curves:
                    measure(problem, masks)

        return seconds(explain_all, 1) / len(video)

    plain_pass = seconds(lambda: one_pass(model, video[:1]), 7)
    tuned_pass = seconds(lambda: one_pass(tuned.quick, batch), 7) / len(batch)
    masks, finished = per_clip(tuned, batch_size, False), per_clip(tuned, batch_size, True)
    eager = per_clip(plain, 1, False)
    short_step = replace(STEP, steps=STEP_STEPS_TIMED, ellipsoid_from_step=0)
    problem = Problem(tuned, batch, seed=0)
    step = seconds(lambda: optimise_extremal(problem, short_step), 1) / len(batch) * STEP.steps / STEP_STEPS_TIMED

    with FlopCounterMode(display=False) as counter:
        one_pass(model, video[:1])
    dtype = torch.bfloat16 if "bfloat16" in tuned.quick.speed_ups else torch.float32
    side = 8192 if video.is_cuda else 2048
    matrix = torch.rand(side, side, device=video.device).to(dtype)
    matrix_rate, step_rate = 2 * side**3 / seconds(lambda: matrix @ matrix, 7), counter.get_total_flops() / tuned_pass

    budget = PAPER_STEPS * plain_pass
    print(f"{PAPER_STEPS} plain float32 passes, no weight gradients: {budget:.1f} s")
    print(f"mask pair: {masks:.2f} s, 1/{budget / masks:.0f} of that")
    print(f"mask pair with its float32 curves: {finished:.2f} s, 1/{budget / finished:.0f} of that")
    print(f"STEP on the tuned path, from {STEP_STEPS_TIMED} steps: {step:.1f} s, {step / masks:.0f} times a mask pair")
    print(f"same steps, plain and one at a time: {1 / eager:.3f} clips/s; tuned {1 / masks:.3f}, {eager / masks:.2f}x")
    print(f"a step: {step_rate / 1e9:.0f} GFLOP/s, {step_rate / matrix_rate:.0%} of the {dtype} matrix rate")


if __name__ == "__main__":
    main()
