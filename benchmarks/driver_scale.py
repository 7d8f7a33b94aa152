"""Time and driver memory for many tiny clips against a tenth as many, and the time to resume.

    python -m benchmarks.driver_scale [--clips 100000]

The large run is killed with 5% to go, so it resumes from thousands of small parts. Its time is that of both commands.
The drivers call `run_audit`: verdicts and the report have benchmarks of their own.
"""

import argparse
import multiprocessing
import os
import resource
import signal
import sys
import tempfile
import time
from multiprocessing.connection import Connection
from pathlib import Path

from testbed.colour_clips import MODEL_FILE, write_colour_manifest
from wherewhen_audit.pipeline.progress import Progress
from wherewhen_audit.pipeline.registry import run_folder
from wherewhen_audit.schemas.config import RunConfig


class Reporter(Progress):
    def __init__(self, parent: Connection, killed_after_clips: float) -> None:
        self._parent, self._clips_to_live = parent, killed_after_clips
        self._first_batch = 0.0

    def working(self) -> None:
        self._first_batch = self._first_batch or time.time()

    def advance(self, clips: int, failed: int) -> None:
        self._clips_to_live -= clips
        if self._clips_to_live <= 0:
            self.report()
            os.kill(os.getpid(), signal.SIGKILL)

    def report(self) -> None:
        peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        self._parent.send((self._first_batch, peak_bytes))


def drive(config: RunConfig, reporter: Reporter) -> None:
    from wherewhen_audit.pipeline.audit import run_audit  # importing it is part of starting

    run_audit(config, reporter)
    reporter.report()


def timed(config: RunConfig, killed_after_clips: float = float("inf")) -> tuple[float, float, int]:
    """Seconds in all, seconds until the first batch, and the driver's peak bytes."""
    receiver, sender = multiprocessing.Pipe(duplex=False)
    driver = multiprocessing.get_context("spawn").Process(
        target=drive, args=(config, Reporter(sender, killed_after_clips))
    )
    started = time.time()
    driver.start()
    sender.close()
    first_batch, peak_bytes = receiver.recv()
    seconds = time.time() - started
    driver.join()
    return seconds, first_batch - started, peak_bytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--clips", type=int, default=100_000)
    clips = parser.parse_args().clips
    with tempfile.TemporaryDirectory() as name:
        small, large = (
            RunConfig(
                dataset="manifest",
                annotations=str(write_colour_manifest(Path(name), count, videos_per_class=1)),
                model=f"{MODEL_FILE}:build",
                out=f"{name}/run-{count}",
                masks_per_class=20,
            )
            for count in (clips // 10, clips)
        )
        small_seconds, small_start, small_bytes = timed(small)
        killed = timed(large, 0.95 * clips)
        folder = run_folder(f"{name}/run-{clips}")
        parts = len(folder.parts("screen"))
        resumed = timed(large)
        rows = folder.dataset("screen").to_table(columns=["clip_id", "error"])
        assert len(rows) == len(rows["clip_id"].unique()) == rows["error"].null_count == clips
    seconds, starts = killed[0] + resumed[0], killed[1] + resumed[1]
    print(f"{clips // 10:>9,} clips  {small_seconds:6.1f} s  driver peak {small_bytes / 1e9:.2f} GB")
    print(f"{clips:>9,} clips  {seconds:6.1f} s  driver peak {max(killed[2], resumed[2]) / 1e9:.2f} GB")
    without_starts = (seconds - starts) / (small_seconds - small_start)
    print(f"ratio {seconds / small_seconds:.1f}, or {without_starts:.1f} without start-up")
    print(f"resuming from {parts:,} parts: first batch after {resumed[1]:.1f} s")


if __name__ == "__main__":
    main()
