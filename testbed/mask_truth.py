"""What masks are scored against: the planted evidence, and the best order of frames found by trying every keep-set."""

import itertools

import torch
from torch import Tensor

from wherewhen_audit.demo.render import object_pixels, patch_pixels
from wherewhen_audit.demo.scenes import Scenes
from wherewhen_audit.method.freeze import source_frames
from wherewhen_audit.method.heads import motion_head
from wherewhen_audit.method.masks.problem import Problem


def evidence_mass(appearance: Tensor, scenes: Scenes) -> Tensor:
    """The share of each clip's `Ma`, over all frames, that lies on the object or the planted patch."""
    evidence = torch.from_numpy(object_pixels(scenes) | patch_pixels(scenes))
    return (appearance * evidence).sum((1, 2, 3)) / appearance.sum((1, 2, 3))


@torch.no_grad()
def random_and_best_deletion(problem: Problem) -> tuple[Tensor, Tensor]:
    """Each clip's motion deletion AUC: its exact mean over all orders, and its exact minimum."""
    score, head, frames = problem.model.exact.reordering(problem.video), motion_head(problem.targets), problem.frames
    random, best = torch.zeros(problem.clips), {frozenset[int](): torch.zeros(problem.clips)}
    for size in range(1, frames + 1):
        weight = (0.5 if size in (1, frames) else 1) / (frames - 1)
        sets = [frozenset(kept) for kept in itertools.combinations(range(frames), size)]
        for kept in sets:
            keep = torch.tensor([[frame in kept for frame in range(frames)]] * problem.clips)
            area = weight * problem.probability(score(source_frames(keep)), head)
            random += area / len(sets)
            best[kept] = area + torch.stack([best[kept - {frame}] for frame in kept]).amin(0)
    return random, best[frozenset(range(frames))]
