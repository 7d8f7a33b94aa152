"""The demo's repair: its model trains on with the augmentation, and the same cues are tested again."""

import tempfile

import safetensors.torch

from wherewhen_audit import api
from wherewhen_audit.demo.dataset import INPUTS_FOLDER
from wherewhen_audit.demo.network import demo_model
from wherewhen_audit.demo.render import object_pixels, render
from wherewhen_audit.demo.scenes import draw_scenes
from wherewhen_audit.demo.training import train
from wherewhen_audit.demo.world import DEMO_WORLD
from wherewhen_audit.models.process_state import seeded
from wherewhen_audit.models.videos import as_video
from wherewhen_audit.pipeline.inputs.inputs import Live
from wherewhen_audit.pipeline.run import Run
from wherewhen_audit.schemas.config import RunConfig

_CLIPS_PER_VERB, _STEPS = 60, 200
WEIGHTS = f"{INPUTS_FOLDER}/repaired.safetensors"


def repaired_run(run: Run, config: RunConfig) -> Run:
    """The onion is left alone, since the noun head needs it. With exact masks, every clip can be edited."""
    model = demo_model()
    if not run.folder.has(WEIGHTS):
        cues = [row["cue_id"] for row in run.rows("from shortcuts where proven and kind <> 'object'")]
        scenes = draw_scenes(DEMO_WORLD, _CLIPS_PER_VERB, seed=0, training=True)
        with seeded(), api.progress_shown() as progress, tempfile.TemporaryDirectory() as cache:
            progress.begin("Training", _STEPS, 0, "steps")
            clips = zip(as_video(render(scenes)), object_pixels(scenes), strict=True)
            augmented = run.augmented(
                [{"video": video, "mask": mask} for video, mask in clips], cues, strength=1, cache=cache
            )
            progress.working()
            train(model, scenes, lambda index: augmented[index]["video"], _STEPS, lambda: progress.advance(1, 0))
            progress.end()
        run.folder.write_bytes(WEIGHTS, safetensors.torch.save(model.state_dict()))
    model.load_state_dict(safetensors.torch.load(run.folder.read_bytes(WEIGHTS)))
    quick = {"masks_per_class": 0, "skip_cues": True, "workers": 0}
    again = {"model": None, "out": f"{config.out}/repaired", "cues_from": config.out}
    return api.run(config.model_copy(update=quick | again), Live(model))
