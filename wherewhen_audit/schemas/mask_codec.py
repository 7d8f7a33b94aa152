"""The stored form of a mask pair, and where its frame lies in the video.

`Ma` is a (T, grid height, grid width) array of bytes, as one list. A byte b stands for (b / 255) ** 2: the fine steps
near 0 keep the order of faint pixels, which deletion curves follow.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from wherewhen_audit.errors import AuditError

UPSAMPLING = "bilinear"  # between cell centres, with the border replicated

LEVELS = ("appearance_levels", pa.list_(pa.uint8()))
APPEARANCE_COLUMNS = ["clip_id", "error", "keep", "grid_height", "grid_width", "upsampling", LEVELS[0]]
# The model's frame, as shares of the video's. Padding lies outside 0 to 1.
CROP = (
    "crop",
    pa.struct(
        [(name, pa.int32()) for name in ("video_width", "video_height")]
        + [(f"crop_{side}", pa.float64()) for side in ("left", "top", "right", "bottom")]
    ),
)


@dataclass(frozen=True)
class StoredMasks:
    appearance: np.ndarray  # (T, H, W) in [0, 1]
    motion: np.ndarray  # (T,) in [0, 1]
    keep: np.ndarray  # (T,) bool: the frames that were not frozen
    informative: bool | None  # false if an empty or a random mask does as well; None if that was not checked


def encode_masks(grid: np.ndarray, motion: np.ndarray, keep: np.ndarray) -> dict[str, Any]:
    """The mask columns of an explain row, from a grid of levels 0 to 255."""
    return {
        "motion_mask": motion.tolist(),
        "keep": keep.tolist(),
        "grid_height": grid.shape[1],
        "grid_width": grid.shape[2],
        "upsampling": UPSAMPLING,
        "appearance_levels": grid.astype(np.uint8).ravel(),
    }


def crop_column(width: int, height: int, box: tuple[float, ...] = (0.0, 0.0, 1.0, 1.0)) -> dict[str, Any]:
    return {CROP[0]: dict(zip(CROP[1].names, (width, height, *box), strict=True))}


def array_rows(rows: pa.RecordBatch | pa.Table) -> list[dict[str, Any]]:
    """With the levels as an array: a list of Python's numbers would take eight times the room."""
    plain, levels = rows.drop_columns([LEVELS[0]]).to_pylist(), rows[LEVELS[0]].to_numpy(zero_copy_only=False)
    return [row | {LEVELS[0]: np.array(own)} for row, own in zip(plain, levels, strict=True)]


def decode_cells(row: Mapping[str, Any]) -> np.ndarray:
    """`Ma` of an explain row on its grid: (T, grid height, grid width) in [0, 1]."""
    if row["upsampling"] != UPSAMPLING:
        raise AuditError(f"This mask uses the upsampling {row['upsampling']!r}. Upgrade wherewhen-audit to read it.")
    return (np.asarray(row["appearance_levels"]).reshape(-1, row["grid_height"], row["grid_width"]) / 255) ** 2


def decode_appearance(row: Mapping[str, Any], size: tuple[int, int]) -> np.ndarray:
    return upsampled(decode_cells(row), size)


def upsampled(cells: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """(..., *size) float32 in [0, 1]."""
    rows, columns = map(_interpolation, cells.shape[-2:], size)
    return (rows @ cells @ columns.T).clip(0, 1).astype(np.float32)


def _interpolation(cells: int, pixels: int) -> np.ndarray:
    positions = ((np.arange(pixels) + 0.5) * cells / pixels - 0.5).clip(0, cells - 1)
    return np.maximum(0, 1 - np.abs(positions[:, None] - np.arange(cells)))
