"""Time and peak memory of the queries in docs/masks.md. `python -m benchmarks.mask_queries RUN [--masks 10000 100000]`

The masks of RUN, shifted and mirrored, fill two made-up runs of 100 classes. Each query has a process of its own, and
its time includes opening the run and reading the masks.
"""

import argparse
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd

import wherewhen_audit as wa
from testbed.documented import documented_sql
from testbed.stored_runs import explain_row, screen_row, store_run
from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.schemas.mask_codec import crop_column, encode_masks

_CLASSES = ["open", *(f"verb-{number}" for number in range(1, 100))]
_ROWS_A_PART = 4000


def store_masks(location: Path, like: str, count: int, seed: int) -> None:
    source, rng = wa.open_run(like), np.random.default_rng(seed)
    real = source.masks(source.sql("from explanations").clip_id)
    levels, frames = np.round(255 * np.sqrt(real.cells)), real.keep.shape[1]
    clips = [
        Clip(f"P01_11_{n}", "", f"video-{n % 137}", {"verb": _CLASSES[n % 100]}, metadata={"participant": f"P{n % 32}"})
        for n in range(count)
    ]
    folder = store_run(location, clips, {"verb": _CLASSES}, frames=frames, size=224)
    logits, crop = {"verb": {"intact": np.eye(100)}}, crop_column(1920, 1080, (0.254, 0.0625, 0.746, 0.9375))
    for start in range(0, count, _ROWS_A_PART):
        screened, explained = [], []
        for place, clip in enumerate(clips[start : start + _ROWS_A_PART], start):
            one = rng.integers(len(real))
            grid = np.roll(levels[one], rng.integers(-8, 8, 2), (1, 2))[..., :: rng.choice([-1, 1])]
            masks = encode_masks(grid, real.motion[one], real.keep[one]) | {"kept_frames": real.keep[one].sum()}
            screened.append(screen_row(clip.clip_id, logits, place % 100, frames=frames, **crop))
            explained.append(explain_row(clip.clip_id, {"verb": place % 100}, frames=frames, **masks))
        folder.commit("screen", screened)
        folder.commit("explain", explained)


def measured(folder: Path, query: str, count: int) -> tuple[float, int]:
    """Seconds, and the process's peak in bytes."""
    sides = {"left": 0.3, "top": 0.4, "right": 0.6, "bottom": 0.9}
    tables = {"boxes": pd.DataFrame({"clip_id": [f"P01_11_{n}" for n in range(count)], **sides}), "other": folder / "b"}
    started = time.perf_counter()
    answer = wa.open_run(folder / "a").sql(query, **{name: one for name, one in tables.items() if name in query})
    assert len(answer)
    return time.perf_counter() - started, 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("run")
    parser.add_argument("--masks", type=int, nargs="+", default=[10_000, 100_000])
    options = parser.parse_args()
    queries = {
        name: sql
        for name, sql in documented_sql("masks.md").items()
        if name not in ("shares", "moving boxes", "names in an export")
    }
    for count in options.masks:
        with (
            tempfile.TemporaryDirectory() as name,
            ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool,
        ):
            for seed, side in enumerate("ab"):
                pool.submit(store_masks, Path(name, side), options.run, count, seed).result()
            for title, query in queries.items():
                seconds, peak_bytes = pool.submit(measured, Path(name), query, count).result()
                print(f"{count:>8,} masks  {title:<26}{seconds:6.1f} s {peak_bytes / 1e9:5.2f} GB", flush=True)


if __name__ == "__main__":
    main()
