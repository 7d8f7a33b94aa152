"""What `check` reports, and its findings about the sample's predictions."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from scipy import stats

from wherewhen_audit.models.advice import CLASSES_ADVICE
from wherewhen_audit.text import first_few

Level = Literal["ok", "note", "warning", "problem"]  # a problem would stop the run or spoil its results

_SIGNIFICANCE = 0.01
_MIN_CLIPS_TO_DOUBT = 10


@dataclass(frozen=True)
class Finding:
    level: Level
    topic: str
    text: str


def accuracy_findings(head: str, pairs: Sequence[tuple[str, str]]) -> Iterator[Finding]:
    """`pairs` holds each sampled clip's label and prediction."""
    count, correct = len(pairs), sum(label == predicted for label, predicted in pairs)
    labels, predictions = (Counter(column) for column in zip(*pairs, strict=True))
    # What a model that ignored the clips, but gave the same answers as often, would score.
    chance = sum(labels[name] * predictions[name] for name in labels) / count**2
    interval = stats.binomtest(correct, count).proportion_ci(method="wilson")
    text = (
        f"{head}: {correct / count:.0%} top-1 ({correct} of {count} clips; "
        f"95% interval {interval.low:.0%} to {interval.high:.0%})."
    )
    beats_chance = correct > 0 and stats.binomtest(correct, count, chance, "greater").pvalue < _SIGNIFICANCE
    if beats_chance or count < _MIN_CLIPS_TO_DOUBT or len(labels) == 1 == correct / count:
        yield Finding("ok" if beats_chance else "note", "Accuracy", text)
    else:
        advice = "Check the class order, --num-frames, --resize, --input-size and the model's normalisation."
        yield Finding("warning", "Accuracy", f"{text} That is no better than chance. {advice}")
    if misread := _misread_classes(pairs, every_class=not beats_chance):
        examples = first_few(f"{label} as {predicted}" for label, predicted in misread)
        text = f"The model reads whole {head} classes as others ({examples}), as if the names were in the wrong order."
        yield Finding("warning" if beats_chance else "problem", "Class order", f"{text} {CLASSES_ADVICE}")


def _misread_classes(pairs: Sequence[tuple[str, str]], *, every_class: bool) -> list[tuple[str, str]]:
    """Classes whose clips all get the same wrong answer: those that swap places, or all if the answers are orderly."""
    answers: dict[str, list[str]] = {}
    for label, predicted in pairs:
        answers.setdefault(label, []).append(predicted)
    steady = {label: found[0] for label, found in answers.items() if len(found) > 1 and len(set(found)) == 1}
    wrong = sorted((label, predicted) for label, predicted in steady.items() if label != predicted)
    if every_class and _answers_follow_labels(pairs):
        return wrong
    return [(label, predicted) for label, predicted in wrong if steady.get(predicted) == label]


def _answers_follow_labels(pairs: Sequence[tuple[str, str]]) -> bool:
    """Whether two clips get the same answer far more often when they have the same label."""
    agree: dict[bool, list[bool]] = {True: [], False: []}
    for (label, predicted), (other_label, other_predicted) in itertools.combinations(pairs, 2):
        agree[label == other_label].append(predicted == other_predicted)
    within, between = (sum(found) / len(found) if found else math.nan for found in (agree[True], agree[False]))
    return within > between + 0.25
