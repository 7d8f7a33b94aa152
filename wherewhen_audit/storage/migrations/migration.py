"""What one migration hands to the next."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from wherewhen_audit.schemas.tables import Row
from wherewhen_audit.storage.folder import Folder
from wherewhen_audit.storage.parts import Part


@dataclass
class Migration:
    """A run's new record, and what is added to it. No stored part is ever changed or deleted."""

    folder: Folder
    record: dict[str, Any]
    rows: dict[str, list[Row]] = field(default_factory=lambda: defaultdict(list))  # by table
    files: dict[str, bytes] = field(default_factory=dict)

    def stored_rows(self, table: str, settings_hash: str) -> Iterator[Row]:
        """Oldest first. The rows of a damaged part count as not done."""
        for part in filter(None, map(Part.named, self.record["files"]["parts"].get(table, ()))):
            if (rows := self.read_part(table, part)) is not None:
                yield from (row for row in rows.to_pylist() if row["settings_hash"] == settings_hash)

    def read_part(self, table: str, part: Part) -> pa.Table | None:
        """None if it is damaged."""
        content = self.folder.read_bytes(f"{table}/{part.name}")
        return pq.read_table(pa.BufferReader(content)) if part.matches(content) else None
