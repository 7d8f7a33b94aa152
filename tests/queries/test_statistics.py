"""The SQL against NumPy and SciPy."""

import hashlib
from itertools import permutations

import numpy as np
import pytest
from scipy import stats

from testbed import grouped_scores
from testbed.stored_runs import VARIANTS, store_run
from testbed.verdict_reference import average_precision, chance_precision, log_odds, reliance, standard_scale
from wherewhen_audit import open_run
from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.queries import ranks
from wherewhen_audit.queries.compare import compare_runs

NAMES = ["a", "b", "c", "d", "e", "never labelled"]
LABELS = np.repeat(np.arange(5), [90, 40, 25, 14, 31])
# Shared between classes, and more than 20 in the first.
GROUPS = np.random.default_rng(0).integers(45, size=len(LABELS)).astype(str)
CLIPS = [Clip(f"{i:03}", "", GROUPS[i], {"action": NAMES[label]}) for i, label in enumerate(LABELS)]


def draw_logits(seed, left_on_stills=(1, 0.2, 0.6, 0.9, 0.4)):
    rng = np.random.default_rng(seed)
    own = (LABELS[:, None] == np.arange(len(NAMES)))[:, None]
    common = rng.normal(size=own.shape)
    left = {"still": np.array([*left_on_stills, 0]), "blurred_still": 0.3, "reversed": np.array([1, 1, 1, 1, 0, 0])}
    return {
        probe: common + 3 * own * left.get(probe, 1) + rng.normal(0, 0.5, (len(LABELS), variants, len(NAMES)))
        for probe, variants in VARIANTS.items()
    }


def blocks_of(index):
    """The class's own groups are dealt in turn into at most 20 blocks, and the others fall in by their number."""
    ordered = sorted(set(GROUPS), key=lambda group: hashlib.md5(group.encode()).hexdigest())
    own = [group for group in ordered if group in GROUPS[np.equal(LABELS, index)]]
    count = min(len(own), 20)
    return np.array([(own.index(g) if g in own else ordered.index(g) + 1) % count for g in GROUPS]), len(own)


def replicates(logits, index):
    """The estimate, then the estimate without each block, ranked afresh each time."""
    blocks, _ = blocks_of(index)
    scores = {probe: log_odds(values, index, standard_scale(logits["intact"])) for probe, values in logits.items()}
    samples = [blocks != block for block in range(-1, blocks.max() + 1)]
    return np.array([reliance({p: s[kept] for p, s in scores.items()}, LABELS[kept] == index) for kept in samples])


def student(estimate, left_out, groups):
    error = np.sqrt((len(left_out) - 1) * np.var(left_out))
    return stats.t(len(left_out) - 1, estimate, max(error, 0.5 / groups))


@pytest.mark.parametrize("kind", ["plain", "ties", "huge logits", "order ignored"])
def test_verdict_figures_equal_numpys(tmp_path, monkeypatch, kind):
    logits = draw_logits(1)
    if kind == "ties":
        logits = {probe: np.repeat(values[::5], 5, axis=0) for probe, values in logits.items()}
    if kind == "huge logits":
        logits = {probe: 400 * values for probe, values in logits.items()}
        monkeypatch.setattr(ranks, "_SCORES_AT_ONCE", 4 * len(LABELS))  # and the classes in two chunks
    if kind == "order ignored":
        logits |= dict.fromkeys(["reversed", "shuffled"], logits["intact"])
    run = open_run(
        store_run(tmp_path, CLIPS, {"action": NAMES}, {"action": logits}).location, thresholds={"min_learned": 0}
    )

    for row in run.rows("from class_separability"):
        index = NAMES.index(row["class_name"])
        scores, own = log_odds(logits[row["probe"]], index, standard_scale(logits["intact"])), np.equal(LABELS, index)
        assert row["average_precision"] == pytest.approx(average_precision(scores, own))
        assert row["chance"] == pytest.approx(chance_precision(own), abs=1e-6)
        assert row["margin"] == pytest.approx(scores[own].mean() - scores[~own].mean(), rel=1e-5)
        assert row["recall"] == pytest.approx(np.mean(logits[row["probe"]].mean(1).argmax(1)[own] == index))

    verdicts = run.sql("from class_verdicts")
    assert verdicts["class_name"].tolist() == NAMES[:5]
    judged = verdicts.dropna(subset="appearance_reliance")
    assert len(judged) >= 4
    estimates = [replicates(logits, index) for index in judged.index]
    laws = [student(values[0], values[1:], blocks_of(i)[1]) for i, values in zip(judged.index, estimates, strict=True)]
    expected = np.clip([[law.median(), *law.interval(0.95)] for law in laws], 0, 1)
    np.testing.assert_allclose(judged[["appearance_reliance", "reliance_low", "reliance_high"]], expected, atol=1e-5)
    q_values = stats.false_discovery_control([law.cdf(0.5) for law in laws])
    np.testing.assert_allclose(judged["q_value"], q_values, rtol=1e-3, atol=1e-12)


