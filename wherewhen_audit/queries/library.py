"""The .sql files. Each file in `views/` or `internal/` is one view, named after the file; only `views/` are listed."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from itertools import takewhile
from pathlib import Path

import duckdb

_HERE = Path(__file__).parent


@dataclass(frozen=True)
class View:
    name: str
    sql: str
    listed: bool

    @property
    def description(self) -> str:
        """The first paragraph of the file's opening comment."""
        lines = takewhile(lambda line: line.startswith("-- "), self.sql.splitlines())
        return " ".join(line.removeprefix("-- ") for line in lines)


@cache
def read_sql(name: str) -> str:
    return (_HERE / f"{name}.sql").read_text(encoding="utf-8")


@cache
def views() -> dict[str, View]:
    return {
        file.stem: View(file.stem, read_sql(f"{folder}/{file.stem}"), listed=folder == "views")
        for folder in ("views", "internal")
        for file in sorted((_HERE / folder).glob("*.sql"))
    }


def tables_read(connection: duckdb.DuckDBPyConnection, query: str) -> set[str]:
    """Every name that stands where a table may. DuckDB shows its parse only of a SELECT; in others, any word may."""
    [(tree,)] = connection.execute("select json_serialize_sql(?)::varchar", [query]).fetchall()
    if tree.startswith('{"error":true') or "query_table" in tree:
        return set(re.findall(r"\w+", query.lower()))
    return set(re.findall(r'"table_name":"(\w+)"', tree.lower()))


def stage_views(stages: Collection[str]) -> dict[str, str]:
    """`latest_STAGE` for each stage, and `latest_outcomes` for all of them together."""
    outcomes = (f"select '{stage}' as stage, clip_id, error_kind, error from latest_{stage}" for stage in stages)
    latest = {f"latest_{stage}": read_sql("stages/latest").format(stage=stage) for stage in stages}
    return latest | {"latest_outcomes": "\nunion all ".join(outcomes)}
