"""Checks the CUDA path against the CPU's results, and times it. Needs torch and NumPy, and no data.

    python -m benchmarks.cuda_check [--device cuda] [--skip-resnet]

It exits with 1 if a check fails. With torchvision, it also times a TSM ResNet-50 at 8x224x224.
"""

import argparse
import copy
import sys
import time
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec

import torch
from torch import Tensor, nn

from wherewhen_audit.errors import AuditError
from wherewhen_audit.method.masks.informative import checked_masks
from wherewhen_audit.method.masks.problem import MaskPair, Problem
from wherewhen_audit.method.masks.registry import find_masks
from wherewhen_audit.method.measure import measure
from wherewhen_audit.method.perturb import blur
from wherewhen_audit.method.probes import screen
from wherewhen_audit.method.scanning.looks import looks_of
from wherewhen_audit.models.devices import choose_device
from wherewhen_audit.models.precision import FLOAT32_TOLERANCE, SEARCH_TOLERANCE, faster_precisions, logit_error
from wherewhen_audit.models.scorer import Scorer
from wherewhen_audit.models.speedups.tuning import TunedModel


class Recurrent(nn.Module):
    """An image backbone under a GRU, for which cuDNN has no gradient in evaluation mode."""

    def __init__(self) -> None:
        super().__init__()
        layers = nn.Conv2d(3, 32, 5, 2), nn.BatchNorm2d(32), nn.ReLU(), nn.Conv2d(32, 64, 3, 2), nn.ReLU()
        self.backbone = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(2), nn.Flatten())
        self.gru, self.out = nn.GRU(256, 64, batch_first=True), nn.Linear(64, 10)

    def forward(self, video: Tensor) -> Tensor:
        features = self.backbone(8 * video.transpose(1, 2).flatten(0, 1) - 4).unflatten(0, (len(video), -1))
        return 10 * self.out(self.gru(features)[0][:, -1])


def explained(problem: Problem) -> MaskPair:
    return checked_masks(problem, partial(find_masks, method="fast"), tries_grey=True).masks


def checks(model: nn.Module, video: Tensor, device: torch.device) -> Iterator[tuple[str, float, float]]:
    """What is compared, its error, and the most that is allowed."""
    expected, there = screen(Scorer(model), video), video.to(device)
    for precision in ("float32", *faster_precisions(device)):
        found = screen(TunedModel(copy.deepcopy(model).to(device), there, precision).exact, there)
        errors = [logit_error({h: v.cpu() for h, v in found[probe].items()}, expected[probe]) for probe in expected]
        allowed = FLOAT32_TOLERANCE if precision == "float32" else SEARCH_TOLERANCE
        yield f"screening in {precision}", float(torch.tensor(errors).max()), allowed
    problem = Problem(TunedModel(copy.deepcopy(model).to(device), there), there, seed=0)
    masks = explained(problem)
    on_cpu = MaskPair(masks.levels.cpu(), masks.motion.cpu(), masks.keep.cpu(), masks.size)
    reference = Problem(TunedModel(model, video), video, seed=0)
    ours, theirs = measure(problem, masks).columns, measure(reference, on_cpu).columns
    yield (
        "curves of the same masks",
        max(float((ours[n].cpu() - theirs[n]).abs().max()) for n in ours if "auc" in n),
        0.01,
    )
    pooled = (one.appearance.amax(1).flatten(1) for one in (on_cpu, explained(reference)))
    yield "masks, as 1 less their cosine", float(1 - torch.cosine_similarity(*pooled).mean()), 0.2
    wrapped = nn.functional.pad(video, (16, 16)) * (torch.arange(video.shape[2]) > 0)[:, None, None]
    looks = (
        looks_of(one, lambda pictures: pictures.mean((3, 4)).mT.flatten(1)) for one in (wrapped, wrapped.to(device))
    )
    errors = [float((ours.cpu().float() - theirs.float()).abs().max()) for theirs, ours in zip(*looks, strict=True)]
    yield "a scan's looks, past bars and a blank frame", max(errors), 0.001


def print_times(model: nn.Module, video: Tensor) -> None:
    tuned = TunedModel(model, video)

    def pair_with_curves() -> None:
        problem = Problem(tuned, video, seed=0)
        measure(problem, explained(problem))

    one_pass, screening = torch.no_grad()(partial(tuned.exact, video)), partial(screen, tuned.exact, video)
    for name, work in {"a pass": one_pass, "screening": screening, "a mask pair": pair_with_curves}.items():
        for _ in range(2):  # the first turn tunes the model
            started = time.perf_counter()
            work()
            video.sum().item()  # waits for the device
        milliseconds = 1000 * (time.perf_counter() - started) / len(video)
        print(f"      {name}: {milliseconds:.1f} ms a clip, in a batch of {len(video)}")
    print(f"      speed-ups: {', '.join(tuned.quick.speed_ups)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--skip-resnet", action="store_true")
    options = parser.parse_args()
    try:
        device = choose_device(options.device)
    except AuditError as error:
        sys.exit(str(error))
    torch.set_float32_matmul_precision("high")  # as training code leaves it
    torch.manual_seed(0)
    subjects = {"A backbone under a GRU": (Recurrent().eval(), blur(torch.rand(4, 3, 8, 48, 48), 0.02))}
    if find_spec("torchvision") and not options.skip_resnet:
        from benchmarks.helpers.seeded_tsm import seeded_resnet50

        subjects["TSM ResNet-50"] = seeded_resnet50(32 if device.type == "cuda" else 8)
    failed = False
    for name, (model, video) in subjects.items():
        print(f"{name}, on {torch.cuda.get_device_name() if device.type == 'cuda' else 'the CPU'}")
        for what, error, allowed in checks(model, video[:2], device):
            failed |= not error <= allowed
            print(f"{'ok  ' if error <= allowed else 'FAIL'}  {what}: {error:.1e}, of at most {allowed:g}")
        for size in sorted({min(size, len(video)) for size in (4, 8, 32)}):
            print_times(model.to(device), video[:size].to(device))
    sys.exit(int(failed))


if __name__ == "__main__":
    main()
