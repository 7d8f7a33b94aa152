"""The .sql files. Each file in `views/` or `internal/` is one view, named after the file; only `views/` are listed."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from itertools import takewhile
from pathlib import Path

import duckdb

from wherewhen_audit.schemas.tables import StepTable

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


def step_views(tables: Mapping[str, StepTable]) -> dict[str, str]:
    """`latest_STEP` for each step, and `latest_outcomes` for all of them together."""
    latest = {
        f"latest_{name}": read_sql("latest").format(
            step=name,
            in_force=table.in_force,
            row="coalesce(item_id, clip_id), coalesce(part, 0)" if "item_id" in table.item_columns else "clip_id",
        )
        for name, table in tables.items()
    }
    outcomes = (f"select '{name}' as stage, clip_id, error_kind, error from latest_{name}" for name in tables)
    return latest | {"latest_outcomes": "\nunion all ".join(outcomes)}
