"""Annotation files as text, tables and JSON."""

import csv
import io
import json
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from wherewhen_audit.datasets.limits import MAX_ANNOTATION_BYTES, MAX_TABLE_CELLS, check_clip_count
from wherewhen_audit.errors import AuditError
from wherewhen_audit.storage import files

_SEPARATORS = ",;\t|"
_MOST_LINES_ABOVE_HEADER = 100


def read_text(location: str) -> str:
    """UTF-8, UTF-16 or UTF-32, with every line ending as a newline."""
    if not files.is_file(location):
        raise AuditError(f"{location} is not a file. Check the path.")
    if files.info(location).size > MAX_ANNOTATION_BYTES:
        raise AuditError(f"{location} is past the limit of {MAX_ANNOTATION_BYTES >> 20} MB. Audit a sample of it.")
    with files.open_file(location) as file:
        content = file.read()
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise AuditError(f'{location} is a workbook or an archive, not text. Unpack it, or save it as "CSV UTF-8".')
    try:
        text = io.TextIOWrapper(io.BytesIO(content), json.detect_encoding(content)).read()
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise AuditError(
            f'{location}, line {line}: the text is not in the UTF-8 encoding. Save it as UTF-8 (in Excel, "CSV UTF-8").'
        ) from error
    if "\0" in text:
        raise AuditError(f"{location} holds NUL characters, so it is damaged or not text. Save it again as UTF-8.")
    return text


def read_lines(location: str) -> list[tuple[str, str]]:
    """Each line that is not blank, stripped, after its place for error messages."""
    lines = read_text(location).rstrip().split("\n")
    check_clip_count(len(lines), location)
    return [(f"{location}, line {number}", line.strip()) for number, line in enumerate(lines, 1) if line.strip()]


def read_json(location: str) -> Any:
    try:
        return json.loads(read_text(location))
    except json.JSONDecodeError as error:
        raise AuditError(f"{location}, line {error.lineno}: not valid JSON ({error.msg}). Mend it there.") from error


@dataclass(frozen=True)
class Table:
    columns: list[str]  # in lower case, with `_` for spaces
    separator: str
    rows: list[tuple[str, dict[str, str]]]  # a row's place for error messages, and its stripped cells by column

    def values(self, column: str) -> set[str]:
        return {row[column] for _, row in self.rows}


def read_table(location: str, required: Sequence[str] = (), *, one_of: Sequence[str] = ()) -> Table:
    """The header is the line that names the first required column, or `one_of` these in any spelling.

    Lines above it and empty rows are skipped.
    """
    text, names = read_text(location), one_of or required[:1]
    header = _header(text[: 2**18], names)
    if header is None:
        first_line = text.strip().partition("\n")[0][:120]
        raise AuditError(
            f"{location} needs a header row with a `{names[0]}` column. It starts with {first_line!r}. "
            "Add that row, or rename the column."
        )
    row_count, separator = text.rstrip().count("\n", header.start()), max(_SEPARATORS, key=header[0].count)
    check_clip_count(row_count, location)
    records = _records(location, text, header.start(), separator)
    columns = [column_name(cell) for cell in next(records)[1]]
    if row_count * len(columns) > MAX_TABLE_CELLS:
        raise AuditError(f"{location} is past the limit of {MAX_TABLE_CELLS:,} cells. Delete the columns of no use.")
    if missing := [column for column in required if column not in columns]:
        raise AuditError(f"{location} lacks the column `{missing[0]}`. Its columns are {', '.join(columns)}.")
    if repeated := [column for column in columns if column and columns.count(column) > 1]:
        raise AuditError(f"{location} has two columns named `{repeated[0]}`. Rename one.")
    rows = []
    for place, cells in records:
        if any(cells[len(columns) :]):
            raise AuditError(
                f"{place} has {len(cells)} cells under a header of {len(columns)}. "
                f"Put quotes around any value that contains {separator!r}."
            )
        cells += [""] * (len(columns) - len(cells))
        rows.append((place, {column: cell for column, cell in zip(columns, cells, strict=False) if column}))
    return Table([column for column in columns if column], separator, rows)


def _header(text: str, names: Sequence[str]) -> re.Match[str] | None:
    """A title can hold a column's name too. So a line with the first name goes first, and then the fullest one."""
    wanted = set(map(bare_name, names))
    found = [
        (bare_name(names[0]) not in cells, -sum(cell.isidentifier() for cell in cells), line)
        for line in islice(re.finditer(r"^.+$", text, re.M), _MOST_LINES_ABOVE_HEADER)
        if wanted.intersection(cells := [bare_name(cell) for cell in re.split(f"[{_SEPARATORS}]", line[0])])
    ]
    return min(found, key=lambda one: one[:2])[2] if found else None


def bare_name(heading: str) -> str:
    """The same for `Video Path`, `videoPath` and `video_path`."""
    return re.sub(r"[\s_()\[\]\"#.-]+", "", heading.lower())


def column_name(heading: str) -> str:
    return re.sub(r"[\s-]+", "_", heading.lower())


def plain_name(text: str) -> str:
    """One spelling for names that look the same: composed accents, and single ordinary spaces."""
    return files.composed(" ".join(text.split()))


def unescaped(cell: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from taking an id such as -a1B for a formula."""
    return re.sub(r"^'(?=\s*[-=+@])", "", cell)


def with_decimal_point(text: str, place: str, separator: str) -> str:
    """A comma is a decimal mark, unless it could be a thousands mark."""
    if separator != ";" and re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", text):
        raise AuditError(f"{place}: the comma in {text!r} is ambiguous. Write the number with a decimal point only.")
    return text.replace(",", ".")


def whole_number(text: str, place: str) -> int:
    if not re.fullmatch(r"-?\d{1,18}(\.0*)?", text):
        raise AuditError(f"{place}: {text!r} should be a whole number.")
    return int(text.partition(".")[0])


def _records(location: str, text: str, start: int, separator: str) -> Iterator[tuple[str, list[str]]]:
    reader = csv.reader(io.StringIO(text[start:]), delimiter=separator, skipinitialspace=True, strict=True)
    line = first_line = text.count("\n", 0, start) + 1
    try:
        for record in reader:
            if any(cells := [sys.intern(cell.strip()) for cell in record]):
                yield f"{location}, line {line}", cells
            line = first_line + reader.line_num
    except csv.Error as error:
        raise AuditError(f"{location}, line {line}: a quotation mark is out of place ({error}).") from error
