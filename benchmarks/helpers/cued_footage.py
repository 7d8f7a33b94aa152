"""The real clips that cues are drawn on, as tables of `frames`, `masks`, `label`, `group` and `is_training`.

The masks are of the actor: JHMDB's own, GTEA's arms by their colour, and else just the middle of the frame.
"""

import functools
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.helpers.gtea import GTEA, arms_by_colour, gtea_rows
from benchmarks.helpers.jhmdb import JHMDB, all_masks
from benchmarks.helpers.real_clips import REAL
from benchmarks.helpers.true_swaps import as_input, spread
from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.datasets.video.decode import decode_clip
from wherewhen_audit.schemas.model_card import Sampling

FRAMES, SIDE_PIXELS = 8, 64
RECORDINGS, CLIPS_A_RECORDING = 10, 4  # of each class, in a source whose name ends in 40x10

# The sources that a benchmark's models take turns among. No rule or threshold is tuned on `held_out`.
FOOTAGE = {
    "held_out": ("jhmdb", "jhmdb 40x10", "jhmdb", "gtea", "jhmdb 40x10"),
    "tuning": ("jhmdb_tuning", "ucf 40x10", "jhmdb_tuning", "kth", "ucf"),
    "ucf": ("ucf", "ucf", "ucf", "kth", "ucf"),
}
_JHMDB_TUNING = ("catch", "jump", "shoot_bow", "swing_baseball", "throw")
_GTEA_VERBS, _GTEA_TEST_VIDEOS = ("close", "open", "pour", "put", "take"), 4


def footage(source: str, folder: Path, rng: np.random.Generator) -> pd.DataFrame:
    """`folder` keeps the decoded frames."""
    name, _, shape = source.partition(" ")
    if name in ("ucf", "kth"):
        rows = _ucf_and_kth(folder, 2 * FRAMES if shape else FRAMES).query("source == @name")
        return _forty_from_ten(_windows(rows), rng) if shape else rows
    if name == "gtea":
        rows = _windows(_gtea(folder)).query("window in (1, 2)")
        return rows.assign(is_training=~rows.group.isin(rng.permutation(rows.group.unique())[:_GTEA_TEST_VIDEOS]))
    rows = _windows(_jhmdb(folder))
    is_tuning = rows.label.isin(_JHMDB_TUNING)
    rows = rows[~is_tuning] if name == "jhmdb" else rows[~rows.group.isin(rows.group[~is_tuning])]
    return _forty_from_ten(rows, rng) if shape else rows[(rows.window == 0) | rows.is_training & (rows.window == 3)]


@functools.cache
def _ucf_and_kth(folder: Path, frames: int) -> pd.DataFrame:
    kth = pd.read_csv(REAL.parent / "kth/clips.csv")
    parts = [
        (REAL / "train", pd.read_csv(REAL / "train.csv").assign(source="ucf", is_training=True)),
        (REAL / "clips", pd.read_csv(REAL / "clips.csv").assign(source="ucf", is_training=False)),
        (REAL.parent / "kth", kth.assign(source="kth", is_training=kth.group <= "person13")),
    ]
    rows = pd.concat([table.assign(path=f"{root}/" + table.path) for root, table in parts], ignore_index=True)
    rows = rows[~rows.label.isin(["Sit", "Stand"])]  # nearly black, so that little can be drawn on them
    middle = np.zeros((frames, SIDE_PIXELS, SIDE_PIXELS), np.uint8)
    middle[:, SIDE_PIXELS // 5 :, SIDE_PIXELS // 4 : -SIDE_PIXELS // 4] = 255
    return _decoded(rows, frames, folder / f"ucf-and-kth-{frames}.npy").assign(masks=[middle] * len(rows))


@functools.cache
def _jhmdb(folder: Path) -> pd.DataFrame:
    rows = pd.read_csv(JHMDB / "clips.csv")
    masks = [
        np.stack([as_input(mask, SIDE_PIXELS, SIDE_PIXELS) for mask in spread(all_masks(path), 2 * FRAMES)])
        for path in rows.path
    ]
    rows = rows.assign(path=f"{JHMDB}/clips/" + rows.path, masks=masks, is_training=rows.split == "train")
    return _decoded(rows, 2 * FRAMES, folder / "jhmdb.npy")


@functools.cache
def _gtea(folder: Path) -> pd.DataFrame:
    rows = gtea_rows().query("verb in @_GTEA_VERBS")
    rows = _decoded(rows.assign(path=f"{GTEA}/" + rows.path, label=rows.verb), 2 * FRAMES, folder / "gtea.npy")
    return rows.assign(masks=[np.stack(list(map(arms_by_colour, frames))) for frames in rows.frames])


def _decoded(rows: pd.DataFrame, frames: int, cache: Path) -> pd.DataFrame:
    if not cache.exists():
        clips = [Clip("", row["path"], "", {}, row.get("start"), row.get("stop")) for row in rows.to_dict("records")]
        sampling = Sampling(frames, SIDE_PIXELS, SIDE_PIXELS)
        cache.parent.mkdir(parents=True, exist_ok=True)
        np.save(cache, np.stack([decode_clip(clip, sampling).frames for clip in clips]))
    return rows.assign(frames=list(np.load(cache)))


def _windows(rows: pd.DataFrame) -> pd.DataFrame:
    """Four clips of each: the whole, its halves, and the whole mirrored. They are as alike as a recording's can be."""
    cuts = (lambda f: f[::2], lambda f: f[:FRAMES], lambda f: f[FRAMES:], lambda f: f[1::2, :, ::-1].copy())
    parts = [
        rows.assign(frames=rows.frames.map(cut), masks=rows.masks.map(cut), window=window)
        for window, cut in enumerate(cuts)
    ]
    return pd.concat(parts, ignore_index=True)


def _forty_from_ten(rows: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """A recording gives a second window of a clip only when it has no other clip. The other recordings train."""
    tested = [
        own[own.group.isin(rng.permutation(sorted(set(own.group)))[:RECORDINGS])] for _, own in rows.groupby("label")
    ]
    test = pd.concat(tested).sort_values("window", kind="stable").groupby(["label", "group"]).head(CLIPS_A_RECORDING)
    training = rows.drop(pd.concat(tested).index)
    return pd.concat([training.assign(is_training=True), test.assign(is_training=False)])
