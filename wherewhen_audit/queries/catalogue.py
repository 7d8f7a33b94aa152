"""What `sql` takes: the public views, with their descriptions and columns, and a query in any of its forms."""

import re
from pathlib import Path

import pyarrow as pa

from wherewhen_audit.errors import AuditError
from wherewhen_audit.queries.database import Database
from wherewhen_audit.queries.library import views
from wherewhen_audit.queries.run import StoredRun
from wherewhen_audit.queries.snapshot import Snapshot


def describe_views(run: StoredRun) -> pa.Table:
    """Binds the views to tables without rows, so that it is as quick for a large run as for a small one."""
    database = Database(Snapshot.without_rows(run.folder), run.thresholds, run.excuses)
    rows = [
        {
            "view": name,
            "description": view.description,
            "columns": [column[0] for column in database.execute(f'describe "{name}"').fetchall()],
        }
        for name, view in views().items()
        if view.listed
    ]
    return pa.Table.from_pylist(rows)


def as_sql(query: str) -> str:
    """From SQL, the name of a view, or a FILE.sql."""
    if re.fullmatch(r"\s*\w+\s*", query):
        return f'from "{query.strip()}"'
    if query.lower().endswith(".sql"):
        try:
            return Path(query).expanduser().read_text(encoding="utf-8-sig")
        except UnicodeDecodeError:
            raise AuditError(f"{query} is not UTF-8 text. Save it as UTF-8.") from None
    return query
