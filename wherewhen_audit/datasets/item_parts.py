"""Where a Dataset's item has its video, its label and its group, in the forms that the field's libraries give."""

import copy
import enum
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch

from wherewhen_audit.datasets.clips import GROUP_NAMES, MASK_NAMES
from wherewhen_audit.datasets.readers.groups import source_group_of
from wherewhen_audit.errors import ClipError

VIDEO_KEYS = ("video", "pixel_values", "pixel_values_videos", "frames", "clip", "inputs", "imgs")
LABEL_KEYS = ("label", "labels", "target", "targets")
HEAD_KEYS = ("verb", "noun", "action")
FILE_GROUP = "file="  # begins a group that says only which video a clip was cut from
_MOST_CLASSES = 5000  # a longer vector is sound

Key = str | int


class Parts(NamedTuple):
    video: Any  # as the item holds it
    label: Any  # this and the group are in JSON's types
    group: Any
    may_be_index: bool = False  # whether the group is a tuple's unnamed part


@dataclass(frozen=True)
class ItemKeys:
    given: Mapping[str, Key] = field(default_factory=dict)  # by `video`, `label`, `group` and `view`
    has_audio: bool = False  # between a tuple's video and its label

    def parts(self, item: Any, index: int) -> Parts:
        """Raises ClipError."""
        item = _by_name(item) if any(isinstance(key, str) for key in self.given.values()) else item
        for role, key in self.given.items():
            if role != "view" and not _has(item, key):
                raise ClipError(f"dataset[{index}] gives {described(item)}, so item_keys has no {role} {key!r} in it.")
        video = item
        for key in (path := self._video_path(item)):
            video = video[key]
        if not _may_be_video(video):
            raise ClipError(f"dataset[{index}] gives {described(item)}. {_where_the_video_is(item, video)}")
        if not path:
            return Parts(video, None, None)
        label, group, may_be_index = (self._of_mapping if isinstance(item, Mapping) else self._of_tuple)(item, index)
        if "group" in self.given:
            group, may_be_index = item[self.given["group"]], False
        return Parts(video, _plain(label), _plain(group), may_be_index)

    def with_video(self, item: Any, video: Any) -> Any:
        """A copy of the item, which shares all else with it."""
        named = _by_name(item) if any(isinstance(key, str) for key in self.given.values()) else item
        return _replaced(item, self._video_path(named), video)

    def _video_path(self, item: Any) -> list[Key]:
        if "video" in self.given:
            key = self.given["video"]
        elif isinstance(item, Mapping):
            key = next((key for key in VIDEO_KEYS if key in item), "")
        elif isinstance(item, tuple | list):
            key = 0
        else:
            return []
        if not _has(item, key):
            return []
        # A processor's output may stand where the video does.
        return [key, *(ItemKeys()._video_path(item[key]) if isinstance(item[key], Mapping) else ())]

    def _of_mapping(self, item: Mapping[Any, Any], index: int) -> tuple[Any, Any, bool]:
        sample = item.get("data_samples")  # mmaction2's
        keys = [self.given["label"]] if "label" in self.given else [key for key in LABEL_KEYS if key in item]
        label = item[keys[0]] if keys else {head: item[head] for head in HEAD_KEYS if head in item} or None
        label = getattr(sample, "gt_label", None) if label is None else label
        others = [key for key in item if key not in (self._video_path(item)[0], *GROUP_NAMES, *MASK_NAMES)]
        others = [key for key in others if key != self.given.get("group")]
        if label is None and not keys and others:
            raise ClipError(
                f"dataset[{index}] has the keys {', '.join(map(str, item))}. Say which is its label, as in "
                f"item_keys={{'label': {others[0]!r}}}. If it has none, give it the label None."
            )
        return label, _group_in(item), False

    def _of_tuple(self, item: Sequence[Any], index: int) -> tuple[Any, Any, bool]:
        if "label" in self.given:
            return item[int(self.given["label"])], _group_in(*item), False
        rest = [part for place, part in enumerate(item) if place != self.given.get("video", 0)]
        rest = rest[self.has_audio and len(rest) > 1 :]
        if not rest:
            return None, None, False
        label, *extras = rest
        if _is_array(label) and sum(size > 1 for size in label.shape) > 1:
            raise ClipError(
                f"dataset[{index}] gives {described(item)}. Say where its label is, as in "
                f"item_keys={{'label': {len(item) - 1}}}."
            )
        label = label.reshape(-1) if _is_array(label) and label.ndim > 1 else label
        third = extras[0] if extras else None
        if isinstance(third, Mapping) or _is_floats(third):
            return label, _group_in(*extras), False
        if len(extras) < 2:
            return label, third, True
        # VideoMAE's views of one video share its name. Its other items, and PySlowFast's, have an index there.
        return label, _group_in(*extras) or (file_group(third) if isinstance(third, str) else None), False


