"""Formats 1 and 2 stored the appearance mask as a zlib stream. Their parts stay as they are, and are read as lists."""

import zlib

import numpy as np
import pyarrow as pa

from wherewhen_audit.schemas.mask_codec import LEVELS

ZLIB_MASK = ("appearance_mask", pa.binary())


def columns_to_read(wanted: list[str]) -> list[str]:
    return [*wanted, ZLIB_MASK[0]] if LEVELS[0] in wanted else wanted


def with_levels(rows: pa.RecordBatch) -> pa.RecordBatch:
    """From rows that have the `columns_to_read`."""
    if LEVELS[0] not in rows.schema.names:
        return rows
    streams, rows = rows[ZLIB_MASK[0]], rows.drop_columns([ZLIB_MASK[0]])
    if streams.null_count == len(streams):
        return rows
    lists = zip(streams.to_pylist(), rows[LEVELS[0]].to_numpy(zero_copy_only=False), strict=True)
    levels = [own if stream is None else np.frombuffer(zlib.decompress(stream), np.uint8) for stream, own in lists]
    return rows.set_column(rows.schema.get_field_index(LEVELS[0]), LEVELS[0], pa.array(levels, LEVELS[1]))
