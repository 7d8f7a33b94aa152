"""The stored form of a mask pair.

`Ma` is a (T, grid height, grid width) array of bytes, compressed with zlib. A byte b stands for (b / 255) ** 2: the
fine steps near 0 keep the order of faint pixels, which deletion curves follow.
"""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from wherewhen_audit.errors import AuditError

UPSAMPLING = "bilinear"  # between cell centres, with the border replicated

APPEARANCE_COLUMNS = ["clip_id", "error", "keep", "grid_height", "grid_width", "upsampling", "appearance_mask"]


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
        "appearance_mask": zlib.compress(grid.astype(np.uint8).tobytes(), level=9),
    }


def decode_appearance(row: Mapping[str, Any], size: tuple[int, int]) -> np.ndarray:
    """`Ma` of an explain row: (T, *size) float32 in [0, 1]."""
    if row["upsampling"] != UPSAMPLING:
        raise AuditError(f"This mask uses the upsampling {row['upsampling']!r}. Upgrade wherewhen-audit to read it.")
    height, width = row["grid_height"], row["grid_width"]
    levels = np.frombuffer(zlib.decompress(row["appearance_mask"]), np.uint8).reshape(-1, height, width)
    grid = (levels / 255) ** 2
    return (_interpolation(height, size[0]) @ grid @ _interpolation(width, size[1]).T).clip(0, 1).astype(np.float32)


def _interpolation(cells: int, pixels: int) -> np.ndarray:
    positions = ((np.arange(pixels) + 0.5) * cells / pixels - 0.5).clip(0, cells - 1)
    return np.maximum(0, 1 - np.abs(positions[:, None] - np.arange(cells)))
