"""The one costly step: ranking every labelled clip by every class's score under every probe.

Its two tables hold no threshold, so they are cached in the run. The cache can always be deleted.
"""

import hashlib
import math
from collections.abc import Iterator
from contextlib import suppress

import duckdb
import pyarrow as pa

from wherewhen_audit.errors import AuditError
from wherewhen_audit.queries.library import read_sql
from wherewhen_audit.queries.snapshot import Snapshot

RANK_TABLES = ("clip_ranks", "class_replicates")

_STEPS = ("begin", "add_gaps", "find_scales", "add_scores", "choose_probe", "rank_classes", "end")
_SCORES_AT_ONCE = 2_000_000  # keeps each step in memory
_MOST_CHUNKS = 12  # each chunk of classes scans all the scores, so their number must not grow with the clips


def fill_rank_tables(connection: duckdb.DuckDBPyConnection, snapshot: Snapshot, *, saves_cache: bool) -> None:
    for name in RANK_TABLES:  # left by an interrupted attempt
        connection.execute(f"drop table if exists {name}")
    key = _cache_key(connection, snapshot)
    if tables := _read_cache(snapshot, key):
        for name, table in tables.items():
            connection.from_arrow(table).create(name)
        return
    _rank(connection, snapshot)
    if saves_cache and snapshot.steps["screen"].files:
        _write_cache(connection, snapshot, key)


def _rank(connection: duckdb.DuckDBPyConnection, snapshot: Snapshot) -> None:
    connection.execute(read_sql("ranking/begin"))
    _scan(connection, snapshot, "add_gaps")
    connection.execute(read_sql("ranking/find_scales"))
    _scan(connection, snapshot, "add_scores")
    probes = "select head, probe, count(*) from clip_log_odds group by all order by all"
    for head, probe, clips in connection.execute(probes).fetchall():
        chosen = {"head": head, "probe": probe}
        connection.execute(read_sql("ranking/choose_probe"), chosen)
        classes = len(snapshot.record.model.class_names[head])
        step = max(_SCORES_AT_ONCE // clips, math.ceil(classes / _MOST_CHUNKS))
        for first in range(0, classes, step):
            connection.execute("set variable chunk = ?", [{**chosen, "first": first, "stop": first + step}])
            connection.execute(read_sql("ranking/rank_classes"))
    connection.execute(read_sql("ranking/end"))


def _scan(connection: duckdb.DuckDBPyConnection, snapshot: Snapshot, step: str) -> None:
    for batch in _score_batches(snapshot):
        connection.register("score_batch", batch)
        connection.execute(read_sql(f"ranking/{step}"))
        connection.unregister("score_batch")


def _score_batches(snapshot: Snapshot) -> Iterator[pa.Table]:
    batches: list[pa.RecordBatch] = []
    size_bytes = 0
    for batch in snapshot.read("screen", [*snapshot.folder.tables["screen"].row_key, "scores"]):
        batches.append(batch)
        size_bytes += batch.nbytes
        if size_bytes >= 4 * _SCORES_AT_ONCE:
            yield pa.Table.from_batches(batches).combine_chunks()
            batches, size_bytes = [], 0
    if batches:
        yield pa.Table.from_batches(batches).combine_chunks()


def _cache_key(connection: duckdb.DuckDBPyConnection, snapshot: Snapshot) -> bytes:
    """Changes whenever a score, a label or a group may have."""
    rows = "select count(*), bit_xor(md5_number(to_json(labelled_clips)::varchar)) from labelled_clips"
    code = [read_sql(name) for name in ("macros", "internal/labelled_clips", *(f"ranking/{s}" for s in _STEPS))]
    parts = [path.rpartition("/")[2] for path in snapshot.steps["screen"].files]
    content = [parts, snapshot.record.model.class_names, connection.execute(rows).fetchall(), code]
    return hashlib.sha256(repr(content).encode()).hexdigest().encode()


def _read_cache(snapshot: Snapshot, key: bytes) -> dict[str, pa.Table] | None:
    tables = {}
    for name in RANK_TABLES:
        try:
            stored = snapshot.folder.read_bytes(f"cache/{name}.cache")
        except OSError:
            return None
        seal, content = stored[:32], stored[32:]
        if seal != _seal(key, content):
            return None
        tables[name] = pa.ipc.open_stream(content).read_all()
    return tables


def _write_cache(connection: duckdb.DuckDBPyConnection, snapshot: Snapshot, key: bytes) -> None:
    for name in RANK_TABLES:
        table = connection.table(name).to_arrow_table()
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, table.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as writer:
            writer.write_table(table)
        content = sink.getvalue().to_pybytes()
        with suppress(OSError, AuditError):  # a read-only run, or a full disk: the answer is just as good
            snapshot.folder.write_bytes(f"cache/{name}.cache", _seal(key, content) + content)


def _seal(key: bytes, content: bytes) -> bytes:
    """One check for both a stale cache and a damaged one."""
    return hashlib.sha256(key + content).digest()
