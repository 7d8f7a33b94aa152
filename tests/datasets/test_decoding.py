"""Videos whose frames show their own number, in every awkward form."""

import subprocess
import sys
from itertools import accumulate

import av
import numpy as np
import pytest
from PIL import Image

from testbed.videos import frame_numbers, numbered_frame, write_numbered_video, write_video
from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.datasets.video.decode import decode_clip, decode_clips
from wherewhen_audit.schemas.model_card import Sampling

EIGHT = Sampling(8, 48, 48)
B_FRAMES = {"x264-params": "keyint=20:min-keyint=20:scenecut=0:bframes=3:b-adapt=0"}
OPEN_GOP = {"x264-params": B_FRAMES["x264-params"] + ":open-gop=1"}
QUIET_HEVC = {"x265-params": "log-level=none:keyint=20:pools=none:frame-threads=1", "preset": "ultrafast"}
ENCODINGS = {
    "b_frames.mp4": {"options": B_FRAMES},
    "open_gop.mp4": {"options": OPEN_GOP},
    "one_keyframe.mov": {"options": {"x264-params": "scenecut=0"}},
    "fragmented.mp4": {"options": B_FRAMES, "container_options": {"movflags": "frag_keyframe+empty_moov"}},
    "ten_bit.mp4": {"pixel_format": "yuv420p10le", "options": B_FRAMES},
    "hevc.mp4": {"codec": "libx265", "options": QUIET_HEVC},
    "b_frames.mkv": {"options": B_FRAMES},
    "no_frame_count.webm": {"options": {"g": "20", "deadline": "realtime"}},
    "no_duration.webm": {"options": {"g": "20", "deadline": "realtime"}, "container_options": {"live": "1"}},
    "odd_size.webm": {"width": 65, "height": 49, "options": {"deadline": "realtime"}},
    "seeks_overshoot.ts": {"options": B_FRAMES},
    "plain.avi": {"options": {"g": "20"}},
    "b_frames.avi": {"options": {"g": "20", "bf": "2"}},
    "h264.avi": {"codec": "libx264", "options": B_FRAMES},
    "program_stream.mpg": {"options": {"g": "15", "bf": "2"}},
    "windows.wmv": {},
    "flash.flv": {"codec": "libx264", "options": B_FRAMES},
    "no_container.h264": {"options": B_FRAMES},
}


def clip(path, start=None, stop=None):
    return Clip("clip", str(path), "group", start_seconds=start, stop_seconds=stop)


def shown(path, start=None, stop=None, sampling=EIGHT):
    return frame_numbers(decode_clip(clip(path, start, stop), sampling).frames)


def centres(count, first=0, steps=8):
    return [first + int((step + 0.5) * count / steps) for step in range(steps)]


@pytest.fixture(scope="module", params=ENCODINGS)
def video(request, tmp_path_factory):
    """150 frames at 25 a second."""
    path = tmp_path_factory.mktemp("videos") / request.param
    return write_numbered_video(path, 150, fps=25, **ENCODINGS[request.param])


def test_a_whole_video_gives_the_centres_of_equal_segments(video):
    decoded = decode_clip(clip(video), EIGHT)
    assert (decoded.frames.shape, decoded.frames.dtype) == ((8, 48, 48, 3), np.uint8)
    assert frame_numbers(decoded.frames) == centres(150)
    assert decoded.frame_times == pytest.approx([number / 25 for number in centres(150)], abs=0.002)


def test_segments_in_any_order_give_their_own_frames(video):
    random = np.random.default_rng(0)
    spans = [(0, 1), (149, 1), (0, 150), (18, 4), *((random.integers(100), random.integers(1, 50)) for _ in range(12))]
    results = decode_clips([clip(video, first / 25, (first + count) / 25) for first, count in spans], EIGHT)
    for (first, count), decoded in zip(spans, results, strict=True):
        assert frame_numbers(decoded.frames) == centres(count, first)
        assert decoded.frame_times == pytest.approx([number / 25 for number in centres(count, first)], abs=0.002)


def test_a_segment_that_overruns_is_sampled_from_what_is_there(video):
    assert shown(video, 5.2, 9) == centres(20, 130)


