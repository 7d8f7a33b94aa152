import re

import numpy as np
import pytest

from testbed.documented import DOCS, code_blocks
from testbed.stored_runs import explain_row, make_clips, make_logits, store_run
from wherewhen_audit import AuditError, open_run
from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.queries.catalogue import describe_views
from wherewhen_audit.queries.library import views


def test_the_manual_lists_every_view_and_only_columns_that_exist(typical):
    manual = (DOCS / "sql.md").read_text()
    for view in describe_views(typical).to_pylist():
        assert view["description"], view["view"]
        assert f"`{view['view']}`" in manual, f"docs/sql.md lacks {view['view']}"
        if row := re.search(rf"^\| `{view['view']}` \|.*?\|(.*)\|$", manual, re.MULTILINE):
            assert re.findall(r"`(\w+)`", re.sub(r"\(.*?\)", "", row[1])) == view["columns"], view["view"]


@pytest.mark.parametrize("page", ["sql.md", "verdicts.md"])
def test_the_manuals_queries_give_rows(typical, page):
    queries = code_blocks(page, "sql")
    assert queries
    for query in queries:
        assert len(typical.sql(query)), query


def test_clips_show_how_far_each_got(typical):
    clips = typical.sql("from clips").set_index("clip_id")
    assert clips["status"].value_counts().to_dict() == {"screened": 95, "explained": 28, "failed": 1, "pending": 1}
    assert clips.loc["broken", "error"] == "The file is empty."
    assert list(clips.loc["wash-00", "frame_times"]) == [(t + 0.5) / 8 for t in range(8)]
    counts = {"planned": 125, "screened": 123, "explained": 28, "edited": 10, "failed": 1, "pending": 1}
    assert typical.rows("from coverage") == [counts | {"labelled": 125, "absent": 0}]
    assert typical.rows("select stage, error_kind, clips, example_clip_id from failures") == [
        {"stage": "screen", "error_kind": "unreadable", "clips": 1, "example_clip_id": "broken"}
    ]


def test_predictions_agree_with_the_stored_logits(typical):
    rows = typical.rows("from predictions join logits using (clip_id, head) where probe = 'intact'")
    assert len(rows) == 2 * 123
    for row in rows:
        probabilities = np.exp(row["logits"]) / np.exp(row["logits"]).sum()
        assert row["predicted"] == typical.record.model.class_names[row["head"]][probabilities.argmax()]
        assert row["probability"] == pytest.approx(probabilities.max(), abs=1e-5)


def test_masks_come_back_as_arrays(typical):
    masks = typical.masks("wash-00")
    assert masks.appearance.shape == (8, 32, 32)
    assert masks.appearance[2, 8, 8] > 0.9 > 0.1 > masks.appearance[2, 24, 24]
    assert np.flatnonzero(masks.motion > 0.5).tolist() == np.flatnonzero(masks.keep).tolist() == [2, 5]


@pytest.mark.parametrize(
    ("clip_id", "message"),
    [("wash-20", "its status is screened"), ("broken", "The file is empty"), ("' or 1=1 --", "has no clip")],
)
def test_a_clip_without_masks_says_why(typical, clip_id, message):
    with pytest.raises(AuditError, match=message):
        typical.masks(clip_id)


def test_views_by_class_leave_out_the_masks_of_wrong_predictions(tmp_path):
    clips = make_clips({"a": 3, "b": 1})
    logits = {"action": make_logits(clips, {"a": "motion", "b": "motion"})}
    folder = store_run(tmp_path, clips, {"action": ["a", "b"]}, logits)
    folder.commit(
        "explain",
        [
            explain_row("a/000.mp4", {"action": 0}, kept=(0, 1), staticness=0.2),
            explain_row("a/001.mp4", {"action": 0}, kept=(1, 2, 3, 4), staticness=0.4),
            explain_row("a/002.mp4", {"action": 1}, kept=(7,), staticness=1.0),
        ],
    )
    run = open_run(tmp_path)
    assert run.rows("select class_name, clips, kept_frames, staticness from masks_by_class") == [
        {"class_name": "a", "clips": 2, "kept_frames": 3, "staticness": pytest.approx(0.3)}
    ]
    assert run.sql("from motion_timing")["kept_share"].tolist() == [0.5, 1, 0.5, 0.5, 0.5, 0, 0, 0]


