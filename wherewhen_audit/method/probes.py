"""Screening: what the model says when a clip loses its motion, its direction, its order or its detail."""

import itertools
import random
import statistics

import torch
from torch import Tensor

from wherewhen_audit.method.heads import Logits
from wherewhen_audit.method.perturb import blur
from wherewhen_audit.models.speedups.tuning import Scorer

STILL_POSITIONS = (1 / 6, 1 / 2, 5 / 6)  # as shares of the clip
SHUFFLES = 2
_SHUFFLE_CANDIDATES = 32


@torch.no_grad()
def screen(scorer: Scorer, video: Tensor) -> dict[tuple[str, int], Logits]:
    """Logits by (probe, variant). Every clip gets the same edits, so that their scores can be ranked together."""
    clips, frames = len(video), video.shape[2]
    orders = {("intact", 0): list(range(frames)), ("reversed", 0): list(reversed(range(frames)))}
    orders |= {("still", variant): [int(share * frames)] * frames for variant, share in enumerate(STILL_POSITIONS)}
    orders |= {("shuffled", variant): _shuffled(frames, variant) for variant in range(SHUFFLES)}
    score = scorer.reordering(video)
    logits = {key: score(torch.tensor(order, device=video.device).expand(clips, -1)) for key, order in orders.items()}
    logits["blurred_still", 0] = scorer(blur(video[:, :, frames // 2, None]).expand_as(video))
    return logits


def _shuffled(frames: int, variant: int) -> list[int]:
    """A seeded order that parts neighbouring frames and drifts neither forwards nor backwards."""
    generator = random.Random(variant)
    candidates = [sorted(range(frames), key=lambda _: generator.random()) for _ in range(_SHUFFLE_CANDIDATES)]

    def order_left(order: list[int]) -> float:
        neighbours = sum(abs(first - second) == 1 for first, second in itertools.pairwise(order))
        return neighbours + abs(statistics.correlation(order, range(frames)))

    return min(candidates, key=order_left)
