"""The demo's model on wide videos, under the names that the manual uses. Its evidence lies in known places."""

import numpy as np
import pandas as pd
import pytest
import torch

import wherewhen_audit as wa
from testbed.videos import write_video
from wherewhen_audit.demo.annotations import annotate
from wherewhen_audit.demo.network import demo_model
from wherewhen_audit.demo.render import render, render_masks
from wherewhen_audit.demo.scenes import draw_scenes
from wherewhen_audit.demo.world import DEMO_WORLD

MARGIN_PIXELS = 24  # on each side of the 48 that the model sees


def write_wide(path, frames):
    wide = np.pad(frames, [(0, 0), (0, 0), (MARGIN_PIXELS, MARGIN_PIXELS), (0, 0)])
    write_video(path, wide, codec="ffv1", pixel_format="bgr0")


@pytest.fixture(scope="package")
def project(tmp_path_factory):
    """`wash` is known by a drain at the top left, and `open` and `peel` by the object."""
    folder, scenes = tmp_path_factory.mktemp("project"), draw_scenes(DEMO_WORLD, 5, seed=3)
    rows = pd.DataFrame(annotate(DEMO_WORLD, scenes)).replace({"verb": {"push": "open"}})
    scenes, rows = scenes[(is_taken := rows.verb.isin(["wash", "peel", "open"]).to_numpy())], rows[is_taken]
    rows = rows.assign(clip_id=[f"P01_11_{n}" for n in range(len(rows))], participant=np.resize(["P01", "P02"], 15))
    rows = rows.assign(path=rows.clip_id + ".mkv", mask="nobody.mkv", object_mask=rows.clip_id + "-object.mkv")
    objects = render_masks(scenes)
    for name, frames in zip([*rows.path, *rows.object_mask], [*render(scenes), *objects], strict=True):
        write_wide(folder / name, frames)
    write_wide(folder / "nobody.mkv", 0 * objects[0])
    rows.to_csv(folder / "clips.csv", index=False)
    np.save(folder / "objects.npy", objects[..., 0] > 0)
    return folder


def audited(project, name, noise=0, **options):
    model, generator = demo_model(), torch.Generator().manual_seed(0)
    for weight in model.parameters():
        weight.data *= 1 + noise * torch.randn(weight.shape, generator=generator)
    model.class_names = model.class_names | {"verb": [one.replace("push", "open") for one in model.class_names["verb"]]}
    return wa.audit(model, project / "clips.csv", out=project / "runs" / name, skip_cues=True, **options)


@pytest.fixture(scope="package")
def run(project):
    return audited(project, "epic")


@pytest.fixture(scope="package")
def other(project, run):
    """Eight of the clips again, for another model."""
    return audited(project, "repaired", noise=0.3, mask_clips=run.sql("from explanations limit 8").clip_id)