def test_seeking_and_skipping_leave_the_pixels_exact(video):
    with av.open(str(video)) as container:
        frames = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
    side = len(frames[0])
    decoded = decode_clip(clip(video, 1, 5), Sampling(8, side, side))
    assert np.array_equal(decoded.frames, np.stack(frames)[centres(100, 25), :, 8 : 8 + side])


@pytest.mark.parametrize("name", ["video.mp4", "video.mkv", "video.ts"])
def test_times_count_from_a_late_start(tmp_path, name):
    path = write_numbered_video(tmp_path / name, 40, times=[8.3 + index / 10 for index in range(40)], options=B_FRAMES)
    assert shown(path) == centres(40)
    decoded = decode_clip(clip(path, 2, 2.8), EIGHT)
    assert frame_numbers(decoded.frames) == list(range(20, 28))
    assert decoded.frame_times == pytest.approx([number / 10 for number in range(20, 28)])


@pytest.mark.parametrize("name", ["video.mp4", "video.mkv", "video.webm"])
def test_a_variable_rate_is_sampled_by_time(tmp_path, name):
    times = [0, *accumulate([0.02] * 100 + [0.1] * 59)]
    options = {"deadline": "realtime"} if name.endswith("webm") else B_FRAMES
    path = write_numbered_video(tmp_path / name, 160, times=times, options=options)
    assert shown(path, 1, 5) == [62, 87, 102, 107, 112, 117, 122, 127]
    whole = decode_clip(clip(path), EIGHT)
    assert whole.frame_times == pytest.approx([times[number] for number in frame_numbers(whole.frames)])
    assert whole.frame_times == pytest.approx([step + 0.5 for step in range(8)], abs=0.11)


def test_frames_that_an_edit_list_hides_are_not_shown(tmp_path):
    path = write_numbered_video(tmp_path / "cut.mp4", 40, times=[index / 10 - 0.8 for index in range(40)])
    assert shown(path) == centres(32, 8)
    assert shown(path, 0, 0.8) == list(range(8, 16))


def test_sound_that_outlasts_the_picture_is_not_a_truncation(tmp_path):
    silent = write_numbered_video(tmp_path / "silent.mkv", 16)
    with av.open(str(silent)) as source, av.open(str(tmp_path / "sound.mkv"), "w") as target:
        picture, sound = target.add_stream_from_template(source.streams[0]), target.add_stream("pcm_s16le", 8000)
        for packet in filter(lambda packet: packet.size, source.demux()):
            packet.stream = picture
            target.mux(packet)
        for second in range(6):
            samples = av.AudioFrame.from_ndarray(np.zeros((1, 16000), np.int16), "s16", "stereo")
            samples.sample_rate, samples.pts = 8000, 8000 * second
            target.mux(sound.encode(samples))
    assert shown(tmp_path / "sound.mkv") == shown(tmp_path / "sound.mkv", 0, 5) == centres(16)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_a_rotated_video_is_turned_upright(tmp_path, degrees, mirrored):
    upright = [numbered_frame(number) for number in range(1, 9)]
    stored = [np.rot90(frame[:, ::-1] if mirrored else frame, -degrees // 90) for frame in upright]
    assert shown(write_video(tmp_path / "phone.mp4", stored, rotation=degrees, mirrored=mirrored)) == list(range(1, 9))


@pytest.mark.parametrize(("colorspace", "color_range"), [(1, 1), (1, 2), (5, 1), (5, 2)])
def test_colours_follow_the_stated_matrix_and_range(tmp_path, colorspace, color_range):
    red, green, blue = colour = np.array([200, 60, 30])
    red_share, blue_share = {1: (0.2126, 0.0722), 5: (0.299, 0.114)}[colorspace]
    luma = red_share * red + (1 - red_share - blue_share) * green + blue_share * blue
    chroma = np.array([(blue - luma) / (1 - blue_share), (red - luma) / (1 - red_share)]) / 2
    planes = [luma, *(128 + chroma)] if color_range == 2 else [16 + luma * 219 / 255, *(128 + chroma * 224 / 255)]
    with av.open(str(tmp_path / "colour.mp4"), "w") as container:
        stream = container.add_stream("libx264", 10, {"qp": "0"}, width=48, height=48, pix_fmt="yuv444p")
        stream.codec_context.colorspace, stream.codec_context.color_range = colorspace, color_range
        pixels = np.ascontiguousarray(np.broadcast_to(np.round(planes).astype(np.uint8)[:, None, None], (3, 48, 48)))
        container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "yuv444p")) + stream.encode())
    assert decode_clip(clip(tmp_path / "colour.mp4"), EIGHT).frames[0, 24, 24] == pytest.approx(colour, abs=2)


