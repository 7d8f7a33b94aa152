"""The public views, with their descriptions and columns."""

import pyarrow as pa

from wherewhen_audit.queries.database import Database
from wherewhen_audit.queries.library import views
from wherewhen_audit.queries.run import Run
from wherewhen_audit.queries.snapshot import Snapshot


def describe_views(run: Run) -> pa.Table:
    """Binds the views to tables without rows, so that it is as quick for a large run as for a small one."""
    database = Database(Snapshot.without_rows(run.folder), run.thresholds, run.excused)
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
