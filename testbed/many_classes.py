"""A stored run with hundreds of classes, whose pictures compress as badly as any can."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from testbed import stored_runs
from testbed.videos import write_video

_SIZE_PIXELS = 224
_MASKS_PER_CLASS = 20


def many_classes_run(folder: Path, *, classes: int, clips_per_class: int) -> str:
    """Every clip is one video of noise, and up to 20 clips of each class have masks."""
    rng = np.random.default_rng(0)
    video = write_video(
        folder / "noise.mp4", rng.integers(0, 256, (16, _SIZE_PIXELS, _SIZE_PIXELS, 3), np.uint8), fps=16
    )
    kinds = {f"class number {index}": ("appearance", "motion", "circular")[index % 3] for index in range(classes)}
    clips = [replace(clip, path=str(video)) for clip in stored_runs.make_clips(dict.fromkeys(kinds, clips_per_class))]
    logits = {"action": stored_runs.make_logits(clips, kinds)}
    run = stored_runs.store_run(folder / "run", clips, {"action": list(kinds)}, logits, size=_SIZE_PIXELS)
    rows = [
        stored_runs.explain_row(clip.clip_id, {"action": position // clips_per_class})
        for position, clip in enumerate(clips)
        if position % clips_per_class < _MASKS_PER_CLASS
    ]
    run.commit("explain", rows)
    return run.location
