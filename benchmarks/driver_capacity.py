"""How busy one driver keeps many workers whose model only waits.

    python -m benchmarks.driver_capacity [--workers 32] [--batch-seconds 1] [--batches 30]

Decoding, Ray and the commits are real. Rows are those of screening with 174 classes, the largest that a run writes.
Busy time counts only the waiting that stands in for the model, from the first decoding to the last commit,
after a warm-up of one batch a worker.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import ray

from testbed.colour_clips import write_colour_manifest
from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.datasets.readers.registry import read_dataset
from wherewhen_audit.datasets.video.decode import VideoFiles
from wherewhen_audit.pipeline.engine.committer import Committer
from wherewhen_audit.pipeline.engine.frame_cache import FrameCache
from wherewhen_audit.pipeline.engine.job import Job
from wherewhen_audit.pipeline.engine.ray.cluster import connected
from wherewhen_audit.pipeline.engine.ray.parcel import Parcel
from wherewhen_audit.pipeline.engine.ray.pool import Pool
from wherewhen_audit.pipeline.engine.ray.scheduler import Scheduler
from wherewhen_audit.pipeline.engine.retries import Backlog
from wherewhen_audit.pipeline.engine.work import Call
from wherewhen_audit.pipeline.progress import Progress
from wherewhen_audit.pipeline.registry import run_folder
from wherewhen_audit.pipeline.steps.screen import Screen
from wherewhen_audit.pipeline.steps.step import Item, Setup
from wherewhen_audit.schemas.config import RunConfig
from wherewhen_audit.schemas.model_card import Sampling
from wherewhen_audit.schemas.tables import Row
from wherewhen_audit.storage.claim import Claim
from wherewhen_audit.storage.run_folder import RunFolder

_BATCH_SIZE = 8


class WaitingHost:
    device_name, pass_seconds = "none", 0.0

    def __init__(self, seconds_per_clip: float) -> None:
        self._seconds_per_clip = seconds_per_clip
        self._generator = np.random.default_rng()
        pa.array([0])  # the first call imports pandas

    def prepare(self, call: Call) -> None:
        pass

    def run(self, call: Call, frames: list[np.ndarray], fed: None, limit_seconds: float) -> list[Row]:
        time.sleep(self._seconds_per_clip * len(frames))
        logits = self._generator.standard_normal((len(frames), 8, 174), np.float32)
        return [{"scores": [{"head": "action", "probe": "still", "logits": one} for one in clip]} for clip in logits]

    def fitting_batch_size(self, last_size: int) -> None:
        return None


def screen(clips: list[Clip], folder: RunFolder, pool: Pool) -> None:
    with Claim(folder, print) as claim, Committer(folder, "screen", claim.verify, Progress()) as committer:
        job = Job(Setup.of(Screen(), {}), Backlog(_BATCH_SIZE, fitted=False), 0, committer, FrameCache(), Progress())
        job.add_round((Item(clip, None) for clip in clips), len(clips))
        videos, cpu_host = Parcel(VideoFiles(Sampling(4, 16, 16)), "videos"), Parcel(None, "host")
        Scheduler(job, pool, videos, cpu_host, None).run(lambda: None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--workers", type=int, default=32)
    parser.add_argument("--batch-seconds", type=float, default=1.0)
    parser.add_argument("--batches", type=int, default=30, help="for each worker")
    arguments = parser.parse_args()
    workers, seconds_per_clip = arguments.workers, arguments.batch_seconds / _BATCH_SIZE
    config = RunConfig(dataset="manifest", workers=workers, batch_size=_BATCH_SIZE, device="cpu")
    with tempfile.TemporaryDirectory() as name, connected(None):
        manifest = write_colour_manifest(Path(name), workers * arguments.batches * _BATCH_SIZE)
        clips = read_dataset("manifest", annotations=str(manifest)).clips
        pool = Pool(config, lambda on_gpu: lambda threads: WaitingHost(seconds_per_clip), print)
        pool.tend(len(clips))
        while loading := pool.loading():
            pool.greet(loading[ray.wait(list(loading))[0][0]])
        screen(clips[: workers * _BATCH_SIZE], run_folder(f"{name}/warm-up"), pool)
        folder = run_folder(f"{name}/run")
        started, cpu_started = time.perf_counter(), time.process_time()
        screen(clips, folder, pool)
        seconds, cpu_seconds = time.perf_counter() - started, time.process_time() - cpu_started
        assert folder.dataset("screen").to_table(columns=["error"])["error"].null_count == len(clips)
    cpu_seconds_per_batch = cpu_seconds / (workers * arguments.batches)
    print(f"{workers} workers, {len(clips):,} clips in batches of {arguments.batch_seconds:g} s: {seconds:.1f} s")
    print(f"workers busy  {len(clips) * seconds_per_clip / (workers * seconds):.1%}")
    print(f"driver        {1000 * cpu_seconds_per_batch:.1f} ms of CPU a batch, {cpu_seconds / seconds:.0%} of a core")
    # The driver is a queue with one server. At half load a batch waits about as long as it takes to serve.
    print(f"extrapolated  {0.5 * arguments.batch_seconds / cpu_seconds_per_batch:.0f} such workers at half a core")


if __name__ == "__main__":
    main()