def test_the_paired_changes_equal_numpys(tmp_path):
    before, after = draw_logits(1), draw_logits(2, left_on_stills=(0.1, 0.2, 0.6, 0.9, 0.4))
    store_run(tmp_path / "a", CLIPS, {"action": NAMES}, {"action": before})
    mirrored = {probe: values[..., ::-1] for probe, values in after.items()}  # classes meet by name
    store_run(tmp_path / "b", CLIPS, {"action": NAMES[::-1]}, {"action": mirrored})
    changes = compare_runs(open_run(tmp_path / "a"), open_run(tmp_path / "b")).changes.to_pandas()
    assert changes.loc[0, ["class_name", "change"]].tolist() == ["a", "fell"]

    gain = 1.0 * (after["intact"][:, 0].argmax(1) == LABELS) - (before["intact"][:, 0].argmax(1) == LABELS)
    p_values = []
    for row in changes.itertuples():
        index = NAMES.index(row.class_name)
        a, b, own = replicates(before, index), replicates(after, index), np.equal(LABELS, index)
        law = student(np.clip(b[0], 0, 1) - np.clip(a[0], 0, 1), (b - a)[1:], row.source_groups)
        found = [row.reliance_change, row.reliance_change_low, row.reliance_change_high]
        assert found == pytest.approx(np.clip([law.median(), *law.interval(0.95)], -1, 1), abs=1e-5)
        p_values.append(2 * min(law.cdf(0), law.sf(0)))
        left_out = [gain[own & np.not_equal(GROUPS, group)].mean() for group in set(GROUPS[own])]
        law = student(gain[own].mean(), left_out, len(left_out))
        found = [row.accuracy_change, row.accuracy_change_low, row.accuracy_change_high]
        assert found == pytest.approx([law.median(), *law.interval(0.95)], abs=1e-5)
    np.testing.assert_allclose(changes["q_value"], stats.false_discovery_control(p_values), rtol=1e-3, atol=1e-12)


def test_the_t_distribution_equals_scipys(typical):
    grid = typical.sql(
        """select t, degrees, t_tail(t, degrees) as tail, t_95(degrees) as multiplier
        from unnest([-30, -2, 0, 0.5, 2, 6, 30]) as ts(t), unnest([1, 2, 3, 4, 5, 9, 10, 19, 500]) as ds(degrees)"""
    )
    np.testing.assert_allclose(grid["tail"], stats.t.sf(grid["t"], grid["degrees"]), atol=1e-11)
    np.testing.assert_allclose(grid["multiplier"], stats.t.ppf(0.975, grid["degrees"]), atol=2e-5)


def test_chance_is_the_mean_over_every_ranking():
    own = np.arange(6) < 2
    every = [average_precision(np.array(order), own) for order in permutations(range(6))]
    assert chance_precision(own) == pytest.approx(np.mean(every))


def test_intervals_hold_with_six_groups_of_similar_clips():
    rows = grouped_scores.simulate(grouped_scores.SCENARIOS[0], runs=6, seed=0, truth_groups=120)
    assert len(rows) > 130
    assert rows["covered"].mean() >= 0.92
    assert (rows["reliance_high"] - rows["reliance_low"]).mean() < 0.5
