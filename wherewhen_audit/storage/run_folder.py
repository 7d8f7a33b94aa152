"""The files of one run: `run.json`, `plan.parquet`, a folder of Parquet parts for each stage, and the surveys."""

import json
import os
from collections.abc import Iterable, Mapping
from typing import Any

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from wherewhen_audit.errors import AuditError
from wherewhen_audit.schemas.run_record import FORMAT_VERSION, RunRecord
from wherewhen_audit.schemas.tables import PLAN, StageTable
from wherewhen_audit.storage.folder import Folder
from wherewhen_audit.storage.parts import Part, current_parts, parquet_bytes, parts_among

_CHECKED_PARQUET = ds.ParquetFileFormat(
    default_fragment_scan_options=ds.ParquetFragmentScanOptions(page_checksum_verification=True)
)


class RunFolder(Folder):
    def __init__(
        self, location: str | os.PathLike[str], tables: Iterable[StageTable], surveys: Mapping[str, pa.Schema]
    ) -> None:
        super().__init__(location)
        self.tables = {table.name: table for table in tables}  # in the order that the stages run
        self.surveys = surveys

    def exists(self) -> bool:
        return self.has("run.json")

    def read_record(self) -> RunRecord:
        if not self.exists():
            raise AuditError(f"{self.location} is not a run: it has no run.json. Give the folder that --out named.")
        try:
            fields = json.loads(self.read_bytes("run.json"))
            if fields["format_version"] <= FORMAT_VERSION:
                return RunRecord.model_validate(fields)
        except (ValueError, KeyError, TypeError):
            raise AuditError(
                f"{self.location}/run.json is damaged, or belongs to another tool. Restore it from a copy, or use "
                "another folder."
            ) from None
        raise AuditError(
            f"{self.location} is stored in format {fields['format_version']}, and this release reads formats up to "
            f"{FORMAT_VERSION}. Upgrade wherewhen-audit."
        )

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

    def commit(self, stage: str, rows: list[dict[str, Any]]) -> None:
        number = self.next_commit_number(stage)
        self.write_part(stage, pa.Table.from_pylist(rows, self.tables[stage].schema), number, number)

    def next_commit_number(self, stage: str) -> int:
        return max((part.last for part in self.stored_parts(stage)), default=0) + 1

    def write_part(self, stage: str, table: pa.Table, first: int, last: int) -> None:
        content = parquet_bytes(table)
        self.write_bytes(f"{stage}/{Part.holding(content, first, last).name}", content)

    def stored_parts(self, stage: str) -> list[Part]:
        """Every part, merged into another or not."""
        # A listing is not atomic: during a compaction it can miss both a merged part and its sources.
        parts = parts_among(self.list_files(stage))
        while not set(parts) <= set(again := parts_among(self.list_files(stage))):
            parts = again
        return again

    def parts(self, stage: str) -> list[str]:
        """The stage's current part files, as paths on `self.filesystem`. A part's content never changes."""
        return [f"{self.path}/{stage}/{part.name}" for part in current_parts(self.stored_parts(stage))]

    def dataset(self, stage: str) -> ds.Dataset:
        return ds.dataset(self.parts(stage), self.tables[stage].schema, _CHECKED_PARQUET, self.filesystem)

    def damaged_parts(self) -> list[str]:
        """The current parts, by name within the run, that no longer match their checksums. Reads them all."""
        return [
            f"{stage}/{part.name}"
            for stage in self.tables
            for part in current_parts(self.stored_parts(stage))
            if not part.matches(self.read_bytes(f"{stage}/{part.name}"))
        ]


def survey_file(name: str, settings_hash: str) -> str:
    return f"surveys/{name}-{settings_hash}.parquet"
