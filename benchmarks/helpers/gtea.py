"""GTEA's segments, and its arms by their colour."""

from pathlib import Path

import numpy as np
import pandas as pd
import torch
from scipy import ndimage
from torch import Tensor

from benchmarks.helpers.real_clips import REAL
from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.datasets.video.decode import decode_clip
from wherewhen_audit.models.videos import as_video
from wherewhen_audit.schemas.model_card import Sampling

GTEA = REAL.parent / "gtea"


def gtea_rows() -> pd.DataFrame:
    return pd.read_csv(GTEA / "clips.csv")


def held_boxes() -> pd.DataFrame:
    """Model-labelled `boxes` (N, 4) around what the hands hold, in a `frame` of `gtea_video` of a `segment`."""
    labels = pd.read_csv(Path(__file__).with_name("held_boxes.csv")).fillna("")
    return labels.assign(boxes=[torch.tensor(list(map(float, text.split()))).view(-1, 4) for text in labels.boxes])


def gtea_video(row: pd.Series, side_pixels: int) -> Tensor:
    """(3, 8, side, side)."""
    clip = Clip("", str(GTEA / row.path), "", {}, row.start, row.stop)
    return as_video(decode_clip(clip, Sampling(8, side_pixels, side_pixels)).frames)


def arms_by_colour(frame: np.ndarray) -> np.ndarray:
    """(H, W), 0 or 255, from bytes (H, W, 3): what is browner than the table, and reaches in from below or beside."""
    red, green = frame[..., 0], frame[..., 1]
    is_brown = (green < 0.68 * red) & (red < 0.85 * np.median(red))
    regions, _ = ndimage.label(
        ndimage.binary_opening(np.pad(is_brown, 2, "edge"), iterations=len(frame) // 56)[2:-2, 2:-2]
    )
    entering = np.concatenate([regions[-1], regions[len(frame) // 4 :, [0, -1]].ravel()])
    return (np.isin(regions, entering) & (regions > 0)) * np.uint8(255)
