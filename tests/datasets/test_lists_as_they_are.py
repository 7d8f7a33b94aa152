"""Links, spellings, repeats and splits in a user's own folders and lists."""

import unicodedata

import pytest

from wherewhen_audit.datasets.readers.every_split import read_every_split
from wherewhen_audit.datasets.readers.registry import read_dataset
from wherewhen_audit.errors import AuditError

IDS = ["cut/1.mp4", "open/1.mp4", "open/more/2.mp4"]


@pytest.fixture
def root(tmp_path, write):
    for name in IDS:
        write(f"store/clips/{name}")
    write("store/other/stray.mp4")
    return tmp_path / "store/clips"


def ids(dataset):
    return [clip.clip_id for clip in dataset.clips]


@pytest.mark.parametrize(
    ("link", "target"),
    [
        ("open/open", "."),
        ("open/more/up", ".."),
        ("open/all", ".."),
        ("open/store", "../.."),
        ("again", "."),
        ("open/also", "more"),
        ("open/0.mp4", "more/2.mp4"),
        ("open/notes.txt", "gone.txt"),
    ],
)
def test_a_link_neither_adds_nor_hides_a_clip(root, link, target):
    (root / link).symlink_to(target)
    dataset = read_dataset("folder", root)
    assert (ids(dataset), dataset.absent_clip_ids, dataset.empty_classes) == (IDS, frozenset(), ())


@pytest.mark.parametrize(
    ("link", "target"),
    [("wash", "gone"), ("3.wash", "gone"), ("wash", "wash"), ("slice", "cut"), ("cut/more", "../open/more")],
)
def test_a_link_that_would_hide_a_class_or_label_clips_twice_is_named(root, link, target):
    (root / link).symlink_to(target)
    with pytest.raises(AuditError, match=f"{link} is a link"):
        read_dataset("folder", root)


@pytest.mark.parametrize("link", ["open/3.mp4", "open/frames"])
@pytest.mark.parametrize("loops", [False, True])
def test_a_dead_link_in_a_class_is_an_absent_clip(root, link, loops):
    (root / link).symlink_to(root / link if loops else "gone")
    assert read_dataset("folder", root).absent_clip_ids == {link}


def test_deep_clips_and_empty_classes_do_not_vanish(root, write):
    write("store/clips/open/a/b/c/d/e/f/g/h/3.mp4")
    (root / "wash").mkdir()
    dataset = read_dataset("folder", root)
    assert (len(dataset.clips), dataset.empty_classes) == (4, ("wash",))


@pytest.mark.parametrize("name", ["manifest", "filelist"])
@pytest.mark.parametrize(("on_disk", "listed"), [("NFC", "NFD"), ("NFD", "NFC")])
def test_a_path_is_found_in_either_unicode_form_and_counts_once(write, name, on_disk, listed):
    file = write(unicodedata.normalize(on_disk, "café/thé/crème.mp4"))
    rows = [f"{unicodedata.normalize(form, 'café/thé/crème.mp4')},0" for form in (listed, on_disk)]
    for some in (rows[:1], rows):
        dataset = read_dataset(
            name, annotations=write("list.csv", "\n".join(["path,label"] * (name == "manifest") + some))
        )
        assert ([clip.path for clip in dataset.clips], dataset.absent_clip_ids) == ([str(file)], frozenset())


def test_a_folder_that_is_there_in_both_forms_counts_its_videos_once(tmp_path, write):
    for form in ("NFC", "NFD"):
        write(unicodedata.normalize(form, "café/1.mp4"))
        write(unicodedata.normalize(form, "café/2.mp4"), form * len(unicodedata.normalize(form, "é")))
    assert len(read_dataset("folder", tmp_path).clips) == 3


def test_one_video_under_several_spellings_is_one_clip_and_its_segments_one_group(root, write):
    (root / "link.mp4").symlink_to("cut/1.mp4")
    spellings = ["cut/1.mp4", "cut/1.mp4", "./cut/1.mp4", "open/../cut/1.mp4", "link.mp4", f"{root}/cut/1.mp4"]
    rows = [f"{path},cut," for path in spellings] + ["link.mp4,cut,1"]
    dataset = read_dataset("manifest", root, write("list.csv", "\n".join(["path,label,start", *rows])))
    assert [(clip.clip_id, clip.source_group) for clip in dataset.clips] == [
        ("cut/1.mp4", "cut/1.mp4"),
        ("link.mp4@1-", "cut/1.mp4"),
    ]


def with_column(write, column, cells, labels="xxxx"):
    rows = [
        f"{write(f'{n}.mp4').name},{label.strip()},{cell}"
        for n, (cell, label) in enumerate(zip(cells, labels, strict=False))
    ]
    return write("list.csv", "\n".join([f"path,label,{column}", *rows]))


