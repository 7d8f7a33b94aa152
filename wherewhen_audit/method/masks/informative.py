"""Whether a mask says anything that a random one does not: by what it keeps, and by what its deletion destroys."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from wherewhen_audit.method.curves import ranks
from wherewhen_audit.method.freeze import source_frames
from wherewhen_audit.method.masks.controls import ControlSettings, random_field
from wherewhen_audit.method.masks.problem import MaskPair, Problem, dequantise

SPECKLE_AREAS = (0.1, 0.45)  # two points of the deletion curve, which mostly decide its area
_GREY = 0.45  # about the mean that models subtract


@dataclass(frozen=True)
class CheckedMasks:
    masks: MaskPair
    is_informative: Tensor  # (B,)
    is_against_grey: Tensor  # (B,), and otherwise against blur


def checked_masks(
    problem: Problem,
    find: Callable[[Problem], MaskPair],
    *,
    tries_grey: bool,
    speckle_areas: Sequence[float] = SPECKLE_AREAS,
) -> CheckedMasks:
    checked = _against_blur_or_grey(problem, find, tries_grey)
    if not speckle_areas or not len(clips := checked.is_informative.nonzero()[:, 0]):
        return checked
    baseline = problem.baseline.masked_fill(checked.is_against_grey.view(-1, 1, 1, 1, 1), _GREY)
    those = problem.against(baseline, clips, checked.masks)
    is_better = _beats_speckle(those, checked.masks.appearance[clips], speckle_areas)
    return replace(checked, is_informative=checked.is_informative.index_put((clips,), is_better))


def _against_blur_or_grey(problem: Problem, find: Callable[[Problem], MaskPair], tries_grey: bool) -> CheckedMasks:
    """Blur hides nothing coarse. Where that leaves a mask with nothing to say, flat grey may take its place."""
    masks = find(problem)
    is_informative = _is_needed(problem, masks)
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
    is_better = _is_needed(second, again) & again.motion.isfinite().all(1)
    is_against_grey[clips] = is_better

    def merged(name: str) -> Tensor:
        return getattr(masks, name).index_put((clips[is_better],), getattr(again, name)[is_better])

    stability = None if masks.stability is None else merged("stability")
    masks = MaskPair(merged("levels"), merged("motion"), merged("keep"), masks.size, stability=stability)
    return CheckedMasks(masks, is_informative | is_against_grey, is_against_grey)


@torch.no_grad()
def _is_needed(problem: Problem, masks: MaskPair) -> Tensor:
    """The prediction must be lost under an empty mask, and under the same values in a smooth random order."""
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


@torch.no_grad()
def _beats_speckle(problem: Problem, appearance: Tensor, areas: Sequence[float]) -> Tensor:
    """Deleting the top pixels must cost more than deleting scattered ones, which is the strongest random mask."""

    def probability_left(mask: Tensor) -> Tensor:
        places, total = ranks(mask, torch.Generator().manual_seed(0))[:, None], []
        for area in areas:
            logits = problem.model.quick(torch.where(places < area * mask[0].numel(), problem.baseline, problem.video))
            log_odds = torch.stack([problem.log_odds(logits, head) for head in problem.targets])
            # Of every head's answer. In float32 a sure model's would all be 1, and not every GPU has float64.
            total.append(log_odds.cpu().double().sigmoid().prod(0))
        return torch.stack(total).sum(0)

    return (probability_left(appearance) < probability_left(torch.zeros_like(appearance[:1]))).to(appearance.device)
