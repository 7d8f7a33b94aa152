"""Mask pairs with their measurements, kept on disk so that a slow benchmark resumes where it stopped."""

from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from benchmarks.helpers.release import PROJECT
from benchmarks.helpers.work_folder import of_this_code
from wherewhen_audit.method.masks.informative import checked_masks
from wherewhen_audit.method.masks.problem import MaskPair, Problem
from wherewhen_audit.method.masks.registry import METHODS, find_masks
from wherewhen_audit.method.measure import measure
from wherewhen_audit.models.speedups.tuning import TunedModel
from wherewhen_audit.schemas.run_record import settings_hash
from wherewhen_audit.storage.atomic import replacing

WORK = of_this_code(PROJECT / "runs" / "mask-benchmarks")


@dataclass(frozen=True)
class Subject:
    name: str
    model: TunedModel
    video: Tensor
    batch_size: int


@dataclass(frozen=True)
class Result:
    masks: MaskPair
    columns: dict[str, Tensor]  # those of an explain row; a head's are named like `verb.masked_probability`


def explained(subject: Subject, method: str, seed: int = 0) -> Result:
    batches = [_batch(subject, video, method, seed) for video in subject.video.split(subject.batch_size)]
    columns = {name: torch.cat([batch[name] for batch in batches]) for name in batches[0]}
    masks = MaskPair(columns.pop("levels"), columns.pop("motion"), columns.pop("keep"), subject.video.shape[3:])
    return Result(masks, columns)


def _batch(subject: Subject, video: Tensor, method: str, seed: int) -> dict[str, Tensor]:
    content = int((video * 255).round().long().sum())
    key = settings_hash({"settings": repr(METHODS[method][1]), "seed": seed, "clips": len(video), "content": content})
    path = WORK / f"{subject.name}-{method}-{key}.pt"
    if not path.exists():
        problem = Problem(subject.model, video, seed)
        checked = checked_masks(problem, partial(find_masks, method=method), tries_grey=method == "fast")
        masks = checked.masks
        measured = measure(problem, masks)
        by_head = {f"{head}.{name}": value for head, one in measured.by_head.items() for name, value in one.items()}
        stored = {"levels": masks.levels, "motion": masks.motion, "keep": masks.keep}
        stored |= {"informative": checked.is_informative} | ({"stability": masks.stability} if method == "fast" else {})
        with replacing(path) as draft, draft.open("wb") as file:
            torch.save(stored | measured.columns | by_head, file)
    return torch.load(path)
