import tomllib
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from typer.testing import CliRunner

from wherewhen_audit.cli.main import app

HERE = Path(__file__).parent
DOCUMENTED = tomllib.loads((HERE / "format_2/documented.toml").read_text())
# Names that a release's docs show, and that CHANGELOG.md gives an upgrade step for.
GONE = {"confirm", "class_confirmations", "class_causes", "min_edit_effect", "appearance_mask"}


def command(*words, exit_code=0):
    result = CliRunner().invoke(app, words, catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result.output


def values(nested):
    if isinstance(nested, dict | list | tuple):
        return [value for item in (nested.values() if isinstance(nested, dict) else nested) for value in values(item)]
    return [nested]


def answer_files(folder):
    return [file for file in sorted(Path(folder).glob("*.parquet")) if file.stem not in GONE]


def assert_same_rows(found, file, tolerance, left_out=()):
    """In any order of rows, and whatever columns were added since."""
    released = pq.read_table(file)
    names = [name for name in released.column_names if name not in (*left_out, *GONE)]
    rows = [[values(row) for row in table.select(names).to_pylist()] for table in (released, found)]
    for side in rows:
        side.sort(key=lambda row: repr([value for value in row if not isinstance(value, float)]))
    assert values(rows[1]) == pytest.approx(values(rows[0]), abs=tolerance, nan_ok=True), file.stem


def stored_files(folder):
    return {file: file.read_bytes() for file in Path(folder).rglob("*") if file.is_file() and "cache" not in file.parts}
