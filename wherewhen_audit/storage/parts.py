"""The names of part files: `part-FIRST-LAST-CHECKSUM.parquet`.

Commits are numbered, and a part holds the rows of commits FIRST to LAST. A part whose commits lie within a wider
part's has been merged into it. So the one rename that publishes a merged part also retires its sources.
"""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.fs as pafs
import pyarrow.parquet as pq

from wherewhen_audit.schemas.mask_codec import LEVELS

_NAME = re.compile(r"part-(\d+)-(\d+)-([0-9a-f]{16})\.parquet")
_ROWS_PER_GROUP = 1024
_LEVELS_PATH = f"{LEVELS[0]}.list.element"


@dataclass(frozen=True)
class Part:
    first: int
    last: int
    checksum: str
    size_bytes: int

    @classmethod
    def holding(cls, content: bytes, first: int, last: int) -> "Part":
        return cls(first, last, checksum_of(content), len(content))

    @classmethod
    def named(cls, name: str, size_bytes: int = 0) -> "Part | None":
        found = _NAME.fullmatch(name)
        return cls(int(found[1]), int(found[2]), found[3], size_bytes) if found else None

    @property
    def name(self) -> str:
        return f"part-{self.first:08}-{self.last:08}-{self.checksum}.parquet"

    def matches(self, content: bytes) -> bool:
        return checksum_of(content) == self.checksum

    def holds(self, other: "Part") -> bool:
        """Whether its commits include the other's."""
        return self.first <= other.first and other.last <= self.last


def checksum_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def parts_among(files: Iterable[pafs.FileInfo]) -> list[Part]:
    return [part for file in files if (part := Part.named(file.base_name, file.size))]


def current_parts(parts: Iterable[Part]) -> list[Part]:
    """The parts that have not been merged into another, oldest first."""
    current: list[Part] = []
    for part in sorted(parts, key=lambda part: (part.first, -part.last, part.checksum)):
        if not current or part.last > current[-1].last:
            current.append(part)
    return current


def parquet_bytes(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with pq.ParquetWriter(
        sink,
        table.schema,
        compression="zstd",
        # Most values are floats that never repeat. Parquet stores a byte as four, unless it is a dictionary's index.
        use_dictionary=[_LEVELS_PATH],
        compression_level={_LEVELS_PATH: 9},
        write_statistics=["clip_id", "settings_hash"],
        write_page_checksum=True,
        store_schema=False,  # Arrow's own copy adds nothing here, and weighs as much as a mask pair
    ) as writer:
        writer.add_key_value_metadata(table.schema.metadata or {})
        writer.write_table(table, _ROWS_PER_GROUP)
    return sink.getvalue().to_pybytes()
