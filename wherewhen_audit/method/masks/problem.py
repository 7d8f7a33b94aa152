"""The clips to explain, and the mask pair that every method returns."""

import copy
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional

from wherewhen_audit.method.freeze import source_frames
from wherewhen_audit.method.perturb import blend, blur, upsample
from wherewhen_audit.models.contract import Logits
from wherewhen_audit.models.scorer import Scorer
from wherewhen_audit.models.speedups.frame_memory import FrameMemory
from wherewhen_audit.models.speedups.tuning import TunedModel

GRID_CELLS = 28  # a side; 8 frames of bytes then fit in 8 KB even before compression
_KEPT_SHARE_OF_MARGIN, _CLEAR_MARGIN = 0.25, 0.5
_STARTING_NOISE = 0.1


@dataclass(frozen=True)
class MaskPair:
    levels: Tensor  # (B, T, grid height, grid width) bytes: `Ma` as it is stored
    motion: Tensor  # (B, T) in [0, 1]
    keep: Tensor  # (B, T) bool
    size: tuple[int, ...]  # (H, W)
    stability: Tensor | None = field(default=None, kw_only=True)  # (B,) in [0, 1], where the method has a measure

    @cached_property
    def appearance(self) -> Tensor:
        """`Ma`: (B, T, H, W) in [0, 1]."""
        return dequantise(self.levels, self.size)


def quantise(grid: Tensor) -> Tensor:
    """The bytes of `schemas.mask_codec`."""
    return (grid.detach().nan_to_num().clamp(0, 1).sqrt() * 255).round().to(torch.uint8)


def dequantise(levels: Tensor, size: tuple[int, ...]) -> Tensor:
    return upsample((levels / 255) ** 2, size).clamp(0, 1)


