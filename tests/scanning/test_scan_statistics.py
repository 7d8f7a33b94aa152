import numpy as np
import pytest
import torch
from scipy import sparse, stats
from torch.nn import functional

from wherewhen_audit.method.scanning import linear_probes
from wherewhen_audit.method.scanning.relatives import nearest


@pytest.mark.parametrize("count", [2, 20, 700, 3000])
def test_the_blocked_search_finds_the_exact_neighbours(count):
    features = functional.normalize(torch.randn(count, 16, generator=torch.Generator().manual_seed(0)))
    similarities, neighbours = nearest(features)
    exact = (features @ features.T).fill_diagonal_(-2).topk(neighbours.shape[1])
    torch.testing.assert_close(similarities, exact.values)
    assert (neighbours == exact.indices).float().mean() > 0.999


def one_hot(labels):
    return sparse.csc_array(np.eye(labels.max() + 1, dtype=np.float32)[labels])


@pytest.mark.parametrize(("classes", "group_clips"), [(2, 1), (2, 4), (8, 4)])
def test_shuffled_labels_show_no_skill_and_a_planted_signal_does(classes, group_clips):
    """Clips of a group are nearly the same, and share a label."""
    rng, groups, missed = np.random.default_rng(0), np.arange(64 * group_clips) // group_clips, []
    for _ in range(240 // classes):
        labels = rng.permutation(np.arange(64) % classes)[groups]
        features = rng.normal(size=(64, 24))[groups] + rng.normal(0, 0.2, (len(groups), 24))
        missed += [
            not one.skill_low <= 0 <= one.skill_high for one in linear_probes.skills(features, one_hot(labels), groups)
        ]
    assert np.mean(missed) <= 0.05
    features[:, 0] += 8 * (labels == 0)
    assert next(linear_probes.skills(features, one_hot(labels), groups)).skill_low > 0.5


def test_skill_within_one_fold_is_that_of_mann_and_whitney():
    rng = np.random.default_rng(0)
    scores, is_member = rng.integers(0, 6, 50), rng.random(50) < 0.3
    area = stats.mannwhitneyu(scores[is_member], scores[~is_member]).statistic / is_member.sum() / (~is_member).sum()
    assert linear_probes._skill(scores, is_member, np.zeros(50), np.arange(50)).skill == pytest.approx(2 * area - 1)
