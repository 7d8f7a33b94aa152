"""Datasets that can only be iterated."""

import itertools
import random
from pathlib import Path

import pytest
import torch

import wherewhen_audit as wa
from testbed.tensor_clips import COLOURS, ColourClips, ColourNet
from tests.python.helpers import accuracy, notes, stored_logits
from wherewhen_audit.datasets import stream_reader

CLIPS = ColourClips(10**6)
QUICK = {"class_names": COLOURS, "skip_cues": True}


class Stream(torch.utils.data.IterableDataset):
    def __init__(self, indices):
        self.indices, self.given = indices, 0

    def __iter__(self):
        for index in self.indices():
            self.given += 1
            yield CLIPS[index]


def test_a_stream_is_read_once_and_scored_as_a_list_is(audit):
    stream = Stream(lambda: range(12))
    run = audit(ColourNet(), stream, class_names=COLOURS)
    listed = audit(ColourNet(), ColourClips(12), out="listed", **QUICK)
    torch.testing.assert_close(stored_logits(run), stored_logits(listed), rtol=0, atol=0)
    assert (stream.given, accuracy(run)) == (12, 1)
    assert wa.open_run("run").why("4", ColourNet()).predicted[0] == "green"


def test_a_stream_may_reuse_its_tensor_and_the_folder_may_hold_the_users_files(audit):
    Path("run/items").mkdir(parents=True)
    Path("run/items/notes.txt").write_text("mine")
    held = CLIPS.clip(0)
    run = audit(ColourNet(), ((held.copy_(CLIPS.clip(index)), index % 3) for index in range(6)), **QUICK)
    assert (len(stored_logits(run)), accuracy(run), Path("run/items/notes.txt").read_text()) == (6, 1, "mine")


def test_a_sample_comes_from_all_of_a_sorted_stream_and_no_gate_takes_it_for_the_whole(audit):
    run = audit(ColourNet(), Stream(lambda: sorted(range(150), key=lambda index: index % 3)), limit=18, **QUICK)
    assert (run.sql("from predictions").label.nunique(), len(list(Path("run/items").glob("*-*")))) == (3, 18)
    assert "A random 18 of the 150 items" in notes(run)
    with pytest.raises(wa.AuditError, match="it lacks 132 of 150 clips"):
        run.require_whole(0)


def test_a_stream_with_no_end_is_cut_off(audit, monkeypatch):
    endless = Stream(itertools.count)
    monkeypatch.setattr(stream_reader, "_USUAL_BYTES", 5.5 * CLIPS.clip(0).nbytes // 1)
    run = audit(ColourNet(), endless, **QUICK)
    assert (len(stored_logits(run)), endless.given, "had not ended" in notes(run)) == (5, 51, True)


def test_a_stream_that_goes_round_gives_each_clip_once(audit):
    run = audit(ColourNet(), (CLIPS[index] for index in itertools.cycle(range(9))), **QUICK)
    assert len(stored_logits(run)) == 9


def test_a_resume_takes_the_same_sample_and_refuses_another_stream(audit):
    shuffled = Stream(lambda: random.Random().sample(range(30), 30))
    first = stored_logits(audit(ColourNet(), shuffled, limit=9, **QUICK))
    for again in (shuffled, iter([])):
        assert stored_logits(audit(ColourNet(), again, limit=9, **QUICK)).equal(first)
    with pytest.raises(wa.AuditError, match="a sample of other items"):
        audit(ColourNet(), Stream(lambda: range(30, 60)), limit=9, **QUICK)
    with pytest.raises(wa.AuditError, match="holds a sample of 9 items"):
        audit(ColourNet(), shuffled, limit=20, **QUICK)


def test_a_generator_outlives_a_wrong_option(audit):
    items = ((CLIPS.clip(index).transpose(0, 1), index % 3) for index in range(6))
    with pytest.raises(wa.AuditError, match='Give layout="TCHW"'):
        audit(ColourNet(), items, **QUICK)
    assert accuracy(audit(ColourNet(lambda score, v: score(v.transpose(1, 2))), items, layout="TCHW", **QUICK)) == 1


@pytest.mark.parametrize("count", [12, 45])
def test_a_generator_loses_no_item_to_a_missing_key(audit, count):
    items = ({"x": CLIPS.clip(index), "label": index % 3} for index in range(count))
    with pytest.raises(wa.AuditError, match="Say where its video is"):
        audit(ColourNet(), items, **QUICK)
    assert len(stored_logits(audit(ColourNet(), items, item_keys={"video": "x"}, **QUICK))) == count


def test_a_generator_that_dies_is_reported_and_one_that_was_interrupted_is_not_read_on(audit):
    dying = (CLIPS[index + 0 // (index - 40)] for index in range(90))
    assert "may have ended there: ZeroDivisionError" in notes(audit(ColourNet(), dying, limit=6, **QUICK))

    def item(index):
        if index == 40:
            raise KeyboardInterrupt
        return CLIPS[index]

    interrupted = map(item, range(90))
    with pytest.raises(KeyboardInterrupt):
        audit(ColourNet(), interrupted, out="other", **QUICK)
    with pytest.raises(wa.AuditError, match="read in part before"):
        audit(ColourNet(), interrupted, out="other", **QUICK)


def test_an_item_that_fails_or_is_damaged_on_disk_fails_alone(audit):
    items = map(lambda index: CLIPS[index + 0 // (index - 4)] if index != 7 else "text", range(12))  # noqa: C417
    with pytest.raises(wa.AuditError, match="failed on a clip"):
        audit(ColourNet(lambda score, video: 1 / 0), items, **QUICK)
    [file] = Path("run/items").glob("9-*")
    file.write_bytes(file.read_bytes()[:-1] + b"x")
    errors = audit(ColourNet(), items, **QUICK).sql("from clips where status = 'failed'").set_index("clip_id").error
    assert sorted(errors.index) == ["4", "7", "9"]
    assert ("ZeroDivisionError" in errors["4"], "damaged" in errors["9"]) == (True, True)


def test_a_stream_of_nothing_usable_is_refused_quickly(audit):
    with pytest.raises(wa.AuditError, match="gives no items"):
        audit(ColourNet(), iter([]))
    with pytest.raises(wa.AuditError, match=r"item_keys={'video': 'x'}"):
        audit(ColourNet(), itertools.repeat({"x": CLIPS.clip(0)}))


@pytest.mark.slow
def test_rays_workers_read_the_sample(audit):
    assert accuracy(audit(ColourNet(), Stream(lambda: range(9)), workers=1, **QUICK)) == 1


@pytest.mark.slow
def test_a_scan_takes_a_stream_for_each_split(tmp_path, encoder):
    splits = {"train": Stream(lambda: range(9)), "test": Stream(lambda: range(9, 15))}
    scan = wa.scan(splits, out=tmp_path / "scan", encoder=encoder)
    assert scan.sql("select metadata['split'] as split from clips").split.value_counts().to_dict() == {
        "train": 9,
        "test": 6,
    }
