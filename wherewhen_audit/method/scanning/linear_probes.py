"""How well a class can be told from one signal, by a linear probe, on other groups than it was fitted on."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse, stats

FOLDS = 5
_FEWEST_GROUPS = 4  # on either side, for an interval
_STEPS, _COMMONEST = 12, 16
_PROPERTY_WORDS = {
    "width": ("width in pixels", "{:.0f}"),
    "height": ("height in pixels", "{:.0f}"),
    "rate": ("frames a second", "{:.4g}"),
    "seconds": ("length in seconds", "{:.1f}"),
    "bit_rate": ("bits a second", "{:,.0f}"),
    "codec": ("codec", "{}"),
}


class Skill(NamedTuple):
    """Twice the area under the ROC curve, less 1: 0 at chance, and 1 if the signal always tells."""

    skill: float | None
    skill_low: float | None
    skill_high: float | None
    source_groups: int


def property_features(properties: Sequence[Mapping[str, Any]]) -> np.ndarray:
    """For each property, whether it is each of its commonest values, and whether it exceeds each of some quantiles."""
    columns = []
    for name in properties[0]:
        values = [one[name] for one in properties]
        repeated = [value for value, count in Counter(values).most_common(_COMMONEST) if count > 1]
        columns += [np.array([value == common for value in values]) for common in repeated]
        if numbers := [value for value in values if isinstance(value, float)]:
            known = np.array([value or 0 for value in values])
            columns += [known > step for step in np.unique(np.quantile(numbers, np.arange(1, _STEPS) / _STEPS))]
    return np.stack(columns or [np.zeros(len(properties), bool)], 1)


def telling_properties(
    properties: Sequence[Mapping[str, Any]], members: sparse.csc_array, groups: np.ndarray
) -> list[str | None]:
    """For each class, the one property that tells it best, with its usual value there and elsewhere."""
    names = [name for name in properties[0] if len({one[name] for one in properties}) > 1]
    alone = [
        [
            one.skill or 0
            for one in skills(property_features([{name: one[name]} for one in properties]), members, groups)
        ]
        for name in names
    ]
    found: list[str | None] = []
    for column, own in enumerate(np.reshape(alone, (len(names), members.shape[1])).T):
        if not names or own.max() <= 0:
            found.append(None)
            continue
        name, is_member = names[own.argmax()], members[:, [column]].toarray()[:, 0] > 0
        values = np.array([one[name] for one in properties], object)
        words, pattern = _PROPERTY_WORDS[name]
        found.append(f"{words}: {_usual(values[is_member], pattern)}, against {_usual(values[~is_member], pattern)}")
    return found


def _usual(values: np.ndarray, pattern: str) -> str:
    """The commonest text, or the middle half of the numbers."""
    if not (known := [value for value in values if value is not None]):
        return "unknown"
    if isinstance(known[0], str):
        return Counter(known).most_common(1)[0][0]
    return " to ".join(dict.fromkeys(map(pattern.format, np.quantile(known, [0.25, 0.75], method="nearest"))))


def skills(features: np.ndarray, members: sparse.csc_array, groups: np.ndarray) -> Iterator[Skill]:
    """Of each class. `members` is (clips, classes), with 1 where a clip has the class. `groups` are numbers from 0."""
    folds = _folds(members, groups)
    scores = _held_out_scores(features, members.tocsr(), folds)
    for column in range(members.shape[1]):
        yield _skill(scores[column], members[:, [column]].toarray()[:, 0] > 0, folds, groups)


def _folds(members: sparse.csc_array, groups: np.ndarray) -> np.ndarray:
    """Groups are dealt in the order of their commonest class, so that each fold has its share of every class."""
    of_group = sparse.csr_array((np.ones(len(groups)), (groups, np.arange(len(groups))))) @ members
    order = np.lexsort((np.random.default_rng(0).random(of_group.shape[0]), np.ravel(of_group.argmax(1))))
    return (np.argsort(order) % FOLDS)[groups]


def _held_out_scores(features: np.ndarray, members: sparse.csr_array, folds: np.ndarray) -> np.ndarray:
    """(classes, clips), by ridge regression."""
    features = features.astype(np.float32)
    features -= features.mean(0)
    features /= features.std(0) + 1e-6
    parts = [np.flatnonzero(folds == fold) for fold in range(FOLDS)]
    grams = [(features[part].T @ features[part]).astype(float) for part in parts]
    scores, size = np.zeros(members.shape[::-1], np.float32), features.shape[1]
    for part, gram in zip(parts, grams, strict=True):
        rest = np.ones(len(folds), np.float32)
        rest[part] = 0
        count, totals = max(1, rest.sum()), rest @ features
        by_class = members.T * rest
        covariance = sum(grams) - gram - np.outer(totals, totals) / count
        products = by_class @ features - np.outer(by_class.sum(1), totals) / count
        weights = np.linalg.solve(covariance + size * np.eye(size), products.T)
        scores[:, part] = (features[part] @ weights.astype(np.float32)).T.round(5)  # equal features stay tied
    return scores


def _skill(scores: np.ndarray, is_member: np.ndarray, folds: np.ndarray, groups: np.ndarray) -> Skill:
    """Clips are compared within a fold, since each fold has its own probe. The error is DeLong's, by group."""
    wins, weights = np.zeros(len(scores)), np.zeros(len(scores))
    for fold in range(FOLDS):
        own, others = (np.flatnonzero((folds == fold) & side) for side in (is_member, ~is_member))
        if len(own) and len(others):
            wins[own], wins[others] = (
                _share_below(scores[own], scores[others]),
                1 - _share_below(scores[others], scores[own]),
            )
            weights[own], weights[others] = 1, len(own) / len(others)
    counted = weights * is_member
    sides = [len(np.unique(groups[side & (weights > 0)])) for side in (is_member, ~is_member)]
    group_count = min(sides)
    if not group_count:
        return Skill(None, None, None, 0)
    area = wins @ counted / counted.sum()
    if group_count < _FEWEST_GROUPS:
        return Skill(2 * area - 1, None, None, group_count)
    influences = np.bincount(groups, (wins - area) * weights / counted.sum())
    # Doubled, since each pair of groups meets twice: either one fits the probe that scores the other.
    variance = 2 * influences @ influences * group_count / (group_count - 1)
    # Wilson's interval, for as many trials as that variance implies, but no more than the groups can be worth.
    trials = min((area * (1 - area) + 1e-9) / (variance + 1e-12), 3 / sum(1 / side for side in sides))
    pull = stats.t.ppf(0.975, group_count - 1) ** 2 / trials
    middle, reach = (area + pull / 2) / (1 + pull), np.sqrt(pull * area * (1 - area) + pull**2 / 4) / (1 + pull)
    return Skill(2 * area - 1, 2 * (middle - reach) - 1, 2 * (middle + reach) - 1, group_count)


def _share_below(scores: np.ndarray, rivals: np.ndarray) -> np.ndarray:
    """A tie counts as half."""
    rivals = np.sort(rivals)
    return (np.searchsorted(rivals, scores) + np.searchsorted(rivals, scores, "right")) / (2 * len(rivals))
