"""The items of a user's torch Dataset, as clips. The Dataset does its own decoding and resizing."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.datasets.frames import DecodedClip
from wherewhen_audit.datasets.item_arrays import as_pathways, is_list_of_clips
from wherewhen_audit.datasets.item_masks import mask_columns, masks_in
from wherewhen_audit.datasets.item_parts import ItemKeys, file_group
from wherewhen_audit.datasets.item_randomness import read_repeatably
from wherewhen_audit.datasets.nested import class_names_at, places, source_file
from wherewhen_audit.default_device import users_default
from wherewhen_audit.errors import ClipError
from wherewhen_audit.schemas.mask_codec import crop_column
from wherewhen_audit.schemas.signatures import SIGNATURE_CELLS
from wherewhen_audit.text import describe

_OVERSHOOT = 0.3  # bicubic resizing and added noise leave [0, 1] a little
_SIGNATURE_FRAMES = 16


@dataclass(frozen=True)
class RawItem:
    pathways: list[Tensor]  # of one view
    label: Any  # in JSON's types
    group: str | None
    is_third_its_index: bool
    masks: Mapping[str, np.ndarray]
    views: int
    is_list: bool  # whether it holds its clips in a list, be it of one
    drew_random_numbers: bool = False


def raw_item(item: Any, keys: ItemKeys, indices: Sequence[int]) -> RawItem:
    """`indices` are the item's, the outermost Dataset's first. Raises ClipError."""
    video, label, group, may_be_index = keys.parts(item, index := indices[0])
    try:
        pathways = as_pathways(video)
    except (TypeError, ValueError, RuntimeError) as error:
        raise ClipError(f"dataset[{index}] has a video that is no tensor of frames: {describe(error)}") from None
    views = len(pathways[0]) if pathways[0].ndim == 5 else 1
    if not 0 <= (view := int(keys.given.get("view", views // 2))) < views:
        raise ClipError(f"dataset[{index}] has no view {view}: it has {views}, counted from 0.")
    pathways = [one[view] if one.ndim == 5 else one for one in pathways]
    is_index = may_be_index and type(group) is int and group in indices
    group = None if group is None else str(group)
    return RawItem(pathways, label, group, is_index, masks_in(item), views, is_list_of_clips(video))


@dataclass(frozen=True)
class TorchItems:
    dataset: Any
    layout: str
    mean: Sequence[float] | None
    std: Sequence[float] | None
    is_bgr: bool
    keys: ItemKeys = field(default_factory=ItemKeys)
    clip_shape: tuple[int, ...] = ()  # (T, H, W), once a few items have shown it
    is_random: bool = False  # whether an item has been seen to draw random numbers
    ends_in_index: bool = False  # whether its items are (video, label, index), and so have no group
    names_labels: bool = False  # its parts number their classes differently, so each label is given its name
    is_binary: bool = False  # its whole numbers are just 0 and 1, as a silhouette's are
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

    def fetched(self, index: int, seed: int | None = None) -> tuple[Any, bool]:
        """The item as the Dataset gives it, and whether it drew random numbers."""
        try:
            with torch.no_grad(), users_default():
                return read_repeatably(self.dataset, index, surely_draws=self.is_random, seed=seed)
        except Exception as error:  # the Dataset is not our code
            raise ClipError(f"dataset[{index}] failed: {describe(error)}") from error

    def raw(self, index: int) -> RawItem:
        return self.parsed(index, *self.fetched(index))

    def parsed(self, index: int, item: Any, drew_random_numbers: bool = False) -> RawItem:
        found = raw_item(item, self.keys, [place for _, place in places(self.dataset, index)])
        group = None if found.is_third_its_index and self.ends_in_index else found.group
        if group is None and (file := source_file(self.dataset, index)):
            group = file_group(file)
        label = self._by_name(index, found.label) if self.names_labels else found.label
        return replace(found, label=label, group=group, drew_random_numbers=drew_random_numbers)

    def clip_axes(self, index: int, video: Tensor) -> Tensor:
        """As (3, T, H, W)."""
        if video.ndim != 4 or video.shape[self.layout.index("C")] != 3:
            likely = {1: 'layout="TCHW"', 3: 'layout="THWC"', 0: 'layout="CTHW"'}
            hints = [words for axis, words in likely.items() if video.ndim == 4 and video.shape[axis] == 3]
            is_normalised = video.numel() and video.min() < -_OVERSHOOT and not (self.mean or self.std)
            remedy = hints and hints[0] + ", and the mean= and std= that it normalises with" * bool(is_normalised)
            raise ClipError(
                f"dataset[{index}] gives a video of shape {tuple(video.shape)}, which is not {self.layout} "
                f"with 3 colours. Give {remedy or 'one RGB clip an item'}."
            )
        return video.permute(*(self.layout.index(axis) for axis in "CTHW"))

    def longest(self, index: int, item: RawItem) -> Tensor:
        return max((self.clip_axes(index, one) for one in item.pathways), key=lambda one: one.shape[1])

    def is_bytes(self, video: Tensor) -> bool:
        return not (video.is_floating_point() or video.dtype == torch.bool or self.is_binary)

    def mean_and_std(self, video: Tensor) -> tuple[Tensor, Tensor] | None:
        """What turns its values into pixels in [0, 1]. Whole numbers are bytes, whatever the model takes."""
        mean, std = (None, [1 / 255]) if self.is_bytes(video) else (self.mean, self.std)
        if not (mean or std):
            return None
        shift, scale = (torch.tensor(one, dtype=torch.float64).view(-1, 1, 1, 1) for one in (mean or [0], std or [1]))
        return shift, scale

    def decoded(self, index: int, item: RawItem) -> DecodedClip:
        video = self.longest(index, item)
        if self.clip_shape and video.shape[1:] != self.clip_shape:
            raise ClipError(
                f"dataset[{index}] has (T, H, W) = {tuple(video.shape[1:])}, and others have {self.clip_shape}. "
                "Give every item the same shape."
            )
        if not video.numel():
            raise ClipError(f"dataset[{index}] has an empty video, of shape {tuple(video.shape)}.")
        scale = self.mean_and_std(video)
        pixels = (video.double() * scale[1] + scale[0] if scale else video).to(torch.float32, copy=not scale)
        if not -_OVERSHOOT <= pixels.min() <= pixels.max() <= 1 + _OVERSHOOT:
            raise ClipError(self._range_fault(index, video.double()))
        pixels = pixels.flip(0) if self.is_bgr else pixels
        columns = {"item_label": json.dumps(item.label), "item_group": item.group, "item_signature": signature(pixels)}
        columns |= crop_column(pixels.shape[3], pixels.shape[2])  # whatever it has cut off is not known here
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

    def _by_name(self, index: int, label: Any) -> Any:
        by_head = class_names_at(self.dataset, index, self.keys.given.get("label"))

        def named(value: Any, names: Sequence[str]) -> Any:
            if isinstance(value, list):
                is_vector = len(value) == len(names) and all(not isinstance(v, str) and 0 <= v <= 1 for v in value)
                if is_vector:
                    cutoff = max(value) if abs(sum(value) - 1) < 0.01 else 0.5
                    return [name for name, share in zip(names, value, strict=True) if share >= cutoff]
                return [named(one, names) for one in value]
            if value is None or isinstance(value, str) or not value >= 0:
                return value
            if value not in range(len(names)):
                raise ClipError(
                    f"dataset[{index}] has the label {value}, and its part of the Dataset names {len(names)} classes. "
                    "The parts number theirs differently, so give each a whole list `classes`."
                )
            return names[int(value)]

        if isinstance(label, Mapping):
            return {head: named(value, by_head.get(head, ())) for head, value in label.items()}
        return named(label, next(iter(by_head.values()), ()))


def signature(video: Tensor) -> list[float]:
    """Means of a clip by place, colour and frame, and its sharpness."""
    by_place = functional.adaptive_avg_pool2d(video.mean((0, 1))[None], SIGNATURE_CELLS)
    by_time = functional.adaptive_avg_pool1d(video.mean((2, 3)), min(video.shape[1], _SIGNATURE_FRAMES))
    return torch.cat([by_place.flatten(), by_time.flatten(), video.diff().abs().mean()[None]]).tolist()
