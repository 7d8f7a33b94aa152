"""Fits the layer that finds people in DINOv2's patches, into the package. `python -m benchmarks.people_layer`

DETR and SAM 2 label frames of JHMDB's tuning classes and of the real classifier's training clips. JHMDB's masks are not
used. DETR finds few arms in first-person video, so in three of GTEA's videos SAM 2 outlines them from their colour.
It needs `timm`.
"""

import random
from collections.abc import Iterator
from itertools import islice

import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional
from torchvision.transforms import v2

from benchmarks.helpers.jhmdb import JHMDB, all_frames, jhmdb_rows
from benchmarks.helpers.patch_layers import TUNING_RECIPES, examples, fit
from benchmarks.helpers.real_clips import REAL
from wherewhen_audit.method.pixels import box_region, grown, pieces, smooth
from wherewhen_audit.models.families.huggingface import locate_repository
from wherewhen_audit.models.segmenters.detected_people import DetectedPeople
from wherewhen_audit.models.segmenters.outliner import Outliner
from wherewhen_audit.models.segmenters.people import PEOPLE_LAYER, Patches
from wherewhen_audit.models.segmenters.pictures import brightened, resized
from wherewhen_audit.models.segmenters.repositories import DETECTOR, OUTLINER, PATCHES

_WEIGHT_DECAY, _HEAD_WEIGHT = 3e-3, 15  # heads are small
_JITTER = v2.ColorJitter(0.4, 0.4, 0.4, 0.05)


def frames() -> Iterator[Tensor]:
    jhmdb, real = jhmdb_rows(for_tuning=True).groupby("group").head(4), pd.read_csv(REAL / "train.csv")
    real = real[~real.label.isin(["Sit", "Stand"])].drop_duplicates("group")
    for file in [*(JHMDB / "clips" / path for path in jhmdb.path), *(REAL / "train" / path for path in real.path)]:
        yield brightened(torch.from_numpy(random.choice(all_frames(file))).permute(2, 0, 1) / 255)


def labels(frame: Tensor, teacher: DetectedPeople) -> Tensor | None:
    """(4, H, W): a person, a head, and where each of the two is known."""
    (boxes, scores), size = teacher.boxes(frame, 0.15), frame.shape[1:]
    if not (scores > 0.9).any():
        return None
    masks, sureness = teacher.outliner.in_boxes(teacher.outliner.look(frame), boxes, size)
    person, head, doubted, upper = torch.zeros(4, *size, dtype=torch.bool)
    for box, is_sure, mask in zip(boxes.tolist(), (scores > 0.8) & (sureness > 0.6), masks, strict=True):
        left, top, right, bottom = box
        if not is_sure:
            doubted |= box_region(box, size)
            continue
        person |= mask
        is_upright = (bottom - top) * size[0] > 2 * (right - left) * size[1] and top > 0.01
        if is_upright:  # its top is then mostly a head
            head |= mask & box_region((0, 0, 1, top + 0.13 * (bottom - top)), size)
        upper |= mask & box_region((0, 0, 1, top + (0.25 if is_upright else 0.8) * (bottom - top)), size)
    return torch.stack([person, head, person | ~doubted, head | ~(upper | doubted)]).float()


def first_person_frames() -> Iterator[Tensor]:
    for recipe in TUNING_RECIPES:
        video = all_frames(REAL.parent / f"gtea/videos/S2_{recipe}_C1.mp4")
        for frame in (torch.from_numpy(one).permute(2, 0, 1) / 255 for one in video[:: len(video) // 50]):
            left = random.randint(0, frame.shape[2] - frame.shape[1])
            yield resized(frame[None, ..., left : left + frame.shape[1]], (224, 224))[0]


def arm_labels(frame: Tensor, outliner: Outliner) -> Tensor | None:
    """As `labels`, for GTEA alone, whose arms are browner than its table. None if one of them is not outlined."""
    size, (red, green, _) = frame.shape[1:], smooth(frame, 1.5)
    is_brown = (green < 0.68 * red) & (red < 0.85 * red.median())
    edge = ~box_region((0.02, 0, 0.98, 0.98), size) & box_region((0, 0.25, 1, 1), size)
    cores = [one for one in pieces(~grown(~is_brown, 3)) if (grown(one, 4) & edge).any() and one.sum() > 150]
    arms, seen = torch.zeros(size, dtype=torch.bool), outliner.look(frame)
    for places in (core.nonzero() for core in cores):
        masks, sureness = outliner.at_points(seen, places[torch.randperm(len(places))[:4]].flip(1) / size[0], size)
        good = [
            one for one, sure in zip(masks, sureness, strict=True) if sure > 0.6 and is_brown[one].float().mean() > 0.7
        ]
        if not good:
            return None
        arms |= max(good, key=lambda one: int((one & is_brown).sum() - 2 * (one & ~is_brown).sum()))
    doubted = is_brown & ~arms & grown(torch.stack([arms, *cores]).any(0), 8)
    return torch.stack([arms, arms & False, ~doubted, arms | True]).float()


def views(frame: Tensor, label: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    """The frame at two sizes, a close view of part of a person, and two of busy places with nobody in them."""
    both, (height, width), side = torch.cat([frame, label]), frame.shape[1:], min(frame.shape[1:])
    detail = functional.pad(frame.diff(dim=2).abs().mean(0), (0, 1))

    def crop(share: float) -> tuple[slice, slice]:
        length = round(share * side)
        top, left = random.randint(0, height - length), random.randint(0, width - length)
        return slice(top, top + length), slice(left, left + length)

    near = [crop(random.uniform(0.25, 0.5)) for _ in range(60)]
    limbs = [one for one in near if 0.08 < label[0][one].mean() < 0.35 and not label[1][one].any()]
    empty = sorted((one for one in near if label[0][one].max() == 0), key=lambda one: -detail[one].mean())
    chosen = [(crop(1), 112, 0), (crop(random.uniform(0.7, 1)), 64, 0), *((one, 112, 0) for one in empty[:8:7])]
    for (rows, columns), pixels, turns in [*chosen, *((one, 112, random.randrange(4)) for one in limbs[:1])]:
        view = resized(both[None, :, rows, columns], (pixels, pixels))[0].rot90(turns, (1, 2))
        view = view.flip(2) if random.random() < 0.5 else view
        yield _JITTER(view[:3].clamp(0, 1)), view[3:]


def main() -> None:
    random.seed(0)
    torch.manual_seed(0)
    outliner, patches = Outliner(locate_repository(OUTLINER)), Patches(locate_repository(PATCHES))
    teacher = DetectedPeople(locate_repository(DETECTOR), outliner)
    labelled = ((frame, label) for frame in frames() if (label := labels(frame, teacher)) is not None)
    people = examples((view for pair in labelled for view in views(*pair)), patches)
    labelled = ((frame, label) for frame in first_person_frames() if (label := arm_labels(frame, outliner)) is not None)
    arms = examples((view for pair in labelled for view in islice(views(*pair), 2)), patches)
    fit(*map(torch.cat, zip(people, arms, strict=True)), (1.0, _HEAD_WEIGHT), _WEIGHT_DECAY, PEOPLE_LAYER)


if __name__ == "__main__":
    main()
