"""Simulated scores of clips that come in groups, and the true reliance behind them."""

import tempfile
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from testbed.verdict_reference import log_odds, reliance, standard_scale
from testbed.verdict_runs import VARIANTS, begin_run, store_scores
from wherewhen_audit import open_run

TRUTH_GROUPS = 480
# Each class: its evidence in standard deviations, and the share of that left on stills and on reordered clips.
CLASSES = np.array(
    [
        (strength, *left)
        for strength, left in product(
            (2.5, 3.5, 5), [(0, 0), (0, 1), (0.5, 1), (0.7, 0.7), (0.85, 1), (1, 0.6), (0.9, 0.9), (1, 1)]
        )
    ]
)


@dataclass(frozen=True)
class Scenario:
    name: str
    groups: int  # in each class
    group_sizes: tuple[int, ...]  # repeated over the groups
    correlation: float = 0.5  # between the clips of a group
    shared_groups: bool = False  # as kitchens are: every group holds every class


SCENARIOS = (
    Scenario("6 groups of 4", 6, (4,)),
    Scenario("6 groups of 4, near copies", 6, (4,), correlation=0.9),
    Scenario("6 groups of 1 to 12", 6, (1, 1, 2, 3, 5, 12)),
    Scenario("6 groups shared by all classes", 6, (4,), shared_groups=True),
    Scenario("12 single clips", 12, (1,)),
    Scenario("40 groups of 1 to 5", 40, (1, 2, 5, 2)),
)


def draw(
    scenario: Scenario, groups: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]:
    """Each clip's label and group, and the logits by probe."""
    classes = len(CLASSES)
    in_class = np.repeat(np.arange(groups), np.resize(scenario.group_sizes, groups))
    labels = np.repeat(np.arange(classes), len(in_class))
    group = np.tile(in_class, classes) + (0 if scenario.shared_groups else labels * groups)

    def noise() -> np.ndarray:
        of_group = rng.standard_normal((group.max() + 1, classes))[group]
        of_clip = rng.standard_normal((len(labels), classes))
        return np.sqrt(scenario.correlation) * of_group + np.sqrt(1 - scenario.correlation) * of_clip

    strength, on_stills, reordered = CLASSES.T
    left = {
        "intact": 1,
        "still": on_stills,
        "blurred_still": on_stills / 2,
        "reversed": reordered,
        "shuffled": reordered,
    }
    evidence, common = (labels[:, None] == np.arange(classes)) * strength, noise()
    logits = {probe: (left[probe] * evidence + 0.9 * common + 0.44 * noise())[:, None] for probe in VARIANTS}
    return labels, group, logits


def true_reliances(scenario: Scenario, groups: int, rng: np.random.Generator) -> list[float]:
    labels, _, logits = draw(scenario, groups, rng)
    by_class = (
        {probe: log_odds(logits[probe], index, standard_scale(logits["intact"])) for probe in logits}
        for index in range(len(CLASSES))
    )
    return [np.clip(reliance(scores, labels == index), 0, 1) for index, scores in enumerate(by_class)]


def verdicts(scenario: Scenario, rng: np.random.Generator) -> pd.DataFrame:
    labels, groups, logits = draw(scenario, scenario.groups, rng)
    with tempfile.TemporaryDirectory() as folder:
        begin_run(Path(folder), labels, groups, len(CLASSES))
        store_scores(Path(folder), 0, logits)
        return open_run(folder).sql("from class_verdicts")


def simulate(scenario: Scenario, runs: int, seed: int, truth_groups: int = TRUTH_GROUPS) -> pd.DataFrame:
    """One row per run and judged class."""
    rng = np.random.default_rng(seed)
    truth = true_reliances(scenario, truth_groups, rng)
    samples = pd.concat(verdicts(scenario, rng).assign(truth=truth) for _ in range(runs))
    judged = samples.dropna(subset="appearance_reliance")
    return judged.assign(covered=judged["truth"].between(judged["reliance_low"], judged["reliance_high"]))
