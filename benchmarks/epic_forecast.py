"""`check`'s forecast for EPIC-100's validation set on one H100. `python -m benchmarks.epic_forecast`

The workload follows from the official annotations. The CPU's costs are measured here, on GTEA's first-person clips at
8x224x224. The GPU's are assumed, with a pass for each that the stand-in is asked for.
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from benchmarks.helpers import h100
from benchmarks.helpers.gtea import GTEA
from testbed.stand_in import StandIn
from wherewhen_audit import api
from wherewhen_audit.datasets.readers.registry import read_dataset
from wherewhen_audit.method.probes import probe_settings
from wherewhen_audit.models.devices import CPU
from wherewhen_audit.pipeline.check.forecast import Costs, Hardware, forecast_steps
from wherewhen_audit.pipeline.check.rehearsal import Cost, rehearsed_cues, rehearsed_masks
from wherewhen_audit.pipeline.check.workload import tested_samples, workload_of
from wherewhen_audit.pipeline.engine.host import Host
from wherewhen_audit.pipeline.inputs.inputs import Live
from wherewhen_audit.pipeline.inputs.prepare import prepare_inputs
from wherewhen_audit.pipeline.registry import run_folder
from wherewhen_audit.pipeline.steps.screen import Screen
from wherewhen_audit.schemas.config import RunConfig
from wherewhen_audit.text import duration

_ANNOTATIONS = GTEA.parent / "annotations" / "epic100"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--decode-seconds", type=float, default=1.55, help="for a segment of 1080p60, on one core")
    decode_seconds = parser.parse_args().decode_seconds
    api.own_the_process()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as name:
        folder, rows = Path(name), pd.read_csv(GTEA / "clips.csv")
        rows.drop(columns="noun").rename(columns={"verb": "label"}).to_csv(folder / "gtea.csv", index=False)
        verbs, sizes = sorted(set(rows.verb)), {"num_frames": 8, "resize": 256, "input_size": 224}
        files = {"root": str(GTEA), "annotations": f"{folder}/gtea.csv", "out": f"{folder}/run"}
        config = RunConfig(dataset="manifest", class_names=verbs, output="logits", workers=0, **sizes, **files)
        model = StandIn(torch.rand(len(verbs), 3, 8, 32, 32), torch.arange(len(verbs)), 1e-6, folder / "work")
        inputs = prepare_inputs(config, run_folder(config.run_location), Live(model))
        clips = inputs.clips[::3][:40]
        seen = list(zip(clips, inputs.frames.read(clips), strict=True))
        cues, host = rehearsed_cues(config, inputs, seen, CPU), Host(inputs.model, CPU)
        for _ in range(2):  # the first turn tunes the model
            (folder / "work").unlink()
            rehearsed_masks(host, clips[:8], np.stack([one.frames for _, one in seen[:8]]), config)
        mask_passes = np.loadtxt(folder / "work")[:, 1].sum() / model.pass_seconds / 8

        for video_id in set(pd.read_csv(_ANNOTATIONS / "EPIC_100_validation.csv").video_id):
            (folder / f"{video_id}.MP4").touch()
        epic = read_dataset("epic100", folder, _ANNOTATIONS)
    names = {head: epic.class_names[head] for head in ("verb", "noun")}
    card = replace(inputs.card, class_names=names, class_counts={head: len(own) for head, own in names.items()})
    one_pass, cues = Cost(h100.PASS_SECONDS), replace(cues, segmenting=Cost(h100.SEGMENTING_SECONDS))
    screening = one_pass * Screen().calls_for_each(probe_settings())
    costs = Costs(Cost(decode_seconds), screening, one_pass, one_pass * mask_passes, cues)
    work = workload_of(config, card, epic.clips, tested_samples(config, card, epic.clips), cues.parted)
    steps = forecast_steps(work, costs, Hardware(1, h100.CORES, in_process=False))
    print(f"{mask_passes:.0f} passes a mask pair; parts found in {dict(cues.parted)} of the clips")
    for step in steps:
        print(f"{duration(step.seconds):>8}  {step.words}")
    print(f"{duration(sum(step.seconds for step in steps)):>8}  in all")


if __name__ == "__main__":
    main()
