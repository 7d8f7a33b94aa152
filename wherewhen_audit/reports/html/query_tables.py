"""The report's tables. Each is one file in `sql/` that reads only public views, so a reader can run it again."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pyarrow as pa

from wherewhen_audit.queries.class_lookup import ClassKey
from wherewhen_audit.queries.library import views
from wherewhen_audit.queries.run import StoredRun
from wherewhen_audit.schemas.tables import Row

# In the order of the report's appendix.
NAMES = (
    *("classes", "cue_outcomes", "shortcuts", "error_shares", "cue_coverage"),
    *("probes", "nouns", "sources", "masks", "shares", "timing", "curves", "examples"),
    *("accuracy", "coverage", "failures", "unlabelled"),
)


@dataclass(frozen=True)
class Table:
    name: str
    sql: str
    result: pa.Table

    @property
    def title(self) -> str:
        return self.sql.splitlines()[0].removeprefix("-- ").removesuffix(".")

    @property
    def query(self) -> str:
        """Without the title, whose dashes a command line would read as an option."""
        return self.sql.partition("\n")[2]

    @property
    def views_read(self) -> list[str]:
        return sorted(set(re.findall(r"(?:from|join) (\w+)", self.sql)) & set(views()))

    @cached_property
    def rows(self) -> list[Row]:
        return self.result.to_pylist()

    @cached_property
    def by_class(self) -> dict[ClassKey, list[Row]]:
        grouped = defaultdict(list)
        for row in self.rows:
            grouped[row["head"], row["class_name"]].append(row)
        return dict(grouped)


def read_tables(run: StoredRun, names: Sequence[str] = NAMES) -> dict[str, Table]:
    queries = {name: (Path(__file__).parent / "sql" / f"{name}.sql").read_text(encoding="utf-8") for name in names}
    return {name: Table(name, sql, run.arrow(sql)) for name, sql in queries.items()}


def pictured_clip_ids(run: StoredRun) -> set[str]:
    """Every clip that a report may show, under the run's thresholds."""
    return {row["clip_id"] for table in read_tables(run, ["examples", "unlabelled"]).values() for row in table.rows}