@pytest.mark.parametrize("count", [1, 3, 8])
def test_a_short_clip_repeats_frames_evenly(tmp_path, count):
    path = write_numbered_video(tmp_path / "short.mp4", count)
    assert shown(path) == centres(count)
    assert shown(path, sampling=Sampling(32, 48, 48)) == centres(count, steps=32)


def test_metadata_and_names_need_not_be_plain(tmp_path):
    path = write_numbered_video(tmp_path / "video.avi", title="caf?")
    path.write_bytes(path.read_bytes().replace(b"caf?", b"caf\xe9"))
    assert shown(path.rename(tmp_path / "50%d (né): [a]#1?.avi")) == centres(16)


@pytest.mark.parametrize(
    ("rule", "stride", "count", "fps", "expected"),
    [
        ("dense_from_start", 32, 300, 30, [0, 36, 72, 109, 145, 182, 218, 255]),
        ("dense_from_start", 32, 100, 15, [0, 18, 36, 54, 72, 90, 99, 99]),
        ("dense_centred", 4, 101, 30, [36, 40, 44, 48, 52, 56, 60, 64]),
        ("dense_centred", 4, 20, 30, [0, 4, 8, 12, 16, 19, 19, 19]),
        ("timesformer_segments", None, 81, 30, [5, 15, 25, 35, 45, 55, 65, 75]),
        ("timesformer_segments", None, 27, 10, [1, 5, 8, 11, 15, 18, 21, 25]),
    ],
)
def test_other_frame_rules(tmp_path, rule, stride, count, fps, expected):
    path = write_numbered_video(tmp_path / "video.mp4", count, fps=fps, options={"preset": "ultrafast"})
    sampling = Sampling(8, 48, 48, rule, stride)
    assert shown(path, sampling=sampling) == shown(path, 0, count / fps, sampling) == expected


@pytest.mark.parametrize("shape", [(90, 161), (161, 90), (20, 30)])
def test_resizing_matches_pil_and_opencv(tmp_path, shape):
    cv2 = pytest.importorskip("cv2")
    pixels = np.random.default_rng(0).integers(256, size=(*shape, 3), dtype=np.uint8)
    Image.fromarray(pixels).save(tmp_path / "1.png")
    height, width = (40 * side // min(shape) for side in shape)
    top, left = round((height - 32) / 2), round((width - 32) / 2)
    references = {
        True: np.asarray(Image.fromarray(pixels).resize((width, height), Image.Resampling.BILINEAR)),
        False: cv2.resize(pixels, (width, height)),
    }
    for antialias, reference in references.items():
        frame = decode_clip(clip(tmp_path), Sampling(2, 40, 32, antialias=antialias)).frames[0]
        assert np.abs(frame.astype(int) - reference[top : top + 32, left : left + 32]).max() <= 1


def test_late_segments_do_not_decode_the_start(tmp_path):
    """The first two thirds of the pictures are wiped, so decoding them would fail."""
    path = write_numbered_video(tmp_path / "long.mp4", 300, options=B_FRAMES)
    with av.open(str(path)) as container:
        entries = container.streams.video[0].index_entries
        first, last = entries[20].pos, entries[200].pos
    content = path.read_bytes()
    path.write_bytes(content[:first] + bytes(last - first) + content[last:])
    early, damaged, late = decode_clips([clip(path, 0, 0.8), clip(path, 10, 11), clip(path, 25, 25.8)], EIGHT)
    assert (frame_numbers(early.frames), frame_numbers(late.frames)) == (list(range(8)), list(range(250, 258)))
    assert "damaged" in str(damaged)


def test_decoding_imports_neither_torch_nor_ray():
    code = "import sys, wherewhen_audit.datasets.video.decode; sys.exit(bool({'torch', 'ray'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
