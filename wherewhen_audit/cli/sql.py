"""`sql`: a question about a stored run."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.padding import Padding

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
    output_format: FormatOption = Format.table,
    threshold: ThresholdOption = None,
    excuse: ExcuseOption = None,
) -> None:
    """Query a run, finished or not. With no query, list the views and their columns."""
    from wherewhen_audit.queries.catalogue import describe_views

    opened = open_with_options(run, threshold, excuse)
    if query is not None:
        print_result(opened.arrow(_as_sql(query)), output_format)
    elif output_format is Format.table:
        _print_views(describe_views(opened))
    else:
        print_result(describe_views(opened), output_format)


def _as_sql(query: str) -> str:
    if re.fullmatch(r"\s*\w+\s*", query):
        return f'from "{query.strip()}"'
    if query.lower().endswith(".sql"):
        try:
            return Path(query).expanduser().read_text(encoding="utf-8-sig")
        except UnicodeDecodeError:
            raise AuditError(f"{query} is not UTF-8 text. Save it as UTF-8.") from None
    return query


def _print_views(views: "pa.Table") -> None:
    for view in views.to_pylist():
        out.print(view["view"], style="bold")
        out.print(Padding.indent(view["description"], 2))
        out.print(Padding.indent(", ".join(view["columns"]), 2), style="cyan")
