"""The real clips and classifier that the benchmarks use, split into clips for tuning and clips for reporting.

The folder holds `clips/`, `clips.csv` (with source groups), `expected.csv`, `classes.txt` and `tsm_resnet18.pth`.
"""

import csv
import zlib
from itertools import zip_longest
from pathlib import Path

import numpy as np
import torch

from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.models.contract import Classifier
from wherewhen_audit.models.videos import as_video
from wherewhen_audit.schemas.model_card import Sampling

REAL = Path(__file__).resolve().parents[3] / "shared" / "real"
SAMPLING = Sampling(num_frames=8, resize=128, input_size=112)
REAL_OPTIONS = [
    *("--dataset", "folder", "--root", REAL / "clips", "--model", REAL / "tsm_resnet18.pth"),
    *("--classes", REAL / "classes.txt", "--frames", 8, "--resize", 128, "--size", 112, "--masks-per-class", 2),
]


def clip_ids(count: int, *, tuning: bool = False) -> list[str]:
    """Correctly classified clips, a class at a time. The two sets share no source group."""
    groups = {row["clip_id"]: row["group"] for row in _rows("clips.csv")}
    by_class: dict[str, list[str]] = {}
    for row in sorted(_rows("expected.csv"), key=lambda row: zlib.crc32(row["clip_id"].encode())):
        if row["label"] == row["predicted"] and (zlib.crc32(groups[row["clip_id"]].encode()) % 3 == 0) == tuning:
            by_class.setdefault(row["label"], []).append(row["clip_id"])
    return [clip_id for turn in zip_longest(*by_class.values()) for clip_id in turn if clip_id][:count]


def videos(ids: list[str], folder: str = "clips") -> torch.Tensor:
    from wherewhen_audit.datasets.video.decode import decode_clip

    frames = [decode_clip(Clip(clip_id, str(REAL / folder / clip_id), clip_id), SAMPLING).frames for clip_id in ids]
    return as_video(np.stack(frames))


def classifier() -> Classifier:
    from wherewhen_audit.models.loading import load_model

    return load_model(str(REAL / "tsm_resnet18.pth"), num_frames=8, resize=128, input_size=112)


def _rows(name: str) -> list[dict[str, str]]:
    with (REAL / name).open(newline="") as file:
        return list(csv.DictReader(file))
