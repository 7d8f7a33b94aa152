"""The items of a user's torch Dataset, as clips. The Dataset does its own decoding and resizing."""

import bisect
import enum
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from wherewhen_audit.datasets.clips import GROUP_NAMES, MASK_NAMES, Clip
from wherewhen_audit.datasets.frames import DecodedClip
from wherewhen_audit.datasets.item_masks import mask_columns, masks_in
from wherewhen_audit.datasets.item_randomness import read_repeatably
from wherewhen_audit.default_device import users_default
from wherewhen_audit.errors import ClipError
from wherewhen_audit.schemas.signatures import SIGNATURE_CELLS
from wherewhen_audit.text import describe

_VIDEO_KEYS = ("video", "pixel_values", "pixel_values_videos", "frames", "clip")
_LABEL_KEYS = ("label", "labels", "target", "targets")
_OVERSHOOT = 0.3  # bicubic resizing and added noise leave [0, 1] a little
_SIGNATURE_FRAMES = 16


@dataclass(frozen=True)
class RawItem:
    pathways: list[Tensor]  # one clip, unless the model takes a list of them
    label: Any  # in JSON's types
    group: str | None
    drew_random_numbers: bool
    is_third_its_index: bool
    masks: Mapping[str, np.ndarray]


@dataclass(frozen=True)
class TorchItems:
    dataset: Any
    layout: str
    mean: Sequence[float] | None
    std: Sequence[float] | None
    is_bgr: bool
    clip_shape: tuple[int, ...] = ()  # (T, H, W), once the first item has shown it
    is_random: bool = False  # whether an item has been seen to draw random numbers
    ends_in_index: bool = False  # whether its items are (video, label, index), and so have no group
    reads_in_any_thread = False  # it may hold a connection, and it draws on the process's random streams

    def read(self, clips: Sequence[Clip]) -> list[DecodedClip | ClipError]:
        results: list[DecodedClip | ClipError] = []
        for index in (int(clip.clip_id) for clip in clips):
            try:
                results.append(self.decoded(index, self.raw(index)))
            except ClipError as error:
                results.append(error)
        return results

    def can_see(self, path: str) -> bool:
        return True

    def raw(self, index: int) -> RawItem:
        try:
            with torch.no_grad(), users_default():
                item, draws = read_repeatably(self.dataset, index, surely_draws=self.is_random)
        except Exception as error:  # the Dataset is not our code
            raise ClipError(f"dataset[{index}] failed: {describe(error)}") from error
        video, label, group = _parts(item, index)
        try:
            pathways = as_pathways(video)
        except (TypeError, ValueError, RuntimeError):
            raise ClipError(f"dataset[{index}] gives its video as a {type(video).__name__}. Give a tensor.") from None
        group = _plain(group)
        is_index = not isinstance(item, Mapping) and type(group) is int and group in _indices(self.dataset, index)
        has_group = group is not None and not (is_index and self.ends_in_index)
        return RawItem(pathways, _plain(label), str(group) if has_group else None, draws, is_index, masks_in(item))

    def clip_axes(self, index: int, video: Tensor) -> Tensor:
        """As (3, T, H, W)."""
        if video.ndim != 4 or video.shape[self.layout.index("C")] != 3:
            likely = {1: 'layout="TCHW"', 3: 'layout="THWC"', 0: 'layout="CTHW"'}
            hints = [words for axis, words in likely.items() if video.ndim == 4 and video.shape[axis] == 3]
            raise ClipError(
                f"dataset[{index}] gives a video of shape {tuple(video.shape)}, which is not {self.layout} "
                f"with 3 colours. {f'Give {hints[0]}.' if hints else 'Give one RGB clip an item.'}"
            )
        return video.permute(*(self.layout.index(axis) for axis in "CTHW"))

    def decoded(self, index: int, item: RawItem) -> DecodedClip:
        video = max((self.clip_axes(index, one) for one in item.pathways), key=lambda one: one.shape[1]).double()
        if self.clip_shape and video.shape[1:] != self.clip_shape:
            raise ClipError(
                f"dataset[{index}] has (T, H, W) = {tuple(video.shape[1:])}, and others have {self.clip_shape}. "
                "Give every item the same shape."
            )
        mean, std = (
            torch.tensor(v, dtype=torch.float64).view(-1, 1, 1, 1) for v in (self.mean or [0], self.std or [1])
        )
        pixels = (video * std + mean).float()
        if not -_OVERSHOOT <= pixels.min() <= pixels.max() <= 1 + _OVERSHOOT:
            raise ClipError(self._range_fault(index, video))
        pixels = pixels.flip(0) if self.is_bgr else pixels
        columns = {"item_label": json.dumps(item.label), "item_group": item.group, "item_signature": signature(pixels)}
        return DecodedClip(
            pixels.permute(1, 2, 3, 0).numpy(), None, columns | mask_columns(item.masks, tuple(pixels.shape[1:]), index)
        )

    def _range_fault(self, index: int, video: Tensor) -> str:
        found = f"dataset[{index}] has values from {video.min():.3g} to {video.max():.3g}"
        if self.mean or self.std:
            return f"{found}, which this mean and std do not give from pixels in [0, 1]. Give the Dataset's own."
        if video.min() >= 0 and video.max() > 16:
            return f"{found}. Divide by 255 in the Dataset, or give std=1/255 if the model takes them so."
        return f"{found}, not from 0 to 1. Give the mean= and std= that it normalises with."


