"""Confirmation by editing: erase the masked region from its clip, and paste it into clips of other classes.

A region is erased by filling it from another class's clip, since blur would leave its colour. Each edit has a
control: the same region, moved at random so that it overlaps the true one as little as possible.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from wherewhen_audit.models.scorer import Scorer

MARGIN_SHARE = 0.04  # of the frame: a mask covers the least that suffices, an edit must cover the whole cue
CONTROL_CANDIDATES = 8


def masked_region(appearance: Tensor, keep: Tensor) -> Tensor:
    """(B, H, W) of 0 and 1: where `Ma` is over half its peak on any kept frame, and a margin around that."""
    union = (appearance * keep[:, :, None, None]).amax(1, keepdim=True)
    inside = (union > union.amax((2, 3), keepdim=True) / 2).float()
    margin = round(MARGIN_SHARE * min(appearance.shape[2:]))
    return functional.max_pool2d(inside, 2 * margin + 1, 1, margin)[:, 0]


@torch.no_grad()
def edit_probabilities(
    scorer: Scorer, video: Tensor, region: Tensor, donors: Tensor, seeds: Sequence[int]
) -> dict[str, dict[str, Tensor]]:
    """By head, the probability of each clip's predicted class under each edit, averaged over `donors` (B, K, ...)."""
    intact = scorer(video)
    targets = {head: logits.argmax(1, keepdim=True) for head, logits in intact.items()}
    generators = [torch.Generator().manual_seed(seed) for seed in seeds]
    samples = {"intact": [intact]}
    for donor in donors.unbind(1):
        control = torch.stack([_moved(*clip) for clip in zip(region, generators, strict=True)])
        here, elsewhere = region[:, None, None], control[:, None, None]
        for name, (base, filling, where) in {
            "donor": (donor, donor, here),
            "erased": (video, donor, here),
            "erased_control": (video, donor, elsewhere),
            "pasted": (donor, video, here),
            "pasted_control": (donor, video, elsewhere),
        }.items():
            samples.setdefault(name, []).append(scorer(torch.lerp(base, filling, where)))
    return {
        head: {"class_index": target[:, 0]}
        | {
            f"{name}_probability": torch.cat([one[head].softmax(1).gather(1, target) for one in logits], 1).mean(1)
            for name, logits in samples.items()
        }
        for head, target in targets.items()
    }


def _moved(region: Tensor, generator: torch.Generator) -> Tensor:
    """The region wraps around the border, so that it keeps its area."""
    shifts = (torch.rand(CONTROL_CANDIDATES, 2, generator=generator) * torch.tensor(region.shape)).long().tolist()
    candidates = torch.stack([region.roll(shift, (0, 1)) for shift in shifts])
    return candidates[(candidates * region).sum((1, 2)).argmin()]
