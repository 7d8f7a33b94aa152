"""A run as one DuckDB file, with its rows, views and macros, that needs neither the run nor this package."""

import tempfile
from contextlib import closing
from pathlib import Path

from wherewhen_audit.queries.database import Database
from wherewhen_audit.queries.run import Run


def export_run(run: Run, file: Path) -> None:
    """The file appears whole or not at all."""

    def write(opened: Database) -> None:
        with tempfile.TemporaryDirectory(prefix=".export-", dir=file.parent) as folder:
            draft = Path(folder, "run.duckdb")
            database = Database(opened.snapshot, run.thresholds, run.excused, file=str(draft))
            with closing(database.connection) as connection:
                database.prepare_all()
                record = opened.snapshot.record.model_dump_json()
                connection.execute("create table run_record as select ?::json as record", [record])
            draft.replace(file)

    file.parent.mkdir(parents=True, exist_ok=True)
    run.ask(write)
