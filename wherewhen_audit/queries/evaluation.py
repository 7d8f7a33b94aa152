"""The tables of `evaluate`: methods side by side, paired tests, and the spread over seeds."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from wherewhen_audit.errors import AuditError
from wherewhen_audit.queries.run import StoredRun

QUALITY_MEASURES = [
    "appearance_deletion_auc",
    "motion_deletion_auc",
    "appearance_insertion_auc",
    "motion_insertion_auc",
    "drop_without_appearance",
    "drop_only_appearance",
    "drop_without_motion",
    "drop_only_motion",
]
OTHER_MEASURES = [
    "appearance_area",
    "area_to_keep_prediction",
    "kept_frames",
    "regions_per_kept_frame",
    "prediction_kept",
    "seconds",
    "informative",
]


@dataclass(frozen=True)
class Evaluation:
    methods: pd.DataFrame  # a row per method, a column per measure
    tests: pd.DataFrame  # the first method against each other one
    seeds: pd.DataFrame  # empty with one seed


def evaluation(run: StoredRun) -> Evaluation:
    scores = run.sql("from method_scores order by method_order, seed, clip_id")
    if scores.empty:
        raise AuditError(f"No clip of {run.folder.location} has masks from every method. The view failures says why.")
    # A clip counts once, however many seeds explained it.
    by_clip = scores.pivot_table("score", ["method", "clip_id"], "measure", sort=False)
    methods = by_clip.groupby("method", sort=False).mean().reindex(columns=QUALITY_MEASURES + OTHER_MEASURES)
    methods.insert(0, "clips", scores["clip_id"].nunique())
    return Evaluation(methods.reset_index(), _paired_tests(by_clip, list(methods.index)), _seed_spread(scores))


def _paired_tests(by_clip: pd.DataFrame, methods: list[str]) -> pd.DataFrame:
    """Two-sided Wilcoxon signed-rank tests, with Holm's correction across the methods within each measure."""
    first, *others = methods
    rows = []
    for measure in QUALITY_MEASURES:
        scores = by_clip[measure].unstack("method")
        differences = [(scores[first] - scores[other]).to_numpy() for other in others]
        p_values = np.array([stats.wilcoxon(one).pvalue if one.any() else 1.0 for one in differences])
        for other, one, p_value, corrected in zip(others, differences, p_values, _holm(p_values), strict=True):
            rows.append((measure, first, other, one.mean(), p_value, corrected))
    return pd.DataFrame(rows, columns=["measure", "method", "against", "mean_difference", "p_value", "holm_p_value"])


def _holm(p_values: np.ndarray) -> np.ndarray:
    order = p_values.argsort()
    stepped = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return stepped.clip(max=1)[order.argsort()]


def _seed_spread(scores: pd.DataFrame) -> pd.DataFrame:
    scores = scores[scores["measure"].isin(QUALITY_MEASURES)]
    keys = ["method", "measure"]
    means = scores.groupby([*keys, "seed"], sort=False)["score"].mean().groupby(keys, sort=False)
    within_clips = scores.groupby([*keys, "clip_id"])["score"].var().groupby(keys).mean() ** 0.5
    spread = pd.DataFrame({"seeds": means.size(), "sd_of_mean": means.std()}).assign(sd_within_clip=within_clips)
    return spread[spread["seeds"] > 1].reset_index()
