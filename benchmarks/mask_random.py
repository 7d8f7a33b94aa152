"""Appearance masks against six random ones, whose grain decides how strong they are. Resumes.

python -m benchmarks.mask_random [--paper MODEL ...]
"""

import argparse

import torch
from scipy import stats
from torch import Tensor
from torch.nn import functional

from benchmarks.helpers import real_clips
from benchmarks.helpers.mask_cache import Subject, explained
from benchmarks.helpers.mask_subjects import mean, real, show
from benchmarks.helpers.rough_models import imagenet_model, rough_model
from wherewhen_audit.method.curves import APPEARANCE_AREAS, area_under, ranks
from wherewhen_audit.method.masks.controls import ControlSettings, random_field
from wherewhen_audit.method.masks.problem import Problem
from wherewhen_audit.method.perturb import upsample
from wherewhen_audit.models.speedups.allocator import keep_freed_memory
from wherewhen_audit.models.speedups.tuning import TunedModel

CLIPS = 12
MODELS = {
    "real": real_clips.classifier,
    "GRU": lambda: rough_model(18),
    "ResNet-50": lambda: rough_model(50),
    "ImageNet": imagenet_model,
}


def random_orders(problem: Problem) -> dict[str, Tensor]:
    """Each clip has a draw of its own."""
    generator, shape = torch.Generator().manual_seed(1), (problem.clips, problem.frames)
    smooth = torch.stack([random_field(problem, ControlSettings(), generator)[0] for _ in range(problem.clips)])
    moving = {
        "smooth": upsample(smooth, problem.size),
        "cells": functional.interpolate(torch.rand(*shape, *problem.grid, generator=generator), problem.size),
        "pixels": torch.rand(*shape, *problem.size, generator=generator),
    }
    return moving | {f"{name}, static": one[:, :1].expand_as(one) for name, one in moving.items()}


@torch.no_grad()
def deletion_auc(problem: Problem, order: Tensor) -> Tensor:
    places = ranks(order, problem.generator())[:, None]
    clips = (
        torch.where(places < round(area * order[0].numel()), problem.baseline, problem.video)
        for area in APPEARANCE_AREAS
    )
    curve = torch.stack([problem.probability(problem.model.exact(one), "action") for one in clips], 1)
    return area_under(curve, APPEARANCE_AREAS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--paper", nargs="*", choices=MODELS, default=["real", "ImageNet"], help="it is slow")
    options, video, rows = parser.parse_args(), real(CLIPS).video, {}
    for name, build in MODELS.items():
        subject = Subject(name, TunedModel(build(), video), video, batch_size=4)
        problem = Problem(subject.model, video, seed=0)
        randoms = {kind: deletion_auc(problem, order) for kind, order in random_orders(problem).items()}
        strongest = min(randoms.values(), key=mean)
        row = rows[name] = {kind: mean(auc) for kind, auc in randoms.items()}
        for method in ("fast", "paper") if name in options.paper else ("fast",):
            columns = explained(subject, method).columns
            auc, is_informative = columns["appearance_deletion_auc"], columns["informative"]
            row |= {
                f"{method}: deletion": mean(auc),
                f"{method}: insertion": mean(columns["appearance_insertion_auc"]),
                f"{method}: clips below the strongest": int((auc < strongest).sum()),
                f"{method}: Wilcoxon p": stats.wilcoxon(auc, strongest).pvalue,
                f"{method}: informative": int(is_informative.sum()),
                f"{method}: informative, but not below": int((is_informative & (auc >= strongest)).sum()),
            }
    show(f"Appearance deletion AUC on {CLIPS} real clips", rows)


if __name__ == "__main__":
    keep_freed_memory()
    main()
