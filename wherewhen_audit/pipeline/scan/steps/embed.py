"""A scan's screening: what each clip looks like. It shares the audit's table, and with it resume and coverage."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from wherewhen_audit.pipeline.steps.rows import jpeg, non_finite
from wherewhen_audit.pipeline.steps.screen import Screen
from wherewhen_audit.pipeline.steps.step import Batch, BatchStep, RunState, Settings
from wherewhen_audit.schemas.tables import Row
from wherewhen_audit.storage.ledger import stored_rows

if TYPE_CHECKING:
    from torch import Tensor

    from wherewhen_audit.method.scanning.looks import Looks

_THUMBNAIL_SIDE_PIXELS = 104  # of a square with the same area
_THUMBNAIL_QUALITY = 65


class Embed(BatchStep[None]):
    name = "screen"
    title = "Scanning"
    needs = ()
    uses = "encoder"
    table = Screen.table
    revision = 2

    def compute(self, batch: Batch[None], settings: Settings) -> list[Row]:
        import torch

        from wherewhen_audit.method.scanning.looks import FRAMES, Looks, looks_of
        from wherewhen_audit.models.families.image_encoder import HEAD

        with torch.no_grad():
            found = looks_of(batch.video, lambda pictures: batch.model.exact(pictures)[HEAD])
        looks, rows = Looks(*(part.cpu() for part in found)), []
        for number, video in enumerate(batch.video.cpu()):
            own = {name: part[number] for name, part in looks._asdict().items()}
            row = {
                "wrapping": {name: own.pop(name).tolist() for name in ("bars", "is_blank")},
                "look": {name: part.half().numpy().tobytes() for name, part in own.items()},
                "thumbnail_jpeg": _thumbnail(video, batch.known[number].get("crop")),
                "thumbnail_frames": FRAMES,
            }
            rows.append(row if own["embeddings"].isfinite().all() else non_finite("output"))
        return rows


def _thumbnail(video: Tensor, crop: Row | None) -> bytes:
    """Its frames side by side, in the video's own shape."""
    from torch.nn import functional

    from wherewhen_audit.method.scanning.looks import FRAMES, evenly_sampled

    height, width = (crop["video_height"], crop["video_width"]) if crop else video.shape[2:]
    stretch = float(np.clip(width / height, 1 / 3, 3)) ** 0.5
    size = round(_THUMBNAIL_SIDE_PIXELS / stretch), round(_THUMBNAIL_SIDE_PIXELS * stretch)
    frames = functional.interpolate(evenly_sampled(video), size, mode="bilinear", antialias=True)
    return jpeg(frames, FRAMES, size[0], _THUMBNAIL_QUALITY)


def stored_looks(run: RunState, clip_ids: list[str]) -> tuple[Looks, list[Row | None]]:
    """In half precision and in that order, with the file properties."""
    import torch

    from wherewhen_audit.method.scanning.looks import SCENE, TINY_SHAPE, Looks

    places = {clip_id: place for place, clip_id in enumerate(clip_ids)}
    parts: dict[str, np.ndarray] = {}
    properties: list[Row | None] = [None] * len(clip_ids)
    columns = ["clip_id", "look", "wrapping", "file_properties"]
    for row in stored_rows(run.folder, "screen", run.record.current["screen"], columns):
        if row["look"] and (place := places.get(row["clip_id"])) is not None:
            properties[place] = row["file_properties"]
            own = {name: np.frombuffer(content, np.float16) for name, content in row["look"].items()}
            for name, values in (own | {name: np.array(one) for name, one in row["wrapping"].items()}).items():
                if name not in parts:
                    parts[name] = np.empty((len(clip_ids), len(values)), values.dtype)
                parts[name][place] = values
    shapes = {"embeddings": (SCENE + 1, -1), "colours": (SCENE, -1), "motion": TINY_SHAPE}
    tensors = {name: torch.from_numpy(part).unflatten(1, shapes.get(name, (-1,))) for name, part in parts.items()}
    return Looks(**tensors), properties
