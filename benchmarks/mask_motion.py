"""Why the paper's motion mask is near chance as it is described, and how good the preset's is. Resumes.

python -m benchmarks.mask_motion [causes] [paired] [step]
"""

import sys
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any
from unittest import mock

import torch
from scipy import stats
from torch import Tensor

from benchmarks.helpers.mask_cache import Subject, explained
from benchmarks.helpers.mask_subjects import MOTION_VERBS, mean, planted, real, show
from testbed.mask_truth import keep_set_probabilities, mean_and_least_area, sees_a_change, step_clips
from wherewhen_audit.method.curves import area_under
from wherewhen_audit.method.freeze import freeze_frames
from wherewhen_audit.method.heads import motion_head
from wherewhen_audit.method.masks import motion_mask
from wherewhen_audit.method.masks.motion_mask import DRAWN, DrawSettings, MotionSettings, StraightThroughMask
from wherewhen_audit.method.masks.paper import LITERAL, JointSettings, optimise_jointly
from wherewhen_audit.method.masks.problem import Problem
from wherewhen_audit.method.masks.registry import METHODS
from wherewhen_audit.models.contract import Logits
from wherewhen_audit.models.speedups.allocator import keep_freed_memory
from wherewhen_audit.models.speedups.tuning import TunedModel

REAL_CLIPS, STEP_CLIPS = 24, 4
COLUMNS = [
    *(f"{axis}_{curve}_auc" for axis in ("motion", "appearance") for curve in ("deletion", "insertion")),
    *("area_to_keep_prediction", "appearance_area", "kept_frames", "regions_per_kept_frame", "prediction_kept"),
]


class WithoutAdam(StraightThroughMask):
    def __init__(self, problem: Problem, settings: MotionSettings) -> None:
        super().__init__(problem, settings)
        self.optimiser = torch.optim.SGD([self.logits], 3.0)  # reaches the threshold about when Adam does


class WithDeletion(StraightThroughMask):
    """Also lowers the probability of the sharp clip with the kept frames frozen, by the same gradient."""

    def penalty(self, motion: Tensor, perturbed: Logits) -> Tensor:
        logits = self.problem.model.quick(freeze_frames(self.problem.video, 1 - motion))
        return super().penalty(motion, perturbed) + self.problem.probability(logits, motion_head(logits))


def unsaturated(problem: Problem, logits: Logits) -> Tensor:
    return -0.1 * torch.stack([problem.log_odds(logits, head) for head in problem.targets]).sum(0)


def changes() -> dict[str, tuple[JointSettings, AbstractContextManager[Any]]]:
    def in_place(mask: type) -> AbstractContextManager[Any]:
        return mock.patch.object(motion_mask, "StraightThroughMask", mask)

    sharp = replace(LITERAL, starting_logit=20, learning_rate=0, separation_weight=0.02)  # as at a tenth of the area
    keeping = replace(DRAWN, draws=DrawSettings(deletion_weight=0))
    return {
        "paper-literal": (LITERAL, nullcontext()),
        "Mm starts at the threshold": (replace(LITERAL, motion=MotionSettings(starting_frame_logit=0)), nullcontext()),
        "no blur": (sharp, nullcontext()),
        "log-odds for -log p": (LITERAL, mock.patch.object(Problem, "surprise", unsaturated)),
        "SGD for Adam": (LITERAL, in_place(WithoutAdam)),
        "a deletion term": (LITERAL, in_place(WithDeletion)),
        "drawn orders": (replace(LITERAL, motion=keeping), nullcontext()),
        "drawn orders and a deletion term: paper": (JointSettings(), nullcontext()),
    }


def causes() -> None:
    """One change at a time. Each figure is the share of the way from a random order to the best."""
    rows, toy = {}, step_clips()
    for subject in (Subject("toy", TunedModel(sees_a_change, toy), toy, len(toy)), planted(MOTION_VERBS, 2)[0]):
        table = keep_sets(subject)
        random, best, _ = mean_and_least_area(table)
        found = {}
        for number, (name, (settings, patch)) in enumerate(changes().items()):
            with patch, mock.patch.dict(METHODS, {(method := f"change{number}"): (optimise_jointly, settings)}):
                found[name] = explained(subject, method).columns["motion_deletion_auc"]
        found["fast"] = explained(subject, "fast").columns["motion_deletion_auc"]
        found["the best order for keeping"] = deletion_of_best_insertion(table)
        rows[subject.name] = {name: mean(random - auc) / mean(random - best) for name, auc in found.items()}
        rows[subject.name] |= {"random AUC": mean(random), "best AUC": mean(best)}
    show("Motion deletion", rows)
    subjects = (planted(MOTION_VERBS, 2)[0], real(REAL_CLIPS))
    show("The straight-through gradient against a frame's effect", {one.name: slope_agreement(one) for one in subjects})


