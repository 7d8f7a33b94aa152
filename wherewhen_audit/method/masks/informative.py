"""Whether a mask says anything: the prediction must need it, and be lost under an empty or a random one."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from wherewhen_audit.method.curves import ranks
from wherewhen_audit.method.freeze import source_frames
from wherewhen_audit.method.masks.controls import ControlSettings, random_field
from wherewhen_audit.method.masks.problem import MaskPair, Problem, dequantise

_GREY = 0.45  # about the mean that models subtract


@dataclass(frozen=True)
class CheckedMasks:
    masks: MaskPair
    is_informative: Tensor  # (B,)
    is_against_grey: Tensor  # (B,), and otherwise against blur


def checked_masks(problem: Problem, find: Callable[[Problem], MaskPair], *, tries_grey: bool) -> CheckedMasks:
    """Blur hides nothing coarse. Where that leaves a mask with nothing to say, flat grey may take its place."""
    masks = find(problem)
    is_informative = _is_informative(problem, masks)
    is_against_grey = torch.zeros_like(is_informative)
    if not tries_grey or is_informative.all():
        return CheckedMasks(masks, is_informative, is_against_grey)
    grey = torch.full_like(problem.video, _GREY)
    with torch.no_grad():  # no mask can matter for the class that the model gives an empty clip
        on_grey = {head: one.expand(problem.clips, -1) for head, one in problem.model.quick(grey[:1]).items()}
    may_improve = ~is_informative & (problem.margin(on_grey) <= 0) & masks.motion.isfinite().all(1)
    if not len(clips := may_improve.nonzero()[:, 0]):
        return CheckedMasks(masks, is_informative, is_against_grey)
    second = problem.against(grey, clips, masks)
    again = find(second)
    is_better = _is_informative(second, again) & again.motion.isfinite().all(1)
    is_against_grey[clips] = is_better

    def merged(name: str) -> Tensor:
        return getattr(masks, name).index_put((clips[is_better],), getattr(again, name)[is_better])

    stability = None if masks.stability is None else merged("stability")
    masks = MaskPair(merged("levels"), merged("motion"), merged("keep"), masks.size, stability=stability)
    return CheckedMasks(masks, is_informative | is_against_grey, is_against_grey)


@torch.no_grad()
def _is_informative(problem: Problem, masks: MaskPair) -> Tensor:
    """The random mask has the same values in each frame, in the order of a smooth random field."""
    by_frame = masks.levels.flatten(0, 1)
    generator = torch.Generator().manual_seed(0)  # the same check under every seed
    places = ranks(random_field(problem, ControlSettings(), generator).flatten(0, 1), generator)
    shuffled = by_frame.flatten(1).sort(descending=True).values.gather(1, places.flatten(1)).view_as(masks.levels)
    source, used = source_frames(masks.keep), masks.keep.flatten().nonzero()[:, 0]
    empty, random = (
        problem.model.quick.reordering(video, used)(source)
        for video in (problem.baseline, problem.revealed(dequantise(shuffled, masks.size)))
    )
    return (problem.margin(empty) <= 0) & ~problem.clearly_kept(random)
