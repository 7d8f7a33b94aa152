"""A table as CSV, JSON or LaTeX, in which users' text stays text."""

import csv
import io
import json
import math
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

_FORMULA_STARTS = ("=", "+", "-", "@")
_LINE_LETTERS, _WIDEST_CELL_LETTERS = 78, 45  # in small type, on a page of one column
_ROWS_A_PIECE = 15  # a tabular cannot go on over a page
_UNBROKEN = re.compile(r"\(\S+ to \S+\)|\S+")  # a word, or an interval
_LATEX_ESCAPES = str.maketrans(
    {
        **{character: "\\" + character for character in "&%$#_{}"},
        # After a row's closing \\, a bare [ or * would be read as that command's option.
        **{character: "{" + character + "}" for character in "[]*"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"{\ttfamily\char34}",
        "'": r"\textquotesingle{}",
        "`": r"\textasciigrave{}",
    }
)


def table_text(result: pa.Table, output_format: str) -> str:
    """`output_format` is csv, json or latex."""
    rows = list(zip(*plain_columns(result), strict=True))
    if output_format == "json":
        names = _distinct(result.column_names)
        records = (json.dumps(dict(zip(names, row, strict=True)), ensure_ascii=False) for row in rows)
        return "[" + ",\n ".join(records) + "]\n"
    frame = pd.DataFrame(rows, columns=result.column_names, dtype=object)  # whole numbers stay whole
    return to_csv(frame) if output_format == "csv" else to_latex(frame.convert_dtypes())


def to_csv(frame: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe. Lists and maps become JSON."""
    rows = [frame.columns, *frame.itertuples(index=False, name=None)]
    return "".join(csv_line(row) for row in rows)


def to_latex(frame: pd.DataFrame) -> str:
    """A `tabular` for the booktabs package."""
    alignment = "".join("r" if dtype.kind in "iuf" else "l" for dtype in frame.dtypes)
    header, *body = (
        " & ".join(_latex_cell(value) for value in row) + r" \\"
        for row in [frame.columns, *frame.itertuples(index=False, name=None)]
    )
    lines = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", header, r"\midrule", *body, r"\bottomrule"]
    return "\n".join([*lines, r"\end{tabular}", ""])


def to_paper_latex(columns: Mapping[str, Sequence[str]]) -> str:
    """Cells that are text already, as `tabular`s as wide as the text, in which long cells wrap between words."""
    texts = [[heading, *column] for heading, column in columns.items()]
    least = np.array(
        [max(_letters(word) for text in column for word in _UNBROKEN.findall(text) or [""]) for column in texts]
    )
    longest = np.array([min(max(map(_letters, column)), _WIDEST_CELL_LETTERS) for column in texts])
    spare, line = np.maximum(longest - least, 0) + 0.5, _LINE_LETTERS - 1.4 * len(texts)
    widths = least + spare * np.clip((line - least.sum()) / spare.sum(), 0, 1)
    shares = widths / max(widths.sum(), line)
    room = rf"(\linewidth-{2 * len(texts)}\tabcolsep)"
    alignment = "".join(rf"p{{\dimexpr{room}*{int(1000 * share)}/1000}}" for share in shares)
    header, *body = (
        " & ".join(rf"\raggedright {_paper_cell(text)}" for text in row) + r" \tabularnewline"
        for row in zip(*texts, strict=True)
    )
    start = [rf"\noindent\begin{{tabular}}{{{alignment}}}", r"\toprule", header, r"\midrule"]
    pieces = (
        "\n".join([*start, *body[first : first + _ROWS_A_PIECE], r"\bottomrule", r"\end{tabular}"])
        for first in range(0, max(1, len(body)), _ROWS_A_PIECE)
    )
    return r"{\footnotesize\setlength{\tabcolsep}{3pt}" + "\n" + "\n\n\\medskip".join(pieces) + "}\n"


def _letters(text: str) -> float:
    """Its rough width, in letters such as a."""
    return 0.3 + sum(
        1.5 if one.isupper() or one in "mw%&#" else 0.65 if one in "fijlrst.,() " else 1.05 for one in text
    )


def _paper_cell(text: str) -> str:
    return re.sub(r"(?<![\w}-])-(?=\d)", "$-$", latex_text(text)).replace("\N{EN DASH}", "--")


def plain_columns(result: pa.Table) -> list[list[Any]]:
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


def csv_line(values: Iterable[Any]) -> str:
    # The writer quotes a carriage return only if its own line ending has one.
    line = io.StringIO()
    csv.writer(line, lineterminator="\r\n").writerow(map(_csv_cell, values))
    return line.getvalue().removesuffix("\r\n") + "\n"


def _csv_cell(value: Any) -> str:
    if isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS):
        return "'" + value
    return "" if _is_missing(value) else _text(value)


def _latex_cell(value: Any) -> str:
    if _is_missing(value):
        return "--"
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return str(value).replace("-", "$-$")
    if isinstance(value, Real):
        number = float(value)
        if 0 < abs(number) < 0.001:  # a small p-value must not read as zero
            mantissa, exponent = f"{number:.1e}".split("e")
            return rf"${mantissa}\times10^{{{int(exponent)}}}$"
        return f"{number:.3f}".replace("-", "$-$")
    return latex_text(_text(value))


def latex_text(text: str) -> str:
    # pdfLaTeX knows an accented letter only as one character.
    escaped = " ".join(unicodedata.normalize("NFC", text).split()).translate(_LATEX_ESCAPES)
    return re.sub(r"([-,])(?=\1)", r"\1{}", "".join(filter(str.isprintable, escaped)))


def _is_missing(value: Any) -> bool:
    return pd.api.types.is_scalar(value) and pd.isna(value)


def _text(value: Any) -> str:
    if isinstance(value, bytes | bytearray):
        return value.hex()
    if isinstance(value, np.ndarray | list | tuple | dict):
        return json.dumps(value, ensure_ascii=False, default=lambda v: v.tolist() if hasattr(v, "tolist") else str(v))
    return str(value)
