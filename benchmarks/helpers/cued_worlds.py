"""Real footage with cues drawn onto some classes."""

import io
from dataclasses import dataclass, replace
from pathlib import Path

import av
import numpy as np
import pandas as pd
from torch import Tensor

from benchmarks.helpers.cued_footage import FOOTAGE, SIDE_PIXELS, footage
from testbed.drawn_cues import DESIGNS, HELD_OUT_DESIGNS, DrawnCue, handheld
from wherewhen_audit.models.videos import as_video

FIRST_REPORTED_SEED = 340  # tune rules and thresholds on lower seeds only
_CLASSES, _TRAINING_CLIPS = 4, 40


def through_h264(frames: np.ndarray) -> np.ndarray:
    file = io.BytesIO()
    with av.open(file, "w", "h264") as out:
        stream = out.add_stream("libx264", 8, {"crf": "20", "preset": "veryfast", "threads": "1"})
        stream.codec_context.height, stream.codec_context.width = frames.shape[1:3]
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
    source: str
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


def draw_world(seed: int, folder: Path, sources: str = "ucf") -> CuedWorld:
    """Every seventh is handheld, and every tenth has no cue. Training ignores one cue in six."""
    rng, source = np.random.default_rng(seed), FOOTAGE[sources][seed % len(FOOTAGE[sources])]
    rows = footage(source, folder, rng)
    classes = rng.permutation(sorted(set(rows.label)))[:_CLASSES].tolist()
    rows = rows[rows.label.isin(classes)].sample(frac=1, random_state=seed)
    rows = rows[rows.groupby(["label", "is_training"]).cumcount() < _TRAINING_CLIPS]
    planted, designs = {}, DESIGNS + HELD_OUT_DESIGNS * (seed >= FIRST_REPORTED_SEED)
    for number, name in enumerate(classes[: 0 if seed % 10 == 9 else len(classes) // 2]):
        cue = designs[(2 * seed + number) % len(designs)](rng, SIDE_PIXELS)
        planted[name] = Planted(cue, rng.choice([1.0, 1.0, 0.7]), rng.random() > 1 / 6)
    return CuedWorld(seed, source, rows, planted, seed % 7 == 4)
