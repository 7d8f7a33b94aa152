"""Runs that are unfinished, unlabelled, damaged, read-only or changing while they are read."""

from dataclasses import replace

import pandas as pd
import pytest

from testbed.stored_runs import explain_row, failed_row, make_clips, make_logits, screen_row, store_run
from wherewhen_audit import AuditError, open_run
from wherewhen_audit.cli.summary import print_summary
from wherewhen_audit.pipeline.registry import run_folder
from wherewhen_audit.queries import ranks
from wherewhen_audit.queries.library import views
from wherewhen_audit.storage.compaction import compact

KINDS = {"wash": "appearance", "open": "motion", "shut": "motion"}
NAMES = {"action": list(KINDS)}
CLIPS = make_clips(dict.fromkeys(KINDS, 16))
LOGITS = {"action": make_logits(CLIPS, KINDS)}


def screen(folder, indices, **columns):
    folder.commit("screen", [screen_row(CLIPS[i].clip_id, LOGITS, i, **columns) for i in indices])


def verdicts(location):
    return open_run(location).sql("from class_verdicts")


def ask_everything(run, capsys):
    for name, view in views().items():
        if view.listed:
            run.sql(f"from {name}")
    print_summary(run)
    return " ".join(capsys.readouterr().out.split())


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return verdicts(store_run(tmp_path_factory.mktemp("whole"), CLIPS, NAMES, LOGITS).location)


def test_a_run_that_has_only_begun(tmp_path, capsys):
    store_run(tmp_path, CLIPS, NAMES)
    run = open_run(tmp_path)
    assert "Not yet scored: 48 of 48 clips" in ask_everything(run, capsys)
    assert set(run.sql("from class_verdicts")["verdict"]) == {"too_few_clips"}
    (tmp_path / "plan.parquet").unlink()
    with pytest.raises(AuditError, match=r"lacks its plan\.parquet"):
        open_run(tmp_path)
    run_folder(tmp_path / "unplanned").write_record(run.record)
    assert open_run(tmp_path / "unplanned").sql("from clips").empty


def test_an_unlabelled_run_has_predictions_and_no_verdicts(tmp_path, capsys):
    folder = store_run(tmp_path, [replace(clip, labels={}) for clip in CLIPS], NAMES, LOGITS)
    folder.commit("explain", [explain_row(CLIPS[0].clip_id, {"action": 0})])
    run = open_run(tmp_path)
    assert "no labels" in ask_everything(run, capsys)
    assert run.sql("from class_verdicts").empty
    assert run.rows("select count(label) as labels, count(predicted) as answers from predictions") == [
        {"labels": 0, "answers": 48}
    ]


def test_a_single_class_has_nothing_to_be_told_apart_from(tmp_path, capsys):
    screen(store_run(tmp_path, CLIPS[:16], NAMES), range(16))
    assert "clips of other classes" in ask_everything(open_run(tmp_path), capsys)


def test_an_open_run_stays_as_it_was_until_refreshed(tmp_path, expected):
    folder = store_run(tmp_path, CLIPS, NAMES)
    screen(folder, range(0, 48, 2))
    run = open_run(tmp_path)
    screen(folder, range(1, 48, 2))
    assert run.sql("from class_verdicts")["clips"].tolist() == [8, 8, 8]
    run.refresh()
    pd.testing.assert_frame_equal(run.sql("from class_verdicts"), expected)


def test_only_the_latest_attempt_under_the_current_settings_counts(tmp_path, expected):
    folder = store_run(tmp_path, CLIPS, NAMES)
    folder.commit("screen", [failed_row("screen", CLIPS[0].clip_id), screen_row(CLIPS[1].clip_id, LOGITS, 47)])
    screen(folder, range(48), attempt=1)
    screen(folder, range(5), attempt=1)  # stored twice
    folder.commit("screen", [screen_row(CLIPS[2].clip_id, LOGITS, 47, settings_hash="other", attempt=5)])
    folder.commit("screen", [screen_row("no longer planned", LOGITS, 0)])
    folder.commit("explain", [failed_row("explain", CLIPS[3].clip_id, "Out of memory.", "model_error")])
    pd.testing.assert_frame_equal(verdicts(tmp_path), expected)
    assert open_run(tmp_path).rows("select clip_id, error from clips where status = 'failed'") == [
        {"clip_id": CLIPS[3].clip_id, "error": "Out of memory."}
    ]


@pytest.mark.parametrize("asked_before", ["select 1", "from labelled_clips"])
def test_a_run_compacted_after_it_was_opened(tmp_path, expected, asked_before):
    folder = store_run(tmp_path, CLIPS, NAMES)
    for first in range(0, 48, 12):
        screen(folder, range(first, first + 12))
    run = open_run(tmp_path)
    run.sql(asked_before)
    compact(folder, "screen")
    assert len(folder.parts("screen")) == 1
    pd.testing.assert_frame_equal(run.sql("from class_verdicts"), expected)


def test_a_damaged_part_gets_one_message_with_its_name(tmp_path):
    store_run(tmp_path, CLIPS, NAMES, LOGITS)
    [part] = (tmp_path / "screen").iterdir()
    content = bytearray(part.read_bytes())
    for damaged in (content[:500], content[:2500] + bytes(64) + content[2564:]):
        part.write_bytes(damaged)
        with pytest.raises(AuditError, match=rf"{part.name} is damaged.*Repeat the run's command"):
            verdicts(tmp_path)


def test_the_cache_spares_the_ranking_whatever_the_thresholds(tmp_path, expected, monkeypatch):
    verdicts(store_run(tmp_path, CLIPS, NAMES, LOGITS).location)
    monkeypatch.delattr(ranks, "_rank")
    pd.testing.assert_frame_equal(verdicts(tmp_path), expected)
    strict = open_run(tmp_path, thresholds={"min_clips": 17}).sql("from class_verdicts")
    assert set(strict["verdict"]) == {"too_few_clips"}


def test_a_stale_damaged_or_unwritable_cache_changes_nothing(tmp_path, expected):
    folder = store_run(tmp_path, [replace(clip, source_group="one") for clip in CLIPS], NAMES, LOGITS)
    assert set(verdicts(tmp_path)["source_groups"]) == {1}
    folder.write_plan(CLIPS)
    pd.testing.assert_frame_equal(verdicts(tmp_path), expected)
    for file in (tmp_path / "cache").iterdir():
        file.write_bytes(file.read_bytes()[:-9])
    pd.testing.assert_frame_equal(verdicts(tmp_path), expected)
    (tmp_path / "cache").rename(tmp_path / "old")
    (tmp_path / "cache").touch()  # a file in its place stops even root from writing
    pd.testing.assert_frame_equal(verdicts(tmp_path), expected)
