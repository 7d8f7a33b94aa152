"""Each class's mean mask as a small picture, which the browser upsamples as a mask is."""

import io
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageColor

from wherewhen_audit.queries.class_lookup import ClassKey
from wherewhen_audit.queries.run import StoredRun
from wherewhen_audit.reports import palette

_MEAN_MASKS = """
    select head, class_name, any_value(clips) as clips, count(distinct x) as columns, list(value order by y, x) as cells
    from mean_masks group by head, class_name
"""
_SHADES = 32
_RAMP = ("#ffffff", palette.MASK_OUTLINE, palette.APPEARANCE, "#4d1f00")  # ever darker, so that it reads in grey too


class MeanMask(NamedTuple):
    png: bytes  # from white at 0 to the darkest shade at `peak`
    peak: float
    clips: int


def mean_mask_pictures(run: StoredRun) -> dict[ClassKey, MeanMask]:
    stops = np.array([ImageColor.getrgb(colour) for colour in _RAMP])
    shades = [np.interp(np.linspace(0, 1, _SHADES), np.linspace(0, 1, len(stops)), own) for own in stops.T]
    pictures = {}
    for row in run.rows(_MEAN_MASKS):
        cells = np.reshape(row["cells"], (-1, row["columns"]))
        picture = Image.fromarray(np.round((_SHADES - 1) * cells / max(cells.max(), 1e-9)).astype(np.uint8))
        picture.putpalette(np.stack(shades, 1).round().astype(np.uint8).tobytes())
        picture.save(file := io.BytesIO(), "png", optimize=True)
        pictures[row["head"], row["class_name"]] = MeanMask(file.getvalue(), float(cells.max()), row["clips"])
    return pictures
