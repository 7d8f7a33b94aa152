"""A query's result as an aligned table, CSV, JSON or LaTeX."""

import json
import math
import sys
from decimal import Decimal
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.cells import cell_len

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
    rows = list(zip(*_columns(result), strict=True))
    if output_format is Format.json:
        names = _distinct(result.column_names)
        records = (json.dumps(dict(zip(names, row, strict=True)), ensure_ascii=False) for row in rows)
        text = "[" + ",\n ".join(records) + "]\n"
    else:
        import pandas as pd

        from wherewhen_audit.reports.tables import to_csv, to_latex

        frame = pd.DataFrame(rows, columns=result.column_names, dtype=object)  # whole numbers stay whole
        text = to_csv(frame) if output_format is Format.csv else to_latex(frame.convert_dtypes())
    sys.stdout.buffer.write(text.encode())  # UTF-8, whatever the locale
    sys.stdout.buffer.flush()


def _columns(result: "pa.Table") -> list[list[Any]]:
    # Through text, a float32 of 0.1 does not become 0.10000000149.
    columns = (column.cast("string").cast("double") if column.type == "float" else column for column in result.columns)
    return [[_plain(value) for value in column.to_pylist(maps_as_pydicts="strict")] for column in columns]


def _plain(value: Any) -> Any:
    """The value in JSON's own types, which have no NaN."""
    match value:
        case None | bool() | int() | str():
            return value
        case float():
            return value if math.isfinite(value) else None
        case Decimal():
            return int(value) if value.as_tuple().exponent == 0 else float(value)
        case bytes():
            return value.hex()
        case list():
            return [_plain(item) for item in value]
        case dict():
            return {str(key): _plain(item) for key, item in value.items()}
    return str(value)


def _distinct(names: list[str]) -> list[str]:
    """A join can repeat a column's name, and a JSON object cannot."""
    distinct: list[str] = []
    for name in names:
        while name in distinct:
            name += "_1"
        distinct.append(name)
    return distinct


def _print_table(result: "pa.Table") -> None:
    """In a terminal, the columns that do not fit go on in another block."""
    shown = result.slice(0, _TERMINAL_ROWS) if out.is_terminal else result
    blocks: list[list[list[str]]] = [[]]
    for name, values in zip(shown.column_names, _columns(shown), strict=True):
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
