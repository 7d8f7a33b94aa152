"""The labels that a torch Dataset's items carry, in the model's class names."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

from wherewhen_audit.datasets.clips import GROUP_NAMES, Clip
from wherewhen_audit.errors import AuditError
from wherewhen_audit.models.labels import match_names
from wherewhen_audit.schemas.model_card import LABEL_SEPARATOR, NO_CLASS, ModelCard, leading_head
from wherewhen_audit.schemas.tables import Row
from wherewhen_audit.text import first_few

_MOST_UNKNOWN_SHARE = 0.01


def is_one_hot(label: Any) -> bool:
    """Such a list may be a single label, or one of a multi-label head that happens to stand alone."""
    if not isinstance(label, list):
        return False
    return (len(label) == 1 and isinstance(label[0], str)) or (
        len(label) > 1 and sorted(label, key=str) == [0] * (len(label) - 1) + [1]
    )


def has_several(label: Any) -> bool:
    if not isinstance(label, list) or len(label) == 1 or is_one_hot(label):
        return False
    is_smoothed = all(isinstance(share, float) for share in label) and abs(sum(label) - 1) < 0.01
    return not is_smoothed


def by_head(label: Any, heads: Sequence[str]) -> Mapping[str, Any]:
    if isinstance(label, Mapping):
        return dict(zip(heads, label.values(), strict=True)) if len(heads) == len(label) == 1 else label
    if isinstance(label, list) and len(label) == len(heads) > 1:
        return dict(zip(heads, label, strict=True))
    return {leading_head(heads): label}


def with_item_groups(plan: list[Clip], rows: Mapping[str, Row]) -> list[Clip]:
    """As in a manifest, one subject throughout tells no clips apart."""
    groups = {clip_id: row["item_group"] for clip_id, row in rows.items() if row["item_group"]}
    values = set(groups.values())
    if len(values) == 1 and values.pop().startswith(tuple(f"{name}=" for name in GROUP_NAMES)):
        return plan
    return [replace(clip, source_group=groups[clip.clip_id]) if clip.clip_id in groups else clip for clip in plan]


class LabelsOfItems(Protocol):
    def applied(self, plan: list[Clip], rows: Mapping[str, Row]) -> tuple[list[Clip], dict[str, str]]: ...


@dataclass(frozen=True)
class ItemLabels:
    card: ModelCard
    dataset_names: Mapping[str, Sequence[str]]  # by head: what its label numbers stand for, in the model's spelling
    lists_are_vectors: bool = True  # or else they are indices, as lists of several lengths must be

    def read(self, label: Any) -> dict[str, str]:
        """Raises AuditError for a label that is none of the model's classes."""
        labels = {}
        for head, value in by_head(label, list(self.card.class_names)).items():
            if head not in self.card.class_names:
                raise AuditError(f"it labels the head {head!r}, and the model has {', '.join(self.card.class_names)}")
            if (found := self._classes(head, value)) is None:
                continue
            if len(found) != 1 and head not in self.card.multi_label_heads:
                raise AuditError(f"it has {len(found)} labels. If a clip may have several, give multi_label=True")
            labels[head] = LABEL_SEPARATOR.join(name for name in self.card.class_names[head] if name in found)
        return labels

    def applied(self, plan: list[Clip], rows: Mapping[str, Row]) -> tuple[list[Clip], dict[str, str]]:
        """The plan with the labels and groups that the screening stored, and by clip, why a label is unusable."""
        clips, faults = [], {}
        for clip in with_item_groups(plan, rows):
            if row := rows.get(clip.clip_id):
                try:
                    clip = replace(clip, labels=self.read(json.loads(row["item_label"])))
                except AuditError as error:
                    faults[clip.clip_id] = f"{clip.path}: {error}."
            clips.append(clip)
        numbers, top = (
            {row["item_label"] for row in rows.values()},
            str(max(len(self._numbered(head)) for head in self.card.class_names)),
        )
        if faults and top in numbers and "0" not in numbers:
            raise AuditError(f"The Dataset's labels reach {top} and none is 0. Count them from 0, as the outputs are.")
        if len(faults) > max(1, _MOST_UNKNOWN_SHARE * len(rows)):
            example = next(iter(faults.values()))
            raise AuditError(f"{len(faults):,} of {len(rows):,} items have an unusable label, such as {example}")
        return clips, faults

    def _numbered(self, head: str) -> Sequence[str]:
        return self.dataset_names.get(head) or [name for name in self.card.class_names[head] if name != NO_CLASS]

    def _classes(self, head: str, value: Any) -> set[str] | None:
        """None for an unlabelled clip."""
        count = len(self._numbered(head))
        if not isinstance(value, list):
            is_unlabelled = value is None or (not isinstance(value, str) and not value >= 0)  # -1, -100 or NaN
            return None if is_unlabelled else {self._class(head, value)}
        if (
            self.lists_are_vectors
            and len(value) == count
            and all(isinstance(share, int | float) and 0 <= share <= 1 for share in value)
        ):
            is_multi_label = head in self.card.multi_label_heads or sum(value) > 1.01 or not any(value)
            cutoff = 0.5 if is_multi_label else max(value)
            return {self._class(head, index) for index, share in enumerate(value) if share >= cutoff}
        if len(value) > 1 and (len(set(map(str, value))) < len(value) or any(isinstance(one, float) for one in value)):
            raise AuditError(f"its label is a vector of {len(value)}, and the model has {count} {head} outputs")
        return self._classes(head, value[0]) if len(value) == 1 else {self._class(head, one) for one in value}

    def _class(self, head: str, value: Any) -> str:
        names = self.card.class_names[head]
        if isinstance(value, str):
            if found := match_names([value], names):
                return found[value]
            if not value.isdecimal():
                raise AuditError(
                    f"its label {value!r} is not among the classes {first_few(map(repr, names))}. Give "
                    "class_names=[...] in the order of the model's outputs"
                )
            value = int(value)
        numbered = self._numbered(head)
        if not isinstance(value, int | float) or value not in range(len(numbered)):
            raise AuditError(f"its label {value!r} is not a class name, or an index from 0 to {len(numbered) - 1}")
        return numbered[int(value)]
