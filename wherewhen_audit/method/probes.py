"""Screening: what the model says when a clip loses its motion, its direction, its order or its detail."""

import itertools
import random
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from wherewhen_audit.method.perturb import BLUR_SIGMA_SHARE, blur
from wherewhen_audit.models.contract import Logits
from wherewhen_audit.models.scorer import Scorer

Edit = Callable[[Tensor], Tensor]  # of clips (B, 3, T, H, W)
FrameOrder = list[int]  # cheaper than an edit, since the layers that see one frame at a time run only once

_SHUFFLE_CANDIDATES = 32


@dataclass(frozen=True)
class Probe:
    variants: Callable[..., Sequence[FrameOrder | Edit]]  # takes the number of frames, and the settings by name
    settings: dict[str, Any] = field(default_factory=dict)


def _stills(num_frames: int, still_positions: list[float]) -> list[FrameOrder]:
    return [[int(share * num_frames)] * num_frames for share in still_positions]


def _shuffles(num_frames: int, shuffles: int) -> list[FrameOrder]:
    return [_shuffled(num_frames, variant) for variant in range(shuffles)]


def _blurred_still(num_frames: int, blur_sigma_share: float) -> list[Edit]:
    return [lambda video: blur(video[:, :, num_frames // 2, None], blur_sigma_share).expand_as(video)]


PROBES = {
    "intact": Probe(lambda num_frames: [list(range(num_frames))]),
    "reversed": Probe(lambda num_frames: [list(reversed(range(num_frames)))]),
    "still": Probe(_stills, {"still_positions": [1 / 6, 1 / 2, 5 / 6]}),  # as shares of the clip
    "shuffled": Probe(_shuffles, {"shuffles": 2}),
    "blurred_still": Probe(_blurred_still, {"blur_sigma_share": BLUR_SIGMA_SHARE}),
}


def probe_settings(*, has_scores: bool = True) -> dict[str, Any]:
    """A setting's name is its own among all the probes. Names cannot be averaged, so they get one variant of each."""
    usual = {name: value for probe in PROBES.values() for name, value in probe.settings.items()}
    return {"probes": list(PROBES)} | usual | ({} if has_scores else {"still_positions": [1 / 2], "shuffles": 1})


def variants(num_frames: int, settings: Mapping[str, Any]) -> dict[tuple[str, int], FrameOrder | Edit]:
    """By probe and number. Each costs a pass."""
    return {
        (name, number): variant
        for name, probe in PROBES.items()
        for number, variant in enumerate(
            probe.variants(num_frames, **{key: settings.get(key, usual) for key, usual in probe.settings.items()})
        )
    }


@torch.no_grad()
def screen(scorer: Scorer, video: Tensor, settings: Mapping[str, Any] | None = None) -> dict[tuple[str, int], Logits]:
    """Logits by (probe, variant). Every clip gets the same edits, so that their scores can be ranked together."""
    reordered = scorer.reordering(video)

    def score(variant: FrameOrder | Edit) -> Logits:
        if not callable(variant):
            return reordered(torch.tensor(variant, device=video.device).expand(len(video), -1))
        if (edited := variant(video)).stride(2):
            return scorer(edited)
        first_frames = torch.arange(len(video), device=video.device) * video.shape[2]  # of a still
        return scorer.reordering(edited, first_frames)(first_frames.new_zeros(len(video), video.shape[2]))

    return {key: score(variant) for key, variant in variants(video.shape[2], settings or {}).items()}


def _shuffled(frames: int, variant: int) -> list[int]:
    """A seeded order that parts neighbouring frames and drifts neither forwards nor backwards."""
    generator = random.Random(variant)
    candidates = [sorted(range(frames), key=lambda _: generator.random()) for _ in range(_SHUFFLE_CANDIDATES)]

    def order_left(order: list[int]) -> float:
        neighbours = sum(abs(first - second) == 1 for first, second in itertools.pairwise(order))
        return neighbours + abs(statistics.correlation(order, range(frames)))

    return min(candidates, key=order_left)
