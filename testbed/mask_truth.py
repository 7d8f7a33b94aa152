"""What masks are scored against: the planted evidence, and the best order of frames found by trying every keep-set."""

import itertools
import math

import torch
from torch import Tensor
from torch.nn import functional

from wherewhen_audit.demo.render import object_pixels, patch_pixels
from wherewhen_audit.demo.scenes import Scenes
from wherewhen_audit.method.freeze import source_frames
from wherewhen_audit.method.heads import motion_head
from wherewhen_audit.method.masks.problem import Problem


def evidence_mass(appearance: Tensor, scenes: Scenes) -> Tensor:
    """The share of each clip's `Ma`, over all frames, that lies on the object or the planted patch."""
    evidence = torch.from_numpy(object_pixels(scenes) | patch_pixels(scenes))
    return (appearance * evidence).sum((1, 2, 3)) / appearance.sum((1, 2, 3))


def step_clips(frames: int = 8) -> Tensor:
    """For `sees_a_change`: a clip that brightens at once, for each moment at which it can."""
    is_after = torch.arange(frames) >= torch.arange(1, frames)[:, None]
    return (0.2 + 0.6 * is_after)[:, None, :, None, None].expand(-1, 3, -1, 20, 30).contiguous()


def sees_a_change(video: Tensor) -> Tensor:
    """A toy model that needs a frame from each side of a change. The best order starts with the shorter side."""
    change = video[:, 0].mean((2, 3)).diff(dim=1).sum(1)
    return torch.stack([20 * change, torch.full_like(change, 4)], 1)


@torch.no_grad()
def keep_set_probabilities(problem: Problem) -> dict[frozenset[int], Tensor]:
    """Of every keep-set, from the smallest up."""
    score, head, frames = problem.model.exact.reordering(problem.video), motion_head(problem.targets), problem.frames
    found = {}
    for size in range(1, frames + 1):
        for kept in itertools.combinations(range(frames), size):
            keep = torch.tensor([[frame in kept for frame in range(frames)]] * problem.clips)
            found[frozenset(kept)] = problem.probability(score(source_frames(keep)), head)
    return found


def random_and_best_deletion(problem: Problem) -> tuple[Tensor, Tensor]:
    return mean_and_least_area(keep_set_probabilities(problem))[:2]


def mean_and_least_area(values: dict[frozenset[int], Tensor]) -> tuple[Tensor, Tensor, Tensor]:
    """Each clip's deletion AUC: its exact mean over all orders, its exact minimum, and that order (B, T), top first."""
    every = max(values, key=len)
    frames, clips = len(every), torch.arange(len(values[every]))
    mean, least = torch.zeros(len(clips)), {frozenset[int](): torch.zeros(len(clips))}
    order = {frozenset[int](): torch.zeros(len(clips), 0, dtype=torch.long)}
    for kept, value in values.items():
        area = value * (0.5 if len(kept) in (1, frames) else 1) / (frames - 1)
        mean += area / math.comb(frames, len(kept))
        onward, choice = torch.stack([least[kept - {frame}] for frame in kept]).min(0)
        orders = [functional.pad(order[kept - {frame}], (1, 0), value=frame) for frame in kept]
        least[kept], order[kept] = area + onward, torch.stack(orders)[choice, clips]
    return mean, least[every], order[every]
