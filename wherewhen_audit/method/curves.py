"""Deletion and insertion curves, one axis at a time. An AUC is the trapezoid mean of the probability."""

import torch
from torch import Tensor

from wherewhen_audit.method.masks.problem import Problem
from wherewhen_audit.models.contract import Logits

# Shares of the clip's pixels. They are denser where curves change fastest.
APPEARANCE_AREAS = (0.0, 0.025, 0.05, 0.1, 0.2, 0.3, 0.45, 0.6, 0.8, 1.0)


def ranks(values: Tensor, generator: torch.Generator) -> Tensor:
    """Each value's place within its clip, 0 for the highest. Ties fall in a seeded order."""
    flat = values.flatten(1)
    shuffle = torch.randperm(flat.shape[1], generator=generator).to(flat.device)
    order = shuffle[flat[:, shuffle].argsort(dim=1, descending=True, stable=True)]
    places = torch.arange(flat.shape[1], device=flat.device).expand_as(order)
    return torch.empty_like(order).scatter_(1, order, places).view_as(values)


def appearance_sweeps(problem: Problem, appearance: Tensor) -> tuple[list[Logits], list[Logits]]:
    """Logits as pixels are blurred, and as they are revealed, in order of `Ma`. No frame is frozen."""
    places = ranks(appearance, problem.generator())[:, None]
    score, video, blurred = problem.model.exact, problem.video, problem.baseline
    deletion, insertion = [problem.intact], [score(blurred)]
    for area in APPEARANCE_AREAS[1:-1]:
        top = places < round(area * places[0].numel())
        deletion.append(score(torch.where(top, blurred, video)))
        insertion.append(score(torch.where(top, video, blurred)))
    return [*deletion, insertion[0]], [*insertion, problem.intact]


def motion_sweeps(problem: Problem, motion: Tensor) -> tuple[list[Logits], list[Logits]]:
    """Logits as frames are frozen (all down to one), and as they are un-frozen (one up to all), in order of `Mm`."""
    places = ranks(motion, problem.generator())
    score = problem.freezing(problem.model.exact)
    counts = range(1, problem.frames)
    deletion = [score(places >= count) for count in counts]
    insertion = [score(places < count) for count in counts]
    return [problem.intact, *deletion], [*insertion, problem.intact]


def area_under(curve: Tensor, positions: tuple[float, ...] | None = None) -> Tensor:
    """Of curves (..., points) over [0, 1], evenly spaced unless `positions` are given."""
    spacing = torch.linspace(0, 1, curve.shape[-1]) if positions is None else torch.tensor(positions)
    return torch.trapezoid(curve, spacing.to(curve))
