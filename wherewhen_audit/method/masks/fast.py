"""The `fast` preset: order the frames by forward passes, then rank the pixels by two questions asked in turn.

Which pixels, when blurred, make the prediction fall? Which, alone and on the kept frames, keep it? Each answer is a
gradient at the mask that the ranking so far gives. The ranking is their smoothed sum, so it cannot grow specks.
`Ma` is the smallest top share of that ranking that keeps the prediction.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.nn import functional

from wherewhen_audit.method.freeze import source_frames
from wherewhen_audit.method.heads import appearance_head
from wherewhen_audit.method.masks.frame_order import OrderSettings, find_motion_mask
from wherewhen_audit.method.masks.problem import MaskPair, Problem
from wherewhen_audit.method.perturb import blur
from wherewhen_audit.models.contract import Logits

_WHOLE_FRAME_AREA = 2.0  # the soft edge then lies outside the frame


@dataclass(frozen=True)
class FastSettings:
    rounds: int = 8  # of two gradients each
    smoothing_share: float = 0.06  # sigma, as a share of the frame
    frame_sharing: float = 0.5  # how much of the mean over frames each frame gets
    size_weight: float = 0.4  # credit for mattering in either direction, which fills holes in a region
    deleted_areas: tuple[float, ...] = (0.03, 0.2, 0.07, 0.12)
    first_visible_area: float = 0.25  # this and the next are shares of the kept frames
    min_visible_area: float = 0.06
    edge_steepness: float = 5.0
    area_search_steps: int = 4
    faint_value: float = 0.04  # outside the explanation, `Ma` keeps the ranking at no more than this value
    order: OrderSettings = field(default_factory=OrderSettings)


def optimise_fast(problem: Problem, settings: FastSettings) -> MaskPair:
    motion, keep = find_motion_mask(problem, settings.order)
    source, used = source_frames(keep), keep.flatten().nonzero()[:, 0]

    def alone(mask: Tensor) -> Logits:
        return problem.model.quick.reordering(problem.revealed(mask), used)(source)

    kept = keep[:, :, None, None]
    saliency = _rank_pixels(problem, settings, kept, alone)
    # A clip whose gradients were not finite must not pass for one with a ranking.
    appearance = _smallest_mask(problem, settings, kept, alone, saliency).where(saliency.isfinite(), torch.nan)
    return problem.pair(appearance, motion, keep)


def _rank_pixels(problem: Problem, settings: FastSettings, kept: Tensor, alone: Callable[[Tensor], Logits]) -> Tensor:
    saliency = problem.full(0.0, *problem.grid)
    remaining = problem.full(0.5, *problem.grid)
    kept_share = kept.float().mean(1, keepdim=True)
    area = torch.full_like(kept_share, settings.first_visible_area)
    for turn in range(1, settings.rounds + 1):
        logits = problem.model.quick(problem.revealed(remaining.requires_grad_()))
        saliency += _ascent(problem.log_odds(logits, appearance_head(logits)), remaining, settings)

        visible = _top(_share_above(saliency, kept), area, settings.edge_steepness).requires_grad_()
        logits = alone(visible)
        saliency += _ascent(-problem.surprise(logits).clamp(min=1e-6).log(), visible, settings) * kept_share.sqrt()

        change = torch.where(problem.clearly_kept(logits), 0.8, 1.25).view_as(area)
        area = (area * change).clamp(settings.min_visible_area, 0.6)
        deleted = settings.deleted_areas[turn % len(settings.deleted_areas)]
        remaining = 1 - _top(_share_above(saliency), deleted, settings.edge_steepness)
    return saliency


@torch.no_grad()
def _smallest_mask(
    problem: Problem, settings: FastSettings, kept: Tensor, alone: Callable[[Tensor], Logits], saliency: Tensor
) -> Tensor:
    share_above = _share_above(saliency, kept)
    faint = settings.faint_value * _top(_share_above(saliency), 0.1, steepness=2)

    def mask_at(log_area: Tensor) -> Tensor:
        return torch.maximum(_top(share_above, log_area.exp(), settings.edge_steepness) * kept, faint)

    low = torch.full_like(saliency[:, :1, :1, :1], math.log(settings.min_visible_area))
    high = torch.full_like(low, math.log(_WHOLE_FRAME_AREA))
    for _ in range(settings.area_search_steps):
        middle = (low + high) / 2
        enough = problem.clearly_kept(alone(mask_at(middle))).view_as(middle)
        low, high = torch.where(enough, low, middle), torch.where(enough, middle, high)
    return mask_at(high)


def _ascent(evidence: Tensor, mask: Tensor, settings: FastSettings) -> Tensor:
    """The smoothed gradient of each clip's evidence, at unit size."""
    (gradient,) = torch.autograd.grad(evidence.sum(), mask)
    gradient = gradient + settings.size_weight * gradient.abs()
    gradient = gradient + settings.frame_sharing * gradient.mean(1, keepdim=True)
    # A border of zeros, since replicating the border would favour it.
    gradient = blur(functional.pad(gradient, (1, 1, 1, 1)), settings.smoothing_share)[..., 1:-1, 1:-1]
    return gradient / gradient.square().mean((1, 2, 3), keepdim=True).sqrt().clamp(min=1e-20)


def _share_above(saliency: Tensor, frames: Tensor | None = None) -> Tensor:
    """For each cell, the share of the clip's cells that rank above it, or of those on `frames`."""
    counted = torch.ones_like(saliency, dtype=torch.bool) if frames is None else frames.expand_as(saliency)
    order = torch.where(counted, saliency, -torch.inf).flatten(1).argsort(dim=1, descending=True, stable=True)
    return (order.argsort(1).view_as(saliency) + 0.5) / counted.sum((1, 2, 3), keepdim=True)


def _top(share_above: Tensor, area: Tensor | float, steepness: float) -> Tensor:
    return 1 / (1 + (share_above / area) ** steepness)
