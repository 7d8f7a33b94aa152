"""The files of one run: `run.json`, `plan.parquet`, a folder of Parquet parts for each step, and the surveys."""

import json
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
from pydantic_core import to_json

from wherewhen_audit.errors import AuditError, RunStoppedError
from wherewhen_audit.schemas.run_record import FORMAT_VERSION, RunRecord
from wherewhen_audit.schemas.tables import PLAN, StepTable
from wherewhen_audit.storage.folder import Folder
from wherewhen_audit.storage.inventory import ABSENT, Inventory, writer_of
from wherewhen_audit.storage.migrations.chain import migrated
from wherewhen_audit.storage.migrations.migration import Migration
from wherewhen_audit.storage.parts import Part, checksum_of, current_parts, parquet_bytes, parts_among

_PLAN_FILE = "plan.parquet"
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
        self._record_written: dict[str, Any] | None = None  # whoever writes it knows the inventory best
        self._stored_inventory: Inventory | None = None
        self._writers: dict[str, str | None] = {}  # by part, whose content never changes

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
                fields = self._migration.record if self._migration else fields
                if self._record_written is None:
                    self._stored_inventory = Inventory.model_validate(fields["files"])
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

    def has_record_changed(self) -> bool:
        return self.read_bytes("run.json") != self._record_read

    def save_migration(self) -> None:
        """For the holder of the claim. The record comes last: until then, the run is whole in its old format."""
        if migration := self._migration:
            for step, rows in migration.rows.items():
                self.commit(step, rows)  # after a kill, these rows are stored twice, and read once
            for name, content in migration.files.items():
                self.write_bytes(name, content)
            self.write_record(RunRecord.model_validate(migration.record | {"format_version": FORMAT_VERSION}))
            self._migration = None

    def take_over(self, record: RunRecord) -> None:
        """For the holder of the claim: the parts that are here now are the run's, and new ones get a new signature.

        The command has shown which run is meant, so another's parts are no longer a doubt.
        """
        for step in self.tables:
            self.list_parts(step)
        strangers = {self._writers[name] for name in self.foreign_parts()}
        self._stored_inventory = self._inventory.handed_on(sorted(filter(None, strangers)))
        self.write_record(record)

    def discard_parts(self, record: RunRecord) -> None:
        """The record lets go of them first, so that after a kill it lacks none."""
        own = [f"{step}/{part.name}" for step in self.tables for part in self.stored_parts(step)]
        self._inventory.parts.clear()
        self.write_record(record)
        for name in own:
            self.delete(name)

    def list_parts(self, step: str) -> None:
        """From the next record on, the run is not whole without them."""
        self._inventory.parts[step] = [part.name for part in current_parts(self.stored_parts(step))]

    def write_record(self, record: RunRecord) -> None:
        self._record_written = record.model_dump(mode="json")
        self._write_inventory()

    def read_plan(self) -> pa.Table:
        """Empty in a run that has only just begun."""
        plan = self._read_table(_PLAN_FILE)
        return PLAN.empty_table() if plan is None else plan.rename_columns({"group": "source_group"})

    def write_plan(self, clips: Iterable[object]) -> None:
        """Each clip has an attribute for each column."""
        clips = list(clips)
        columns = {name: [getattr(clip, name) for clip in clips] for name in PLAN.names}
        plan = pa.table(columns, PLAN).rename_columns({"source_group": "group"})  # its name in the stored format
        self._write_table(_PLAN_FILE, plan.replace_schema_metadata(PLAN.metadata))

    def read_survey(self, name: str, settings_hash: str | None) -> pa.Table:
        """Empty without a hash. Columns that it was made without are null."""
        if not settings_hash:
            return self.surveys[name].empty_table()
        if (survey := self._read_table(file := _survey_file(name, settings_hash))) is None:
            raise self.incomplete(file)
        return pa.concat_tables([self.surveys[name].empty_table(), survey], promote_options="default")

    def write_survey(self, name: str, settings_hash: str, rows: list[dict[str, Any]]) -> None:
        self._write_table(_survey_file(name, settings_hash), pa.Table.from_pylist(rows, self.surveys[name]))

    def commit(self, step: str, rows: list[dict[str, Any]]) -> None:
        number = self.next_commit_number(step)
        self.write_part(step, pa.Table.from_pylist(rows, self.tables[step].schema), number, number)

    def next_commit_number(self, step: str) -> int:
        return max((part.last for part in self.stored_parts(step)), default=0) + 1

    def write_part(self, step: str, table: pa.Table, first: int, last: int) -> None:
        content = parquet_bytes(self._inventory.signed(table))
        name = f"{step}/{Part.holding(content, first, last).name}"
        self._writers[name] = self._inventory.writer
        self.write_bytes(name, content)

    def stored_parts(self, step: str) -> list[Part]:
        """Every part of this run, merged into another or not. One that is too damaged to tell counts."""
        found = self._parts_with_writers(step)
        return [part for part, writer in found.items() if writer in (self._inventory.writer, None)]

    def foreign_parts(self) -> list[str]:
        """Those of another run, or of a state of this one that its record does not know. They are never read."""
        found = [(step, *one) for step in self.tables for one in self._parts_with_writers(step).items()]
        known = {*self._inventory.writers, None}
        return sorted(f"{step}/{part.name}" for step, part, writer in found if writer not in known)

    def lacking_parts(self) -> list[str]:
        stored = {step: self.stored_parts(step) for step in self.tables}
        return [name for step, parts in stored.items() for name in self._inventory.lacking(step, parts)]

    def incomplete(self, name: str) -> RunStoppedError:
        return RunStoppedError(
            f"{self.location} lacks its {name}, as after a copy that was cut short. Copy the run again into an empty "
            "folder, or repeat its command."
        )

    def parts(self, step: str) -> list[str]:
        """The step's current part files, as paths on `self.filesystem`. A part's content never changes."""
        return [f"{self.path}/{step}/{part.name}" for part in current_parts(self.stored_parts(step))]

    def dataset(self, step: str) -> ds.Dataset:
        parts = self.parts(step)
        if self._migration and step in self._migration.rows:
            return ds.dataset(pa.Table.from_pylist(self._migration.rows[step], self.tables[step].schema))
        return ds.dataset(parts, self.tables[step].schema, _CHECKED_PARQUET, self.filesystem)

    def damaged_parts(self) -> list[str]:
        """The current parts, by name within the run, that no longer match their checksums. Reads them all."""
        return [
            f"{step}/{part.name}"
            for step in self.tables
            for part in current_parts(self.stored_parts(step))
            if not part.matches(self.read_bytes(f"{step}/{part.name}"))
        ]

    @property
    def _inventory(self) -> Inventory:
        if self._stored_inventory is None and self.exists():
            self.read_record()
        self._stored_inventory = self._stored_inventory or Inventory()
        return self._stored_inventory

    def _write_inventory(self) -> None:
        fields = self._record_written or self.read_record().model_dump(mode="json")
        self.write_bytes("run.json", to_json(fields | {"files": self._inventory}, indent=2))

    def _parts_with_writers(self, step: str) -> dict[Part, str | None]:
        """Those that the inventory lists count as its writer's. It may read the inventory anew."""
        while True:
            inventory = self._inventory
            listed = set(inventory.parts.get(step, ()))
            # A listing is not atomic: during a compaction it can miss both a merged part and its sources.
            parts = parts_among(self.list_files(step))
            while not set(parts) <= set(again := parts_among(self.list_files(step))):
                parts = again
            names = {part: f"{step}/{part.name}" for part in again if part.name not in listed}
            try:
                self._writers |= {name: writer_of(self, name) for name in names.values() if not self._writers.get(name)}
            except FileNotFoundError:  # merged just now
                continue
            found = {part: self._writers[names[part]] if part in names else inventory.writer for part in again}
            may_be_behind = self._record_written is None and set(found.values()) - {*inventory.writers, None}
            if not (may_be_behind and self.exists() and self.has_record_changed()):
                return found
            self.read_record()  # a later command has written them

    def _content(self, name: str) -> tuple[bytes, str]:
        """With its checksum."""
        try:
            content = self.read_bytes(name)
        except FileNotFoundError:
            return b"", ABSENT
        return content, checksum_of(content)

    def _read_table(self, name: str) -> pa.Table | None:
        """None if the run has no such file."""
        expected, (content, checksum) = self._inventory.checksums.get(name, [ABSENT]), self._content(name)
        with suppress(OSError, pa.ArrowException):
            if checksum in expected and content:
                return pq.read_table(pa.BufferReader(content), page_checksum_verification=True)
        if ABSENT in expected:
            return None
        if checksum == ABSENT:
            raise self.incomplete(name)
        raise AuditError(
            f"{self.location}/{name} is damaged, or is not the one that run.json belongs with. Copy the run again "
            "into an empty folder, or repeat its command."
        )

    def _write_table(self, name: str, table: pa.Table) -> None:
        """The record takes both the old and the new until the new one is there. A stranger is kept beside it."""
        content, checksums, (earlier, found) = parquet_bytes(table), self._inventory.checksums, self._content(name)
        own, new = checksums.get(name, [ABSENT]), checksum_of(content)
        if found not in (*own, new, ABSENT):
            self.write_bytes(f"{name}.{found}.replaced", earlier)
        if found != new:
            checksums[name] = [*own, new]
            self._write_inventory()
            self.write_bytes(name, content)
        if checksums.get(name) != [new]:
            checksums[name] = [new]
            self._write_inventory()


def _survey_file(name: str, settings_hash: str) -> str:
    return f"surveys/{name}-{settings_hash}.parquet"
