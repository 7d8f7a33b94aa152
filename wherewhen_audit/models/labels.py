"""Meets a dataset's labels with a model's outputs by class name."""

import difflib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Sequence

from wherewhen_audit.errors import AuditError
from wherewhen_audit.text import first_few


def loosely(name: str) -> str:
    """A name without what its copies differ in: case, spaces, underscores, brackets and other punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


def match_names(labels: Collection[str], names: Sequence[str]) -> dict[str, str]:
    """The model's spelling of each label that stands for exactly one of its classes, and shares it with no other."""
    exact = set(names) & set(labels)
    names_by_key, labels_by_key = defaultdict(list), defaultdict(list)
    for name in set(names) - exact:
        names_by_key[loosely(name)].append(name)
    for label in set(labels) - exact:
        labels_by_key[loosely(label)].append(label)
    return {name: name for name in exact} | {
        found[0]: names_by_key[key][0]
        for key, found in labels_by_key.items()
        if key and len(found) == len(names_by_key[key]) == 1
    }


def are_numbers(labels: Collection[str]) -> bool:
    return bool(labels) and all(label.isdecimal() for label in labels)


def first_number(labels: Collection[str], class_count: int, head: str, *, from_zero: bool) -> int:
    """The number that stands for the model's first output."""
    low, high = min(map(int, labels)), max(map(int, labels))
    if not (from_zero or low == 0 or high >= class_count):
        raise AuditError(
            f"The {head} labels are the numbers {low} to {high}, which may count the model's {class_count} outputs "
            "from 0 or from 1. Give --classes FILE with the label of each output in order, or label clips by name."
        )
    first = 0 if from_zero or low == 0 else 1
    if high >= first + class_count:
        raise AuditError(
            f"The {head} labels are the numbers {low} to {high}, but the model has only {class_count} outputs "
            f"({first} to {first + class_count - 1}). Check that the model was trained on these classes."
        )
    return first


def unknown_labels_error(unknown: Collection[str], label_count: int, names: Sequence[str], head: str) -> AuditError:
    examples = []
    for label in sorted(unknown)[:4]:
        near = difflib.get_close_matches(label, names, n=1)
        examples.append(f"{label!r} (the model has {near[0]!r})" if near else repr(label))
    return AuditError(
        f"{len(unknown)} of the dataset's {label_count} {head} labels are not among the model's classes: "
        f"{first_few(examples)}. The model's are "
        f"{first_few(map(repr, names))}. Respell or leave out those labels, or give --classes FILE with the "
        "dataset's name for each output, in order."
    )
