"""Labels as spreadsheets and pandas leave them: ids beside names, ids written as floats, and mixed letter case."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from wherewhen_audit.datasets.clips import ClipSet
from wherewhen_audit.models.labels import match_names
from wherewhen_audit.schemas.model_card import ModelCard

_WHOLE_NUMBER = re.compile(r"\d+(\.0*)?")


def with_tidy_labels(dataset: ClipSet, card: ModelCard) -> ClipSet:
    """A label that is the name of one of the model's classes stays as it is."""
    names = list(dict.fromkeys(name for head in card.class_names.values() for name in head))
    if dataset.label_ids and not match_names(dataset.label_ids, names):
        dataset = _relabelled(dataset, "action", dataset.label_ids)
    for head in dataset.class_names:
        uses = Counter(clip.labels[head] for clip in dataset.clips if head in clip.labels)
        if all(map(_WHOLE_NUMBER.fullmatch, uses)):
            tidy = {label: label.partition(".")[0] for label in uses}
        elif names or len(uses) not in card.class_counts.values():
            spellings = [*(label for label, _ in reversed(uses.most_common())), *names]  # the last one wins
            usual = {spelling.casefold(): spelling for spelling in spellings}
            tidy = {label: usual[label.casefold()] for label in uses}
            ambiguous = {key for key, count in Counter(map(str.casefold, names)).items() if count > 1}
            tidy = {label: new for label, new in tidy.items() if label.casefold() not in ambiguous}
        else:
            continue
        if changes := {label: new for label, new in tidy.items() if new != label and label not in names}:
            dataset = _relabelled(dataset, head, changes)
    return dataset


def _relabelled(dataset: ClipSet, head: str, changes: Mapping[str, str]) -> ClipSet:
    clips = [
        replace(clip, labels=clip.labels | {head: changes[label]})
        if (label := clip.labels.get(head, "")) in changes
        else clip
        for clip in dataset.clips
    ]
    names = list(dict.fromkeys(changes.get(name, name) for name in dataset.class_names[head]))
    names = sorted(names) if dataset.class_names[head] == sorted(dataset.class_names[head]) else names
    parts = {changes.get(name, name) if head == "action" else name: pair for name, pair in dataset.action_parts.items()}
    return replace(dataset, clips=clips, class_names=dataset.class_names | {head: names}, action_parts=parts)
