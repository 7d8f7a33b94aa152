"""Intervals by class, and the comparison of two runs, on masks that are made up."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import wherewhen_audit as wa
from testbed.stored_runs import HASHES, SETTINGS, explain_row, make_clips, make_logits, store_run
from tests.released.helpers import command
from wherewhen_audit.schemas.mask_codec import encode_masks

KINDS = {"stays": "appearance", "moves": "appearance"}
CLIPS = make_clips(dict.fromkeys(KINDS, 20), groups=6)
SHARES = np.random.default_rng(0).uniform(0.3, 0.5, len(CLIPS))


def stored(location, shift_cells=0, **sampling):
    """In each class, clip 0 is wrong, 1 uninformative, 2 without an actor and 3 not segmented."""
    settings = {HASHES[stage]: one for stage, one in SETTINGS.items()}
    settings["shares"] = {"masks": HASHES["explain"], "segments": "segment"}
    record = {"settings": settings, "current": HASHES | {"segment": "segment", "shares": "shares"}}
    folder = store_run(
        location, CLIPS, {"action": list(KINDS)}, {"action": make_logits(CLIPS, KINDS)}, **record, **sampling
    )
    masks, shares = [], []
    for place, clip in enumerate(CLIPS):
        label, number = divmod(place, 20)
        grid, keep, shift = np.zeros((8, 8, 8)), np.arange(8) < 2, shift_cells * label
        grid[:, 1:3, 1 + shift : 3 + shift] = 255
        own = encode_masks(grid, 0.9 * keep, keep) | {"informative": number != 1, "centre_x": (2 + shift) / 8}
        masks.append(explain_row(clip.clip_id, {"action": label ^ (number == 0)}, **own))
        actor = SHARES[place] + shift * SHARES[-place] / 2
        regions = [
            {"region": "actor", "share": actor, "area": 0.1},
            {"region": "scene", "share": 1 - actor, "area": 0.9},
        ]
        row = {"clip_id": clip.clip_id, "settings_hash": "shares", "attempt": 0, "regions": regions * (number != 2)}
        shares += [row] * (number != 3)
    folder.commit("explain", masks)
    folder.commit("explain", masks[:5])  # as a killed command may
    folder.commit("shares", shares)
    return wa.open_run(location)


def test_a_classes_interval_is_a_jackknife_over_its_source_groups(tmp_path):
    run = stored(tmp_path / "run")
    counts = {"masks": 20, "misclassified": 1, "uninformative": 1, "without_actor": 1, "unmeasured": 1, "measured": 16}
    assert run.rows("select * exclude (head, class_name) from mask_coverage") == [counts] * 2
    shares, groups = SHARES[4:20], np.array([clip.source_group for clip in CLIPS[4:20]])
    replicates = [shares[groups != group].mean() for group in set(groups)]
    margin = stats.t.ppf(0.975, 5) * np.sqrt(5 * np.var(replicates))
    [row] = run.rows("from mask_shares_by_class where class_name = 'stays' and region = 'actor'")
    assert (row["clips"], row["source_groups"]) == (16, 6)
    found = [row[name] for name in ("share_low", "share_high", "excess_low")]
    assert found == pytest.approx(shares.mean() + np.array([-margin, margin, -margin - 0.1]), abs=1e-6)
    assert run.rows("select count(*) as cells from mask_cells") == [{"cells": 40 * 8 * 8 * 8}]
    text = " ".join(Path(run.report(examples=0)).read_text().split())
    assert (
        "Left out of 20 masks: 1 for a wrong answer, and 1 no better than an empty or a random mask. "
        "The shares also leave out 1 with no actor found, and 1 not segmented." in text
    )


def test_compare_says_where_the_masks_moved_and_nothing_of_those_that_stayed(tmp_path):
    first, second = stored(tmp_path / "a"), stored(tmp_path / "b", shift_cells=1)
    changes = wa.compare(first, second, masks=True).set_index("class_name")
    assert changes.moved.dropna().to_dict() == {"moves": "onto the actor, off the scene, to the right"}
    assert changes[["likeness", "x_change", "clips", "compared"]].loc[["moves", "stays"]].to_numpy() == pytest.approx(
        np.array([[0.5, 0.125, 20, 19], [1, 0, 20, 19]])
    )
    locations = [first.folder.location, second.folder.location]
    assert "The masks moved in moves (onto the actor" in command("compare", *locations)
    assert "0.50" in command("compare", *locations, "--masks")


def test_masks_of_another_crop_are_not_compared(tmp_path):
    changes = wa.compare(stored(tmp_path / "a"), stored(tmp_path / "b", size=64), masks=True)
    assert (changes.other_crop.tolist(), changes.likeness.isna().all()) == ([19, 19], True)


@pytest.mark.parametrize(
    "text",
    [
        "clip_id,left,top,right,bottom\nstays/004.mp4,0,0,0.25,1\n",
        "\ufeffMy boxes\n\nClip ID;Left;Top;Right;Bottom\r\n;;;;\r\nstays/004.mp4;0;0;0,25;1\r\n",
        'ClipId\tleft\ttop\tright\tbottom\tnote\n"stays/004.mp4"\t0.0\t0\t2.5E-1\t1\t=x\n',
    ],
)
def test_boxes_join_from_a_file_as_users_save_it(tmp_path, text):
    (file := tmp_path / "my boxes.csv").write_text(text)
    query = (
        "select share_in_box(cell, b.left, b.top, b.right, b.bottom) as s from mask_cells cell join b using (clip_id)"
    )
    location = stored(tmp_path / "run").folder.location
    assert command("sql", location, query, "--with", f"b={file}", "--format=csv").split() == ["s", "0.5"]


@pytest.mark.parametrize(
    ("rows", "name", "message"),
    [
        ("stays/004.mp4,10,20,200,180", "b", "Divide pixels by video_width"),
        ("stays/004.mp4,0.5,0.5,0.2,0.2", "b", "left, top, right and bottom"),
        ("004,0,0,1,1", "b", "No clip_id of b, such as '004'"),
        ("stays/004.mp4,0,0,1,1\nx,0,0,1,1\ny,O.1,0,1,1", "b", "line 4: 'O.1' is no number"),
        ("stays/004.mp4,0,0,1,1", "clips", "'clips' is taken"),
    ],
)
def test_boxes_that_would_give_a_wrong_share_are_refused(tmp_path, rows, name, message):
    (file := tmp_path / "boxes.csv").write_text(f"clip_id,left,top,right,bottom\n{rows}\n")
    query = "select share_in_box(cell, b.left, b.top, b.right, b.bottom) from mask_cells cell join b using (clip_id)"
    with pytest.raises(wa.AuditError, match=message):
        stored(tmp_path / "run").sql(query, **{name: file})


def test_a_table_or_a_run_is_there_for_one_query_only(tmp_path):
    run, named = stored(tmp_path / "run"), pd.DataFrame({"class_name": ["moves"], "size": [3]})
    query = "select size, verdict from named join other.class_verdicts using (class_name)"
    for _ in range(2):
        assert run.rows(query, named=named, other=run) == [{"size": 3, "verdict": "appearance"}]
    with pytest.raises(wa.AuditError, match="no view or table 'named'"):
        run.sql("from named")


def test_a_list_of_masks_is_stacked_in_its_order(tmp_path, monkeypatch):
    run, ids = stored(tmp_path / "run", shift_cells=2), ["moves/001.mp4", "stays/007.mp4", "moves/001.mp4"]
    stack = run.masks(ids)
    np.testing.assert_array_equal(stack.appearance, [run.masks(clip_id).appearance for clip_id in ids])
    assert (stack.informative.tolist(), stack[ids[1]].informative, len(run.masks([]))) == (
        [False, True, False],
        True,
        0,
    )
    assert ids[1] in stack
    assert list(run.mean_masks("label, informative", where="correct"))[:2] == [("moves", False), ("moves", True)]
    with pytest.raises(wa.AuditError, match="has no clip 'nope'"):
        run.masks([*ids, "nope"])
    monkeypatch.setattr("wherewhen_audit.queries.mask_arrays.allocated_memory_bytes", lambda: 10**5)
    with pytest.raises(wa.AuditError, match=r"Take \.cells"):
        _ = run.masks(ids).appearance
