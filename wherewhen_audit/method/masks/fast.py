"""The `fast` preset: order the frames by forward passes, then rank the pixels by two questions asked in turn.

Which pixels, when blurred, make the prediction fall? Which, alone and on the kept frames, keep it? Each answer is a
gradient, through soft slopes. Their smoothed sum is the order of `Ma`'s values. Its signs are less steady than its
size, so the region that `Ma` shows is ranked mostly by size, and is the smallest top share that keeps the prediction.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor
from torch.nn import functional

from wherewhen_audit.method.freeze import source_frames
from wherewhen_audit.method.heads import appearance_head
from wherewhen_audit.method.masks.frame_order import OrderSettings, find_motion_mask
from wherewhen_audit.method.masks.problem import MaskPair, Problem
from wherewhen_audit.method.perturb import blur
from wherewhen_audit.models.contract import Logits
from wherewhen_audit.models.soft_slopes import SoftSlopes

_WHOLE_FRAME_AREA = 2.0  # the soft edge then lies outside the frame
_COMPARED_AREAS = (0.08, 0.16, 0.32)


@dataclass(frozen=True)
class RegionSettings:
    size_weight: float = 1.25
    smoothing_share: float = 0.06
    frame_sharing: float = 0.5
    deletion_weight: float = 0.5  # of the gradients at masks that follow the signs
    fade: float = 0.5  # how far the visible mask is drawn to a half, so that no choice feeds on itself
    agreements: tuple[float, float] = (0.6, 0.8)  # of odd and even rounds: from a wholly coarse ranking to a sharp one
    coarse_smoothing_share: float = 0.08
    inner_order: float = 0.1  # the range of values, below 1, that orders the pixels within the region


@dataclass(frozen=True)
class FastSettings:
    rounds: int = 4  # of two gradients each
    smoothing_share: float = 0.06  # sigma, as a share of the frame
    frame_sharing: float = 0.5  # how much of the mean over frames each frame gets
    size_weight: float = 0.4  # credit for mattering in either direction, which fills holes in a region
    deleted_areas: tuple[float, ...] = (0.03, 0.2, 0.07, 0.12)
    first_visible_area: float = 0.25  # this and the next are shares of the kept frames
    min_visible_area: float = 0.06
    edge_steepness: float = 5.0
    slope_softness: float = 0.3
    area_search_steps: int = 4
    faint_value: float = 0.04  # outside the region, `Ma` keeps the order at no more than this value
    order: OrderSettings = field(default_factory=OrderSettings)
    region: RegionSettings | None = field(default_factory=RegionSettings)  # with None, the order ranks the region too


def optimise_fast(problem: Problem, settings: FastSettings) -> MaskPair:
    motion, keep = problem.known_motion or find_motion_mask(problem, settings.order)
    source, used = source_frames(keep), keep.flatten().nonzero()[:, 0]

    def alone(mask: Tensor) -> Logits:
        return problem.model.quick.reordering(problem.revealed(mask), used)(source)

    kept = keep[:, :, None, None]
    with SoftSlopes(settings.slope_softness if problem.model.takes_soft_slopes else 0):
        order, halves = _rank_pixels(problem, settings, kept, alone)
    if settings.region:
        halves = _steadied(halves, kept, settings.region)
    appearance = _smallest_mask(problem, settings, kept, alone, order, halves.sum(0))
    # A clip whose gradients were not finite must not pass for one with a ranking.
    pair = problem.pair(appearance.where(order.isfinite(), torch.nan), motion, keep)
    area = (appearance > 0.5).sum((1, 2, 3), keepdim=True) / kept.expand_as(appearance).sum((1, 2, 3), keepdim=True)
    return replace(pair, stability=_overlap(halves, kept, area))


def _rank_pixels(
    problem: Problem, settings: FastSettings, kept: Tensor, alone: Callable[[Tensor], Logits]
) -> tuple[Tensor, Tensor]:
    """The order, and the region's ranking as two halves: from the odd rounds, and from the even ones."""
    order, region = problem.full(0.0, *problem.grid), settings.region
    halves, remaining = torch.stack([order, order]), problem.full(0.5, *problem.grid)
    kept_share = kept.float().mean(1, keepdim=True)
    area = torch.full_like(kept_share, settings.first_visible_area)
    for turn in range(1, settings.rounds + 1):
        logits = problem.model.quick(problem.revealed(remaining.requires_grad_()))
        (gradient,) = torch.autograd.grad(problem.log_odds(logits, appearance_head(logits)).sum(), remaining)
        order += _smoothed(gradient, settings)
        halves[turn % 2] += _smoothed(gradient, region or settings) * (region.deletion_weight if region else 1)

        visible = _top(_share_above(halves.sum(0), kept), area, settings.edge_steepness)
        visible = (visible + (0.5 - visible) * (region.fade if region else 0)).requires_grad_()
        logits = alone(visible)
        (gradient,) = torch.autograd.grad(-problem.surprise(logits).clamp(min=1e-6).log().sum(), visible)
        order += _smoothed(gradient, settings) * kept_share.sqrt()
        halves[turn % 2] += _smoothed(gradient, region or settings) * kept_share.sqrt()

        if region is None:
            change = torch.where(problem.clearly_kept(logits), 0.8, 1.25).view_as(area)
            area = (area * change).clamp(settings.min_visible_area, 0.6)
        deleted = settings.deleted_areas[turn % len(settings.deleted_areas)]
        remaining = 1 - _top(_share_above(order), deleted, settings.edge_steepness)
    return order, halves


