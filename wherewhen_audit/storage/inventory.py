"""Which of a folder's files are the run's. A copy over an older copy leaves others beside them, under like names.

Each command signs the parts that it writes. `run.json` lists the parts that were there when the last command began
or last merged some, and that command's own count too. Files whose names do not tell their content have checksums.
"""

import uuid
from collections.abc import Iterable

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel, Field

from wherewhen_audit.storage.folder import Folder
from wherewhen_audit.storage.parts import Part
from wherewhen_audit.storage.remote import watching_requests

ABSENT = ""  # the checksum of a file that is not there
_WRITER_KEY = b"wherewhen_audit.writer"


class Inventory(BaseModel):
    writer: str = Field(default_factory=lambda: uuid.uuid4().hex[:16])
    earlier_writers: list[str] = []  # what they left that is not listed is known to be of no account
    parts: dict[str, list[str]] = {}  # names, by table
    checksums: dict[str, list[str]] = {}  # by file: two while it is being replaced

    def handed_on(self, strangers: list[str]) -> "Inventory":
        """For the next command."""
        return Inventory(earlier_writers=self.writers + strangers, parts=self.parts, checksums=self.checksums)

    @property
    def writers(self) -> list[str]:
        return [*self.earlier_writers, self.writer]

    def signed(self, table: pa.Table) -> pa.Table:
        return table.replace_schema_metadata((table.schema.metadata or {}) | {_WRITER_KEY: self.writer})

    def lacking(self, table: str, present: Iterable[Part]) -> list[str]:
        """The listed parts that are neither there nor merged into one that is."""
        by_name = {part.name: part for part in present}
        gone = (Part.named(name) for name in self.parts.get(table, ()) if name not in by_name)
        merged = [part for part in by_name.values() if part.last > part.first]
        return [f"{table}/{part.name}" for part in gone if part and not any(one.holds(part) for one in merged)]


def writer_of(folder: Folder, name: str) -> str | None:
    """None if the part is too damaged to tell. One that nobody signed stands for itself."""
    with folder.open_file(name) as file, watching_requests() as given_up:
        try:
            metadata = pq.read_metadata(file).metadata or {}
        except (OSError, pa.ArrowException):
            if given_up:
                raise
            return None
    return metadata[_WRITER_KEY].decode(errors="replace") if _WRITER_KEY in metadata else name
