"""Promise 2, for the masks that both releases stored as zlib streams."""

import zlib
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import wherewhen_audit as wa
from tests.released.helpers import command
from wherewhen_audit.storage.parts import parquet_bytes

INPUTS = ["--dataset", "manifest", "--annotations", "clips.csv", "--model", "model.py:build", "--workers", "0"]


@pytest.fixture(params=[("format_1", "answers"), ("format_2", "answers/run")], ids=lambda one: one[0])
def released(request):
    """Each mask's bytes, as that release gave them."""
    request.getfixturevalue(request.param[0])
    rows = pq.read_table(Path(request.param[1], "explanation_details.parquet")).to_pylist()
    return {row["clip_id"]: np.frombuffer(zlib.decompress(row["appearance_mask"]), np.uint8) for row in rows}


def assert_unchanged(ask, released):
    rows = ask("select clip_id, list(value order by frame, y, x) as cells from mask_cells group by clip_id")
    cells = dict(zip(rows.clip_id, rows.cells, strict=True))
    for clip_id, levels in released.items():
        np.testing.assert_allclose(cells[clip_id], (levels / 255) ** 2, rtol=1e-12)


def test_they_read_back_unchanged_in_the_run_and_in_its_export(released):
    run = wa.open_run("run")
    assert_unchanged(run.sql, released)
    np.testing.assert_allclose(
        run.masks(released).cells.ravel(), (np.concatenate([*released.values()]) / 255) ** 2, 1e-6
    )
    assert run.rows("select distinct source_x from mask_cells") == [{"source_x": None}]
    command("export", "run", "--out", "run.duckdb")
    with duckdb.connect("run.duckdb", read_only=True) as connection:
        assert_unchanged(lambda query: connection.execute(query).df(), released)


def test_they_would_take_little_more_room_today(released):
    levels = list(released.values())
    today = pa.table({"appearance_levels": pa.array(levels, pa.list_(pa.uint8()))})
    then = pa.table({"appearance_mask": [zlib.compress(one.tobytes(), 9) for one in levels]})
    assert len(parquet_bytes(today)) < 1.25 * len(parquet_bytes(then))


@pytest.mark.slow
def test_a_resume_places_them_and_merges_them_with_new_ones(released):
    command("run", *INPUTS, "--out=run", "--skip-cues", "--masks-per-class=all")
    run = wa.open_run("run")
    assert_unchanged(run.sql, released)
    assert not run.rows("from mask_cells where source_x is null limit 1")
    assert not run.rows("from mask_coverage where unmeasured > 0")
