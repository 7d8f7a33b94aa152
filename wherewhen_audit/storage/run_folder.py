"""The files of one run: `run.json`, `plan.parquet`, a folder of Parquet parts for each step, and the surveys."""

import json
import os
from collections.abc import Iterable, Mapping
from typing import Any

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from wherewhen_audit.errors import AuditError
from wherewhen_audit.schemas.run_record import FORMAT_VERSION, RunRecord
from wherewhen_audit.schemas.tables import PLAN, StepTable
from wherewhen_audit.storage.folder import Folder
from wherewhen_audit.storage.migrations.chain import migrated
from wherewhen_audit.storage.migrations.migration import Migration
from wherewhen_audit.storage.parts import Part, current_parts, parquet_bytes, parts_among

_CHECKED_PARQUET = ds.ParquetFileFormat(
    default_fragment_scan_options=ds.ParquetFragmentScanOptions(page_checksum_verification=True)
)


class RunFolder(Folder):
    def __init__(
        self, location: str | os.PathLike[str], tables: Iterable[StepTable], surveys: Mapping[str, pa.Schema]
    ) -> None:
        super().__init__(location)
        self.tables = {table.name: table for table in tables}  # in the order that the steps run
        self.surveys = surveys
        self._migration: Migration | None = None  # until it is saved, what it adds is read from memory
        self._record_read = b""

    def at(self, location: str) -> "RunFolder":
        """Another run."""
        return RunFolder(location, self.tables.values(), self.surveys)

    def exists(self) -> bool:
        return self.has("run.json")

    def read_record(self) -> RunRecord:
        if not self.exists():
            raise AuditError(f"{self.location} is not a run: it has no run.json. Give the folder that --out named.")
        try:
            fields = json.loads(content := self.read_bytes("run.json"))
            if fields["format_version"] <= FORMAT_VERSION:
                if content != self._record_read:
                    self._migration = migrated(self, fields) if fields["format_version"] < FORMAT_VERSION else None
                    self._record_read = content
                return RunRecord.model_validate(self._migration.record if self._migration else fields)
        except (ValueError, KeyError, TypeError):
            raise AuditError(
                f"{self.location}/run.json is damaged, or belongs to another tool. Restore it from a copy, or use "
                "another folder."
            ) from None
        raise AuditError(
            f"{self.location} is stored in format {fields['format_version']}, and this release reads formats up to "
            f"{FORMAT_VERSION}. Upgrade wherewhen-audit."
        )

    def save_migration(self) -> None:
        """For the holder of the claim. The record comes last: until then, the run is whole in its old format."""
        if migration := self._migration:
            for step, rows in migration.rows.items():
                self.commit(step, rows)  # after a kill, these rows are stored twice, and read once
            for name, content in migration.files.items():
                self.write_bytes(name, content)
            self.write_record(RunRecord.model_validate(migration.record | {"format_version": FORMAT_VERSION}))
            self._migration = None

    def write_record(self, record: RunRecord) -> None:
        self.write_bytes("run.json", record.model_dump_json(indent=2).encode())

    def read_plan(self) -> pa.Table:
        return self._read_table("plan.parquet").rename_columns({"group": "source_group"})

    def read_survey(self, name: str, settings_hash: str | None) -> pa.Table:
        """Empty if it has not been made."""
        return self._read_table(survey_file(name, settings_hash)) if settings_hash else self.surveys[name].empty_table()

    def write_survey(self, name: str, settings_hash: str, rows: list[dict[str, Any]]) -> None:
        self.write_bytes(
            survey_file(name, settings_hash), parquet_bytes(pa.Table.from_pylist(rows, self.surveys[name]))
        )

    def _read_table(self, name: str) -> pa.Table:
        content = self.read_bytes(name)
        try:
            return pq.read_table(pa.BufferReader(content), page_checksum_verification=True)
        except (OSError, pa.ArrowException):
            raise AuditError(
                f"{self.location}/{name} is damaged. Repeat the run's command to write it again."
            ) from None

    def write_plan(self, clips: Iterable[object]) -> None:
        """Each clip has an attribute for each column."""
        clips = list(clips)
        columns = {name: [getattr(clip, name) for clip in clips] for name in PLAN.names}
        plan = pa.table(columns, PLAN).rename_columns({"source_group": "group"})  # its name in the stored format
        self.write_bytes("plan.parquet", parquet_bytes(plan.replace_schema_metadata(PLAN.metadata)))

    def commit(self, step: str, rows: list[dict[str, Any]]) -> None:
        number = self.next_commit_number(step)
        self.write_part(step, pa.Table.from_pylist(rows, self.tables[step].schema), number, number)

    def next_commit_number(self, step: str) -> int:
        return max((part.last for part in self.stored_parts(step)), default=0) + 1

    def write_part(self, step: str, table: pa.Table, first: int, last: int) -> None:
        content = parquet_bytes(table)
        self.write_bytes(f"{step}/{Part.holding(content, first, last).name}", content)

    def stored_parts(self, step: str) -> list[Part]:
        """Every part, merged into another or not."""
        # A listing is not atomic: during a compaction it can miss both a merged part and its sources.
        parts = parts_among(self.list_files(step))
        while not set(parts) <= set(again := parts_among(self.list_files(step))):
            parts = again
        return again

    def parts(self, step: str) -> list[str]:
        """The step's current part files, as paths on `self.filesystem`. A part's content never changes."""
        return [f"{self.path}/{step}/{part.name}" for part in current_parts(self.stored_parts(step))]

    def dataset(self, step: str) -> ds.Dataset:
        if not self._record_read and self.exists():
            self.read_record()
        if self._migration and step in self._migration.rows:
            return ds.dataset(pa.Table.from_pylist(self._migration.rows[step], self.tables[step].schema))
        return ds.dataset(self.parts(step), self.tables[step].schema, _CHECKED_PARQUET, self.filesystem)

    def damaged_parts(self) -> list[str]:
        """The current parts, by name within the run, that no longer match their checksums. Reads them all."""
        return [
            f"{step}/{part.name}"
            for step in self.tables
            for part in current_parts(self.stored_parts(step))
            if not part.matches(self.read_bytes(f"{step}/{part.name}"))
        ]


def survey_file(name: str, settings_hash: str) -> str:
    return f"surveys/{name}-{settings_hash}.parquet"
