"""A miniature EPIC-KITCHENS download of either edition, with class files of the real size.

Class k is named `verb<k>` or `noun<k>`. Each video's frames show their number: from 0 in a video file, and as in
their names among released frames.
"""

import csv
from pathlib import Path
from typing import NamedTuple

from testbed.videos import write_numbered_frames, write_numbered_video

VIDEO_FPS = 30  # not the rate of the released frames, as in the real videos
SEGMENT_SECONDS = 0.5
_CLASS_COUNTS = {"epic55": {"verb": 125, "noun": 352}, "epic100": {"verb": 97, "noun": 300}}


class Segment(NamedTuple):
    clip_id: str
    video: str
    start_seconds: float
    stop_seconds: float
    verb_id: int
    noun_id: int


def write_epic_tree(
    root, edition="epic100", *, videos=("P01_11", "P02_12"), segments_per_video=2, layout="videos", absent=()
):
    """Writes the clips, and the annotations in `root/annotations`. Returns the segments.

    `layout` is `videos`, `frames` or `tars`. The videos in `absent` are annotated but not written.
    """
    root = Path(root)
    segments = []
    for video in (*videos, *absent):
        for index in range(segments_per_video):
            clip_id = f"{video}_{index}" if edition == "epic100" else str(len(segments))
            start = index * SEGMENT_SECONDS
            segments.append(Segment(clip_id, video, start, start + SEGMENT_SECONDS, index % 2, 2 + len(segments) % 3))
    for video in videos:
        folder, seconds = root / video[:3], segments_per_video * SEGMENT_SECONDS
        if layout == "videos":
            write_numbered_video(folder / "videos" / f"{video}.MP4", round(seconds * VIDEO_FPS), fps=VIDEO_FPS)
        else:
            name = video if layout == "frames" else f"{video}.tar"
            write_numbered_frames(folder / "rgb_frames" / name, range(1, round(seconds * _released_fps(video)) + 2))
    write_epic_annotations(root / "annotations", edition, segments)
    return segments


def write_epic_annotations(folder, edition, segments):
    """The edition's default split and its class files."""
    is_100 = edition == "epic100"
    for head, count in _CLASS_COUNTS[edition].items():
        header = ["id", "key", "instances"] if is_100 else [f"{head}_id", "class_key", f"{head}s"]
        rows = [dict(zip(header, [k, f"{head}{k}", [f"{head}{k}", "other"]], strict=True)) for k in range(count)]
        _write_csv(folder / f"EPIC_{'100_' if is_100 else ''}{head}_classes.csv", rows)
    rows = [_row(segment, "narration_id" if is_100 else "uid") for segment in segments]
    _write_csv(folder / ("EPIC_100_validation.csv" if is_100 else "EPIC_train_action_labels.csv"), rows)


def _row(segment, id_column):
    rate = _released_fps(segment.video)
    return {
        id_column: segment.clip_id,
        "participant_id": segment.video[:3],
        "video_id": segment.video,
        "start_timestamp": _timestamp(segment.start_seconds),
        "stop_timestamp": _timestamp(segment.stop_seconds),
        "start_frame": max(1, int(segment.start_seconds * rate)),
        "stop_frame": int(segment.stop_seconds * rate),
        "narration": "do this, then that",
        "verb": "do",
        "verb_class": segment.verb_id,
        "noun": "this",
        "noun_class": segment.noun_id,
    }


def _released_fps(video):
    return 50 if len(video.partition("_")[2]) == 3 else 60


def _timestamp(seconds):
    return f"00:{int(seconds // 60):02d}:{seconds % 60:05.2f}"


def _write_csv(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
