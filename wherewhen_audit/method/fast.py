"""The `fast` preset: order the frames by forward passes, then optimise `Ma` for the frames that are kept."""

from dataclasses import dataclass

import torch
from torch import Tensor

from wherewhen_audit.method.frame_order import order_frames
from wherewhen_audit.method.freeze import source_frames, take_frames
from wherewhen_audit.method.joint import descend
from wherewhen_audit.method.masks import MaskPair, Problem, motion_from_order
from wherewhen_audit.method.perturb import blur


@dataclass(frozen=True)
class FastSettings:
    steps: int = 24


def optimise_fast(problem: Problem, settings: FastSettings) -> MaskPair:
    with torch.no_grad():
        places = order_frames(problem)
    motion, keep = motion_from_order(places, torch.full_like(places[:, :1], max(2, problem.frames // 4)))
    logits: Tensor = problem.full(0.0, *problem.grid).requires_grad_()
    optimiser = torch.optim.Adam([logits], 0.6)
    for _ in range(settings.steps):
        mask = blur(logits, 0.04).sigmoid()
        loss = problem.surprise(problem.model.quick(take_frames(problem.revealed(mask), source_frames(keep))))
        descend(loss + 10 * (mask.mean((1, 2, 3)) - 0.03).relu(), [optimiser])
    return problem.pair(blur(logits, 0.04).sigmoid(), motion, keep)
