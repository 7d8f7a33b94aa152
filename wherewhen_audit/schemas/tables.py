"""Arrow schemas of the plan, and of the columns that every stage stores. `docs/format.md` describes each column."""

from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from wherewhen_audit.schemas.run_record import FORMAT_VERSION

Row = dict[str, Any]

_METADATA = {"wherewhen_audit.format_version": str(FORMAT_VERSION)}
_TEXT_BY_NAME = pa.map_(pa.string(), pa.string())
FLOATS = pa.list_(pa.float32())


def floats(*names: str) -> list[tuple[str, pa.DataType]]:
    return [(name, pa.float32()) for name in names]


def structs(*fields: tuple[str, pa.DataType]) -> pa.DataType:
    return pa.list_(pa.struct(fields))


@dataclass(frozen=True)
class StageTable:
    name: str
    schema: pa.Schema
    large_columns: tuple[str, ...]  # kept out of the table that most queries read


def stage_table(name: str, *fields: tuple[str, pa.DataType], large_columns: tuple[str, ...] = ()) -> StageTable:
    """A row is keyed by its stage and the first three columns. A failure has `error`, and nulls for results."""
    common = [
        ("clip_id", pa.string()),
        ("settings_hash", pa.string()),
        ("attempt", pa.int32()),
        ("error_kind", pa.string()),
        ("error", pa.string()),
        *floats("decode_seconds", "model_seconds"),
    ]
    return StageTable(name, pa.schema([*common, *fields], metadata=_METADATA), large_columns)


# The fields of `Clip`. Labels are spelled as the model's class names.
PLAN = pa.schema(
    [
        ("clip_id", pa.string()),
        ("path", pa.string()),
        ("source_group", pa.string()),
        ("labels", _TEXT_BY_NAME),
        ("start_seconds", pa.float64()),
        ("stop_seconds", pa.float64()),
        ("first_frame", pa.int64()),
        ("last_frame", pa.int64()),
        ("frames_per_second", pa.float64()),
        ("metadata", _TEXT_BY_NAME),
    ],
    metadata=_METADATA,
)
