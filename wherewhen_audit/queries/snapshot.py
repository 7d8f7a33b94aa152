"""A run's files as they were at one moment, and the plain tables that are read from them."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any, Self, get_type_hints

import pyarrow as pa
import pyarrow.dataset as ds

from wherewhen_audit.allocation import allocated_cores
from wherewhen_audit.errors import AuditError
from wherewhen_audit.schemas.cue_records import CueKind, Proposal
from wherewhen_audit.schemas.run_record import RunRecord
from wherewhen_audit.schemas.tables import PLAN
from wherewhen_audit.storage.migrations.zlib_masks import columns_to_read, with_levels
from wherewhen_audit.storage.run_folder import RunFolder

_FEW_AT_A_TIME = {"batch_size": 1024, "batch_readahead": 2, "fragment_readahead": 2}
_CLASSES = pa.schema([("head", pa.string()), ("class_index", pa.int32()), ("class_name", pa.string())])
_SETTINGS = pa.schema(
    [("settings_hash", pa.string()), ("current_in", pa.string()), ("evaluated", pa.int32()), ("settings", pa.string())]
)


@dataclass(frozen=True)
class Snapshot:
    folder: RunFolder
    record: RunRecord
    plan: pa.Table
    steps: dict[str, ds.Dataset]

    @classmethod
    def take(cls, folder: RunFolder) -> Self:
        """Raises AuditError unless the files are those that the record belongs with."""
        while True:
            record = folder.read_record()
            try:
                # Later steps first: every explained clip in the snapshot is then also screened and planned in it.
                steps = {step: _dataset(folder, step) for step in reversed(folder.tables)}
                for name in folder.lacking_parts():
                    raise folder.incomplete(name)
                return cls(folder, record, folder.read_plan(), steps)
            except AuditError:
                if not folder.has_record_changed():  # otherwise a command has moved on meanwhile
                    raise

    @classmethod
    def without_rows(cls, folder: RunFolder) -> Self:
        steps = {step: ds.dataset([], table.schema, format="parquet") for step, table in folder.tables.items()}
        return cls(folder, folder.read_record(), PLAN.empty_table(), steps)

    def is_outdated(self) -> bool:
        """Whether a part has gone, as it does when a finished run is compacted."""
        return any(
            set(getattr(parts, "files", ())) - set(self.folder.parts(step)) for step, parts in self.steps.items()
        )

    def tables(self) -> dict[str, Callable[[], pa.Table | pa.RecordBatchReader]]:
        """`stored_STEP` lacks the step's large columns, each of which is in `stored_COLUMN`."""
        tables: dict[str, Callable[[], pa.Table | pa.RecordBatchReader]] = {
            "stored_plan": lambda: self.plan,
            "model_classes": self._classes,
            "multi_label_heads": lambda: pa.table({"head": pa.array(self.record.model.multi_label_heads, pa.string())}),
            "model_output": lambda: pa.table({"has_scores": [self.record.model.has_scores]}),
            "stored_settings": self._settings,
            "stored_proposals": lambda: _records(Proposal, [one.model_dump() for one in self.record.proposals]),
            "cue_kinds": lambda: _records(CueKind, list(map(asdict, self.record.cue_kinds))),
        }
        for step, table in self.folder.tables.items():
            tables[f"stored_{step}"] = partial(self._all_but, step, table.large_columns + table.opaque_columns)
            for column in table.large_columns:
                tables[f"stored_{column}"] = partial(self.read, step, [*table.row_key, column])
        for survey in self.folder.surveys:
            tables[f"stored_{survey}"] = partial(self.folder.read_survey, survey, self.record.current.get(survey))
        return tables

    def read(self, step: str, columns: list[str]) -> pa.RecordBatchReader:
        parts, schema = self.steps[step], pa.schema(map(self.folder.tables[step].schema.field, columns))
        batches = parts.to_batches(columns_to_read(columns), use_threads=_may_use_threads(), **_FEW_AT_A_TIME)
        return pa.RecordBatchReader.from_batches(schema, map(with_levels, batches))

    def _all_but(self, step: str, left_out: tuple[str, ...]) -> pa.Table:
        columns = [name for name in self.folder.tables[step].schema.names if name not in left_out]
        return self.steps[step].to_table(columns=columns, use_threads=_may_use_threads()).combine_chunks()

    def _classes(self) -> pa.Table:
        rows = [
            {"head": head, "class_index": index, "class_name": name}
            for head, names in self.record.model.class_names.items()
            for index, name in enumerate(names)
        ]
        return pa.Table.from_pylist(rows, _CLASSES)

    def _settings(self) -> pa.Table:
        record = self.record
        stage_by_hash = {key: step for step, key in record.current.items()}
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


def _may_use_threads() -> bool:
    """Arrow has one for each core of the host, and their number is not a library's to change."""
    return pa.cpu_count() <= allocated_cores()


def _records(record_type: type, rows: list[dict[str, Any]]) -> pa.Table:
    types = {bool: pa.bool_(), int: pa.int32(), float: pa.float64(), list[str]: pa.list_(pa.string())}
    hints = {name: hint for name, hint in get_type_hints(record_type).items() if name in record_type.__annotations__}
    return pa.Table.from_pylist(rows, pa.schema([(name, types.get(hint, pa.string())) for name, hint in hints.items()]))


def _dataset(folder: RunFolder, step: str) -> ds.Dataset:
    while True:
        parts = folder.parts(step)
        try:
            return folder.dataset(step)
        except FileNotFoundError:
            if folder.parts(step) == parts:  # otherwise they were compacted just now
                raise
