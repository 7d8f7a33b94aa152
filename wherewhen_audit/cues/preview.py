"""A grid of training clips, each as it is and in several draws of the augmentation."""

import io
import os
from collections.abc import Sequence
from pathlib import Path

from PIL import Image, ImageDraw
from torch import Tensor

from wherewhen_audit.errors import AuditError
from wherewhen_audit.models.videos import as_frames
from wherewhen_audit.storage.atomic import save_output

PREVIEW_CLIPS, PREVIEW_DRAWS = 8, 7
_CELL_PIXELS, _GAP_PIXELS, _HEADING_PIXELS = 128, 4, 22
_FRAME_MILLISECONDS = 250


def require_preview_name(file: str | os.PathLike[str] | None) -> None:
    if file is not None and Path(file).suffix.lower() not in (".png", ".gif"):
        raise AuditError(f"{file} cannot hold the preview. Give a name that ends in .png, or in .gif for moving clips.")


def preview_grid(rows: Sequence[Sequence[Tensor]], file: str | os.PathLike[str] | None) -> Image.Image:
    """Of the middle frames. Each row has RGB clips (3, T, H, W), of which the first is the original."""
    require_preview_name(file)
    still, content = _grid(rows, 0.5), io.BytesIO()
    if file is not None and Path(file).suffix.lower() == ".gif":
        count = rows[0][0].shape[1]
        first, *others = (_grid(rows, (frame + 0.5) / count) for frame in range(count))
        first.save(content, "gif", save_all=True, append_images=others, duration=_FRAME_MILLISECONDS, loop=0)
    else:
        still.save(content, "png")
    if file is not None:
        save_output(Path(file).expanduser(), content.getvalue())
    return still


def _grid(rows: Sequence[Sequence[Tensor]], time_share: float) -> Image.Image:
    height, width = rows[0][0].shape[2:]
    size = (round(_CELL_PIXELS * width / height), _CELL_PIXELS)
    across, down = (length + _GAP_PIXELS for length in size)
    grid = Image.new("RGB", (len(rows[0]) * across + 2 * _GAP_PIXELS, _HEADING_PIXELS + len(rows) * down), "white")
    for left, words in ((0, "Your clip"), (across + 3 * _GAP_PIXELS, "As it is trained on, in one draw after another")):
        ImageDraw.Draw(grid).text((left + 2, 3), words, "black", font_size=14)
    for row, clips in enumerate(rows):
        for column, clip in enumerate(clips):
            [frame] = as_frames(clip[:, int(time_share * clip.shape[1]), None].float())
            left = column * across + 3 * _GAP_PIXELS * bool(column)
            grid.paste(Image.fromarray(frame).resize(size), (left, _HEADING_PIXELS + row * down))
    return grid
