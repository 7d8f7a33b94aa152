"""The publishers' own annotation files, and videos from the wild."""

import csv

import av
import numpy as np
import pytest
from PIL import Image

from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.datasets.readers.registry import read_dataset
from wherewhen_audit.datasets.video.decode import decode_clip
from wherewhen_audit.errors import ClipError
from wherewhen_audit.schemas.model_card import Sampling

SALAD = "P04-R06-GreekSalad-682170-683940-F016368-F016419"
BREAD = "P20-R04-ContinentalBreakfast-386426-389597-F009267-F009358"
ROPE = "JumpRope/v_JumpRope_g08_c01.avi"
PUSHUPS = "HandstandPushups/v_HandStandPushups_g01_c01.avi"
HAIR = "brush_hair/April_09_brush_hair_u_nm_np1_ba_goo_0.avi"
KINETICS = "0wR5jVB-WPk_000417_000427"
SPINNING = "Spinning something that quickly stops spinning"


@pytest.mark.parametrize(
    ("name", "split", "video", "rows", "class_counts", "clip_id", "labels"),
    [
        ("epic55", None, "P01_01.MP4", 28_472, [125, 352], "1", ["turn-on", "light"]),
        ("epic55", "test_s2", "P09_01.MP4", 2_929, [125, 352], "15582", []),
        ("epic100", None, "P01_11.MP4", 9_668, [97, 300], "P01_11_1", ["put", "plate"]),
        ("egtea", None, f"{SALAD}.mp4", 2_022, [106, 19, 53], SALAD, ["Inspect/Read recipe", "Inspect/Read", "recipe"]),
        (
            "egtea",
            "train",
            f"{BREAD}.mp4",
            8_299,
            [106, 19, 53],
            BREAD,
            ["Spread condiment,bread,eating_utensil", "Spread", "condiment"],
        ),
        ("ssv2", None, "74225.webm", 24_777, [174], "74225", [SPINNING]),
        ("kinetics400", None, f"{KINETICS}.mp4", 19_906, [400], KINETICS, ["abseiling"]),
        ("ucf101", None, PUSHUPS, 3_783, [101], PUSHUPS, ["HandstandPushups"]),
        ("ucf101", "train", ROPE, 9_537, [101], ROPE, ["JumpRope"]),
        ("hmdb51", "train", HAIR, 3_570, [51], HAIR, ["brush_hair"]),
    ],
)
def test_official_annotations(shared, tmp_path, write, name, split, video, rows, class_counts, clip_id, labels):
    write(video)
    dataset = read_dataset(name.removesuffix("400"), tmp_path, shared / "annotations" / name, split)
    assert (len(dataset.clips), [len(names) for names in dataset.class_names.values()]) == (rows, class_counts)
    assert [list(clip.labels.values()) for clip in dataset.clips if clip.clip_id == clip_id] == [labels]
    assert clip_id not in dataset.absent_clip_ids


def decoded_in_full(path, choose, side):
    """Decodes every frame in order, with no seeking, and crops the chosen ones at their own resolution."""
    with av.open(str(path), **({"metadata_errors": "ignore"} if av.__version__ < "19" else {})) as container:
        container.streams.video[0].thread_count = 1
        frames = list(container.decode(video=0))
    pictures = []
    for frame in (frames[index] for index in choose(len(frames))):
        pixels = np.rot90(frame.to_ndarray(format="rgb24"), frame.rotation // 90)
        height, width = (side * length // min(pixels.shape[:2]) for length in pixels.shape[:2])
        top, left = round((height - side) / 2), round((width - side) / 2)
        resized = np.asarray(Image.fromarray(pixels).resize((width, height), Image.Resampling.BILINEAR))
        pictures.append(resized[top : top + side, left : left + side])
    return np.stack(pictures).astype(int)


def test_awkward_videos(shared):
    paths = [path for path in (shared / "videos").glob("*/*.*") if path.suffix != ".mp3"]
    assert len(paths) == 12
    for path in paths:
        expected = decoded_in_full(path, lambda count: [int((step + 0.5) * count / 8) for step in range(8)], 48)
        frames = decode_clip(Clip("clip", str(path), "group"), Sampling(8, 48, 48)).frames
        assert np.abs(frames - expected).max() <= 1, path
    with pytest.raises(ClipError, match="no video stream"):
        decode_clip(Clip("clip", str(next(shared.glob("videos/*/*.mp3"))), "group"), Sampling(8, 48, 48))


def test_real_clips_give_the_reference_frames(shared):
    with (shared / "real/expected.csv").open() as file:
        indices = {row["clip_id"]: list(map(int, row["frame_indices"].split())) for row in csv.DictReader(file)}
    by_folder = read_dataset("folder", shared / "real/clips")
    by_manifest = read_dataset("manifest", shared / "real/clips", shared / "real/clips.csv")
    assert {clip.clip_id for clip in by_folder.clips} == set(indices)
    assert len({clip.source_group for clip in by_folder.clips}) == len(
        {clip.source_group for clip in by_manifest.clips}
    )
    with_skipped_frames = [clip for clip in by_folder.clips if clip.clip_id.endswith("Jumping_g06_c04.avi")]
    for clip in by_folder.clips[::10] + with_skipped_frames:
        expected = decoded_in_full(clip.path, lambda _, clip=clip: indices[clip.clip_id], 128)
        assert np.abs(decode_clip(clip, Sampling(8, 128, 128)).frames - expected).max() <= 1, clip.clip_id
