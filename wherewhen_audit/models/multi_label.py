"""Datasets whose clips have any number of labels, written in one cell."""

import re
from dataclasses import replace

from wherewhen_audit.datasets.clips import ClipSet
from wherewhen_audit.errors import AuditError
from wherewhen_audit.models.alignment import Alignment, align
from wherewhen_audit.models.labels import are_numbers, match_names
from wherewhen_audit.schemas.model_card import LABEL_SEPARATOR, ModelCard


def lists_labels(dataset: ClipSet, card: ModelCard) -> bool:
    """Whether some cells hold several labels, and are not just names with such a mark in them."""
    cells = {label for clip in dataset.clips for label in clip.labels.values()}
    listing = {cell for cell in cells if len(_parts(cell, commas=bool(card.class_names))) > 1}
    names = [name for in_head in card.class_names.values() for name in in_head]
    if not names:
        return bool(listing) and len(cells) not in card.class_counts.values()
    parts = {part for cell in listing - match_names(listing, names).keys() for part in _parts(cell, commas=True)}
    return bool(parts) and (are_numbers(parts) or len(match_names(parts, names)) == len(parts))


def align_multi_label(dataset: ClipSet, card: ModelCard) -> Alignment:
    """An empty cell is a clip with none of the labels."""
    columns = {column for clip in dataset.clips for column in clip.labels}
    if len(card.class_counts) > 1 or len(columns) != 1:
        raise AuditError("Multi-label audits take a model with one head, and one column of labels. Give --heads.")
    [column], known = columns, {name for names in card.class_names.values() for name in names}
    parts = {
        clip.clip_id: [cell] if (cell := clip.labels.get(column, "")) in known else _parts(cell, commas=True)
        for clip in dataset.clips
    }
    labels = sorted({part for found in parts.values() for part in found})
    one_each = [replace(dataset.clips[0], clip_id=label, labels={column: label}) for label in labels]
    aligned = align(replace(dataset, clips=one_each, class_names={column: labels}, action_parts={}), card)
    [(head, names)] = aligned.class_names.items()
    spelling = {clip.clip_id: clip.labels[head] for clip in aligned.clips}

    def joined(clip_id: str) -> str:
        own = {spelling[part] for part in parts[clip_id]}
        return LABEL_SEPARATOR.join(name for name in names if name in own)

    return replace(aligned, clips=[replace(clip, labels={head: joined(clip.clip_id)}) for clip in dataset.clips])


def _parts(cell: str, *, commas: bool) -> list[str]:
    parts = re.split("[|;,]" if commas else "[|;]", cell.strip("[]"))
    return [name for part in parts if (name := part.strip(" '\""))]
