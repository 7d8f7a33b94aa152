"""What a Dataset says of itself, also from within a Subset or a ConcatDataset."""

import bisect
from collections.abc import Mapping
from typing import Any

from torch.utils.data import ConcatDataset, Subset

from wherewhen_audit.datasets.item_parts import HEAD_KEYS, LABEL_KEYS, Key, label_names

NamesByHead = dict[str, list[str]]  # in the order of the label numbers


def nested(dataset: Any) -> list[Any]:
    """A Dataset, and those that it is a subset or a concatenation of."""
    if isinstance(dataset, ConcatDataset):
        return [dataset, *(one for part in dataset.datasets for one in nested(part))]
    return [dataset, *nested(dataset.dataset)] if isinstance(dataset, Subset) else [dataset]


def places(dataset: Any, index: int) -> list[tuple[Any, int]]:
    """Each Dataset that an item comes through, from the outside in, with its index there."""
    if isinstance(dataset, Subset):
        return [(dataset, index), *places(dataset.dataset, int(dataset.indices[index]))]
    if isinstance(dataset, ConcatDataset):
        part = bisect.bisect_right(dataset.cumulative_sizes, index)
        return [(dataset, index), *places(dataset.datasets[part], index - [0, *dataset.cumulative_sizes][part])]
    return [(dataset, index)]


def own_class_names(dataset: Any, label_key: Key | None = None) -> NamesByHead:
    """Not those of its parts."""
    listed = getattr(dataset, "classes", getattr(dataset, "class_names", None))
    if not isinstance(listed, Mapping):
        listed = {"action": listed}
    by_head = {head: as_list(names) for head, names in listed.items()}
    if found := {head: names for head, names in by_head.items() if names and all(isinstance(n, str) for n in names)}:
        return found
    features = getattr(dataset, "features", None)
    columns = {
        column: names
        for column, feature in (features.items() if isinstance(features, Mapping) else ())
        if (names := label_names(feature))
    }
    if column := next((one for one in (label_key, *LABEL_KEYS) if one in columns), None):
        return {"action": columns[column]}
    return {head: columns[head] for head in HEAD_KEYS if head in columns}


def class_name_lists(dataset: Any, label_key: Key | None = None) -> list[NamesByHead]:
    """Each different one, the outermost first."""
    found = [own_class_names(one, label_key) for one in nested(dataset)]
    return [names for place, names in enumerate(found) if names and names not in found[:place]]


def class_names_at(dataset: Any, index: int, label_key: Key | None) -> NamesByHead:
    """Those of the last Dataset that may have numbered this item's label. A plain Subset only hands it on."""
    through = [one for one, _ in places(dataset, index)]
    handing_on = (Subset.__getitem__, ConcatDataset.__getitem__)
    numbering = [one for one in through if type(one).__getitem__ not in handing_on]
    return next(filter(None, (own_class_names(one, label_key) for one in (*numbering, *reversed(through)))), {})


def source_file(dataset: Any, index: int) -> str | None:
    """torchvision's Datasets cut many clips from a video, and say which only here."""
    innermost, place = places(dataset, index)[-1]
    clips = getattr(innermost, "video_clips", None)
    if hasattr(clips, "get_clip_location") and clips.num_clips() == len(innermost):  # type: ignore[union-attr]
        return str(clips.video_paths[clips.get_clip_location(place)[0]])  # type: ignore[union-attr]
    return None


def as_list(values: Any) -> list[Any] | None:
    values = values.tolist() if hasattr(values, "tolist") else values
    return list(values) if isinstance(values, list | tuple | range) else None
