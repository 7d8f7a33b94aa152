"""The files of one run: `run.json`, `plan.parquet`, and a folder of Parquet parts for each stage."""

import os
import uuid
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.fs as pafs
import pyarrow.parquet as pq

from wherewhen_audit.errors import AuditError
from wherewhen_audit.schemas.clip import Clip
from wherewhen_audit.schemas.run_record import RunRecord
from wherewhen_audit.schemas.tables import PLAN, STAGE_SCHEMAS, Stage


class RunFolder:
    def __init__(self, location: str | os.PathLike[str]) -> None:
        self.location = os.fspath(location)
        uri = self.location if "://" in self.location else str(Path(self.location).absolute())
        self.filesystem, self.path = pafs.FileSystem.from_uri(uri)

    def exists(self) -> bool:
        return self.filesystem.get_file_info(f"{self.path}/run.json").is_file

    def read_record(self) -> RunRecord:
        if not self.exists():
            raise AuditError(f"{self.location} is not a run: it has no run.json. Give the folder that --out named.")
        return RunRecord.model_validate_json(self.read_bytes("run.json"))

    def write_record(self, record: RunRecord) -> None:
        self.write_bytes("run.json", record.model_dump_json(indent=2).encode())

    def read_plan(self) -> pa.Table:
        return pq.read_table(pa.BufferReader(self.read_bytes("plan.parquet")))

    def write_plan(self, clips: Iterable[Clip]) -> None:
        self._write_table("plan.parquet", pa.Table.from_pylist([asdict(clip) for clip in clips], PLAN))

    def commit(self, stage: Stage, rows: list[dict[str, Any]]) -> None:
        self._write_table(f"{stage}/part-{uuid.uuid4().hex}.parquet", pa.Table.from_pylist(rows, STAGE_SCHEMAS[stage]))

    def parts(self, stage: Stage) -> list[str]:
        """The stage's current part files, as paths on `self.filesystem`. A part's content never changes."""
        files = self.filesystem.get_file_info(pafs.FileSelector(f"{self.path}/{stage}", allow_not_found=True))
        return sorted(file.path for file in files if file.extension == "parquet")

    def dataset(self, stage: Stage) -> ds.Dataset:
        return ds.dataset(self.parts(stage), STAGE_SCHEMAS[stage], format="parquet", filesystem=self.filesystem)

    def read_bytes(self, name: str) -> bytes:
        with self.filesystem.open_input_stream(f"{self.path}/{name}", compression=None) as stream:
            return stream.read()

    def write_bytes(self, name: str, content: bytes) -> None:
        """Readers see all of the content or none of it."""
        final = f"{self.path}/{name}"
        self.filesystem.create_dir(final.rpartition("/")[0])
        with self.filesystem.open_output_stream(f"{final}.tmp", compression=None) as stream:
            stream.write(content)
        self.filesystem.move(f"{final}.tmp", final)

    def _write_table(self, name: str, table: pa.Table) -> None:
        sink = pa.BufferOutputStream()
        pq.write_table(table, sink, compression="zstd")
        self.write_bytes(name, sink.getvalue().to_pybytes())
