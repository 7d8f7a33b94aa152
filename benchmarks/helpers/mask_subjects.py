"""The clips and models of the mask benchmarks, none of which a setting was tuned on, and how results are printed."""

from functools import cache

import pandas as pd
from torch import Tensor

from benchmarks.helpers import real_clips
from benchmarks.helpers.mask_cache import Subject
from wherewhen_audit.demo.network import demo_model
from wherewhen_audit.demo.render import render
from wherewhen_audit.demo.scenes import Scenes, draw_scenes
from wherewhen_audit.demo.world import DEMO_WORLD
from wherewhen_audit.models.speedups.tuning import TunedModel
from wherewhen_audit.models.videos import as_video

PLANTED_SEED = 2027  # tuning used 100
MOTION_VERBS = [index for index, verb in enumerate(DEMO_WORLD) if verb.motion]


@cache
def real(clips: int) -> Subject:
    video = real_clips.videos(real_clips.clip_ids(clips))
    return Subject("real", TunedModel(real_clips.classifier(), video), video, batch_size=4)


def planted(verbs: list[int], clips_per_verb: int) -> tuple[Subject, Scenes]:
    counts = [clips_per_verb * (index in verbs) for index in range(len(DEMO_WORLD))]
    scenes = draw_scenes(DEMO_WORLD, counts, PLANTED_SEED)
    video = as_video(render(scenes)).contiguous()
    return Subject("planted", TunedModel(demo_model(), video), video, batch_size=24), scenes


def mean(values: Tensor) -> float:
    return float(values.float().mean())


def show(title: str, rows: dict[str, dict[str, float]]) -> None:
    print(f"\n{title}\n{pd.DataFrame(rows).round(3).to_string()}", flush=True)
