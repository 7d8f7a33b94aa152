"""Rival orders of a model's outputs. They cost no pass: the same answers are read under other names."""

import re
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from wherewhen_audit.models.alignment import GuessedOrder
from wherewhen_audit.pipeline.guesses.contest import Contest, Labels
from wherewhen_audit.text import first_few

_LEAST_GAIN_OF_MOVED = 0.5  # of the clips whose answers it renames, for a rival that moves only a few classes
_MOST_SPELLED_OUT = 30  # names, in a message


def class_order_fault(head: str, guess: GuessedOrder, labels: Labels, answers: Sequence[int]) -> str | None:
    """`labels` are in the order of the annotations, which training may have numbered its classes by."""
    if guess.datasets_order:
        return _renumbering_fault(guess, labels, answers)
    for how, order, renamed in _rivals(guess, labels, answers):
        if (contest := _lost_contest(labels, answers, renamed)) is not None:
            names = [guess.labels[index] for index in order]
            fits_a_line = 0 < len(names) <= _MOST_SPELLED_OUT and not any("," in name for name in names)
            line = f"--class-names {shlex.quote(','.join(names))}" if fits_a_line else "--classes FILE"
            remedy = f"Name its outputs in the order that training used: {line}"
            if guess.are_positions:
                remedy = (
                    "A Dataset's labels count the model's outputs, so number them as training did. Or give it a list "
                    "`classes` that names its labels, and the same names in the order of the outputs as class_names."
                )
            return (
                f"The model's {head} outputs were assumed to be the classes {first_few(guess.labels)} in that order. "
                f"With the classes {how}, it {contest}. {remedy}"
            )
    return None


def _renumbering_fault(guess: GuessedOrder, labels: Labels, answers: Sequence[int]) -> str | None:
    """A transform may have turned the Dataset's label numbers into the model's, and left its names as they were."""
    renamed = [guess.labels.index(str(guess.datasets_order[one])) for one in answers]
    if (contest := _lost_contest(labels, answers, renamed)) is None:
        return None
    return (
        f"The Dataset's label numbers were read by its own class names, {first_few(map(str, guess.datasets_order))}, "
        f"which the model has in another order. With the numbers taken for the model's outputs, it {contest}. One "
        "of the two lists is out of order: correct class_names=, or the Dataset's own."
    )


def _lost_contest(labels: Labels, answers: Sequence[int], renamed: Sequence[int]) -> Contest | None:
    """On all the clips, or failing that on those whose answers the rival renames."""
    if (whole := Contest(labels, answers, renamed)).is_lost():
        return whole
    moved = whole.where_they_differ()
    return moved if moved.is_lost(_LEAST_GAIN_OF_MOVED) else None


def _rivals(guess: GuessedOrder, labels: Labels, answers: Sequence[int]) -> Iterator[tuple[str, list[int], list[int]]]:
    """In words; the class that each output stands for, if that is known; and the answers that follow."""
    names, outputs = guess.labels, range(len(guess.labels))
    orders = {"sorted as text": sorted(outputs, key=names.__getitem__)}
    if not guess.is_named:
        orders |= {
            "sorted with no regard to letter case": sorted(outputs, key=lambda index: names[index].casefold()),
            "sorted by their numbers": sorted(outputs, key=lambda index: _by_numbers(names[index])),
            "in the order of the annotations": list(dict.fromkeys([*(one for own in labels for one in own), *outputs])),
        }
    rivals = [(how, order, [order[answer] for answer in answers]) for how, order in orders.items()]
    if not guess.is_named:
        rivals.append(("in another order", [], _under_fitted_order(labels, answers, len(names))))
    # A usual order that is only partly right must not be the one that the user is told to give.
    best = max(Contest(labels, answers, rival[2]).gain for rival in rivals)
    yield from (rival for rival in rivals if Contest(labels, answers, rival[2]).gain >= 0.9 * best)


def _by_numbers(name: str) -> list[tuple[int, str]]:
    return [(len(part), part) if part.isdecimal() else (0, part) for part in re.split(r"(\d+)", name)]


def _under_fitted_order(labels: Labels, answers: Sequence[int], count: int) -> list[int]:
    """Each clip's answer, under the order that best fits the other half of the clips."""
    seen, halves = Counter[tuple[int, ...]](), []
    for classes in map(tuple, labels):
        seen[classes] += 1
        halves.append(seen[classes] % 2)
    used = sorted({*answers, *(one for own in labels for one in own)})
    place, orders = {output: number for number, output in enumerate(used)}, []
    for half in (1, 0):
        votes = np.eye(len(used)) / (2 * count)  # with no evidence, an output stays what it was
        for own, answer, side in zip(labels, answers, halves, strict=True):
            votes[place[answer], [place[one] for one in own]] += side == half
        orders.append(linear_sum_assignment(votes, maximize=True)[1])
    return [used[orders[side][place[answer]]] for answer, side in zip(answers, halves, strict=True)]
