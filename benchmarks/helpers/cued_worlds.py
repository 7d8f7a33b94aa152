"""Real footage with cues drawn onto some classes."""

import functools
import io
from dataclasses import dataclass, replace
from pathlib import Path

import av
import numpy as np
import pandas as pd
from torch import Tensor

from benchmarks.helpers.real_clips import REAL
from testbed.drawn_cues import DESIGNS, HELD_OUT_DESIGNS, DrawnCue, handheld
from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.datasets.video.decode import decode_clip
from wherewhen_audit.models.videos import as_video
from wherewhen_audit.schemas.model_card import Sampling

FRAMES, SIDE_PIXELS = 8, 64
FIRST_REPORTED_SEED = 300  # rules and thresholds are tuned on lower seeds only
_CLASSES, _TRAINING_CLIPS = 4, 40


@functools.cache
def footage(cache: Path) -> pd.DataFrame:
    """Each clip's `frames`, `label`, `group`, `source` (ucf or kth) and whether it `is_training`."""
    kth = pd.read_csv(REAL.parent / "kth/clips.csv")
    parts = [
        (REAL / "train", pd.read_csv(REAL / "train.csv").assign(source="ucf", is_training=True)),
        (REAL / "clips", pd.read_csv(REAL / "clips.csv").assign(source="ucf", is_training=False)),
        (REAL.parent / "kth", kth.assign(source="kth", is_training=kth.group <= "person13")),
    ]
    rows = pd.concat([table.assign(path=f"{root}/" + table.path) for root, table in parts], ignore_index=True)
    rows = rows[~rows.label.isin(["Sit", "Stand"])]  # nearly black, so that little can be drawn on them
    if not cache.exists():
        sampling = Sampling(FRAMES, SIDE_PIXELS, SIDE_PIXELS)
        cache.parent.mkdir(parents=True, exist_ok=True)
        np.save(cache, np.stack([decode_clip(Clip(path, path, path), sampling).frames for path in rows.path]))
    return rows.assign(frames=list(np.load(cache)))


def through_h264(frames: np.ndarray) -> np.ndarray:
    file = io.BytesIO()
    with av.open(file, "w", "h264") as out:
        stream = out.add_stream("libx264", 8, {"crf": "20", "preset": "veryfast", "threads": "1"})
        stream.height, stream.width = frames.shape[1:3]
        for frame in [*(av.VideoFrame.from_ndarray(np.ascontiguousarray(one), "rgb24") for one in frames), None]:
            out.mux(stream.encode(frame))
    with av.open(io.BytesIO(file.getvalue()), format="h264") as video:
        return np.stack([frame.to_ndarray(format="rgb24") for frame in video.decode()])


@dataclass(frozen=True)
class Planted:
    cue: DrawnCue
    share: float  # of the class's clips
    is_informative: bool  # if not, a third of all training clips have it


@dataclass(frozen=True)
class CuedWorld:
    seed: int
    rows: pd.DataFrame
    planted: dict[str, Planted]  # by class
    is_handheld: bool

    @property
    def classes(self) -> list[str]:
        return sorted(set(self.rows.label))

    @property
    def without_cues(self) -> "CuedWorld":
        return replace(self, planted={})

    def clips(self, rows: pd.DataFrame, *, without: str = "", onto_all: str = "") -> Tensor:
        """`without` and `onto_all` name a class whose cue is left out, or drawn on every clip."""
        drawn = []
        for row in rows.itertuples():
            frames = handheld(row.frames, np.random.default_rng(row.Index)) if self.is_handheld else row.frames
            for number, (name, planted) in enumerate(self.planted.items()):
                rng = np.random.default_rng([self.seed, row.Index, number])
                chance = planted.share * (row.label == name) if planted.is_informative or not row.is_training else 1 / 3
                if (rng.random() < chance and name != without) or name == onto_all:
                    frames = planted.cue.draw(frames, rng)
            drawn.append(through_h264(frames))
        return as_video(np.stack(drawn))


def draw_world(seed: int, cache: Path) -> CuedWorld:
    """Every fifth is of KTH, every seventh is handheld, and every tenth has no cue. Training ignores one cue in six."""
    rng, rows = np.random.default_rng(seed), footage(cache)
    rows = rows[rows.source == ("kth" if seed % 5 == 3 else "ucf")]
    classes = rng.permutation(sorted(set(rows.label)))[:_CLASSES].tolist()
    rows = rows[rows.label.isin(classes)].sample(frac=1, random_state=seed)
    rows = rows[rows.groupby(["label", "is_training"]).cumcount() < _TRAINING_CLIPS]
    planted, designs = {}, DESIGNS + HELD_OUT_DESIGNS * (seed >= FIRST_REPORTED_SEED)
    for number, name in enumerate(classes[: 0 if seed % 10 == 9 else len(classes) // 2]):
        cue = designs[(2 * seed + number) % len(designs)](rng, SIDE_PIXELS)
        planted[name] = Planted(cue, rng.choice([1.0, 1.0, 0.7]), rng.random() > 1 / 6)
    return CuedWorld(seed, rows, planted, seed % 7 == 4)
