"""What one migration hands to the next."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from wherewhen_audit.schemas.tables import Row
from wherewhen_audit.storage.folder import Folder
from wherewhen_audit.storage.parts import current_parts, parts_among


@dataclass
class Migration:
    """A run's new record, and what is added to it. No stored part is ever changed or deleted."""

    folder: Folder
    record: dict[str, Any]
    rows: dict[str, list[Row]] = field(default_factory=lambda: defaultdict(list))  # by table
    files: dict[str, bytes] = field(default_factory=dict)

    def stored_rows(self, table: str, settings_hash: str) -> Iterator[Row]:
        """Oldest first. The rows of a damaged part count as not done."""
        for part in current_parts(parts_among(self.folder.list_files(table))):
            if part.matches(content := self.folder.read_bytes(f"{table}/{part.name}")):
                rows = pq.read_table(pa.BufferReader(content)).to_pylist()
                yield from (row for row in rows if row["settings_hash"] == settings_hash)
