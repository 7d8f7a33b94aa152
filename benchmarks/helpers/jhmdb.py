"""JHMDB's clips and its own masks, and which of its classes anything may be tuned on."""

from pathlib import Path

import av
import numpy as np
import pandas as pd
import torch
from PIL import Image
from torch.nn import functional

from benchmarks.helpers import real_clips
from benchmarks.helpers.real_clips import REAL, REAL_OPTIONS

JHMDB = REAL.parent / "jhmdb"
TUNING_CLASSES = ("brush_hair", "catch", "jump", "shoot_bow", "swing_baseball", "throw")
_MASK_SIZE = (240, 320)


def jhmdb_rows(*, for_tuning: bool) -> pd.DataFrame:
    """A recording that also shows one of the other seven classes is not for tuning."""
    rows = pd.read_csv(JHMDB / "clips.csv")
    held_out = rows[~rows.label.isin(TUNING_CLASSES)]
    return rows[~rows.group.isin(held_out.group)] if for_tuning else held_out


def jhmdb_options(folder: Path) -> list[object]:
    """For an audit of the test split: the real clips' TSM, under a last layer that is fitted to the training split."""
    rows = pd.read_csv(JHMDB / "clips.csv").query("split == 'train'")
    names, model, pooled = sorted(set(rows.label)), real_clips.classifier(), []
    last = next(layer for layer in model.modules() if isinstance(layer, torch.nn.Linear))
    with torch.no_grad(), last.register_forward_pre_hook(lambda _, given: pooled.append(given[0].mean(0))):
        for path in rows.path:
            model(real_clips.videos([path], str(JHMDB / "clips")))
    features, labels = torch.stack(pooled), torch.tensor(rows.label.map(names.index).tolist())
    torch.manual_seed(0)
    head = torch.nn.Linear(features.shape[1], len(names))
    optimiser = torch.optim.Adam(head.parameters(), 0.01, weight_decay=1e-3)
    for _ in range(500):
        optimiser.zero_grad()
        functional.cross_entropy(head(features), labels).backward()
        optimiser.step()
    checkpoint = torch.load(REAL / "tsm_resnet18.pth", weights_only=True)
    checkpoint["state_dict"] |= {f"module.new_fc.{name}": one for name, one in head.state_dict().items()}
    torch.save(checkpoint, folder / "tsm.pth")
    data = ["--dataset", "manifest", "--root", JHMDB / "clips", "--annotations", JHMDB / "clips.csv", "--split", "test"]
    sizes = REAL_OPTIONS[REAL_OPTIONS.index("--frames") :]
    return [*data, "--model", folder / "tsm.pth", "--class-names", ",".join(names), *sizes]


def all_frames(file: object) -> np.ndarray:
    with av.open(str(file)) as video:
        return np.stack([frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)])


def all_masks(path: str) -> np.ndarray:
    """(frames, 240, 320), 0 or 255, of the clip that `clips.csv` has under this path."""
    stacked = Image.open((JHMDB / "masks" / path).with_suffix(".png"))
    return (np.asarray(stacked.convert("L")).reshape(-1, *_MASK_SIZE) > 0) * np.uint8(255)
