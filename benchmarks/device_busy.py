"""How much of a run a GPU would be busy. `python -m benchmarks.device_busy [--workers 0]`

The real clips are audited at 8x224x224 with a model that only sleeps. benchmarks/README.md has the assumptions.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

import wherewhen_audit as wa
from benchmarks.helpers import real_clips
from benchmarks.helpers.h100 import CORES, PASS_SECONDS
from testbed.simulated_gpus import simulated_gpus
from testbed.stand_in import StandIn, declared_gpu, thin_the_clips
from wherewhen_audit import api
from wherewhen_audit.allocation import allocated_cores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--workers", type=int, choices=(0, 1), default=1)
    parser.add_argument("--masks-per-class", type=int, default=4)
    parser.add_argument("--pass-seconds", type=float, default=PASS_SECONDS * CORES / allocated_cores())
    arguments = parser.parse_args()
    api.own_the_process()
    thin_the_clips()
    ids = real_clips.clip_ids(96)
    names, labels = np.unique([clip_id.split("/")[0] for clip_id in ids], return_inverse=True)
    options = {"frames": 8, "resize": 256, "size": 224, "batch_size": 32, "class_names": names.tolist()}
    options |= {"fit": "crop", "frame_rule": "segment_centres", "channels": "rgb", "mean": 0, "std": 1}
    options |= {"segmenter": "motion", "masks_per_class": arguments.masks_per_class, "workers": arguments.workers}
    with (
        tempfile.TemporaryDirectory() as folder,
        declared_gpu(thin_the_clips) if arguments.workers else simulated_gpus(),
    ):
        log = Path(folder, "work")
        model = StandIn(real_clips.videos(ids), torch.tensor(labels), arguments.pass_seconds, log)
        started = time.time()
        run = wa.audit(model, real_clips.REAL / "clips", out=f"{folder}/run", output="logits", **options)
        whole_seconds, asleep = time.time() - started, np.loadtxt(log)[:, 1].sum()
        seconds, [trials] = run.record.invocations[-1].seconds, run.rows("select count(*) as made from latest_trial")
        assert not run.rows("from failures")
    print(f"{1000 * arguments.pass_seconds:.0f} ms a pass, {allocated_cores()} cores, {trials['made']:,} trials")
    print(f"the whole call, with its start and its report: {whole_seconds:.0f} s")
    print(f"in the model's passes  {asleep / whole_seconds:.0%}")
    print(f"holding a batch        {seconds['model'] / whole_seconds:.0%}")


if __name__ == "__main__":
    main()
