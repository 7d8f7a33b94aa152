"""Clips a second through the pipeline, against the bare method on the same cores, with a model-bound load.

    python -m benchmarks.pipeline_overhead [--clips 24] [--size 64] [--workers 1]

The bare method replays the batches of a run with no workers, in every step, cue tests included. It gets frames that are
already decoded, plans nothing and stores nothing. It is timed before and after the pipeline. Both tune the model within
the time. The pipeline's start-up is given apart.
"""

import argparse
import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np
import torch

from testbed.colour_clips import write_colour_manifest
from wherewhen_audit.allocation import allocated_cores, thread_limit
from wherewhen_audit.models.speedups.allocator import keep_freed_memory
from wherewhen_audit.pipeline.audit import run_audit
from wherewhen_audit.pipeline.engine.host import Host
from wherewhen_audit.pipeline.inputs.inputs import Live
from wherewhen_audit.pipeline.inputs.prepare import prepare_inputs
from wherewhen_audit.pipeline.progress import Progress
from wherewhen_audit.pipeline.registry import run_folder
from wherewhen_audit.schemas.config import RunConfig

_BATCH_SIZE = 4
_MODEL = """
import torch, torchvision

class FrameAverage(torch.nn.Module):
    class_names = ["red", "green", "blue"]

    def __init__(self):
        super().__init__()
        self.net = torchvision.models.resnet18(num_classes=3)

    def forward(self, video):
        return self.net(video.transpose(1, 2).flatten(0, 1)).view(len(video), -1, 3).mean(1)
"""


class Stopwatch(Progress):
    """Times from the beginning of screening, and from each step's first batch, to its last commit."""

    def __init__(self) -> None:
        self.began: dict[str, float] = {}
        self.first_batch: dict[str, float] = {}
        self.last_commit: dict[str, float] = {}

    def begin(self, title: str, total: int, done: int, unit: str = "clips") -> None:
        self._title, self.began[title] = title, time.perf_counter()

    def working(self) -> None:
        self.first_batch.setdefault(self._title, time.perf_counter())

    def advance(self, clips: int, failed: int) -> None:
        assert not failed
        self.last_commit[self._title] = time.perf_counter()


def recorded_batches(config: RunConfig) -> list[tuple]:
    with mock.patch.object(Host, "compute", autospec=True, side_effect=Host.compute) as compute:
        run_audit(config.model_copy(update={"workers": 0, "out": f"{config.out}-recorded"}), Progress())
    return [call.args[1:] for call in compute.call_args_list]


def bare_seconds(config: RunConfig, batches: list[tuple]) -> float:
    host = Host(prepare_inputs(config, run_folder(config.run_location), Live()).model, torch.device("cpu"))
    started = time.perf_counter()
    for batch in batches:
        host.compute(*batch)
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--clips", type=int, default=24)
    parser.add_argument("--size", type=int, default=64)
    parser.add_argument("--workers", type=int, default=1)
    arguments = parser.parse_args()
    keep_freed_memory()
    torch.set_num_threads(thread_limit() or allocated_cores())
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "model.py").write_text(_MODEL)
        config = RunConfig(
            dataset="manifest",
            annotations=str(write_colour_manifest(folder, arguments.clips, size=128, frames=32)),
            model=f"{folder}/model.py:FrameAverage",
            out=str(folder / "run"),
            num_frames=8,
            resize=arguments.size,
            input_size=arguments.size,
            masks_per_class="all",
            workers=arguments.workers,
            batch_size=_BATCH_SIZE,
            device="cpu",
        )
        batches = recorded_batches(config)
        bare = [bare_seconds(config, batches)]
        run_audit(config, watch := Stopwatch())
        bare.append(bare_seconds(config, batches))
    pipeline = max(watch.last_commit.values()) - watch.first_batch["Screening"]
    print(f"{arguments.clips} clips of 8x{arguments.size}x{arguments.size}, {torch.get_num_threads()} threads in all")
    print(f"bare method  {arguments.clips / np.mean(bare):.3f} clips/s ({bare[0]:.1f} s and {bare[1]:.1f} s)")
    print(f"pipeline     {arguments.clips / pipeline:.3f} clips/s ({pipeline:.1f} s)")
    print(f"start-up     {watch.first_batch['Screening'] - watch.began['Screening']:.1f} s more, once a command")
    print(f"ratio        {np.mean(bare) / pipeline:.1%}")


if __name__ == "__main__":
    main()
