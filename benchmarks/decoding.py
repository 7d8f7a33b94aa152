"""Decoding segments of a long 1080p video, against OpenCV seeking to each frame, and planning SSv2.

Both decoders use one thread, and give the same frames at the model's size. Planning covers the annotations, the
search for videos and the class-balanced order.
"""

import argparse
import json
import tempfile
import time
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.datasets.readers.registry import read_dataset
from wherewhen_audit.datasets.video.decode import DecodedClip, decode_clips
from wherewhen_audit.pipeline.inputs.plan import plan_clips
from wherewhen_audit.schemas.model_card import Sampling

FPS = 60
KEYFRAME_INTERVAL = 30
PIECE_SECONDS = 2
SAMPLING = Sampling(num_frames=8, resize=256, input_size=224, antialias=False)
CLIPS_PER_CALL = 4
SSV2_VALIDATION_CLIPS, SSV2_VIDEOS, SSV2_CLASSES = 24_777, 220_847, 174


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--segments", type=int, default=100)
    parser.add_argument("--minutes", type=float, default=10, help="the video's length")
    parser.add_argument("--videos", type=int, default=SSV2_VIDEOS, help="files in the SSv2 folder")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        compare_decoders(Path(folder), options.segments, 60 * options.minutes)
        plan_ssv2(Path(folder), options.videos)


def compare_decoders(folder: Path, segment_count: int, video_seconds: float) -> None:
    path = write_long_video(folder, video_seconds)
    random = np.random.default_rng(0)
    lengths = np.clip(random.lognormal(np.log(1.9), 0.7, segment_count), 0.5, 10)  # EPIC's median is 1.9 s
    starts = np.sort(random.uniform(0, video_seconds - 10, segment_count))
    clips = [
        Clip(str(start), path, path, {}, start, start + length) for start, length in zip(starts, lengths, strict=True)
    ]

    cv2.setNumThreads(1)
    capture = cv2.VideoCapture(path, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    own_seconds = opencv_seconds = largest_difference = 0.0
    for first in range(0, segment_count, CLIPS_PER_CALL):  # in turns, so that a change of load falls on both
        started = time.perf_counter()
        results = decode_clips(clips[first : first + CLIPS_PER_CALL], SAMPLING)
        own_seconds += time.perf_counter() - started
        for decoded in results:
            assert isinstance(decoded, DecodedClip), decoded
            started = time.perf_counter()
            reference = np.stack([opencv_frame(capture, round(seconds * FPS)) for seconds in decoded.frame_times])
            opencv_seconds += time.perf_counter() - started
            differences = np.abs(reference.astype(int) - decoded.frames).mean(axis=(1, 2, 3))
            largest_difference = max(largest_difference, differences.max())
    print(f"{segment_count} segments of a {video_seconds / 60:g}-minute 1080p video at {FPS} fps, 8 frames each")
    print(f"  wherewhen-audit  {segment_count / own_seconds:.2f} clips/s")
    print(f"  OpenCV seeking   {segment_count / opencv_seconds:.2f} clips/s")
    print(f"  ratio            {opencv_seconds / own_seconds:.2f}")
    print(f"  largest mean difference between two frames: {largest_difference:.2f} of 255")


def opencv_frame(capture: cv2.VideoCapture, index: int) -> np.ndarray:
    capture.set(cv2.CAP_PROP_POS_FRAMES, index)
    return cv2.resize(capture.read()[1], (455, 256))[16:240, 116:340, ::-1]


def write_long_video(folder: Path, seconds: float) -> str:
    """A pan over a texture, as H.264 with B-frames. One piece is encoded and its packets are repeated."""
    texture = cv2.resize(np.random.default_rng(0).integers(256, size=(70, 160, 3), dtype=np.uint8), (2560, 1080))
    settings = {"preset": "veryfast", "crf": "28", "x264-params": f"keyint={KEYFRAME_INTERVAL}:scenecut=0:bframes=2"}
    path = str(folder / "long.mp4")
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", FPS, settings, width=1920, height=1080, time_base=Fraction(1, FPS))
        piece = []
        for index in range(PIECE_SECONDS * FPS):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(texture[:, 5 * index : 5 * index + 1920]), "rgb24")
            frame.pts = index
            piece += stream.encode(frame)
        piece += stream.encode()
        for offset in range(0, round(seconds * FPS), len(piece)):
            for original in piece:
                packet = av.Packet(bytes(original))
                packet.pts, packet.dts = original.pts + offset, original.dts + offset
                packet.stream, packet.time_base, packet.is_keyframe = stream, original.time_base, original.is_keyframe
                container.mux(packet)
    return path


def plan_ssv2(folder: Path, video_count: int) -> None:
    """Made-up annotations of the real size, and an empty file for each video."""
    videos = folder / "20bn-something-something-v2"
    videos.mkdir()
    for video_id in range(video_count):
        (videos / f"{video_id}.webm").touch()
    names = {f"Moving something in way {index}": str(index) for index in range(SSV2_CLASSES)}
    (folder / "labels.json").write_text(json.dumps(names))
    entries = [
        {"id": str(8 * index), "template": f"Moving [something] in way {index % SSV2_CLASSES}", "placeholders": ["a"]}
        for index in range(SSV2_VALIDATION_CLIPS)
    ]
    (folder / "validation.json").write_text(json.dumps(entries))
    started = time.perf_counter()
    dataset = read_dataset("ssv2", folder)
    plan_clips(dataset.clips, "action", seed=0, limit=None, absent=dataset.absent_clip_ids, begun=())
    seconds = time.perf_counter() - started
    print(f"SSv2: {len(dataset.clips):,} clips among {video_count:,} files planned in {seconds:.1f} s")


if __name__ == "__main__":
    main()
