"""`export`: a run as a DuckDB file."""

from typing import Annotated

import typer

from wherewhen_audit import api
from wherewhen_audit.cli.console import out
from wherewhen_audit.cli.verdict_options import ExcuseOption, RunArgument, ThresholdOption, open_with_options


def export(
    run: RunArgument,
    file: Annotated[str, typer.Option("--out", metavar="FILE.duckdb", help="The file to write, on a local disk.")],
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the file if it exists.")] = False,
    pictures: Annotated[bool, typer.Option("--pictures", help="Include the stored frames of clips.")] = False,
    threshold: ThresholdOption = None,
    excuse: ExcuseOption = None,
) -> None:
    """Save a run, with all its views, as one file for any DuckDB client."""
    api.export(open_with_options(run, threshold, excuse), file, overwrite=overwrite, pictures=pictures)
    out.print(f"Saved {file}", soft_wrap=True)
