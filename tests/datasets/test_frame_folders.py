import numpy as np
import pytest
from PIL import Image

from testbed.videos import frame_numbers, write_numbered_frames
from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.datasets.video.decode import decode_clip
from wherewhen_audit.errors import ClipError
from wherewhen_audit.schemas.model_card import Sampling


def decoded(path, **segment):
    result = decode_clip(Clip("clip", str(path), "group", **segment), Sampling(4, 48, 48))
    return frame_numbers(result.frames), result.frame_times


@pytest.fixture(params=["frames", "frames.tar"])
def frames(request, tmp_path):
    """Numbered 1 to 24 without padding, and stored last first."""
    return write_numbered_frames(tmp_path / request.param, range(24, 0, -1), name="P01_{}.jpg")


def test_all_frames_in_numeric_order(frames):
    assert decoded(frames, frames_per_second=10) == ([4, 10, 16, 22], [0.3, 0.9, 1.5, 2.1])


def test_a_range_includes_its_last_frame(frames):
    assert decoded(frames, first_frame=9, last_frame=12, frames_per_second=10) == ([9, 10, 11, 12], [0.8, 0.9, 1, 1.1])


def test_a_segment_in_seconds(frames):
    assert decoded(frames, start_seconds=0.8, stop_seconds=1.2, frames_per_second=10)[0] == [9, 10, 11, 12]


def test_a_slight_overrun(frames):
    assert decoded(frames, first_frame=21, last_frame=26)[0] == [21, 22, 23, 24]


def test_numbering_from_zero_beside_flow_and_stray_files(tmp_path):
    write_numbered_frames(tmp_path, range(8), name="img_{:05d}.png")
    write_numbered_frames(tmp_path, range(8), name="flow_x_{:05d}.jpg")
    for name in ("._img_00001.png", "cover.jpg", "notes1.txt"):
        (tmp_path / name).write_text("stray")
    assert decoded(tmp_path, start_seconds=0.4, frames_per_second=10) == ([4, 5, 6, 7], [0.4, 0.5, 0.6, 0.7])


@pytest.mark.parametrize(
    "name",
    [
        lambda n: f"{n:03}_cam2",
        lambda n: f"f_{n}_{n * 0.3:.2f}",
        lambda n: f"{n / 20}",
        lambda n: f"shot1.{n + 5}",
        lambda n: f"shot1.{n:04}",
        lambda n: f"{1617.8 + n / 30:.6f}",
    ],
)
def test_the_order_of_other_usual_names(tmp_path, name):
    write_numbered_frames(tmp_path, range(8), name="{}.png")
    for number in range(8):
        (tmp_path / f"{number}.png").rename(tmp_path / f"{name(number + 1)}.png")
    assert decoded(tmp_path)[0] == [1, 3, 5, 7]


def test_missing_frames_never_shift_the_others(tmp_path):
    write_numbered_frames(tmp_path / "a", set(range(1, 25)) - {5, 6, 7, 8})
    assert decoded(tmp_path / "a")[0] == [4, 10, 16, 22]
    write_numbered_frames(tmp_path / "b", set(range(1, 25)) - {10})
    with pytest.raises(ClipError, match="lacks frame 10"):
        decoded(tmp_path / "b")


def test_a_segment_that_is_mostly_absent_fails(frames):
    with pytest.raises(ClipError, match="ends at frame 24"):
        decoded(frames, start_seconds=0.3, stop_seconds=0.9, frames_per_second=60)


def test_16_bit_pictures_are_scaled(tmp_path):
    for number in range(4):
        Image.fromarray(np.full((48, 48), 257 * 40 * number, np.uint16)).save(tmp_path / f"{number}.png")
    frames = decode_clip(Clip("clip", str(tmp_path), "group"), Sampling(4, 48, 48)).frames
    assert frames.mean((1, 2, 3)).tolist() == [0, 40, 80, 120]
