"""A batch's tensors as a row for each clip."""

from __future__ import annotations

from collections.abc import Mapping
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


def non_finite(what: str) -> Row:
    """The clip fails, and its batch-mates do not."""
    return {"error_kind": "non_finite", "error": f"The model's {what} is not finite for this clip."}
