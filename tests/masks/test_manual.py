"""Every query in the manual gives rows. Those on the masks agree with NumPy, on a run and on its export."""

import re
import shlex
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest
import torch
from torch.nn import functional

import wherewhen_audit as wa
from testbed.documented import DOCS, code_blocks, documented_sql
from tests.epic_tree import write_epic_tree
from tests.released.helpers import command
from wherewhen_audit.datasets.readers.registry import read_dataset

QUERIES = documented_sql("masks.md")
PAGES = sorted(page.name for page in DOCS.glob("*.md"))


@pytest.fixture(scope="module")
def hands(project, run):
    """In whole pixels of the 96x48 videos. Some reach beyond the model's crop."""
    rng, clip_ids = np.random.default_rng(0), run.sql("from explanations").clip_id
    left, top = rng.integers(10, 40, len(clip_ids)), rng.integers(0, 16, len(clip_ids))
    sides = {"left": left / 96, "top": top / 48, "right": (left + 35) / 96, "bottom": (top + 32) / 48}
    (boxes := pd.DataFrame({"clip_id": clip_ids, **sides})).to_csv(project / "hands.csv", index=False)
    return boxes.set_index("clip_id")


@pytest.fixture(scope="module", params=["a run", "an export"])
def ask(request, project, run, other, hands):
    if request.param == "a run":
        yield lambda name: run.sql(QUERIES[name], boxes=hands, other=other)
        return
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(project)
        for name in ("epic", "repaired"):
            command("export", f"runs/{name}", "--out", f"{name}.duckdb")
        with duckdb.connect("epic.duckdb", read_only=True) as connection:
            connection.execute(QUERIES["names in an export"])
            yield lambda name: connection.execute(QUERIES[name]).df()


@pytest.fixture(scope="module")
def clips(run, other):
    """With each clip's `map`, and the `likeness` of the two runs' where both have one."""
    table = run.sql("from predictions where head = 'verb'").set_index("clip_id")
    table["map"] = [masks.appearance[masks.keep].mean(0) for masks in run.masks(table.index)]
    table["grid"], theirs = grids(run), grids(other)
    table["likeness"] = {clip_id: cosine(table.grid[clip_id], grid) for clip_id, grid in theirs.items()}
    return table.assign(participant=table.metadata.str["participant"], informative=run.masks(table.index).informative)


def grids(run):
    masks = run.masks(run.sql("from explanations").clip_id)
    return pd.Series([cells[keep].mean(0) for cells, keep in zip(masks.cells, masks.keep, strict=True)], masks.clip_ids)


def cosine(first, second):
    return np.vdot(first, second) / np.linalg.norm(first) / np.linalg.norm(second)


def as_picture(cells):
    grid = torch.tensor(cells.pivot_table("value", "y", "x").to_numpy())
    return functional.interpolate(grid[None, None], (48, 48), mode="bilinear")[0, 0].numpy()


def assert_close(found, expected, tolerance):
    assert found.set_index(found.columns[0]).iloc[:, -1].to_dict() == pytest.approx(expected.to_dict(), abs=tolerance)
    assert len(found) > 1


def test_a_mean_mask(ask, run, clips):
    expected = np.mean(clips.query("label == 'open' and correct and informative")["map"].tolist(), 0)
    np.testing.assert_allclose(as_picture(ask("mean mask")), expected, atol=1e-5)
    np.testing.assert_allclose(run.mean_masks()["open"], expected, atol=1e-5)


def test_mean_masks_by_participant(ask, run, clips):
    cells, arrays = ask("mean mask by participant"), run.mean_masks("participant", where="true")
    assert set(cells.participant) == set(arrays) == {"P01", "P02"}
    for participant, own in clips.groupby("participant"):
        expected = np.mean(own["map"].tolist(), 0)
        np.testing.assert_allclose(as_picture(cells[cells.participant == participant]), expected, atol=1e-5)
        np.testing.assert_allclose(arrays[participant], expected, atol=1e-5)


