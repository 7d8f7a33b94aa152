"""Appearance reliance in plain NumPy, from its definition in docs/verdicts.md. It shares no code with the SQL."""

from collections.abc import Mapping

import numpy as np
from scipy.special import logsumexp


def standard_scale(intact: np.ndarray) -> float:
    ranked = np.sort(intact[:, 0].astype(np.float32)).astype(float)
    return 8 / (ranked[:, -1] - ranked[:, -2]).mean()


def log_odds(logits: np.ndarray, class_index: int, scale: float) -> np.ndarray:
    """`logits` is (clips, variants, classes)."""
    mean = scale * logits.astype(np.float32).mean(1, dtype=np.float64)
    return (mean[:, class_index] - logsumexp(np.delete(mean, class_index, 1), 1)).astype(np.float32).astype(float)


def average_precision(scores: np.ndarray, own: np.ndarray) -> float:
    """The mean, over the class's clips, of the class's share of the clips that score at least as high."""
    own_above = own.sum() - np.searchsorted(np.sort(scores[own]), scores[own])
    all_above = len(scores) - np.searchsorted(np.sort(scores), scores[own])
    return float(np.mean(own_above / all_above))


def chance_precision(own: np.ndarray) -> float:
    """At a uniform rank k, a clip has (k - 1)(P - 1) / (N - 1) others of its class above it, on average."""
    ranks = np.arange(1, len(own) + 1)
    return float(np.mean((1 + (ranks - 1) * (own.sum() - 1) / (len(own) - 1)) / ranks))


def reliance(scores: Mapping[str, np.ndarray], own: np.ndarray) -> float:
    """`scores` has each probe's log-odds of the class. The result is not yet clipped to [0, 1]."""
    chance = chance_precision(own)
    separability = {probe: (average_precision(values, own) - chance) / (1 - chance) for probe, values in scores.items()}
    margin = {probe: values[own].mean() - values[~own].mean() for probe, values in scores.items()}
    full_separability, full_margin = max(separability["intact"], 0.01), np.clip(0.6 * margin["intact"], 0.01, 5)
    survival = {probe: min(separability[probe] / full_separability, margin[probe] / full_margin) for probe in scores}
    return min(max(survival["still"], survival["blurred_still"]), survival["reversed"], survival["shuffled"])
