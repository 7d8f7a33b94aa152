"""Extremal Perturbation (Fong, Patrick and Vedaldi, 2019) and STEP (Li et al., 2021), with or without our `Mm`.

Both maximise the class's score under a smooth mask whose sorted values are pulled to a 0/1 step at a fixed area.
STEP also asks that the mask fill ellipsoids in space and time.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from wherewhen_audit.method.freeze import kept_frames
from wherewhen_audit.method.masks.motion_mask import MotionSettings, start_motion_mask
from wherewhen_audit.method.masks.paper import descend, frame_means
from wherewhen_audit.method.masks.problem import MaskPair, Problem
from wherewhen_audit.method.perturb import BLUR_SIGMA_SHARE, blur, upsample

_BLUR_LEVELS = 8
_CELL_PIXELS = 7
_INVERSE_TEMPERATURE = 20.0
_ELLIPSOID = (7, 11, 11)


@dataclass(frozen=True)
class ExtremalSettings:
    """The defaults are Extremal Perturbation's."""

    steps: int = 800
    learning_rate: float = 0.01
    area: float = 0.1
    area_weight: float = 300.0
    area_weight_growth: float = 1.0035
    sigma_share: float = 21 / 224
    reward: str = "logit"  # or "log_probability"
    ellipsoid_weight: float = 0.0
    ellipsoid_from_step: int = 100
    motion: MotionSettings | None = None


STEP = ExtremalSettings(
    steps=1000,
    learning_rate=0.05,
    area_weight_growth=1.00087,
    sigma_share=11 / 112,
    reward="log_probability",
    ellipsoid_weight=300.0,
)


def optimise_extremal(problem: Problem, settings: ExtremalSettings) -> MaskPair:
    generator = _SmoothMax(problem, settings.sigma_share)
    cells = problem.full(1.0, *generator.cells).requires_grad_()
    optimisers: list[torch.optim.Optimizer] = [
        torch.optim.SGD([cells], settings.learning_rate, momentum=0.9, dampening=0.9)
    ]
    motion_mask = start_motion_mask(problem, settings.motion) if settings.motion else None
    if motion_mask:
        optimisers.append(motion_mask.optimiser)
    sigma_shares = torch.linspace(BLUR_SIGMA_SHARE, 0, _BLUR_LEVELS).tolist()
    pyramid = torch.stack([blur(problem.video, share) for share in sigma_shares])
    ellipsoid = _ellipsoid().to(problem.video.device)

    for step in range(settings.steps):
        grid = generator(cells)
        pixels = upsample(grid, problem.size)
        video = _between_levels(pyramid, pixels)
        loss = settings.area_weight * settings.area_weight_growth**step * _gap_to_step(grid, settings.area)
        if settings.ellipsoid_weight and step >= settings.ellipsoid_from_step:
            loss = loss + settings.ellipsoid_weight * _ellipsoid_gap(pixels, ellipsoid, settings.area)
        if motion_mask:
            motion = motion_mask.values()
            video = motion_mask.frozen(video, motion)
        logits = problem.model.quick(video)
        if motion_mask:
            loss = loss + motion_mask.penalty(motion, logits)
        if settings.reward == "logit":
            loss = loss - torch.cat([logits[head].gather(1, at) for head, at in problem.targets.items()], 1).sum(1)
        else:
            loss = loss + problem.surprise(logits)
        descend(loss, optimisers)
        with torch.no_grad():
            cells.clamp_(0, 1)

    grid = generator(cells)
    if motion_mask:
        return problem.pair(grid, motion_mask.values(), kept_frames(motion_mask.values()))
    return problem.pair(grid, frame_means(grid), problem.full(1.0).bool())


class _SmoothMax:
    """Each point of the stored grid takes the smooth maximum, over nearby cells, of cell value times kernel."""

    def __init__(self, problem: Problem, sigma_share: float) -> None:
        side = min(problem.size)
        sigma, spacing = sigma_share * side, min(_CELL_PIXELS, side / 16)
        reach = 1 + math.ceil(sigma / spacing)
        self.cells = tuple(math.ceil(length / spacing) for length in problem.size)
        indices, offsets = [], []
        for length, points, cells in zip(problem.size, problem.grid, self.cells, strict=True):
            position = (torch.arange(points) + 0.5) * length / points / spacing
            near = position.long()[:, None] + torch.arange(-reach, reach + 1)
            indices.append(near.clamp(0, cells - 1))
            # There are no cells beyond the border.
            offsets.append(torch.where(near == indices[-1], (near + 0.5 - position[:, None]) * spacing, torch.inf))
        distance = torch.hypot(offsets[0][:, None, :, None], offsets[1][None, :, None, :]).flatten(2)
        index = indices[0][:, None, :, None] * self.cells[1] + indices[1][None, :, None, :]
        self._kernel = (-2 * (distance / sigma - 0.5).relu() ** 2).exp().to(problem.video.device)
        self._index = index.flatten().to(problem.video.device)

    def __call__(self, cells: Tensor) -> Tensor:
        values = cells.flatten(2).index_select(2, self._index).unflatten(2, self._kernel.shape) * self._kernel
        return (values * (_INVERSE_TEMPERATURE * values).softmax(-1)).sum(-1).clamp(0, 1)


def _between_levels(pyramid: Tensor, mask: Tensor) -> Tensor:
    position = mask[:, None] * (_BLUR_LEVELS - 1)
    lower = position.detach().nan_to_num().floor().clamp(0, _BLUR_LEVELS - 2)
    index = lower.long().expand_as(pyramid[0])[None]
    return torch.lerp(pyramid.gather(0, index)[0], pyramid.gather(0, index + 1)[0], position - lower)


def _gap_to_step(values: Tensor, share_of_ones: float) -> Tensor:
    ordered = values.flatten(1).sort(descending=True).values
    step = torch.arange(ordered.shape[1], device=values.device) < share_of_ones * ordered.shape[1]
    return ((ordered - step.float()) ** 2).mean(1)


def _ellipsoid() -> Tensor:
    axes = torch.meshgrid(*[(torch.arange(side) - side // 2) / (side / 2) for side in _ELLIPSOID], indexing="ij")
    return (torch.stack(axes).square().sum(0) <= 1).float()


def _ellipsoid_gap(mask: Tensor, ellipsoid: Tensor, area: float) -> Tensor:
    depth, side, _ = _ELLIPSOID
    mask = functional.pad(mask, (0, -mask.shape[3] % side, 0, -mask.shape[2] % side, depth // 2, depth // 2))
    # At a stride of its own width the convolution is one matrix product over patches, then a sum along time.
    slices = mask.unfold(2, side, side).unfold(3, side, side).flatten(-2) @ ellipsoid.flatten(1).T
    responses = slices.unfold(1, depth, 1).diagonal(dim1=-2, dim2=-1).sum(-1) / ellipsoid.sum()
    ellipsoids_in_budget = area * side**2 / (math.pi / 6 * math.prod(_ELLIPSOID))
    return _gap_to_step(responses, ellipsoids_in_budget)
