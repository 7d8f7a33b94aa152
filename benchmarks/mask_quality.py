"""How good the masks are, on clips that no setting was tuned on. Resumes from runs/mask-benchmarks.

python -m benchmarks.mask_quality [motion] [appearance] [planted] [sanity]
"""

import copy
import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import torch
from scipy import stats
from torch import Tensor

from benchmarks.helpers import real_clips
from benchmarks.helpers.mask_cache import WORK, Result, Subject, explained
from benchmarks.helpers.mask_picture import draw_side_by_side
from testbed.mask_truth import evidence_mass, random_and_best_deletion
from wherewhen_audit.demo.network import demo_model
from wherewhen_audit.demo.render import render
from wherewhen_audit.demo.scenes import Scenes, draw_scenes
from wherewhen_audit.demo.world import DEMO_WORLD
from wherewhen_audit.method.masks.problem import Problem
from wherewhen_audit.method.masks.registry import METHODS
from wherewhen_audit.models.speedups.allocator import keep_freed_memory
from wherewhen_audit.models.speedups.tuning import TunedModel
from wherewhen_audit.models.videos import as_video

PLANTED_SEED = 2027  # tuning used 100
MOTION_VERBS = [index for index, verb in enumerate(DEMO_WORLD) if verb.motion]
MIN_GAP = 0.05  # between a random order and the best, for a real clip to count
COLUMNS = [
    *(f"{axis}_{curve}_auc" for axis in ("appearance", "motion") for curve in ("deletion", "insertion")),
    *("area_to_keep_prediction", "appearance_area", "kept_frames", "regions_per_kept_frame", "prediction_kept"),
]


@cache
def real(clips: int) -> Subject:
    video = real_clips.videos(real_clips.clip_ids(clips))
    return Subject("real", TunedModel(real_clips.classifier(), video), video, batch_size=4)


def planted(verbs: list[int], clips_per_verb: int) -> tuple[Subject, Scenes]:
    counts = [clips_per_verb * (index in verbs) for index in range(len(DEMO_WORLD))]
    scenes = draw_scenes(DEMO_WORLD, counts, PLANTED_SEED)
    video = as_video(render(scenes)).contiguous()
    return Subject("planted", TunedModel(demo_model(), video), video, batch_size=24), scenes


def motion() -> None:
    rows = {}
    for subject, min_gap in ((planted(MOTION_VERBS, 10)[0], 0), (real(24), MIN_GAP)):
        problems = [Problem(subject.model, clips, seed=0) for clips in subject.video.split(subject.batch_size)]
        random, best = map(torch.cat, zip(*map(random_and_best_deletion, problems), strict=True))
        counted, columns = random - best >= min_gap, explained(subject, "fast").columns
        row = {"random": random, "fast": columns["motion_deletion_auc"], "optimum": best}
        row |= {"insertion": columns["motion_insertion_auc"]}
        means = {name: mean(values[counted]) for name, values in row.items()}
        way = (means["random"] - means["fast"]) / (means["random"] - means["optimum"])
        rows[subject.name] = {"clips": int(counted.sum()), **means, "share of the way": way}
    show("Motion deletion AUC", rows)

    subject, scenes = planted([index for index, verb in enumerate(DEMO_WORLD) if verb.motion == "flip"], 96)
    top_two = explained(subject, "fast").masks.motion.topk(2).indices.numpy()
    bracketed = (top_two.min(1) < scenes.event_frame) & (top_two.max(1) >= scenes.event_frame)
    print(f"The top two frames bracket a brief event in {bracketed.sum()} of {len(bracketed)} clips.")


def appearance() -> None:
    subject = real(8)
    results = {method: explained(subject, method) for method in METHODS}
    rows = {method: means(result) for method, result in results.items()}
    ours = results["fast"].columns["appearance_deletion_auc"]
    for method in list(METHODS)[1:]:
        rows[method]["Wilcoxon p"] = stats.wilcoxon(ours, results[method].columns["appearance_deletion_auc"]).pvalue
    show("8 real clips", rows)
    show("48 real clips", {"fast": means(explained(real(48), "fast"))})
    draw_side_by_side(subject.video, {name: results[name].masks for name in ("fast", "step")}, WORK / "beside-step.png")
    print(f"The picture is {WORK / 'beside-step.png'}")


def planted_truth() -> None:
    every_verb = list(range(len(DEMO_WORLD)))
    subject, scenes = planted(every_verb, 10)
    result = explained(subject, "fast")
    show("120 planted clips", {"fast": means(result) | {"mass": mean(evidence_mass(result.masks.appearance, scenes))}})

    subject, scenes = planted(MOTION_VERBS, 2)
    rows, falls = {}, {}
    for method in ("fast", "paper", "unified"):
        seeds = [explained(subject, method, seed) for seed in range(3)]
        columns, first = seeds[0].columns, seeds[0].masks.appearance
        rows[method] = means(seeds[0]) | {"mass": mean(evidence_mass(first, scenes))}
        for name in ("appearance_deletion_auc", "motion_deletion_auc"):
            rows[method][f"seed sd of {name}"] = np.std([mean(one.columns[name]) for one in seeds], ddof=1)
        rows[method]["correlation across seeds"] = correlation(first, seeds[1].masks.appearance)
        for axis in ("appearance", "motion"):
            falls[f"{method} without {axis}"] = {
                head: mean(columns[f"{head}.intact_probability"] - columns[f"{head}.without_{axis}_probability"])
                for head in ("verb", "noun")
            }
    show("16 planted motion clips, 3 seeds", rows)
    show("The fall in probability", falls)


def sanity() -> None:
    subject = real(8)
    torch.manual_seed(0)
    randomised = copy.deepcopy(real_clips.classifier())
    for module in randomised.modules():
        getattr(module, "reset_parameters", lambda: None)()
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
    with torch.no_grad():
        randomised.train()(subject.video)  # fits the batch norms, without which no signal reaches the output
    noisy = (subject.video + torch.randint(-1, 2, subject.video.shape) / 255).clamp(0, 1)
    variants = {
        "another seed": explained(subject, "fast", seed=1),
        "batches of 1": explained(replace(subject, batch_size=1), "fast"),
        "noise of 1/255": explained(replace(subject, video=noisy), "fast"),
        "random weights": explained(
            replace(subject, name="randomised", model=TunedModel(randomised.eval(), subject.video)), "fast"
        ),
    }
    masks = explained(subject, "fast").masks
    rows = {
        name: {
            "Ma correlation": correlation(masks.appearance, other.masks.appearance),
            "Ma correlation, frames pooled": correlation(masks.appearance.amax(1), other.masks.appearance.amax(1)),
            "Mm correlation": correlation(masks.motion, other.masks.motion),
            "same keep-set": mean((masks.keep == other.masks.keep).all(1)),
        }
        for name, other in variants.items()
    }
    show("Agreement with the masks of 8 real clips", rows)


def mean(values: Tensor) -> float:
    return float(values.float().mean())


def means(result: Result) -> dict[str, float]:
    return {name: mean(result.columns[name]) for name in COLUMNS}


def correlation(first: Tensor, second: Tensor) -> float:
    return float(stats.pearsonr(first.flatten(1), second.flatten(1), axis=1).statistic.mean())


def show(title: str, rows: dict[str, dict[str, float]]) -> None:
    print(f"\n{title}\n{pd.DataFrame(rows).round(3).to_string()}", flush=True)


if __name__ == "__main__":
    keep_freed_memory()
    parts = {"motion": motion, "appearance": appearance, "planted": planted_truth, "sanity": sanity}
    for part in sys.argv[1:] or parts:
        parts[part]()