def paired() -> None:
    subject = real(REAL_CLIPS)
    results = {method: explained(subject, method).columns for method in ("paper", "step+mm", "fast", "random")}
    rows = {method: {name: mean(columns[name]) for name in COLUMNS} for method, columns in results.items()}
    table = keep_sets(subject)
    random, best, _ = mean_and_least_area(table)
    aucs = {method: columns["motion_deletion_auc"] for method, columns in results.items()}
    aucs |= {"mean of all orders": random, "best for keeping": deletion_of_best_insertion(table), "best": best}
    for name, auc in aucs.items():
        row = rows.setdefault(name, {"motion_deletion_auc": mean(auc)})
        row["share of the way"] = mean(random - auc) / mean(random - best)
        if name != "paper":
            row["clips where paper is lower"] = int((aucs["paper"] < auc).sum())
            print(f"paper against {name}: two-sided Wilcoxon p = {stats.wilcoxon(aucs['paper'], auc).pvalue:.2g}")
    show(f"{REAL_CLIPS} real clips", rows)


def step() -> None:
    """STEP beside the preset's motion mask, to tell that mask's part from the appearance mask's."""
    subject, (optimise, settings) = real(STEP_CLIPS), METHODS["step+mm"]
    with mock.patch.dict(METHODS, {"step+drawn": (optimise, replace(settings, motion=DRAWN))}):
        results = {method: explained(subject, method).columns for method in ("paper", "step+mm", "step+drawn")}
    rows = {method: {name: mean(columns[name]) for name in COLUMNS} for method, columns in results.items()}
    show(f"{STEP_CLIPS} real clips", rows)


def problems(subject: Subject) -> list[Problem]:
    return [Problem(subject.model, clips, seed=0) for clips in subject.video.split(subject.batch_size)]


def keep_sets(subject: Subject) -> dict[frozenset[int], Tensor]:
    tables = [keep_set_probabilities(problem) for problem in problems(subject)]
    return {kept: torch.cat([table[kept] for table in tables]) for kept in tables[0]}


def deletion_of_best_insertion(table: dict[frozenset[int], Tensor]) -> Tensor:
    """What a perfect optimiser of a loss that only asks to keep the prediction could be expected to score."""
    orders = mean_and_least_area({kept: -value for kept, value in table.items()})[2].flip(1).tolist()
    curves = [[table[frozenset(order[cut:])][clip] for cut in range(len(order))] for clip, order in enumerate(orders)]
    return area_under(torch.tensor(curves))


def slope_agreement(subject: Subject) -> dict[str, float]:
    """The mean correlation, over a clip's frames, with what keeping each one or not does to the log-odds."""

    def correlations(problem: Problem, kept: Tensor) -> Tensor:
        def log_odds(keep: Tensor) -> Tensor:
            logits = problem.model.exact(freeze_frames(problem.video, keep))
            return problem.log_odds(logits, motion_head(logits))

        keep = (problem.full(0.1) + 0.8 * kept).requires_grad_()
        (slopes,) = torch.autograd.grad(log_odds(keep).sum(), keep)
        with torch.no_grad():
            flipped = [log_odds(torch.where(is_it, 1 - keep, keep)) for is_it in torch.eye(problem.frames).bool()]
            effects = (torch.stack(flipped, 1) - log_odds(keep)[:, None]) * torch.where(kept, -1, 1)
        return torch.tensor(stats.pearsonr(slopes, effects, axis=1).statistic)

    frames = torch.arange(8)
    return {
        name: mean(torch.cat([correlations(problem, kept) for problem in problems(subject)]))
        for name, kept in {"all kept": frames >= 0, "two kept": frames % 3 == 2}.items()
    }


if __name__ == "__main__":
    keep_freed_memory()
    parts = {"causes": causes, "paired": paired, "step": step}
    for part in sys.argv[1:] or parts:
        parts[part]()
