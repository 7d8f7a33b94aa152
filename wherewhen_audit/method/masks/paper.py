"""The published method (Vasu, Raffa and Tadepalli, 2026): both masks by Adam, through the factored perturbation.

    loss = sum over heads of -log p(prediction | freeze(blur(x, Ma), Mm))
         + area_weight * relu(mean(Ma) - area_budget) + separation_weight * mean(Ma * (1 - Mm))
         + smoothness_weight * total variation(Ma)
         + budget_weight * relu(mean(Mm) - frame_budget) + flow_weight * mean(Mm * (1 - motion energy))

The flow term is for models with one head, where no verb term draws `Mm` to the motion.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from wherewhen_audit.method.freeze import freeze_frames, kept_frames
from wherewhen_audit.method.masks.problem import MaskPair, Problem
from wherewhen_audit.method.perturb import blur, frame_change

_STARTING_NOISE = 0.1


@dataclass(frozen=True)
class MotionSettings:
    # These two keep every frame for about half of the steps. A frozen frame gets no gradient for `Ma`, so its pixels
    # must be in order by then, or a deletion curve finds the evidence intact there.
    learning_rate: float = 0.01
    starting_frame_logit: float = 2.5
    frame_budget: float = 0.25
    budget_weight: float = 0.2
    flow_weight: float = 0.02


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
    motion: MotionSettings = field(default_factory=MotionSettings)
    unified: bool = False  # the baseline with one mask, whose frame means also decide the freezing


class MotionMask:
    """`Mm` under optimisation, with its optimiser and its own terms of the loss."""

    def __init__(self, problem: Problem, settings: MotionSettings) -> None:
        self.settings = settings
        self.logits = _starting_logits(problem, settings.starting_frame_logit)
        self.optimiser = torch.optim.Adam([self.logits], settings.learning_rate)
        energy = frame_change(problem.video).mean((2, 3))
        stillness = 1 - energy / energy.amax(1, keepdim=True).clamp(min=1e-8)
        self._flow_cost = stillness * settings.flow_weight * (len(problem.targets) == 1)

    def values(self) -> Tensor:
        return self.logits.sigmoid()

    def penalty(self, motion: Tensor) -> Tensor:
        # The budget counts the frames that are really kept; the gradient goes straight through the threshold.
        share = (kept_frames(motion) + motion - motion.detach()).mean(1)
        excess = (share - self.settings.frame_budget - 1e-6).relu()
        return self.settings.budget_weight * excess + (motion * self._flow_cost).mean(1)


def optimise_jointly(problem: Problem, settings: JointSettings) -> MaskPair:
    logits = _starting_logits(problem, settings.starting_logit, *problem.grid)
    motion_mask = MotionMask(problem, settings.motion)
    optimisers = [torch.optim.Adam([logits], settings.learning_rate, eps=settings.adam_epsilon), motion_mask.optimiser]

    def masks() -> tuple[Tensor, Tensor]:
        smooth = blur(logits, settings.smoothing_share)
        appearance = smooth.lerp(smooth.mean(1, keepdim=True), settings.time_smoothing).sigmoid()
        return appearance, frame_means(appearance) if settings.unified else motion_mask.values()

    for _ in range(settings.steps):
        appearance, motion = masks()
        loss = problem.surprise(problem.model.quick(freeze_frames(problem.revealed(appearance), motion)))
        loss = loss + settings.area_weight * (appearance.mean((1, 2, 3)) - settings.area_budget).relu()
        loss = loss + settings.smoothness_weight * _total_variation(appearance)
        if not settings.unified:
            separation = (appearance.mean((2, 3)) * (1 - motion)).mean(1)
            loss = loss + settings.separation_weight * separation + motion_mask.penalty(motion)
        descend(loss, optimisers)
    appearance, motion = masks()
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


def _starting_logits(problem: Problem, mean: float, *shape: int) -> Tensor:
    noise = torch.randn(problem.frames, *shape, generator=problem.generator()).to(problem.video.device)
    return (problem.full(mean, *shape) + _STARTING_NOISE * noise).requires_grad_()


def _total_variation(appearance: Tensor) -> Tensor:
    return appearance.diff(dim=2).abs().mean((1, 2, 3)) + appearance.diff(dim=3).abs().mean((1, 2, 3))
