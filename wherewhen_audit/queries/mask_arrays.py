"""Stored masks as arrays: of a list of clips, and as means over groups of clips."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from wherewhen_audit.allocation import allocated_memory_bytes
from wherewhen_audit.errors import AuditError
from wherewhen_audit.schemas.mask_codec import StoredMasks, decode_appearance, decode_cells, upsampled

MASK_ROWS = """
    select clip_id, keep, motion_mask, informative, grid_height, grid_width, upsampling, appearance_levels
    from explanation_details where clip_id in (select unnest(?::varchar[]))
"""
# `{by}` and `{where}` are the user's SQL.
MEAN_CELLS = """
    with named as (
        select clip_id, ({by}) as name
        from explanation_targets join clips using (clip_id, source_group) join explanations using (clip_id)
        where head = $head and ({where})
    ),
    maps as (select name, kept_mean(appearance_levels, keep) as map from mask_levels join named using (clip_id))
    select name, count(distinct x) as columns, list(value order by y, x) as cells
    from (select name, x, y, avg(map[place]) as value from maps cross join mask_grid group by all)
    group by name order by name
"""
_MEMORY_SHARE = 0.5


class MaskStack(Sequence[StoredMasks]):
    """The masks of N clips, in the order asked for. A position or a clip's id gives one clip's."""

    def __init__(self, rows: Sequence[dict[str, Any]], frames: int, size: tuple[int, int]) -> None:
        self._rows, self._frames, self._size = rows, frames, size
        self.clip_ids = [row["clip_id"] for row in rows]
        self.motion = np.array([row["motion_mask"] for row in rows], np.float32).reshape(-1, frames)
        self.keep = np.array([row["keep"] for row in rows], bool).reshape(-1, frames)
        self.informative = np.array([row["informative"] is not False for row in rows], bool)

    def __repr__(self) -> str:
        return f"MaskStack({len(self):,} clips of {self._frames}x{self._size[0]}x{self._size[1]})"

    def __len__(self) -> int:
        return len(self._rows)

    def __contains__(self, clip_id: object) -> bool:
        return clip_id in self.clip_ids

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice):
            return MaskStack(self._rows[key], self._frames, self._size)
        place = self._places[key] if isinstance(key, str) else key
        row = self._rows[place]
        return StoredMasks(decode_appearance(row, self._size), self.motion[place], self.keep[place], row["informative"])

    @cached_property
    def appearance(self) -> np.ndarray:
        """(N, T, H, W) in [0, 1]."""
        stack = self._room_for(self._size, "Take .cells, which is far smaller, or go through them one at a time")
        for place, row in enumerate(self._rows):
            stack[place] = decode_appearance(row, self._size)
        return stack

    @cached_property
    def cells(self) -> np.ndarray:
        """(N, T, rows, columns): the values of `mask_cells`, from which `appearance` is upsampled."""
        grid = next(((row["grid_height"], row["grid_width"]) for row in self._rows), (0, 0))
        stack = self._room_for(grid, "Ask for fewer clips at a time")
        for place, row in enumerate(self._rows):
            stack[place] = decode_cells(row)
        return stack

    @cached_property
    def _places(self) -> dict[str, int]:
        return {clip_id: place for place, clip_id in enumerate(self.clip_ids)}

    def _room_for(self, size: tuple[int, int], remedy: str) -> np.ndarray:
        shape = (len(self), self._frames, *size)
        if (needed := 4 * int(np.prod(shape))) > _MEMORY_SHARE * allocated_memory_bytes():
            raise AuditError(f"These {len(self):,} masks would take {needed / 1e9:,.1f} GB of memory. {remedy}.")
        return np.empty(shape, np.float32)


def mean_arrays(rows: list[dict[str, Any]], size: tuple[int, int]) -> dict[Any, np.ndarray]:
    """From the rows of `MEAN_CELLS`."""
    return {_as_key(row["name"]): upsampled(np.reshape(row["cells"], (-1, row["columns"])), size) for row in rows}


def _as_key(value: Any) -> Any:
    """Several columns, a list or a map become a tuple."""
    parts = value.values() if isinstance(value, dict) else value
    return tuple(map(_as_key, parts)) if isinstance(value, dict | list | tuple) else value
