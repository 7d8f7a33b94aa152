"""Where a Dataset's item has its video, its label and its group, in the forms that the field's libraries give."""

import copy
import enum
from collections.abc import Iterable, Mapping, Sequence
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
        keys = self._keys_in(item)
        for role, key in keys.items():
            if not _has(item, key):
                raise ClipError(f"dataset[{index}] gives {described(item)}, so item_keys has no {role} {key!r} in it.")
        video = item
        for key in (path := _video_path(item, keys.get("video"))):
            video = video[key]
        if not _may_be_video(video):
            raise ClipError(f"dataset[{index}] gives {described(item)}. {_where_the_video_is(item, video)}")
        if not path:
            return Parts(video, None, None)
        keys["video"] = path[0]
        if isinstance(item, Mapping):
            label, group, may_be_index = _label_in(item, keys, index), _group_in(item), False
        else:
            label, group, may_be_index = self._of_tuple(item, keys, index)
        if "group" in keys:
            group, may_be_index = item[keys["group"]], False
        return Parts(video, _plain(label), _plain(group), may_be_index)

    def with_video(self, item: Any, video: Any) -> Any:
        """A copy of the item, which shares all else with it."""
        return _replaced(item, _video_path(item, self._keys_in(item).get("video")), video)

    def _keys_in(self, item: Any) -> dict[str, Any]:
        """Those that are given, or that a named tuple shows. A tuple's are positions from 0."""
        keys = {role: key for role, key in self.given.items() if role != "view"}
        if not isinstance(item, tuple | list):
            return keys
        fields = getattr(item, "_fields", ())
        for role, names in {"video": VIDEO_KEYS, "label": LABEL_KEYS, "group": GROUP_NAMES}.items():
            if name := next((name for name in names if name in fields), None):
                keys.setdefault(role, name)
        places = {name: place for place, name in enumerate(fields)} | {n - len(item): n for n in range(len(item))}
        return {role: places.get(key, key) for role, key in keys.items()}

    def _of_tuple(self, item: Sequence[Any], keys: Mapping[str, int], index: int) -> tuple[Any, Any, bool]:
        free = [place for place in range(len(item)) if place not in keys.values()]
        place = keys.get("label", free[self.has_audio and len(free) > 1] if free else None)
        if place is None:
            return None, None, False
        label, extras = item[place], [item[other] for other in free if other > place]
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


def _video_path(item: Any, key: Any = None) -> list[Key]:
    if key is None:
        key = next((key for key in VIDEO_KEYS if key in item), "") if isinstance(item, Mapping) else 0
    if not _has(item, key):
        return []
    # A processor's output may stand where the video does.
    return [key, *(_video_path(item[key]) if isinstance(item[key], Mapping) else ())]


def _label_in(item: Mapping[Any, Any], keys: Mapping[str, Any], index: int) -> Any:
    if named := [key for key in (keys.get("label"), *LABEL_KEYS) if key in item]:
        return item[named[0]]
    label = {head: item[head] for head in HEAD_KEYS if head in item} or None
    label = label or getattr(item.get("data_samples"), "gt_label", None)  # mmaction2's
    others = [key for key in item if key not in (*keys.values(), *GROUP_NAMES, *MASK_NAMES)]
    if label is None and others:
        raise ClipError(
            f"dataset[{index}] has the keys {', '.join(map(str, item))}. Say which is its label, as in "
            f"item_keys={{'label': {others[0]!r}}}. If it has none, give it the label None."
        )
    return label


def have_audio(items: Iterable[Any], class_count: int | None) -> bool:
    """Whether the second of three parts is sound, as in torchvision's Datasets. It stops at the first that shows it."""
    is_silent = False
    for item in items:
        if isinstance(item, Mapping) or _is_array(item):
            return False
        if isinstance(item, tuple | list) and len(item) > 1 and _may_be_video(item[0]) and item[1] is not None:
            if (is_sound := len(item) > 2 and _is_sound(item[1], class_count)) is not None:
                return is_sound
            is_silent = True
    return is_silent


def _is_sound(second: Any, class_count: int | None) -> bool | None:
    """None if a label may look the same."""
    if not _is_array(second):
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


def label_names(feature: Any) -> list[str]:
    """Those of a Hugging Face ClassLabel, or of a list of ClassLabels. Any other feature has none."""
    return list(getattr(getattr(feature, "feature", feature), "names", None) or ())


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
    if "Decoder" in type(found).__name__:
        return "Give the Hugging Face Dataset itself, or the transform that makes its clips: data.with_transform(...)."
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


def _replaced(holder: Any, path: Sequence[Key], value: Any) -> Any:
    if not path:
        return value
    if isinstance(holder, Mapping):
        changed: Any = copy.copy(holder) if hasattr(holder, "__setitem__") else dict(holder)
        changed[path[0]] = _replaced(holder[path[0]], path[1:], value)
        return changed
    parts, place = list(holder), int(path[0])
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
