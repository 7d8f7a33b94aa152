"""A query's result as an aligned table, CSV, JSON or LaTeX."""

import sys
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.cells import cell_len

from wherewhen_audit import api
from wherewhen_audit.cli.console import err, out
from wherewhen_audit.text import printable

if TYPE_CHECKING:
    import pyarrow as pa

_GAP = "  "
_TERMINAL_ROWS = 1000
_TERMINAL_CELL_CHARACTERS = 300


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"
    latex = "latex"


FormatOption = Annotated[
    Format, typer.Option("--format", case_sensitive=False, help="With csv, json and latex, stdout holds only the data.")
]


def print_result(result: "pa.Table", output_format: Format) -> None:
    if output_format is Format.table:
        _print_table(result)
        return
    sys.stdout.buffer.write(api.table_text(result, output_format).encode())  # UTF-8, whatever the locale
    sys.stdout.buffer.flush()


def _print_table(result: "pa.Table") -> None:
    """In a terminal, the columns that do not fit go on in another block."""
    shown = result.slice(0, _TERMINAL_ROWS) if out.is_terminal else result
    blocks: list[list[list[str]]] = [[]]
    for name, values in zip(shown.column_names, api.plain_columns(shown), strict=True):
        column = _aligned(name, values)
        width = cell_len(_GAP.join(cells[0] for cells in [*blocks[-1], column]))
        if out.is_terminal and blocks[-1] and width > out.width:
            blocks.append([])
        blocks[-1].append(column)
    for number, block in enumerate(blocks):
        header, *lines = (_GAP.join(cells).rstrip() for cells in zip(*block, strict=True))
        out.print("\n" * bool(number) + header, style="bold", soft_wrap=True)
        out.print("\n".join(lines), soft_wrap=True)
    if len(shown) < len(result):
        err.print(f"The first {len(shown):,} of {len(result):,} rows. Add --format csv for all of them.", style="dim")
    elif not len(result):
        err.print("No rows.", style="dim")


def _aligned(name: str, values: list[Any]) -> list[str]:
    """The column's header, rule and cells, all of one width."""
    header, *cells = (printable(_cell(value)) for value in [name, *values])
    if out.is_terminal:
        limit = _TERMINAL_CELL_CHARACTERS
        cells = [cell if len(cell) <= limit else cell[:limit] + "..." for cell in cells]
    width = max(map(cell_len, [header, *cells]))
    numeric = any(type(value) in (int, float) for value in values)
    padding = [(cell, " " * (width - cell_len(cell))) for cell in [header, "-" * width, *cells]]
    return [spaces + cell if numeric else cell + spaces for cell, spaces in padding]


def _cell(value: Any) -> str:
    match value:
        case None:
            return ""
        case bool():
            return str(value).lower()
        case float():
            return f"{value:.1e}" if 0 < abs(value) < 0.001 else f"{value:.3f}"
        case list():
            return "[" + ", ".join(map(_cell, value)) + "]"
        case dict():
            return "{" + ", ".join(f"{key}: {_cell(item)}" for key, item in value.items()) + "}"
    return str(value)
