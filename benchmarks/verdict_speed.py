"""How long `class_verdicts` takes, the first time and again, and how that grows with ten times the clips.

python -m benchmarks.verdict_speed [--clips 25000] [--classes 174] [--growth 10]
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from testbed.verdict_runs import VARIANTS, begin_run, store_scores
from wherewhen_audit import open_run

CLIPS_PER_PART = 2500


def simulate(location: Path, clips: int, classes: int) -> None:
    """Long-tailed classes, top-1 accuracy near 60%, and reliances from 0 to 1."""
    rng = np.random.default_rng(0)
    frequency = 1 / (np.arange(classes) + 20)
    labels = rng.choice(classes, clips, p=frequency / frequency.sum())
    begin_run(location, labels, rng.integers(clips // 4, size=clips), classes)
    left = rng.uniform(0.3, 1.1, classes).clip(max=1).astype(np.float32)
    for first in range(0, clips, CLIPS_PER_PART):
        own = (labels[first : first + CLIPS_PER_PART, None] == np.arange(classes))[:, None]
        shared = rng.standard_normal(own.shape, np.float32)
        logits = {
            probe: shared
            + 3 * own * (1 if probe == "intact" else left)
            + 0.2 * rng.standard_normal((len(own), variants, classes), np.float32)
            for probe, variants in VARIANTS.items()
        }
        store_scores(location, first, logits)


def ask(location: Path) -> dict[str, float]:
    started, cpu_started = time.perf_counter(), time.process_time()
    verdicts = open_run(location).sql("from class_verdicts")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {
        "seconds": time.perf_counter() - started,
        "cpu_seconds": time.process_time() - cpu_started,
        "peak_gb": peak / 1e9 if sys.platform == "darwin" else peak * 1024 / 1e9,
        "flagged": verdicts["suspected_shortcut"].sum(),
    }


def measure(clips: int, classes: int) -> float:
    """Each step has a process of its own, so that only the run's files carry over."""
    context = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, context, max_tasks_per_child=1) as processes,
    ):
        processes.submit(simulate, Path(folder), clips, classes).result()
        first, again = (processes.submit(ask, Path(folder)).result() for _ in range(2))
    print(
        f"{clips:,} clips of {classes} classes, {first['flagged']} flagged: {first['seconds']:.1f} s "
        f"({first['cpu_seconds']:.1f} s of CPU, peak {first['peak_gb']:.2f} GB); again {again['seconds']:.2f} s",
        flush=True,
    )
    return first["seconds"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--clips", type=int, default=25_000)
    parser.add_argument("--classes", type=int, default=174)
    parser.add_argument("--growth", type=int, default=10, help="1 skips the larger run")
    options = parser.parse_args()
    seconds = measure(options.clips, options.classes)
    if options.growth > 1:
        ratio = measure(options.clips * options.growth, options.classes) / seconds
        print(f"{options.growth} times the clips took {ratio:.1f} times as long")


if __name__ == "__main__":
    main()
