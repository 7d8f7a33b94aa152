"""A batch's tensors as a row for each clip."""

from __future__ import annotations

import io
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from wherewhen_audit.schemas.tables import Row

if TYPE_CHECKING:
    from torch import Tensor


def clip_rows(columns: Mapping[str, Tensor]) -> list[Row]:
    lists = [values.tolist() for values in columns.values()]
    return [dict(zip(columns, values, strict=True)) for values in zip(*lists, strict=True)]


def head_rows(by_head: Mapping[str, Mapping[str, Tensor]]) -> list[list[Row]]:
    """For each clip, a row for each head."""
    rows = [[{"head": head} | row for row in clip_rows(columns)] for head, columns in by_head.items()]
    return [list(heads) for heads in zip(*rows, strict=True)]


def non_finite(what: str, probes: Sequence[str] = ()) -> Row:
    """The clip fails, and its batch-mates do not. `probes` are the edits at fault, if the intact clip is not."""
    text = f"The model's {what} is not finite for this clip"
    if probes:
        text += (
            f" under the probe {' and '.join(probes)}, though it is for the intact clip. A still has no motion, so "
            "look for a division by the amount of motion, and add a small number to the divisor"
        )
    return {"error_kind": "non_finite", "error": f"{text}."}


def jpeg(video: Tensor, frames: int = 1, height_pixels: int = 128, quality: int = 88) -> bytes:
    """The clip's middle frames, side by side."""
    from PIL import Image

    start = max(0, (video.shape[1] - frames + 1) // 2)
    strip = (video[:, start : start + frames].clamp(0, 1) * 255).round().byte().permute(2, 1, 3, 0).flatten(1, 2)
    picture, file = Image.fromarray(strip.numpy()), io.BytesIO()
    picture.thumbnail((picture.width, height_pixels))
    picture.save(file, "jpeg", quality=quality, subsampling=0)
    return file.getvalue()
