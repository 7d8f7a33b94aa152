"""The published method (Vasu, Raffa and Tadepalli, 2026): both masks by Adam, through the factored perturbation.

    loss = sum over heads of -log p(prediction | freeze(blur(x, Ma), Mm))
         + area_weight * relu(mean(Ma) - area_budget) + separation_weight * mean(Ma * (1 - Mm))
         + smoothness_weight * total variation(Ma)
         + budget_weight * relu(mean(Mm) - frame_budget) + flow_weight * mean(Mm * (1 - motion energy))

The flow term is for models with one head, where no verb term draws `Mm` to the motion. `motion_mask` has the terms
of `Mm`, and the preset's departure from the paper in how it gets their gradient.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from wherewhen_audit.method.freeze import kept_frames
from wherewhen_audit.method.masks.motion_mask import DRAWN, MotionSettings, start_motion_mask
from wherewhen_audit.method.masks.problem import MaskPair, Problem
from wherewhen_audit.method.perturb import blur


@dataclass(frozen=True)
class JointSettings:
    steps: int = 500
    learning_rate: float = 0.02
    adam_epsilon: float = 1e-4  # near a cell's gradient, so that a cell that hardly matters hardly moves
    starting_logit: float = 0.0
    area_budget: float = 0.1
    area_weight: float = 3.0
    separation_weight: float = 0.2
    smoothness_weight: float = 0.5
    smoothing_share: float = 0.06  # the sigma, as a share of the frame, that smooths the logits of `Ma`
    time_smoothing: float = 0.5  # how far each frame's logits are drawn to the mean over frames
    motion: MotionSettings = DRAWN
    closing_steps: int | None = 100  # the result is the last of these whose masks keep the prediction, if any does
    unified: bool = False  # the baseline with one mask, whose frame means also decide the freezing


LITERAL = JointSettings(motion=MotionSettings(), closing_steps=None)


def optimise_jointly(problem: Problem, settings: JointSettings) -> MaskPair:
    logits = problem.starting_logits(settings.starting_logit, *problem.grid)
    motion_mask = start_motion_mask(problem, settings.motion)
    optimisers = [torch.optim.Adam([logits], settings.learning_rate, eps=settings.adam_epsilon), motion_mask.optimiser]

    def masks() -> tuple[Tensor, Tensor]:
        smooth = blur(logits, settings.smoothing_share)
        appearance = smooth.lerp(smooth.mean(1, keepdim=True), settings.time_smoothing).sigmoid()
        return appearance, frame_means(appearance) if settings.unified else motion_mask.values()

    closing: list[tuple[Tensor, Tensor, Tensor]] = []
    for step in range(settings.steps):
        appearance, motion = masks()
        perturbed = problem.model.quick(motion_mask.frozen(problem.revealed(appearance), motion))
        loss = problem.surprise(perturbed)
        loss = loss + settings.area_weight * (appearance.mean((1, 2, 3)) - settings.area_budget).relu()
        loss = loss + settings.smoothness_weight * _total_variation(appearance)
        if not settings.unified:
            separation = (appearance.mean((2, 3)) * (1 - motion)).mean(1)
            loss = loss + settings.separation_weight * separation + motion_mask.penalty(motion, perturbed)
        descend(loss, optimisers)
        if step >= settings.steps - (settings.closing_steps or 0):
            closing.append((problem.clearly_kept(perturbed), appearance.detach(), motion.detach()))

    appearance, motion = masks()
    for is_kept, one, other in closing:
        is_kept = is_kept & appearance.isfinite().flatten(1).all(1)  # a failed gradient must stay in sight
        appearance, motion = one.where(is_kept.view(-1, 1, 1, 1), appearance), other.where(is_kept[:, None], motion)
    return problem.pair(appearance, motion, kept_frames(motion))


def descend(loss: Tensor, optimisers: Sequence[torch.optim.Optimizer]) -> None:
    """One step on each clip's own loss. Summing keeps clips independent, and the model's weights get no gradient."""
    parameters = [parameter for optimiser in optimisers for parameter in optimiser.param_groups[0]["params"]]
    loss.sum().backward(inputs=parameters)
    for optimiser in optimisers:
        optimiser.step()
        optimiser.zero_grad()


def frame_means(appearance: Tensor) -> Tensor:
    """The motion mask that a single spatio-temporal mask implies: 1 for the frame where it is largest."""
    means = appearance.mean((2, 3))
    return means / means.amax(1, keepdim=True).clamp(min=1e-8)


def _total_variation(appearance: Tensor) -> Tensor:
    return appearance.diff(dim=2).abs().mean((1, 2, 3)) + appearance.diff(dim=3).abs().mean((1, 2, 3))