class Problem:
    """A batch of clips, with what all steps share: their blur, and the prediction that the masks must explain."""

    def __init__(self, model: TunedModel, video: Tensor, seed: int) -> None:
        self.model, self.video, self.seed = model, video, seed
        self.baseline = blur(video)  # what a pixel outside `Ma` becomes
        self.known_motion: tuple[Tensor, Tensor] | None = None  # `Mm` and its keep-set, from another baseline
        self.clips, _, self.frames, *size = video.shape
        self.size = tuple(size)
        self.grid = tuple(min(GRID_CELLS, side) for side in self.size)
        self._frozen_logits: dict[int, FrameMemory] = defaultdict(FrameMemory)  # by scorer
        with torch.no_grad():
            self.intact = model.exact(video)
        self.targets = {head: logits.argmax(1, keepdim=True) for head, logits in self.intact.items()}

    def against(self, baseline: Tensor, clips: Tensor, found: MaskPair) -> "Problem":
        """Some of the clips, under another baseline for each."""
        other = copy.copy(self)
        other.video, other.baseline, other.clips = self.video[clips], baseline[clips], len(clips)
        other.intact, other.targets = (
            {head: values[clips] for head, values in one.items()} for one in (self.intact, self.targets)
        )
        other.known_motion = found.motion[clips], found.keep[clips]
        other._frozen_logits = defaultdict(FrameMemory)
        return other

    def generator(self) -> torch.Generator:
        """Every clip of a batch gets the same draws, so that its result does not depend on its neighbours."""
        return torch.Generator().manual_seed(self.seed)

    def full(self, value: float, *shape: int) -> Tensor:
        """A (B, T, *shape) tensor."""
        return self.video.new_full((self.clips, self.frames, *shape), value)

    def starting_logits(self, mean: float, *shape: int) -> Tensor:
        """(B, T, *shape) values to optimise, with seeded noise."""
        noise = torch.randn(self.frames, *shape, generator=self.generator()).to(self.video.device)
        return (self.full(mean, *shape) + _STARTING_NOISE * noise).requires_grad_()

    def revealed(self, appearance: Tensor) -> Tensor:
        """The clips, blurred outside a mask of any resolution."""
        return blend(self.video, self.baseline, upsample(appearance, self.size))

    def freezing(self, scorer: Scorer) -> Callable[[Tensor], Logits]:
        """A function from keep-sets (B, T) to logits. The curves of `Mm` ask for many that its search has scored."""
        score, known = scorer.reordering(self.video), self._frozen_logits[id(scorer)]
        class_counts = [logits.shape[1] for logits in self.intact.values()]

        def side_by_side(logits: Logits) -> Tensor:
            return torch.cat([logits[head] for head in self.intact], 1)

        def frozen(keep: Tensor) -> Logits:
            source = source_frames(keep)
            if keep.device.type != "cpu":  # a GPU would lose more by the wait than it saves
                return score(source)
            keys = [(clip, *kept) for clip, kept in enumerate(keep.tolist())]
            rows = known.recall(keys, lambda clips: side_by_side(score(source, clips)))
            return dict(zip(self.intact, rows.split(class_counts, 1), strict=True))

        return frozen

    def pooled(self, pixels: Tensor) -> Tensor:
        return functional.adaptive_avg_pool2d(pixels, (self.grid[0], self.grid[1]))

    def contest(self, logits: Logits, head: str) -> Tensor:
        """The head's logits. In a multi-label head, the target's only rival is its own absence, which scores 0."""
        if head not in self.model.multi_label_heads:
            return logits[head]
        target = self.targets[head]
        rivals = torch.full_like(logits[head], -1e4).scatter(1, (target + 1) % logits[head].shape[1], 0)
        return rivals.scatter(1, target, logits[head].gather(1, target))

    def probability(self, logits: Logits, head: str) -> Tensor:
        return self.contest(logits, head).softmax(1).gather(1, self.targets[head])[:, 0]

    def log_odds(self, logits: Logits, head: str) -> Tensor:
        """Of the target against all other classes. Unlike a probability, it does not saturate."""
        others = self.contest(logits, head).scatter(1, self.targets[head], -1e4)
        return logits[head].gather(1, self.targets[head])[:, 0] - others.logsumexp(1)

    def surprise(self, logits: Logits, heads: Iterable[str] | None = None) -> Tensor:
        """-log p of the targets, summed over heads."""
        terms = [
            -self.contest(logits, head).log_softmax(1).gather(1, self.targets[head]) for head in heads or self.targets
        ]
        return torch.cat(terms, 1).sum(1)

    def margin(self, logits: Logits) -> Tensor:
        """The targets' lead over the next class, in the head where it is smallest. Positive keeps the prediction."""
        leads = [
            logits[head].gather(1, target)[:, 0] - self.contest(logits, head).scatter(1, target, -1e4).amax(1)
            for head, target in self.targets.items()
        ]
        return torch.stack(leads).amin(0)

    def clearly_kept(self, logits: Logits) -> Tensor:
        """Whether the prediction stays, by enough that rounding cannot undo it."""
        return self.margin(logits) > (_KEPT_SHARE_OF_MARGIN * self.margin(self.intact)).clamp(max=_CLEAR_MARGIN)

    def pair(self, appearance: Tensor, motion: Tensor, keep: Tensor) -> MaskPair:
        # A clip whose gradients were not finite keeps that mark in `Mm`, since bytes cannot hold it.
        finite = appearance.detach().flatten(1).isfinite().all(1, keepdim=True)
        return MaskPair(quantise(appearance), torch.where(finite, motion.detach(), torch.nan), keep, self.size)


def motion_from_order(places: Tensor, kept_count: Tensor) -> tuple[Tensor, Tensor]:
    """`Mm` and its keep-set from each frame's place (B, T): falling with the place, and over 0.5 where kept."""
    keep = places < kept_count
    frozen_count = places.shape[1] - kept_count
    return torch.where(
        keep, 1 - 0.4 * places / kept_count, 0.4 - 0.4 * (places - kept_count + 1) / frozen_count.clamp(min=1)
    ), keep
