"""Fits the layer that finds what hands hold, into the package. `python -m benchmarks.objects_layer`

`helpers/held_boxes.csv` has model-labelled boxes around the held things in 75 frames of three of GTEA's videos, and
SAM 2 outlines them. A segment is a row of GTEA's `clips.csv`, and a frame is one of eight, cropped to a square.
"""

import random
from collections.abc import Iterator

import torch
from torch import Tensor
from torchvision.transforms import v2

from benchmarks.helpers.gtea import gtea_rows, gtea_video, held_boxes
from benchmarks.helpers.patch_layers import TUNING_RECIPES, examples, fit
from wherewhen_audit.models.families.huggingface import locate_repository
from wherewhen_audit.models.segmenters.outliner import Outliner
from wherewhen_audit.models.segmenters.people import OBJECTS_LAYER, Patches
from wherewhen_audit.models.segmenters.pictures import resized
from wherewhen_audit.models.segmenters.repositories import OUTLINER, PATCHES

_SIDE_PIXELS = 224
_HELD_WEIGHT, _WEIGHT_DECAY = 3.0, 0.1  # the labels are few, and all of one table
_JITTER = v2.ColorJitter(0.4, 0.4, 0.5, 0.15)


def labelled_views(outliner: Outliner) -> Iterator[tuple[Tensor, Tensor]]:
    rows, labels = gtea_rows(), held_boxes()
    assert rows.group[labels.segment].isin(TUNING_RECIPES).all()
    for segment, own in labels.groupby("segment"):
        video = gtea_video(rows.loc[segment], _SIDE_PIXELS)
        for frame, boxes in zip(video.transpose(0, 1)[own.frame.tolist()], own.boxes, strict=True):
            held = torch.zeros_like(frame[:1])
            if len(boxes):
                held += outliner.in_boxes(outliner.look(frame), boxes, frame.shape[1:])[0].any(0)
            for pixels in (224, 224, 112, 112):
                side = random.randint(160, _SIDE_PIXELS)
                top, left = (random.randint(0, _SIDE_PIXELS - side) for _ in range(2))
                crop = torch.cat([frame, held, torch.ones_like(held)])[None, :, top : top + side, left : left + side]
                view = resized(crop.flip(3) if random.random() < 0.5 else crop, (pixels, pixels))[0]
                yield _JITTER(view[:3].clamp(0, 1)), view[3:]


def main() -> None:
    random.seed(0)
    torch.manual_seed(0)
    found = examples(labelled_views(Outliner(locate_repository(OUTLINER))), Patches(locate_repository(PATCHES)))
    fit(*found, (_HELD_WEIGHT,), _WEIGHT_DECAY, OBJECTS_LAYER)


if __name__ == "__main__":
    main()
