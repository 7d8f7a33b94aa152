"""`export`: a run as a DuckDB file."""

from pathlib import Path
from typing import Annotated

import typer

from wherewhen_audit.cli.console import out
from wherewhen_audit.cli.verdict_options import ExcuseOption, RunArgument, ThresholdOption, open_with_options
from wherewhen_audit.errors import AuditError


def export(
    run: RunArgument,
    file: Annotated[str, typer.Option("--out", metavar="FILE.duckdb", help="The file to write, on a local disk.")],
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the file if it exists.")] = False,
    threshold: ThresholdOption = None,
    excuse: ExcuseOption = None,
) -> None:
    """Save a run, with all its views, as one file for any DuckDB client."""
    from wherewhen_audit.queries.export import export_run

    path = Path(file).expanduser()
    if "://" in file or path.is_dir():
        raise AuditError(f"--out {file} is not a local file. Give a name such as run.duckdb.")
    if path.exists() and not overwrite:
        raise AuditError(f"{file} exists. Choose another name, or add --overwrite.")
    export_run(open_with_options(run, threshold, excuse), path)
    out.print(f"Saved {file}", soft_wrap=True)
