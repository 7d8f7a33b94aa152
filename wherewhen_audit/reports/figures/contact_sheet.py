"""Clips exactly as the model gets them, a row of frames each."""

import io
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure

from wherewhen_audit.reports.figures.lettering import plain_lettering

_COLUMNS = 8
_FRAME_INCHES = 1.4
_CAPTION_INCHES = 0.42
_MAX_CAPTION_CHARACTERS = 150


@dataclass(frozen=True)
class Strip:
    caption: str
    frames: np.ndarray  # uint8 (T, H, W, 3)
    frame_times: Sequence[float]


def contact_sheet(strips: Sequence[Strip], file_format: str) -> bytes:
    frame_count = len(strips[0].frames)
    columns = _COLUMNS if frame_count <= _COLUMNS else 2 * _COLUMNS
    side = _FRAME_INCHES * _COLUMNS / columns
    strip_height = _CAPTION_INCHES + side * -(-frame_count // columns)
    width, height = columns * side, len(strips) * strip_height
    with plain_lettering("".join(strip.caption for strip in strips)):
        figure = Figure(figsize=(width, height))
        for number, strip in enumerate(strips):
            top = height - number * strip_height - _CAPTION_INCHES
            figure.text(0.003, (top + 0.08) / height, strip.caption[:_MAX_CAPTION_CHARACTERS])
            for index, (frame, seconds) in enumerate(zip(strip.frames, strip.frame_times, strict=True)):
                row, column = divmod(index, columns)
                left, bottom = column * side, top - (row + 1) * side
                axes = figure.add_axes((left / width, bottom / height, 0.98 * side / width, 0.98 * side / height))
                axes.imshow(frame)
                axes.set_axis_off()
                backing = {"facecolor": "black", "alpha": 0.6, "linewidth": 0, "pad": 1.5}
                axes.text(0.04, 0.05, f"{seconds:.2f} s", color="white", size=7, bbox=backing, transform=axes.transAxes)
        content = io.BytesIO()
        figure.savefig(content, format=file_format, dpi=130, bbox_inches="tight")
    return content.getvalue()