def test_transitions_show_what_a_class_becomes_backwards(tmp_path):
    clips = make_clips({"open": 4, "close": 4})
    forwards = np.repeat([[5.0, 0], [0, 5]], 4, axis=0)
    forwards[0] = [0, 5]  # wrong when intact, so it is left out
    logits = {"intact": forwards, "reversed": forwards[:, ::-1]}
    store_run(tmp_path, clips, {"action": ["open", "close"]}, {"action": logits})
    assert open_run(tmp_path).rows("select class_name, becomes, clips, share from class_transitions") == [
        {"class_name": "close", "becomes": "open", "clips": 4, "share": 1},
        {"class_name": "open", "becomes": "close", "clips": 3, "share": 1},
    ]


def test_metadata_and_examples_find_the_participant_who_has_the_shortcut(tmp_path):
    people = ["P1"] * 16 + ["P2"] * 4 + ["P1", "P2"] * 30
    labels = ["wash"] * 20 + ["open"] * 30 + ["close"] * 30
    clips = [
        Clip(f"{i:02}", "", str(i), {"action": label}, metadata={"who's": person})
        for i, (label, person) in enumerate(zip(labels, people, strict=True))
    ]
    logits = make_logits(clips, {"wash": "appearance", "open": "motion", "close": "motion"})
    logits["still"][16:20, :, 0] -= 12
    store_run(tmp_path, clips, {"action": ["wash", "open", "close"]}, {"action": logits})
    run = open_run(tmp_path)
    by_person = run.sql("from reliance_by_metadata where class_name = 'wash' and metadata_column = ?", ["who's"])
    assert by_person["value"].tolist() == ["P1", "P2"]
    assert by_person["share_of_class"].tolist() == [0.8, 0.2]
    assert by_person["reliance"].tolist() == pytest.approx([1, 0], abs=0.05)
    examples = run.sql("from example_clips where class_name = 'wash' order by contradicts_rank")
    assert set(examples["verdict"]) == {"appearance"}
    assert set(examples["clip_id"][:4]) == {"16", "17", "18", "19"}
    assert examples["shows_rank"].tolist() == list(range(20, 0, -1))


def test_a_verb_that_its_noun_gives_away_shows_in_the_labels_alone(typical):
    verbs = typical.sql("from verbs_from_nouns").set_index("verb")
    assert verbs.index[0] == "peel"
    assert verbs.loc["peel", ["predictability", "top_noun", "top_noun_share"]].tolist() == [1, "potato", 1]
    assert verbs.drop("peel")["predictability"].max() < 0.1
    assert typical.rows("select noun, clips, share_of_verb, share_of_noun from verb_by_noun where verb = 'peel'") == [
        {"noun": "potato", "clips": 24, "share_of_verb": 1, "share_of_noun": 1}
    ]


def test_a_noun_seen_in_one_group_predicts_nothing(tmp_path):
    clips = [Clip(str(i), "", str(i // 2), {"verb": "ab"[i // 4], "noun": f"n{i // 2}"}) for i in range(8)]
    store_run(tmp_path, clips, {"verb": ["a", "b"], "noun": ["n0", "n1", "n2", "n3"]})
    assert open_run(tmp_path).sql("from verbs_from_nouns")["predictability"].tolist() == [0, 0]


def test_a_column_named_like_a_view_does_not_load_that_view(typical):
    run = open_run(typical.folder.location)
    run.sql("select 'show' as logits from coverage")
    assert ("stored_scores",) not in run.database.connection.execute("show tables").fetchall()
    assert set(views()) <= set(run.sql("show tables")["name"])
