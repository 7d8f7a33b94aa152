"""`evaluate`: the paper's comparison of mask methods, on any dataset and model."""

import sys
from contextlib import redirect_stdout
from typing import TYPE_CHECKING, Annotated

import typer

from wherewhen_audit import api
from wherewhen_audit.cli.console import err, out
from wherewhen_audit.cli.options import run_options
from wherewhen_audit.cli.query_output import Format, FormatOption, print_result
from wherewhen_audit.schemas.config import RunConfig
from wherewhen_audit.text import printable

if TYPE_CHECKING:
    import pandas as pd

    from wherewhen_audit.queries.evaluation import Evaluation

_METHODS_HELP = (
    "Comma-separated; the first is tested against the others. "
    "Default: fast, paper, paper-literal, ep, ep+mm, step, step+mm, unified, gradient, random, speckle."
)


@run_options
def evaluate(
    config: RunConfig,
    methods: Annotated[str | None, typer.Option(metavar="NAMES", help=_METHODS_HELP)] = None,
    seeds: Annotated[int, typer.Option(metavar="N", min=1, max=100, help="Run each method with this many seeds.")] = 1,
    output_format: FormatOption = Format.table,
) -> None:
    """Compare our masks with the paper's baselines on the same clips. Slow; the same command resumes."""
    with redirect_stdout(sys.stderr):  # whatever the model prints
        tables, location = api.evaluate(config, (methods or "").lower().replace(",", " ").split(), seeds)
    if output_format is Format.table:
        _print_tables(tables)
    else:
        _print(tables.methods, output_format)
    err.print(printable(f"The tables are in {location}, as CSV and LaTeX."), soft_wrap=True)


def _print_tables(tables: "Evaluation") -> None:
    out.print(f"Means over {tables.methods['clips'][0]:,} clips", style="bold")
    _print(tables.methods.drop(columns="clips").set_index("method").T.reset_index(names="measure"))
    out.print("Better is lower for deletion AUC and drop_only, and higher for insertion AUC and drop_without.")
    if len(tables.tests):
        out.print(f"\nWilcoxon p-values against {tables.tests['method'][0]}, with Holm's correction", style="bold")
        _print(tables.tests.pivot_table("holm_p_value", "measure", "against", sort=False).reset_index())
    if len(tables.seeds):
        out.print("\nStandard deviation of the mean over seeds", style="bold")
        _print(tables.seeds.pivot_table("sd_of_mean", "measure", "method", sort=False).reset_index())
    else:
        out.print("\nFor the spread over seeds, repeat the command with --seeds 3.")


def _print(table: "pd.DataFrame", output_format: Format = Format.table) -> None:
    import pyarrow as pa

    print_result(pa.Table.from_pandas(table, preserve_index=False), output_format)
