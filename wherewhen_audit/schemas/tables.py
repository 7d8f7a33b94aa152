"""Arrow schemas of the plan, and of the columns that every step stores. `docs/format.md` describes each column."""

from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from wherewhen_audit.schemas.run_record import FORMAT_VERSION

Row = dict[str, Any]

_METADATA = {"wherewhen_audit.format_version": str(FORMAT_VERSION)}
_TEXT_BY_NAME = pa.map_(pa.string(), pa.string())
_KEY = [("clip_id", pa.string()), ("settings_hash", pa.string()), ("attempt", pa.int32())]
# For a step whose items are not simply clips. `part` numbers the rows of one item.
ITEM_KEY = [("item_id", pa.string()), ("part", pa.int32())]
FLOATS = pa.list_(pa.float32())


def floats(*names: str) -> list[tuple[str, pa.DataType]]:
    return [(name, pa.float32()) for name in names]


def structs(*fields: tuple[str, pa.DataType]) -> pa.DataType:
    return pa.list_(pa.struct(fields))


@dataclass(frozen=True)
class StepTable:
    name: str
    schema: pa.Schema
    large_columns: tuple[str, ...] = ()  # kept out of the table that most queries read
    opaque_columns: tuple[str, ...] = ()  # kept out of SQL, and so of exports
    in_force: str = "true"  # SQL: which of its rows the views show, beside their settings

    @property
    def row_key(self) -> list[str]:
        return [name for name, _ in (*_KEY, *ITEM_KEY) if name in self.schema.names]

    @property
    def item_columns(self) -> list[str]:
        """The first that is not null names a row's item."""
        return [name for name in ("item_id", "clip_id") if name in self.schema.names]


def step_table(name: str, *fields: tuple[str, pa.DataType], **options: Any) -> StepTable:
    """A failure has `error`, and nulls for results."""
    common = [*_KEY, ("error_kind", pa.string()), ("error", pa.string()), *floats("decode_seconds", "model_seconds")]
    return StepTable(name, pa.schema([*common, *fields], metadata=_METADATA), **options)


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
