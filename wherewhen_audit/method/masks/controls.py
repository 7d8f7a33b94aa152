"""Masks that any optimiser must beat: two random ones, and one from a single gradient."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from wherewhen_audit.method.curves import ranks
from wherewhen_audit.method.masks.paper import frame_means
from wherewhen_audit.method.masks.problem import MaskPair, Problem, motion_from_order
from wherewhen_audit.method.perturb import blur


@dataclass(frozen=True)
class ControlSettings:
    area: float = 0.1
    frame_budget: float = 0.25
    smoothing_share: float = 0.04


def random_masks(problem: Problem, settings: ControlSettings) -> MaskPair:
    generator = problem.generator()
    field = random_field(problem, settings, generator)
    motion = torch.rand(problem.frames, generator=generator).to(field.device)
    return _at_budget(problem, field, motion + problem.full(0.0), settings)


def speckle_masks(problem: Problem, settings: ControlSettings) -> MaskPair:
    """An empty `Ma`: its pixels all tie, so that the curves take each frame's in a random order, one by one."""
    masks = random_masks(problem, settings)
    return replace(masks, levels=torch.zeros_like(masks.levels))


def random_field(problem: Problem, settings: ControlSettings, generator: torch.Generator) -> Tensor:
    """Cropped from a larger one, since a blur that replicates the border would favour the border."""
    height, width = problem.grid
    noise = torch.randn(problem.frames, 2 * height, 2 * width, generator=generator)
    field = blur(noise.to(problem.video.device), settings.smoothing_share / 2)
    return field[:, height // 2 :, width // 2 :][:, :height, :width] + problem.full(0.0, 1, 1)


def gradient_masks(problem: Problem, settings: ControlSettings) -> MaskPair:
    """The size of the input gradient, smoothed."""
    video = problem.video.clone().requires_grad_()
    logits = problem.model.quick(video)
    evidence = torch.stack([problem.log_odds(logits, head) for head in problem.targets]).sum()
    (gradient,) = torch.autograd.grad(evidence, video)
    field = blur(problem.pooled(gradient.abs().mean(1)), settings.smoothing_share)
    return _at_budget(problem, field, frame_means(field), settings)


def _at_budget(problem: Problem, field: Tensor, frame_scores: Tensor, settings: ControlSettings) -> MaskPair:
    """Masks in the order of the scores, whose mean is about the area and whose top frames are kept."""
    share_above = ranks(field, problem.generator()) / field[0].numel()
    appearance = 1 / (1 + (share_above / (0.8 * settings.area)) ** 2.5)
    places = ranks(frame_scores, problem.generator())
    kept_count = max(1, round(settings.frame_budget * problem.frames))
    return problem.pair(appearance, *motion_from_order(places, torch.full_like(places[:, :1], kept_count)))
