"""JHMDB's clips and its own masks, and which of its classes anything may be tuned on."""

import av
import numpy as np
import pandas as pd
from PIL import Image

from benchmarks.helpers.real_clips import REAL

JHMDB = REAL.parent / "jhmdb"
TUNING_CLASSES = ("brush_hair", "catch", "jump", "shoot_bow", "swing_baseball", "throw")
_MASK_SIZE = (240, 320)


def jhmdb_rows(*, for_tuning: bool) -> pd.DataFrame:
    """A recording that also shows one of the other seven classes is not for tuning."""
    rows = pd.read_csv(JHMDB / "clips.csv")
    held_out = rows[~rows.label.isin(TUNING_CLASSES)]
    return rows[~rows.group.isin(held_out.group)] if for_tuning else held_out


def all_frames(file: object) -> np.ndarray:
    with av.open(str(file)) as video:
        return np.stack([frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)])


def all_masks(path: str) -> np.ndarray:
    """(frames, 240, 320), 0 or 255, of the clip that `clips.csv` has under this path."""
    stacked = Image.open((JHMDB / "masks" / path).with_suffix(".png"))
    return (np.asarray(stacked.convert("L")).reshape(-1, *_MASK_SIZE) > 0) * np.uint8(255)
