"""The masks that a Dataset's item may carry beside its video."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from wherewhen_audit.datasets.clips import MASK_NAMES
from wherewhen_audit.schemas.segments import ObjectOnly, Segments


def masks_in(item: Any) -> dict[str, np.ndarray]:
    """Only pictures count: a `mask` with one axis says which frames or tokens are padding."""
    values = {name: item.get(name) for name in MASK_NAMES} if isinstance(item, Mapping) else {}
    arrays = {name: one.detach().cpu().float().numpy() if torch.is_tensor(one) else one for name, one in values.items()}
    return {name: one for name, one in arrays.items() if isinstance(one, np.ndarray) and one.squeeze().ndim >= 2}


def mask_columns(masks: Mapping[str, np.ndarray], shape: tuple[int, ...], index: int) -> dict[str, Any]:
    """A mask that does not fit costs the item its swaps, and nothing else."""
    fitted = dict.fromkeys(MASK_NAMES, np.zeros(shape, bool))
    for name, mask in masks.items():
        if mask.squeeze().shape not in (shape, shape[1:]):
            fault = (
                f"dataset[{index}] has a {name} of shape {mask.shape}. Give it as (T, H, W) = {shape}, like its video."
            )
            return {"item_masks_fault": fault}
        is_soft = 0 < mask.max() <= 1 and len(np.unique(mask)) > 2
        fitted[name] = np.broadcast_to(mask.squeeze() > (0.5 if is_soft else 0), shape)
    return {"item_masks": Segments(*fitted.values()).as_bytes(), "item_has_actor": "mask" in masks} if masks else {}


def item_segments(columns: Mapping[str, Any], shape: tuple[int, ...]) -> Segments | None:
    """From what `mask_columns` gave."""
    if not columns.get("item_masks"):
        return None
    return (Segments if columns["item_has_actor"] else ObjectOnly).from_bytes(columns["item_masks"], shape)
