"""A user's own table, from a DataFrame or a CSV file, ready to be joined with a run's views."""

import re

import pandas as pd
import pyarrow as pa

from wherewhen_audit.datasets.annotations.text_files import Table, bare_name, read_table, unescaped, with_decimal_point
from wherewhen_audit.errors import AuditError
from wherewhen_audit.text import first_line

# What views join on. These are text, also where they look like numbers, as a Dataset's ids do.
_KEYS = ("clip_id", "class_name", "source_group")
_NUMBER = re.compile(r"[-+]?(?!0\d)(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_MISSING = ("", "na", "n/a", "nan", "null", "none")


def from_frame(name: str, frame: pd.DataFrame | pa.Table) -> pa.Table:
    try:
        if isinstance(frame, pd.DataFrame):
            frame = pa.Table.from_pandas(frame, preserve_index=any(frame.index.names))
        for key in set(_KEYS).intersection(frame.column_names):
            frame = frame.set_column(frame.column_names.index(key), key, frame[key].cast(pa.string()))
    except (pa.ArrowException, ValueError) as error:
        raise AuditError(f"The table {name} cannot be read: {first_line(error)}. Give each column one type.") from None
    return frame


def from_file(location: str) -> pa.Table:
    table, keys = read_table(location, one_of=_KEYS), {bare_name(key): key for key in _KEYS}
    names = {column: keys.get(bare_name(column), column) for column in table.columns}
    return pa.table({name: _values(table, column, is_text=name in _KEYS) for column, name in names.items()})


def _values(table: Table, column: str, *, is_text: bool) -> pa.Array:
    """Numbers, if most of its cells are."""
    filled = [(place, row[column]) for place, row in table.rows if row[column].lower() not in _MISSING]
    others = [(place, cell) for place, cell in filled if not _NUMBER.fullmatch(cell)]
    if is_text or 2 * len(others) >= len(filled) > 0:
        return pa.array([unescaped(row[column]) or None for _, row in table.rows], pa.string())
    for place, cell in others:
        raise AuditError(f"{place}: {cell!r} is no number, and most of the column `{column}` is. Mend or empty it.")
    numbers = {place: float(with_decimal_point(cell, place, table.separator)) for place, cell in filled}
    return pa.array([numbers.get(place) for place, _ in table.rows], pa.float64())
