"""An in-memory DuckDB over one snapshot. A table is read, and a view created, when a query first names it."""

import re
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import duckdb
import pyarrow as pa

from wherewhen_audit.errors import AuditError
from wherewhen_audit.queries.library import read_sql, tables_read, views
from wherewhen_audit.queries.ranks import RANK_TABLES, fill_rank_tables
from wherewhen_audit.queries.snapshot import Snapshot
from wherewhen_audit.queries.thresholds import Thresholds

Parameters = Sequence[Any] | Mapping[str, Any] | None

_MEMORY_LIMIT = "2GB"  # beyond it DuckDB spills to disk
_CATALOGUE_WORDS = {"show", "information_schema", "duckdb_views", "duckdb_tables", "duckdb_columns", "sqlite_master"}


class Database:
    def __init__(
        self, snapshot: Snapshot, thresholds: Thresholds, excused: Sequence[tuple[str, str]], *, cached: bool = True
    ) -> None:
        self.snapshot = snapshot
        self._cached = cached
        self._spill_folder = tempfile.TemporaryDirectory(prefix="wherewhen-audit-", ignore_cleanup_errors=True)
        self.connection = duckdb.connect(
            config={
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
                "python_enable_replacements": False,
                "memory_limit": _MEMORY_LIMIT,
                "temp_directory": self._spill_folder.name,
            }
        )
        self.connection.execute("set enable_progress_bar = false")  # it would write to stdout
        self.connection.execute(read_sql("macros"))
        self._sources = snapshot.tables()
        self._ready: set[str] = set()
        self.load("thresholds", pa.Table.from_pylist([thresholds.model_dump()]))
        columns = {"head": [head for head, _ in excused], "class_name": [name for _, name in excused]}
        self.load("excused_classes", pa.table(columns, pa.schema(dict.fromkeys(columns, pa.string()))))

    def execute(self, query: str, parameters: Parameters = None) -> duckdb.DuckDBPyConnection:
        self._prepare_for(query)
        return self.connection.execute(query, parameters)

    def arrow(self, query: str, parameters: Parameters = None) -> pa.Table:
        self._prepare_for(query)
        result = self.connection.sql(query, params=parameters)
        return pa.table({}) if result is None else result.to_arrow_table()

    def _prepare_for(self, query: str) -> None:
        if not self.connection.extract_statements(query):
            raise AuditError("The query is empty. Try: from class_verdicts")
        words = set(re.findall(r"\w+", query.lower()))
        self.prepare(self.names() if words & _CATALOGUE_WORDS else words)

    def names(self) -> list[str]:
        return [*self._sources, *RANK_TABLES, *views()]

    def prepare(self, names: Iterable[str]) -> None:
        """Create these tables and views, and whatever they read. Other names are ignored."""
        for name in sorted(names):
            if name in self._ready:
                continue
            if name in self._sources:
                self.load(name, self._sources[name]())
            elif name in RANK_TABLES:
                self.prepare(["labelled_clips"])
                fill_rank_tables(self.connection, self.snapshot, cached=self._cached)
                self._ready.update(RANK_TABLES)
            elif name in views():
                select = views()[name].sql
                self.prepare(tables_read(self.connection, select) - {name})
                self.connection.execute(f'create view "{name}" as\n{select}')
                self._ready.add(name)

    def load(self, name: str, rows: pa.Table | pa.RecordBatchReader) -> None:
        self.connection.from_arrow(rows).create(name)
        self._ready.add(name)
