import shutil

import pytest

from testbed.videos import frame_numbers, write_numbered_frames
from tests.epic_tree import write_epic_annotations, write_epic_tree
from wherewhen_audit.datasets.readers.registry import read_dataset
from wherewhen_audit.datasets.video.decode import decode_clip
from wherewhen_audit.errors import AuditError
from wherewhen_audit.schemas.model_card import Sampling


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "EPIC-KITCHENS"


@pytest.mark.parametrize(
    ("edition", "split", "clip_id", "counts"),
    [("epic55", "train", "1", [125, 352]), ("epic100", "validation", "P01_11_1", [97, 300])],
)
def test_the_edition_that_is_there_needs_no_option(root, edition, split, clip_id, counts):
    write_epic_tree(root, edition)
    dataset = read_dataset("epic")
    assert (dataset.name, dataset.split, dataset.default_model, dataset.notes) == (edition, split, f"{edition}-tsm", ())
    assert [len(names) for names in dataset.class_names.values()] == counts
    clip = dataset.clips[1]
    assert (clip.clip_id, clip.source_group, clip.labels) == (clip_id, "P01_11", {"verb": "verb1", "noun": "noun3"})
    assert (clip.metadata["participant"], clip.metadata["narration"]) == ("P01", "do this, then that")


def test_with_both_editions_it_is_epic_100_unless_one_is_named(root):
    write_epic_annotations(root, "epic55", write_epic_tree(root, "epic100"))
    assert read_dataset("epic").name == "epic100"
    assert read_dataset("epic55").name == "epic55"
    by_file = read_dataset("epic", annotations=root / "EPIC_train_action_labels.csv")
    assert (by_file.name, by_file.split) == ("epic55", "train")


def test_the_root_may_come_from_the_environment_and_annotations_from_beside_it(root, tmp_path, monkeypatch):
    write_epic_tree(tmp_path / "disk" / "kitchens", "epic55")
    (tmp_path / "disk/kitchens/annotations").rename(tmp_path / "disk/epic-kitchens-55-annotations")
    monkeypatch.setenv("EPIC_KITCHENS_ROOT", "disk/kitchens")
    assert read_dataset("epic").name == "epic55"


@pytest.mark.parametrize(
    ("layout", "video", "expected"),
    [
        ("videos", "P01_11", [16, 20, 24, 28]),  # by time, at the video's own 30 a second
        ("frames", "P01_11", [33, 41, 49, 57]),  # frames 30 to 60
        ("tars", "P01_11", [33, 41, 49, 57]),
        ("tars", "P01_101", [28, 34, 41, 47]),  # frames 25 to 50
    ],
)
def test_each_layout_gives_the_segment(root, layout, video, expected):
    write_epic_tree(root, videos=[video], layout=layout)
    decoded = decode_clip(read_dataset("epic").clips[1], Sampling(4, 48, 48))
    assert frame_numbers(decoded.frames) == expected
    assert decoded.frame_times == pytest.approx([0.5625, 0.6875, 0.8125, 0.9375], abs=0.04)


@pytest.mark.parametrize(
    "place", ["videos/test/P01/P01_11.MP4", "frames_rgb_flow/rgb/test/P01/P01_11.tar", "P01/P01_11", "P01_11.mp4"]
)
def test_older_layouts_are_found_and_other_media_are_not(root, write, place):
    write_epic_annotations(root, "epic100", write_epic_tree(root.with_name("other"), videos=["P01_11"]))
    for decoy in ("P01/flow_frames", "P01/object_detection_images", "frames_rgb_flow/flow/test/P01"):
        write(root / decoy / "P01_11.tar")
    (root / "P01/rgb_frames/P01_11").mkdir(parents=True)
    path = write(root / place) if "." in place else write_numbered_frames(root / place, [1])
    assert read_dataset("epic").clips[0].path == str(path)


def test_a_partial_download_is_counted_and_completing_it_changes_no_hash(root):
    write_epic_tree(root, videos=["P01_11"], absent=["P02_12"])
    partial = read_dataset("epic")
    assert partial.absent_clip_ids == {"P02_12_0", "P02_12_1"}
    write_epic_tree(root, layout="tars")
    complete = read_dataset("epic", shutil.move(root, root.with_name("moved")))
    assert (complete.absent_clip_ids, complete.annotations_sha256) == (set(), partial.annotations_sha256)


def test_an_unlabelled_split(root, write):
    write_epic_tree(root, "epic55")
    header = "uid,participant_id,video_id,start_timestamp,stop_timestamp,start_frame,stop_frame"
    write(root / "EPIC_test_s2_timestamps.csv", f"{header}\n7,P01,P01_11,00:00:00.10,00:00:00.90,6,54\n")
    dataset = read_dataset("epic", split="s2")
    assert (dataset.split, dataset.clips[0].labels) == ("test_s2", {})
    assert "verdicts need labels" in dataset.notes[0]
    with pytest.raises(AuditError, match="train, test_s1, test_s2"):
        read_dataset("epic", split="val")


def test_missing_annotations_are_downloaded_once(root, server):
    write_epic_tree(root)
    local = read_dataset("epic")
    served = {f"/epic-kitchens-100-annotations/master/{path.name}": path.read_bytes() for path in root.glob("*/*.csv")}
    shutil.rmtree(root / "annotations")
    with pytest.raises(AuditError, match=rf"(?s)get http.*EPIC_100_validation\.csv.*in {root}/annotations"):
        read_dataset("epic")
    server.files, server.requests = served, []
    assert read_dataset("epic") == read_dataset("epic") == local
    assert sorted(server.requests) == sorted(served)


def test_with_no_videos_it_says_what_to_get_and_downloads_nothing(root, server):
    for _ in ("no folder", "an empty one"):
        with pytest.raises(AuditError, match=r"epic-kitchens-download-scripts.*EPIC_KITCHENS_ROOT"):
            read_dataset("epic")
        root.mkdir(exist_ok=True)
    assert server.requests == []


def test_videos_of_another_split_only(root, write):
    write_epic_tree(root, videos=[], absent=["P01_11"])
    write(root / "P01/videos/P01_01.MP4")
    with pytest.raises(AuditError, match=r"None of the 2 clips.*--split"):
        read_dataset("epic")
