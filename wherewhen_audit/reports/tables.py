"""A table as CSV or LaTeX, in which users' text stays text."""

import csv
import io
import json
import re
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

_FORMULA_STARTS = ("=", "+", "-", "@")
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


def to_csv(frame: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe. Lists and maps become JSON."""
    rows = [frame.columns, *frame.itertuples(index=False, name=None)]
    return "".join(_csv_line([_csv_cell(value) for value in row]) for row in rows)


def to_latex(frame: pd.DataFrame) -> str:
    """A `tabular` for the booktabs package."""
    alignment = "".join("r" if dtype.kind in "iuf" else "l" for dtype in frame.dtypes)
    header, *body = (
        " & ".join(_latex_cell(value) for value in row) + r" \\"
        for row in [frame.columns, *frame.itertuples(index=False, name=None)]
    )
    lines = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", header, r"\midrule", *body, r"\bottomrule"]
    return "\n".join([*lines, r"\end{tabular}", ""])


def _csv_line(cells: list[str]) -> str:
    # The writer quotes a carriage return only if its own line ending has one.
    line = io.StringIO()
    csv.writer(line, lineterminator="\r\n").writerow(cells)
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
    escaped = " ".join(_text(value).split()).translate(_LATEX_ESCAPES)
    return re.sub("-(?=-)", "-{}", escaped)


def _is_missing(value: Any) -> bool:
    return pd.api.types.is_scalar(value) and pd.isna(value)


def _text(value: Any) -> str:
    if isinstance(value, bytes | bytearray):
        return value.hex()
    if isinstance(value, np.ndarray | list | tuple | dict):
        return json.dumps(value, ensure_ascii=False, default=lambda v: v.tolist() if hasattr(v, "tolist") else str(v))
    return str(value)
