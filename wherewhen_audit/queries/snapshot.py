"""A run's files as they were at one moment, and the plain tables that are read from them."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self

import pyarrow as pa
import pyarrow.dataset as ds

from wherewhen_audit.schemas.run_record import RunRecord
from wherewhen_audit.schemas.tables import PLAN
from wherewhen_audit.storage.run_folder import RunFolder

ROW_KEY = ["clip_id", "settings_hash", "attempt"]

_CLASSES = pa.schema([("head", pa.string()), ("class_index", pa.int32()), ("class_name", pa.string())])
_SETTINGS = pa.schema(
    [("settings_hash", pa.string()), ("current_in", pa.string()), ("evaluated", pa.int32()), ("settings", pa.string())]
)


@dataclass(frozen=True)
class Snapshot:
    folder: RunFolder
    record: RunRecord
    plan: pa.Table
    stages: dict[str, ds.Dataset]

    @classmethod
    def take(cls, folder: RunFolder) -> Self:
        # Later stages first: every explained clip in the snapshot is then also screened and planned in it.
        stages = {stage: _dataset(folder, stage) for stage in reversed(folder.tables)}
        record = folder.read_record()
        try:
            plan = folder.read_plan()
        except FileNotFoundError:  # a run that has only just begun
            plan = PLAN.empty_table()
        return cls(folder, record, plan, stages)

    @classmethod
    def without_rows(cls, folder: RunFolder) -> Self:
        stages = {stage: ds.dataset([], table.schema, format="parquet") for stage, table in folder.tables.items()}
        return cls(folder, folder.read_record(), PLAN.empty_table(), stages)

    def is_outdated(self) -> bool:
        """Whether a part has gone, as it does when a finished run is compacted."""
        return any(set(parts.files) - set(self.folder.parts(stage)) for stage, parts in self.stages.items())

    def tables(self) -> dict[str, Callable[[], pa.Table | pa.RecordBatchReader]]:
        """`stored_STAGE` lacks the stage's large columns, each of which is in `stored_COLUMN`."""
        tables: dict[str, Callable[[], pa.Table | pa.RecordBatchReader]] = {
            "stored_plan": lambda: self.plan,
            "model_classes": self._classes,
            "multi_label_heads": lambda: pa.table({"head": pa.array(self.record.model.multi_label_heads, pa.string())}),
            "stored_settings": self._settings,
        }
        for stage, table in self.folder.tables.items():
            tables[f"stored_{stage}"] = partial(self._all_but, stage, table.large_columns)
            for column in table.large_columns:
                tables[f"stored_{column}"] = partial(self.read, stage, [*ROW_KEY, column])
        for survey in self.folder.surveys:
            tables[f"stored_{survey}"] = partial(self.folder.read_survey, survey, self.record.current.get(survey))
        return tables

    def read(self, stage: str, columns: list[str]) -> pa.RecordBatchReader:
        scanner = self.stages[stage].scanner(columns=columns, batch_size=1024, batch_readahead=2, fragment_readahead=2)
        return scanner.to_reader()

    def _all_but(self, stage: str, left_out: tuple[str, ...]) -> pa.Table:
        columns = [name for name in self.folder.tables[stage].schema.names if name not in left_out]
        return self.stages[stage].to_table(columns=columns).combine_chunks()

    def _classes(self) -> pa.Table:
        rows = [
            {"head": head, "class_index": index, "class_name": name}
            for head, names in self.record.model.class_names.items()
            for index, name in enumerate(names)
        ]
        return pa.Table.from_pylist(rows, _CLASSES)

    def _settings(self) -> pa.Table:
        record = self.record
        stage_by_hash = {key: stage for stage, key in record.current.items()}
        rows = [
            {
                "settings_hash": key,
                "current_in": stage_by_hash.get(key),
                "evaluated": record.evaluated.index(key) if key in record.evaluated else None,
                "settings": json.dumps(record.settings.get(key, {})),
            }
            for key in record.settings | stage_by_hash
        ]
        return pa.Table.from_pylist(rows, _SETTINGS)


def _dataset(folder: RunFolder, stage: str) -> ds.Dataset:
    while True:
        parts = folder.parts(stage)
        try:
            return folder.dataset(stage)
        except FileNotFoundError:
            if folder.parts(stage) == parts:  # otherwise they were compacted just now
                raise