def signature(video: Tensor) -> list[float]:
    """Means of a clip by place, colour and frame, and its sharpness."""
    by_place = functional.adaptive_avg_pool2d(video.mean((0, 1))[None], SIGNATURE_CELLS)
    by_time = functional.adaptive_avg_pool1d(video.mean((2, 3)), min(video.shape[1], _SIGNATURE_FRAMES))
    return torch.cat([by_place.flatten(), by_time.flatten(), video.diff().abs().mean()[None]]).tolist()


def _indices(dataset: Any, index: int) -> list[int]:
    """An item's index, also in each Dataset that this one is a subset or a concatenation of."""
    if isinstance(dataset, torch.utils.data.Subset):
        return [index, *_indices(dataset.dataset, int(dataset.indices[index]))]
    if isinstance(dataset, torch.utils.data.ConcatDataset):
        part = bisect.bisect_right(dataset.cumulative_sizes, index)
        return [index, *_indices(dataset.datasets[part], index - [0, *dataset.cumulative_sizes][part])]
    return [index]


def is_list_of_clips(video: Any) -> bool:
    return isinstance(video, list | tuple) and all(np.ndim(one) == 4 for one in video)


def as_pathways(video: Any) -> list[Tensor]:
    """What an item holds as its video, on the CPU."""
    clips = video if is_list_of_clips(video) else [video]
    return [torch.as_tensor(one.copy() if isinstance(one, np.ndarray) else one).detach().cpu() for one in clips]


def label_of(item: Any, index: int) -> Any:
    """In JSON's types."""
    return _plain(_parts(item, index)[1])


def video_key(item: Mapping[str, Any]) -> str:
    """Empty if it has none."""
    return next((key for key in _VIDEO_KEYS if key in item), "")


def _parts(item: Any, index: int) -> tuple[Any, Any, Any]:
    if isinstance(item, Mapping) and (key := video_key(item)):
        by_head = {head: item[head] for head in ("verb", "noun", "action") if head in item}
        label = next((item[key] for key in _LABEL_KEYS if key in item), by_head or None)
        if (
            label is None
            and not any(name in item for name in _LABEL_KEYS)
            and item.keys() - {key, *GROUP_NAMES, *MASK_NAMES}
        ):
            raise ClipError(f"dataset[{index}] has the keys {', '.join(map(str, item))}. Give its label as `label`.")
        name = next((name for name in GROUP_NAMES if item.get(name) is not None), "group")
        return item[key], label, item.get(name) if "group" in name else f"{name}={_plain(item[name])}"
    if isinstance(item, Tensor | np.ndarray):
        return item, None, None
    if isinstance(item, tuple | list) and len(item) in (2, 3) and getattr(item[1], "ndim", 0) < 2:
        return item[0], item[1], item[2] if len(item) == 3 else None
    parts = item.values() if isinstance(item, Mapping) else item if isinstance(item, tuple | list) else [item]
    found = ", ".join(f"{type(part).__name__}{tuple(getattr(part, 'shape', ())) or ''}" for part in parts)
    raise ClipError(f"dataset[{index}] gives ({found}). An item must be (video, label) or (video, label, group).")


def _plain(value: Any) -> Any:
    if isinstance(value, enum.Enum):
        return value.name
    if isinstance(value, Mapping):
        return {str(key): _plain(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [_plain(inner) for inner in (value if isinstance(value, list | tuple) else sorted(value))]
    value = value.tolist() if hasattr(value, "tolist") else value
    return value if value is None or isinstance(value, int | float | list) else str(value)
