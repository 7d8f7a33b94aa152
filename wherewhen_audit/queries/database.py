"""A DuckDB over one snapshot. A table is read, and a view created, when a query first names it."""

import re
import tempfile
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from wherewhen_audit.allocation import allocated_cores, allocated_memory_bytes
from wherewhen_audit.errors import AuditError
from wherewhen_audit.queries.cue_effects import EFFECT_TABLES, effect_tables
from wherewhen_audit.queries.excuses import Excuse
from wherewhen_audit.queries.library import read_sql, step_views, tables_read, views
from wherewhen_audit.queries.ranks import RANK_TABLES, fill_rank_tables
from wherewhen_audit.queries.snapshot import Snapshot
from wherewhen_audit.queries.thresholds import Thresholds
from wherewhen_audit.schemas.cue_records import FEWEST_CUE_CLIPS, FEWEST_CUE_GROUPS, MOST_CUE_CLIPS, USUAL_CUE_CLIPS

Parameters = Sequence[Any] | Mapping[str, Any] | None

# Beyond its memory DuckDB spills to disk. The rest of the job's is for Python, Arrow and the result.
_MOST_BYTES, _MEMORY_SHARE = 2 * 10**9, 0.4
_BYTES_PER_THREAD = 250 * 10**6
_CATALOGUE = re.compile(r"^\s*show\b|information_schema|sqlite_master|duckdb_(views|tables|columns)", re.IGNORECASE)
# Small, slow to plan, and read by many others. They are kept as tables while the queries only read.
_KEPT = frozenset(
    {
        "class_verdicts",
        "class_separability",
        "cue_proposals",
        "cue_tests",
        "cue_costs",
        "cue_findings",
        "shortcuts",
        "cue_outcomes",
        "class_findings",
    }
)
# These depend on no threshold, and are always tables. DuckDB must know their sizes, or it may hold every cell of every
# mask in memory to join them with a few boxes.
_SIZED = ("mask_index", "mask_grid")
_EXCUSES = pa.schema([(name, pa.string()) for name in Excuse._fields])
_CUE_LIMITS = {
    "fewest_clips": FEWEST_CUE_CLIPS,
    "fewest_groups": FEWEST_CUE_GROUPS,
    "usual_clips": USUAL_CUE_CLIPS,
    "most_clips": MOST_CUE_CLIPS,
}


@contextmanager
def keeping_ctrl_c() -> Iterator[None]:
    """DuckDB turns it into an error of its own, which `except Exception` would swallow."""
    try:
        yield
    except (RuntimeError, duckdb.Error) as error:
        if str(error) == "Query interrupted" or isinstance(error, duckdb.InterruptException):
            raise KeyboardInterrupt from None
        raise


def _connected(file: str) -> duckdb.DuckDBPyConnection:
    memory_bytes = int(min(_MOST_BYTES, _MEMORY_SHARE * allocated_memory_bytes()))
    return duckdb.connect(
        file,
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            "memory_limit": f"{memory_bytes}B",
            "threads": max(1, min(allocated_cores(), memory_bytes // _BYTES_PER_THREAD)),
            # DuckDB creates it when it first spills, and removes it when it closes.
            "temp_directory": str(Path(tempfile.gettempdir(), f"wherewhen-audit-{uuid.uuid4().hex}")),
        },
    )


class Database:
    def __init__(
        self,
        snapshot: Snapshot,
        thresholds: Thresholds,
        excuses: Sequence[Excuse],
        *,
        saves_cache: bool = True,
        file: str = ":memory:",
        connection: duckdb.DuckDBPyConnection | None = None,
    ) -> None:
        self.snapshot = snapshot
        self._saves_cache = saves_cache
        self.connection = connection or _connected(file)
        # It would write to stdout. In a notebook without ipywidgets it is off, and even to set it is an error.
        if self.connection.execute("select current_setting('enable_progress_bar')").fetchall()[0][0]:
            self.connection.execute("set enable_progress_bar = false")
        self.connection.execute(read_sql("macros") + read_sql("mask_macros"))
        self._sources = snapshot.tables()
        self._views = {name: view.sql for name, view in views().items()} | step_views(snapshot.folder.tables)
        self._ready: set[str] = set()
        self._kept = _KEPT
        self.load("thresholds", pa.Table.from_pylist([thresholds.model_dump()]))
        self.load("cue_limits", pa.Table.from_pylist([_CUE_LIMITS]))
        self.load("excuses", pa.Table.from_pylist([one._asdict() for one in excuses], _EXCUSES))

    def execute(self, query: str, parameters: Parameters = None) -> duckdb.DuckDBPyConnection:
        self._prepare_for(query)
        return self.connection.execute(query, parameters)

    def arrow(self, query: str, parameters: Parameters = None) -> pa.Table:
        self._prepare_for(query)
        result = self.connection.sql(query, params=parameters)
        return pa.table({}) if result is None else result.to_arrow_table()

    def knows(self, name: str) -> bool:
        tables = (*self._ready, *self._sources, *self._views, *RANK_TABLES, *EFFECT_TABLES)
        return name.lower() in (*tables, "main", "memory", "system", "temp")

    @contextmanager
    def attached(
        self, name: str, snapshot: Snapshot, thresholds: Thresholds, excuses: Sequence[Excuse]
    ) -> Iterator["Database"]:
        """Another run, under the same limit of memory. What it has prepared is `NAME.VIEW` here."""
        self.connection.execute(f"attach ':memory:' as \"{name}\"")
        try:
            with self.connection.cursor() as cursor:
                yield Database(snapshot, thresholds, excuses, connection=cursor.execute(f'use "{name}"'))
        finally:
            self.connection.execute(f'detach "{name}"')

    def load(self, name: str, rows: pa.Table | pa.RecordBatchReader) -> None:
        self.connection.from_arrow(rows).create(name)
        self._ready.add(name)

    def prepare_all(self) -> None:
        self._keep_nothing()
        self.prepare([*self._sources, *RANK_TABLES, *EFFECT_TABLES, *self._views])

    def prepare(self, names: Iterable[str]) -> None:
        """Create these tables and views, and whatever they read. Other names are ignored."""
        for name in sorted(names):
            if name in self._ready:
                continue
            if name in self._sources:
                self.load(name, self._sources[name]())
            elif name in RANK_TABLES:
                self.prepare(["labelled_clips", "model_output"])
                fill_rank_tables(self.connection, self.snapshot, saves_cache=self._saves_cache)
                self._ready.update(RANK_TABLES)
            elif name in EFFECT_TABLES:
                self.prepare(["cue_trials"])
                for one, rows in effect_tables(self.connection).items():
                    self.load(one, rows)
            elif name in self._views:
                select = self._views[name]
                self.prepare(tables_read(self.connection, select) - {name})
                kind = "table" if name in (*self._kept, *_SIZED) else "view"
                self.connection.execute(f'create {kind} "{name}" as\n{select}')
                self._ready.add(name)

    def _keep_nothing(self) -> None:
        for name in self._kept & self._ready:
            self.connection.execute(f'drop table "{name}"; create view "{name}" as\n{self._views[name]}')
        self._kept = frozenset()

    def _prepare_for(self, query: str) -> None:
        if not (statements := self.connection.extract_statements(query)):
            raise AuditError("The query is empty. Try: from class_verdicts")
        if any(statement.type != duckdb.StatementType.SELECT for statement in statements):
            self._keep_nothing()  # it may change the thresholds
        if _CATALOGUE.search(query):
            self.prepare_all()
        else:
            self.prepare(tables_read(self.connection, query))