@torch.no_grad()
def _smallest_mask(
    problem: Problem,
    settings: FastSettings,
    kept: Tensor,
    alone: Callable[[Tensor], Logits],
    order: Tensor,
    ranking: Tensor,
) -> Tensor:
    share_above, earliness = _share_above(ranking, kept), _top(_share_above(order), 0.1, steepness=2)

    def mask_at(log_area: Tensor) -> Tensor:
        shown = _top(share_above, log_area.exp(), settings.edge_steepness) * kept
        if settings.region:
            shown = shown * (shown > settings.faint_value) * (1 - settings.region.inner_order * (1 - earliness))
        return torch.maximum(shown, settings.faint_value * earliness)

    low = torch.full_like(order[:, :1, :1, :1], math.log(settings.min_visible_area))
    high = torch.full_like(low, math.log(_WHOLE_FRAME_AREA))
    for _ in range(settings.area_search_steps):
        middle = (low + high) / 2
        enough = problem.clearly_kept(alone(mask_at(middle))).view_as(middle)
        low, high = torch.where(enough, low, middle), torch.where(enough, middle, high)
    return mask_at(high)


def _steadied(halves: Tensor, kept: Tensor, settings: RegionSettings) -> Tensor:
    """Draws a ranking whose halves disagree towards one smoother picture for all frames."""
    low, high = settings.agreements
    agreement = torch.stack([_overlap(halves, kept, area) for area in _COMPARED_AREAS]).mean(0)
    coarse = (halves * kept).sum(2, keepdim=True) / kept.sum(1, keepdim=True)
    coarse = blur(functional.pad(coarse, (1, 1, 1, 1)), settings.coarse_smoothing_share)[..., 1:-1, 1:-1]
    return halves.lerp(coarse, ((high - agreement) / (high - low)).clamp(0, 1).view(-1, 1, 1, 1))


def _overlap(halves: Tensor, kept: Tensor, area: Tensor | float) -> Tensor:
    """The intersection over union of the regions of this area that each half would give alone."""
    first, second = ((_share_above(half, kept) < area).any(1) for half in halves)
    return (first & second).sum((1, 2)) / (first | second).sum((1, 2)).clamp(min=1)


def _smoothed(gradient: Tensor, settings: FastSettings | RegionSettings) -> Tensor:
    """At unit size for each clip."""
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
