"""`sql`: a question about a stored run."""

from typing import TYPE_CHECKING, Annotated

import typer
from rich.padding import Padding

from wherewhen_audit import api
from wherewhen_audit.cli.console import out
from wherewhen_audit.cli.query_output import Format, FormatOption, print_result
from wherewhen_audit.cli.verdict_options import ExcuseOption, RunArgument, ThresholdOption, open_with_options
from wherewhen_audit.errors import AuditError

if TYPE_CHECKING:
    import pyarrow as pa


def sql(
    run: RunArgument,
    query: Annotated[
        str | None, typer.Argument(metavar="[QUERY]", help="DuckDB SQL, the name of a view, or a FILE.sql.")
    ] = None,
    beside: Annotated[
        list[str] | None,
        typer.Option(
            "--with", metavar="NAME=PATH", help="A CSV file, or another run, that the query names. May be repeated."
        ),
    ] = None,
    output_format: FormatOption = Format.table,
    threshold: ThresholdOption = None,
    excuse: ExcuseOption = None,
) -> None:
    """Query a run, finished or not. With no query, list the views and their columns."""
    tables: dict[str, str] = {}
    for name, equals, path in (one.partition("=") for one in beside or []):
        if not (equals and path) or name in (*tables, "self", "run", "text", "query", "parameters"):
            raise AuditError(f"--with {name}{equals}{path} needs a name of its own and a path, as in boxes=boxes.csv.")
        tables[name] = path
    result = api.query(open_with_options(run, threshold, excuse), query, **tables)
    if query is None and output_format is Format.table:
        _print_views(result)
    else:
        print_result(result, output_format)


def _print_views(views: "pa.Table") -> None:
    for view in views.to_pylist():
        out.print(view["view"], style="bold")
        out.print(Padding.indent(view["description"], 2))
        out.print(Padding.indent(", ".join(view["columns"]), 2), style="cyan")
