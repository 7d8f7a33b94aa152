"""How good the masks are, on clips that no setting was tuned on. Resumes from runs/mask-benchmarks.

python -m benchmarks.mask_quality [motion] [appearance] [planted] [ablations] [stability] [sanity]
"""

import copy
import sys
from dataclasses import replace
from unittest import mock

import numpy as np
import torch
from scipy import stats
from torch import Tensor

from benchmarks.helpers import real_clips
from benchmarks.helpers.mask_cache import WORK, Result, Subject, explained
from benchmarks.helpers.mask_picture import draw_side_by_side
from benchmarks.helpers.mask_subjects import MOTION_VERBS, mean, planted, real, show
from benchmarks.helpers.rough_models import rough_model
from testbed.mask_truth import evidence_mass, random_and_best_deletion
from wherewhen_audit.demo.world import DEMO_WORLD
from wherewhen_audit.method.masks.problem import Problem
from wherewhen_audit.method.masks.registry import METHODS
from wherewhen_audit.models.speedups.allocator import keep_freed_memory
from wherewhen_audit.models.speedups.tuning import TunedModel

MIN_GAP = 0.05  # between a random order and the best, for a real clip to count
COLUMNS = [
    *(f"{axis}_{curve}_auc" for axis in ("appearance", "motion") for curve in ("deletion", "insertion")),
    *("area_to_keep_prediction", "appearance_area", "kept_frames", "regions_per_kept_frame", "prediction_kept"),
    "informative",
]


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
    result = explained(real(48), "fast")
    show("48 real clips", {"fast": means(result)})
    draw_side_by_side(real(48).video[:8], {"fast": result.masks}, WORK / "masks.png")
    print(f"The picture is {WORK / 'masks.png'}")


def ablations() -> None:
    subject, scenes = planted(MOTION_VERBS, 1)
    optimise, paper = METHODS["paper"]
    changes = {
        "area budget": {"area_weight": 0},
        "frame budget": {"motion": replace(paper.motion, frame_budget=1)},
        "separation": {"separation_weight": 0},
        "smoothness in space": {"smoothness_weight": 0, "smoothing_share": 0},
        "smoothness in time": {"time_smoothing": 0},
        "its late freezing": {"motion": replace(paper.motion, starting_frame_logit=0)},
    }
    rows = {}
    for name, change in ({"nothing": {}} | changes).items():
        with mock.patch.dict(METHODS, paper=(optimise, replace(paper, **change))):
            result = explained(subject, "paper")
        rows[f"without {name}"] = means(result) | {"mass": mean(evidence_mass(result.masks.appearance, scenes))}
    show("The paper's loss, on 8 planted motion clips", rows)


def stability() -> None:
    """Beside the settings of release 4ecd8ae, under the same checks."""
    video, rows = real(12).video, {}
    noise = torch.randint(-1, 2, video.shape, generator=torch.Generator().manual_seed(0)) / 255
    optimise, fast = METHODS["fast"]
    models = {"real": real_clips.classifier, "GRU": lambda: rough_model(18), "ResNet-50": lambda: rough_model(50)}
    for name, build in models.items():
        subject = Subject(name, TunedModel(build(), video), video, batch_size=4)
        for version, settings in {
            "now": fast,
            "4ecd8ae": replace(fast, rounds=8, slope_softness=0, region=None),
        }.items():
            with mock.patch.dict(METHODS, fast=(optimise, settings)):
                first = explained(subject, "fast")
                second = explained(replace(subject, video=(video + noise).clamp(0, 1)), "fast", seed=1)
            holds = first.columns["action.class_index"] == second.columns["action.class_index"]
            one, other = (result.masks.appearance.amax(1) for result in (first, second))
            one, other = (mask > mask.amax((1, 2), keepdim=True) / 2 for mask in (one, other))
            overlaps = ((one & other).sum((1, 2)) / (one | other).sum((1, 2)))[holds]
            rows[f"{name}, {version}"] = means(first) | {
                "clips": int(holds.sum()),
                "IoU": mean(overlaps),
                "IoU against stability": stats.pearsonr(overlaps, first.columns["stability"][holds]).statistic,
            }
    show("Under noise of 1/255 and another seed", rows)


def planted_truth() -> None:
    every_verb = list(range(len(DEMO_WORLD)))
    subject, scenes = planted(every_verb, 10)
    result = explained(subject, "fast")
    show("120 planted clips", {"fast": means(result) | {"mass": mean(evidence_mass(result.masks.appearance, scenes))}})

    subject, scenes = planted(MOTION_VERBS, 2)
    rows, falls = {}, {}
    for method in ("fast", "paper", "unified"):
        seeds = [explained(subject, method, seed) for seed in range(2)]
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
    show("16 planted motion clips, 2 seeds", rows)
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


def means(result: Result) -> dict[str, float]:
    return {name: mean(result.columns[name]) for name in COLUMNS}


def correlation(first: Tensor, second: Tensor) -> float:
    return float(stats.pearsonr(first.flatten(1), second.flatten(1), axis=1).statistic.mean())


if __name__ == "__main__":
    keep_freed_memory()
    parts = {"motion": motion, "appearance": appearance, "planted": planted_truth}
    parts |= {"ablations": ablations, "stability": stability, "sanity": sanity}
    for part in sys.argv[1:] or parts:
        parts[part]()