def test_the_share_on_the_border(ask, clips):
    inside = np.clip(np.minimum(np.arange(1, 49), np.arange(48, 0, -1)) - 4.8, 0, 1)  # of each pixel
    shares = clips["map"].map(lambda mask: 1 - inside @ mask @ inside / mask.sum())
    assert_close(ask("border"), shares[clips.correct].groupby(clips.label).mean(), 0.002)


def test_the_share_in_the_users_boxes(ask, clips, hands):
    def share(clip_id):
        left, top, right, bottom = (hands.loc[clip_id] * [96, 48, 96, 48]).round().astype(int)
        in_video = np.pad(clips["map"][clip_id], [(0, 0), (24, 24)])
        return in_video[top:bottom, left:right].sum() / in_video.sum()

    shares = clips.index.to_series().map(share)
    assert_close(ask("boxes"), shares[clips.correct].groupby(clips.label).mean(), 0.002)


def test_boxes_that_move_meet_their_frames_and_an_empty_one_is_left_out(run):
    masks, [clip] = run.masks("P01_11_0"), run.rows("from clips where clip_id = 'P01_11_0'")
    first, second = np.flatnonzero(masks.keep)[:2]
    sides = {"left": 0, "top": 0, "right": 1, "bottom": np.arange(1, 9) / 24}
    tracks = pd.DataFrame({"clip_id": "P01_11_0", "seconds": np.add(clip["frame_times"], 4e-4), **sides})
    tracks.loc[tracks.index != second, "left"] = np.nan
    shown = masks.appearance[second]
    assert first < second
    assert run.sql(QUERIES["moving boxes"], tracks=tracks).share.item() == pytest.approx(
        shown[: 2 * (second + 1)].sum() / shown.sum(), abs=0.01
    )


def test_the_ten_most_similar_masks(ask, clips):
    expected = clips.grid.drop("P01_11_0").map(lambda grid: cosine(grid, clips.grid["P01_11_0"])).nlargest(10)
    assert_close(found := ask("similar"), expected, 1e-5)
    assert found.clip_id.tolist() == expected.index.tolist()


def test_the_overlap_of_two_runs(ask, clips):
    shared = clips.dropna(subset="likeness")
    assert (len(shared), shared.likeness.min() < 0.9) == (8, True)
    assert_close(ask("overlap"), shared.groupby("label").likeness.mean(), 1e-5)
    assert_close(ask("overlap by participant"), shared.groupby("participant").likeness.mean(), 1e-5)


def test_every_other_query_gives_rows(project, run, other, monkeypatch):
    """tests/test_readme.py runs those of the task pages, which need cue tests."""
    monkeypatch.chdir(project)
    assert len(run.sql(QUERIES["shares"]))
    for page in set(PAGES) - {"masks.md", "sql.md", "verdicts.md"}:  # tests/queries/test_views.py has the last two
        for query in code_blocks(page, "sql"):
            assert len(run.sql(query)), query
    Path("my_question.sql").write_text("from clips")
    for line in re.findall(r"^wherewhen-audit (sql [^>\n]*)", (DOCS / "sql.md").read_text(), re.MULTILINE):
        command(*shlex.split(line, comments=True))
    for code in (*code_blocks("sql.md", "python"), *code_blocks("masks.md", "python")):
        exec(code, {"wa": wa, "run": run})


def test_every_key_and_condition_in_the_manual_fits_epic(tmp_path):
    write_epic_tree(tmp_path, videos=["P02_12"], absent=["P01_11"])
    clip = read_dataset("epic100", tmp_path).clips[0]
    text = "".join(page.read_text() for page in (*DOCS.glob("*.md"), DOCS.parent / "README.md"))
    keys = set(re.findall(r"(metadata|labels)\['(\w+)'\]", text))
    assert {("metadata", "participant"), ("labels", "verb")} <= keys
    assert [key for column, key in keys if key not in getattr(clip, column)] == []
    [row] = re.findall(r"^\| `epic100`, `epic55` \|.*\|(.*)\|$", text, re.MULTILINE)
    assert set(re.findall(r"`(\w+)`", row)) == set(clip.metadata)
