"""The video of a Dataset's item, taken out as RGB in [0, 1], and put back in the item's own form."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor

from wherewhen_audit.datasets.item_arrays import as_pathways, is_list_of_clips, like
from wherewhen_audit.datasets.torch_items import TorchItems


@dataclass(frozen=True)
class ItemVideos:
    """For items of one view."""

    form: TorchItems
    pathways: tuple[tuple[int, ...], ...] | None  # each one's frames, if an item has a list of clips

    def taken_from(self, item: Any, index: int) -> Tensor:
        """(3, T, H, W)."""
        video = self.form.longest(index, self.form.parsed(index, item))
        scale, video = self.form.mean_and_std(video), video.float()
        video = video * scale[1].float() + scale[0].float() if scale else video
        return video.flip(0) if self.form.is_bgr else video

    def put_into(self, item: Any, index: int, video: Tensor) -> Any:
        """A copy of the item, which shares all else with it."""
        video, held = video.flip(0) if self.form.is_bgr else video, self.form.keys.parts(item, index).video
        if scale := self.form.mean_and_std(as_pathways(held)[0]):
            video = (video - scale[0].float()) / scale[1].float()
        axes = ["CTHW".index(axis) for axis in self.form.layout]
        if not is_list_of_clips(held):
            return self.form.keys.with_video(item, like(held, video.permute(axes)))
        clips = [video[:, list(frames)] for frames in self.pathways] if self.pathways else [video]
        new = type(held)(like(old, one.permute(axes)) for old, one in zip(held, clips, strict=True))
        return self.form.keys.with_video(item, new)