@pytest.mark.parametrize(
    ("splits", "labels", "audited"),
    [
        (["train", "Test"], "xx", "1.mp4"),
        (["training", "test", "validation"], "xxx", "1.mp4"),
        (["train", "test", "val"], "x x", "2.mp4"),
        (["holdout", "train"], "xx", "0.mp4"),
    ],
)
def test_of_several_splits_the_labelled_held_out_one_is_read(write, splits, labels, audited):
    manifest = with_column(write, "split", splits, labels)
    assert ids(read_dataset("manifest", annotations=manifest)) == [audited]
    assert len(read_dataset("manifest", annotations=manifest, split="all").clips) == len(splits)
    assert len(read_every_split("manifest", None, str(manifest), None).clips) == len(splits)


@pytest.mark.parametrize("splits", [["1", "2"], ["train", "a", "b"], ["train", ""], ["test", ""]])
def test_splits_that_do_not_say_which_is_held_out_are_refused(write, splits):
    with pytest.raises(AuditError, match="--split"):
        read_dataset("manifest", annotations=with_column(write, "split", splits))


@pytest.mark.parametrize(
    ("columns", "cells", "groups"),
    [
        ("Subject", ["a", "a", "b"], ["a", "a", "b"]),
        ("video_id,Participant ID", ["1,a", "2,a", "3,b"], ["a", "a", "b"]),
        ("video_id,participant", ["1,a", "1,a", "2,a"], ["1", "1", "2"]),
        ("subject,video_id", [",1", ",1", "a,2"], ["1", "1", "2"]),
        ("subject,group", ["a,1", "b,1", "b,1"], ["1", "1", "1"]),
    ],
)
def test_people_and_recordings_are_groups(write, columns, cells, groups):
    clips = read_dataset("manifest", annotations=with_column(write, columns, cells)).clips
    assert [clip.source_group for clip in clips] == groups


@pytest.mark.parametrize(("column", "cells"), [("mode", ["Train", "test"]), ("subset", ["train1", "test1"])])
def test_a_split_is_known_by_its_values_too(write, column, cells):
    assert ids(read_dataset("manifest", annotations=with_column(write, column, cells))) == ["1.mp4"]


@pytest.mark.parametrize("name", ["manifest", "filelist", "folder"])
def test_clips_from_training_and_test_folders_are_not_pooled_unasked(tmp_path, write, name):
    paths = [f"{label}/{split}/1.mp4" for label in "01" for split in ("train", "test")]
    rows = ["path,label"] * (name == "manifest") + [f"{write(f'clips/{path}')},{path[0]}" for path in paths]
    where = (str(tmp_path / "clips"), None if name == "folder" else str(write("list.csv", "\n".join(rows))))
    with pytest.raises(AuditError, match="--split test, or give --split all"):
        read_dataset(name, *where)
    assert [len(read_dataset(name, *where, split).clips) for split in ("test", "all")] == [2, 4]
    assert [clip.metadata["split"] for clip in read_every_split(name, *where, None).clips].count("train") == 2


def test_a_folder_with_the_training_splits_classes_is_a_split(tmp_path, write):
    for name in ("train/cut/1.mp4", "train/open/1.mp4", "holdout/cut/2.mp4", "holdout/open/2.mp4", "holdout/3.mp4"):
        write(name)
    assert ids(read_dataset("folder", tmp_path)) == ["cut/2.mp4", "open/2.mp4"]
    assert "holdout/3.mp4" in ids(read_every_split("folder", str(tmp_path), None, None))


def test_rows_that_differ_in_any_cell_are_not_merged(write):
    write("a.mp4")
    with pytest.raises(AuditError, match="has the position 1 and 2"):
        read_dataset("manifest", annotations=write("list.csv", "path,label,position\na.mp4,x,1\na.mp4,x,2"))


def test_frame_ranges_are_not_taken_for_whole_videos(write):
    with pytest.raises(AuditError, match=r"`start_frame` may say .* add an empty `start` column"):
        read_dataset("manifest", annotations=with_column(write, "start_frame,end_frame", ["1,9", "30,60"]))
    for columns, cells in {"start_frame,end_frame,start": ["30,60,"], "start_frame,end_frame": ["0,9", "1,7"]}.items():
        assert read_dataset("manifest", annotations=with_column(write, columns, cells)).clips[0].start_seconds is None


def test_a_scan_keeps_account_of_splits_and_classes_that_have_no_videos(tmp_path, write):
    for name in ("train/cut/1.mp4", "train/open/1.mp4", "val/cut/1.mp4", "val/open/notes.txt", "test/cut/x", "logs/x"):
        write(name)
    dataset = read_every_split("folder", str(tmp_path), None, None)
    assert (dataset.unread_splits, dataset.empty_classes) == (("test",), ("val/open",))
    assert read_every_split("folder", str(tmp_path), None, "train,val").unread_splits == ()
    (tmp_path / "dev").symlink_to("gone")
    with pytest.raises(AuditError, match="dev is a link that leads nowhere"):
        read_every_split("folder", str(tmp_path), None, None)
