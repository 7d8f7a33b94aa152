"""A run as one DuckDB file, with its rows, views and macros, that needs neither the run nor this package."""

import shutil
import tempfile
from contextlib import closing
from pathlib import Path

from wherewhen_audit.errors import AuditError
from wherewhen_audit.queries.database import Database
from wherewhen_audit.queries.run import StoredRun
from wherewhen_audit.queries.sharing import Pathless, SharedSnapshot
from wherewhen_audit.storage.atomic import replacing


def export_run(run: StoredRun, file: str, *, overwrite: bool, pictures: bool) -> None:
    path = Path(file).expanduser()
    if "://" in file or path.is_dir():
        raise AuditError(f"--out {file} is not a local file. Give a name such as run.duckdb.")
    if path.exists() and not overwrite:
        raise AuditError(f"{file} exists. Choose another name, or add --overwrite.")

    def write(opened: Database) -> None:
        # DuckDB takes a ? in a path for options, and leaves a log beside a file that it does not finish.
        with tempfile.TemporaryDirectory() as scratch, replacing(path) as draft:
            pathless = Pathless(opened.snapshot)
            shared = SharedSnapshot(**vars(opened.snapshot), pathless=pathless, has_pictures=pictures)
            database = Database(shared, run.thresholds, run.excuses, saves_cache=False, file=f"{scratch}/run.duckdb")
            with closing(database.connection) as connection:
                database.prepare_all()
                record = pathless(shared.record).model_dump_json()
                connection.execute("create table run_record as select ?::json as record", [record])
            shutil.copyfile(f"{scratch}/run.duckdb", draft)

    run.ask(write)
