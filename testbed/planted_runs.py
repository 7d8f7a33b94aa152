"""A planted world as a user would have it, in files, and its audit with `--workers 0`."""

from pathlib import Path

import pandas as pd
import torch

from testbed.planted_worlds import Case
from testbed.videos import write_video
from wherewhen_audit import api
from wherewhen_audit.demo.annotations import annotate
from wherewhen_audit.demo.network import PlantedNet
from wherewhen_audit.demo.render import render, render_masks
from wherewhen_audit.pipeline.run import Run
from wherewhen_audit.schemas.config import RunConfig

_MODEL_FILE = """
from pathlib import Path

import torch
from wherewhen_audit.demo.network import PlantedNet


class VerbAlone(PlantedNet):
    def forward(self, video):
        return super().forward(video)["verb"]


def two_heads(kind=PlantedNet):
    saved = torch.load(Path(__file__).with_name("model.pt"))
    network = kind(saved["class_names"])
    network.load_state_dict(saved["weights"])
    return network


def one_head():
    network = two_heads(VerbAlone)
    network.class_names = network.class_names["verb"]
    return network
"""


def audit_case(
    case: Case, network: PlantedNet, runs: Path, *, masks_per_class: int, one_head: bool, skip_cues: bool = False
) -> Run:
    """`one_head` hides the noun head and the noun labels, as with Kinetics or UCF101. The same call resumes."""
    folder, heads = runs / case.name, "one_head" if one_head else "two_heads"
    if not (folder / "model.py").exists():
        _write_inputs(case, network, folder)
    config = RunConfig(
        dataset="manifest",
        annotations=str(folder / f"{heads}.csv"),
        model=f"{folder}/model.py:{heads}",
        out=str(folder / heads),
        masks_per_class=masks_per_class,
        skip_cues=skip_cues,
        workers=0,
    )
    return api.run(config)


def _write_inputs(case: Case, network: PlantedNet, folder: Path) -> None:
    scenes = case.scenes()
    clips = pd.DataFrame(annotate(case.world, scenes)).assign(path=lambda rows: "clips/" + rows.clip_id + ".mkv")
    clips["object_mask"] = "masks/" + clips.clip_id + ".mkv"
    clips["mask"] = "masks/nobody.mkv"
    write_video(folder / "masks/nobody.mkv", 0 * render_masks(scenes[:1])[0], codec="ffv1", pixel_format="bgr0")
    for path, frames in zip([*clips.path, *clips.object_mask], [*render(scenes), *render_masks(scenes)], strict=True):
        write_video(folder / path, frames, codec="ffv1", pixel_format="bgr0")  # lossless, as the truth was measured
    clips.to_csv(folder / "two_heads.csv", index=False)
    clips.drop(columns="noun").rename(columns={"verb": "label"}).to_csv(folder / "one_head.csv", index=False)
    torch.save({"class_names": network.class_names, "weights": network.state_dict()}, folder / "model.pt")
    (folder / "model.py").write_text(_MODEL_FILE)  # last, since it says that the rest is there