def has_audio(item: Any, class_count: int | None) -> bool | None:
    """Whether the second of three parts is sound, as in torchvision's Datasets. None if a label may look the same."""
    if not isinstance(item, tuple | list) or len(item) < 3 or not _is_array(second := item[1]):
        return False
    size = int(np.prod(second.shape))
    if second.ndim > 1 and (sum(side > 1 for side in second.shape) > 1 or not size):
        return True
    if size == 1 or (size and not _is_floats(second) and second.ndim == 1 and size <= _MOST_CLASSES):
        return False
    if not size:  # silence, or a clip with none of the labels
        return None
    if size > _MOST_CLASSES or bool(((second < 0) & (second != -1)).any()):
        return True
    if class_count:
        return size != class_count and (second.ndim > 1 or size > 2 * class_count + 100)
    return False if second.any() else None


def file_group(path: str) -> str:
    """With at most one folder, since groups are shown in the report."""
    name = "/".join(path.replace("\\", "/").split("/")[-2:])
    return FILE_GROUP + name if (recording := source_group_of(name)) == name else recording


def described(item: Any) -> str:
    def one(part: Any) -> str:
        return f"{type(part).__name__}{tuple(getattr(part, 'shape', ())) or ''}"

    if isinstance(item, Mapping):
        return "{" + ", ".join(f"{key}: {one(part)}" for key, part in item.items()) + "}"
    return f"({', '.join(map(one, item[:8]))})" if isinstance(item, tuple | list) else f"a {one(item)}"


def _where_the_video_is(item: Any, found: Any) -> str:
    entries = item.items() if isinstance(item, Mapping) else enumerate(item if isinstance(item, tuple | list) else ())
    for key in (key for key, part in entries if getattr(part, "ndim", 0) >= 4):
        label = "" if isinstance(key, str) or len(item) < 3 else f", 'label': {len(item) - 1 - (key == len(item) - 1)}"
        return f"Say where its video is, as in item_keys={{'video': {key!r}{label}}}."
    return f"Give its video as a tensor of frames{'' if found is item else f', and not as a {type(found).__name__}'}."


def _group_in(*parts: Any) -> Any:
    """By its name, in any of these that is a dict."""
    for part in (part for part in parts if isinstance(part, Mapping)):
        if name := next((name for name in GROUP_NAMES if part.get(name) is not None), None):
            return part[name] if "group" in name else f"{name}={_plain(part[name])}"
        if "video_index" in part:  # PyTorchVideo's. Its names have no folder, so two classes may share one
            name = str(part.get("video_name", ""))
            return file_group(name if source_group_of(name) != name else str(_plain(part["video_index"])))
    return None


def _may_be_video(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return bool(value) and not isinstance(value[0], str | int | float)
    return _is_array(value) and value.ndim > 1


def _is_array(value: Any) -> bool:
    return isinstance(value, torch.Tensor | np.ndarray)


def _is_floats(value: Any) -> bool:
    """Other than a single number."""
    return _is_array(value) and value.ndim > 0 and "float" in str(value.dtype) and np.prod(value.shape) != 1


def _has(item: Any, key: Key) -> bool:
    if isinstance(item, Mapping):
        return key in item
    return isinstance(item, tuple | list) and isinstance(key, int) and -len(item) <= key < len(item)


def _by_name(item: Any) -> Any:
    return item._asdict() if hasattr(item, "_asdict") else item


def _replaced(holder: Any, path: Sequence[Key], value: Any) -> Any:
    if not path:
        return value
    if isinstance(holder, Mapping):
        changed: Any = copy.copy(holder) if hasattr(holder, "__setitem__") else dict(holder)
        changed[path[0]] = _replaced(holder[path[0]], path[1:], value)
        return changed
    parts, place = list(holder), holder._fields.index(path[0]) if isinstance(path[0], str) else path[0]
    parts[place] = _replaced(parts[place], path[1:], value)
    return getattr(holder, "_make", type(holder))(parts)


def _plain(value: Any) -> Any:
    if isinstance(value, enum.Enum):
        return value.name
    if isinstance(value, Mapping):
        return {str(key): _plain(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [_plain(inner) for inner in (value if isinstance(value, list | tuple) else sorted(value))]
    value = value.tolist() if hasattr(value, "tolist") else value
    return value if value is None or isinstance(value, int | float | list) else str(value)
