"""A clip that cannot give the right frames fails, and says why."""

import os
import pickle
import wave
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest

from testbed.videos import cut_short, frame_numbers, write_numbered_frames, write_numbered_video, write_video
from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.datasets.video.decode import decode_clip, decode_clips
from wherewhen_audit.datasets.video.mask_files import read_masks
from wherewhen_audit.errors import ClipError
from wherewhen_audit.schemas.model_card import Sampling

FOUR = Sampling(4, 48, 48)
CONTAINERS = {
    "index_last.mp4": {},
    "index_first.mp4": {"container_options": {"movflags": "faststart"}},
    "fragmented.mp4": {"container_options": {"movflags": "frag_keyframe+empty_moov"}},
    "video.mkv": {},
    "video.webm": {"options": {"deadline": "realtime"}},
    "video.avi": {},
    "video.ts": {},
    "video.flv": {},
}


def failure(path, **segment):
    with pytest.raises(ClipError) as raised:
        decode_clip(Clip("clip", str(path), "group", **segment), FOUR)
    assert str(path) in str(raised.value)
    return raised.value


@pytest.mark.parametrize("kept_share", [0.3, 0.6, 0.9])
@pytest.mark.parametrize("name", CONTAINERS)
def test_a_truncated_video_fails(tmp_path, name, kept_share):
    path = cut_short(write_numbered_video(tmp_path / name, 150, **CONTAINERS[name]), kept_share)
    for segment in ({}, {"start_seconds": 0, "stop_seconds": 1}, {"start_seconds": 13, "stop_seconds": 15}):
        error = failure(path, **segment)
        assert "truncated" in str(error)
        assert error.kind == "unreadable"


@pytest.mark.parametrize("name", ["index_first.mp4", "video.mkv", "video.webm", "video.avi"])
def test_a_download_that_reserved_its_space_and_stopped_fails(tmp_path, name):
    path = write_numbered_video(tmp_path / name, 150, **CONTAINERS[name])
    size = path.stat().st_size
    os.truncate(cut_short(path), size)
    assert "again" in str(failure(path))
    assert "again" in str(failure(path, start_seconds=13, stop_seconds=15))


@pytest.mark.parametrize(("content", "cause"), [(b"", "is empty"), (b"<html>Not found</html>", "not a video")])
def test_a_file_that_is_no_video(tmp_path, content, cause):
    (tmp_path / "video.mp4").write_bytes(content)
    assert cause in str(failure(tmp_path / "video.mp4"))


def test_sound_alone(tmp_path):
    with wave.open(str(tmp_path / "sound.wav"), "w") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(8000))
    assert "no video stream" in str(failure(tmp_path / "sound.wav"))


def test_a_segment_after_the_end(tmp_path):
    error = failure(write_numbered_video(tmp_path / "video.mp4", 16), start_seconds=1.6, stop_seconds=3)
    assert "ends at 1.60 s" in str(error)


def test_a_frame_past_the_size_limit(tmp_path):
    path = write_video(tmp_path / "wide.mp4", [np.zeros((16, 8208, 3), np.uint8)])
    assert "8208x16, past the limit" in str(failure(path))
    assert "8208x16, past the limit" in str(failure(write_numbered_frames(tmp_path / "f", [1], width=8208, height=16)))


def test_one_bad_clip_leaves_the_others_and_its_kind_survives_pickling(tmp_path):
    good = str(write_numbered_video(tmp_path / "video.mp4", 8))
    clips = [Clip("a", str(tmp_path / "gone.mp4"), "a"), Clip("b", good, "b", start_seconds=9), Clip("c", good, "c")]
    absent, late, decoded = pickle.loads(pickle.dumps(decode_clips(clips, FOUR)))
    assert (absent.kind, late.kind, frame_numbers(decoded.frames)) == ("absent", "unreadable", [1, 3, 5, 7])


def test_frames_that_are_missing_or_cut(tmp_path):
    folder = write_numbered_frames(tmp_path / "frames", [1, 2, 3, 5, 6, 7, 8])
    assert "lacks frame 4" in str(failure(folder, first_frame=1, last_frame=8))
    assert "ends at frame 8" in str(failure(folder, first_frame=1, last_frame=100))
    assert "give `fps`" in str(failure(folder, start_seconds=0.1))
    cut_short(folder / "frame_0000000005.jpg", 0.9)
    assert "Frame 5" in str(failure(folder, first_frame=5, last_frame=8))


@pytest.mark.parametrize("kept_bytes", [700, 3072, 6144, 7000])
def test_a_truncated_tar(tmp_path, kept_bytes):
    path = write_numbered_frames(tmp_path / "frames.tar", range(1, 17))
    os.truncate(path, kept_bytes)
    assert "truncated" in str(failure(path))


def test_a_folder_with_no_frames_or_with_two_sets(tmp_path):
    assert failure(tmp_path).kind == "absent"
    write_numbered_frames(tmp_path / "two", [1, 2], name="left_{}.jpg")
    assert "several pictures numbered 1" in str(
        failure(write_numbered_frames(tmp_path / "two", [1], name="right_{}.jpg"))
    )


@pytest.mark.parametrize("name", ["index_first.mp4", "video.mkv", "video.webm", "video.avi", "video.ts"])
def test_a_hole_in_the_middle_is_not_taken_for_a_long_frame(tmp_path, name):
    path = write_numbered_video(tmp_path / name, 300, **CONTAINERS[name])
    content = bytearray(path.read_bytes())
    fifth = len(content) // 5
    content[2 * fifth : 3 * fifth] = bytes(fifth)
    path.write_bytes(content)
    assert "again" in str(failure(path))


def test_one_videos_damage_is_not_blamed_on_masks_that_other_threads_read(tmp_path):
    whole, holed = (write_numbered_video(tmp_path / name, 150) for name in ("whole.mkv", "holed.mkv"))
    size = holed.stat().st_size
    os.truncate(cut_short(holed), size)
    with ThreadPoolExecutor(3) as threads:
        read = partial(read_masks, Clip("clip", str(whole), "group"), [str(whole)], FOUR)
        masks = [threads.submit(read) for _ in range(30)]
        assert all("again" in str(failure(holed)) for _ in range(40))
    assert [one.exception() for one in masks] == [None] * 30
