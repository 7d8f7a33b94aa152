"""`sql`: a question about a stored run."""

from typing import TYPE_CHECKING, Annotated

import typer
from rich.padding import Padding

from wherewhen_audit import api
from wherewhen_audit.cli.console import out
from wherewhen_audit.cli.query_output import Format, FormatOption, print_result
from wherewhen_audit.cli.verdict_options import ExcuseOption, RunArgument, ThresholdOption, open_with_options

if TYPE_CHECKING:
    import pyarrow as pa


def sql(
    run: RunArgument,
    query: Annotated[
        str | None, typer.Argument(metavar="[QUERY]", help="DuckDB SQL, the name of a view, or a FILE.sql.")
    ] = None,
    output_format: FormatOption = Format.table,
    threshold: ThresholdOption = None,
    excuse: ExcuseOption = None,
) -> None:
    """Query a run, finished or not. With no query, list the views and their columns."""
    result = api.query(open_with_options(run, threshold, excuse), query)
    if query is None and output_format is Format.table:
        _print_views(result)
    else:
        print_result(result, output_format)


def _print_views(views: "pa.Table") -> None:
    for view in views.to_pylist():
        out.print(view["view"], style="bold")
        out.print(Padding.indent(view["description"], 2))
        out.print(Padding.indent(", ".join(view["columns"]), 2), style="cyan")
