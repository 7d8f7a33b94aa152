"""The demo's inputs, as a user would have them: video files, masks of the objects, a manifest and a model file."""

import csv
import io
from pathlib import Path

from wherewhen_audit.demo.annotations import annotate
from wherewhen_audit.demo.render import render, render_masks
from wherewhen_audit.demo.scenes import draw_scenes
from wherewhen_audit.demo.videos import write_video
from wherewhen_audit.demo.world import DEMO_WORLD
from wherewhen_audit.errors import AuditError
from wherewhen_audit.schemas.config import RunConfig
from wherewhen_audit.schemas.segments import MOTION
from wherewhen_audit.storage.atomic import write_whole

CLIPS_PER_VERB = 20
MASKS_PER_CLASS = 6
INPUTS_FOLDER = "demo_inputs"

_MODEL_FILE = '''\
from wherewhen_audit.demo.network import demo_model


def build():
    """Maps clips (B, 3, T, H, W) in [0, 1] to verb and noun logits."""
    return demo_model()
'''


def prepare_demo(out: str, seed: int = 7) -> RunConfig:
    """Writes whichever inputs are missing into the run's folder, where later commands find the videos again."""
    if "://" in out:
        raise AuditError(f"The demo keeps its videos in the run, so it cannot use {out}. Give --out a local folder.")
    run = Path(out).expanduser()
    inputs = run / INPUTS_FOLDER
    if not inputs.is_dir() and (run.is_file() or any(run.glob("*"))):
        raise AuditError(f"{run} already holds something other than a demo. Give --out a new or empty folder.")

    scenes = draw_scenes(DEMO_WORLD, CLIPS_PER_VERB, seed)
    rows = [
        {
            "path": f"clips/{row['clip_id']}.mp4",
            **row,
            "mask": "masks/nobody.mp4",
            "object_mask": f"masks/{row['clip_id']}.mp4",
        }
        for row in annotate(DEMO_WORLD, scenes)
    ]
    objects = render_masks(scenes)
    for column, clips in {"path": render(scenes), "mask": 0 * objects, "object_mask": objects}.items():
        for path, frames in zip((inputs / row[column] for row in rows), clips, strict=True):
            if not path.is_file():
                video = io.BytesIO()
                write_video(video, frames)
                write_whole(path, video.getvalue())

    manifest = io.StringIO()
    writer = csv.DictWriter(manifest, list(rows[0]))
    writer.writeheader()
    writer.writerows(rows)
    write_whole(inputs / "manifest.csv", manifest.getvalue().encode())
    write_whole(inputs / "model.py", _MODEL_FILE.encode())
    return RunConfig(
        dataset="manifest",
        annotations=str(inputs / "manifest.csv"),
        model=f"{inputs / 'model.py'}:build",
        out=str(run),
        masks_per_class=MASKS_PER_CLASS,
        segmenter=MOTION,  # it has masks for every clip, and is to download nothing
    )
