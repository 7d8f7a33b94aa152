"""The video of a Dataset's item, taken out as RGB in [0, 1], and put back in the item's own form."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from wherewhen_audit.datasets.torch_items import TorchItems, as_pathways, is_list_of_clips, video_key


@dataclass(frozen=True)
class ItemVideos:
    form: TorchItems
    pathways: tuple[tuple[int, ...], ...] | None  # each one's frames, if an item has a list of clips

    def taken_from(self, item: Any, index: int) -> Tensor:
        """(3, T, H, W)."""
        clips = (self.form.clip_axes(index, one.as_subclass(Tensor)) for one in as_pathways(_held(item)))
        video = max(clips, key=lambda one: one.shape[1]).float()
        if self.form.mean or self.form.std:
            mean, std = self._mean_and_std()
            video = video * std + mean
        return video.flip(0) if self.form.is_bgr else video

    def put_into(self, item: Any, video: Tensor) -> Any:
        """A copy of the item, which shares all else with it."""
        video, held = video.flip(0) if self.form.is_bgr else video, _held(item)
        if self.form.mean or self.form.std:
            mean, std = self._mean_and_std()
            video = (video - mean) / std
        if is_list_of_clips(held):
            clips = [video[:, list(frames)] for frames in self.pathways] if self.pathways else [video]
            new = type(held)(self._like(old, one) for old, one in zip(held, clips, strict=True))
        else:
            new = self._like(held, video)
        if isinstance(item, Mapping):
            changed: Any = copy.copy(item) if hasattr(item, "__setitem__") else dict(item)
            changed[video_key(item)] = new
            return changed
        if isinstance(item, tuple | list):
            return getattr(item, "_make", type(item))([new, *item[1:]])
        return new

    def _like(self, old: Any, video: Tensor) -> Any:
        dtype = as_pathways(old)[0].dtype
        video = video.permute(*("CTHW".index(axis) for axis in self.form.layout))
        video = (video if dtype.is_floating_point else video.round()).to(dtype).contiguous()
        if isinstance(old, Tensor):
            return video.to(old.device).as_subclass(type(old))
        return video.numpy() if isinstance(old, np.ndarray) else video.tolist()

    def _mean_and_std(self) -> tuple[Tensor, Tensor]:
        mean, std = (torch.tensor(one).view(-1, 1, 1, 1) for one in (self.form.mean or [0.0], self.form.std or [1.0]))
        return mean, std


def _held(item: Any) -> Any:
    return item[video_key(item)] if isinstance(item, Mapping) else item[0] if isinstance(item, tuple | list) else item
