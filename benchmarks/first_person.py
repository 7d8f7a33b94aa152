"""Does a verb rest on its noun? `python -m benchmarks.first_person`

Audits three verb models on GTEA, each with a linear head: one on frozen frame features, one that sees only motion, and
the first again on clips in which each verb is given one object. docs/accuracy.md has the figures. It needs `timm`.
"""

import argparse
import functools
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from unittest import mock

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional

import wherewhen_audit as wa
from benchmarks.helpers.frame_classifier import BACKBONES, FrameClassifier
from benchmarks.helpers.gtea import arms_by_colour, gtea_rows, gtea_video, held_boxes
from benchmarks.helpers.work_folder import add_work_option
from wherewhen_audit import api
from wherewhen_audit.models.families.huggingface import locate_repository
from wherewhen_audit.models.segmenters.outliner import Outliner
from wherewhen_audit.models.segmenters.repositories import OUTLINER
from wherewhen_audit.pipeline.steps.screen import Screen
from wherewhen_audit.pipeline.steps.trial import Trials

_SIDE_PIXELS, _OBJECT_PIXELS = 112, 38
VERBS = ["close", "open", "pour", "put", "take"]
_OBJECTS = [67, 9, 60, 53, 25]  # rows of `held_boxes`: ketchup, mayonnaise, mustard, a tub and a cup


class HeldOutHeads(nn.Module):
    """Answers with a ridge head that was fitted on all recipes but those of the clip, and of its donor in a swap."""

    def __init__(self, features: Callable[[Tensor], Tensor], video: Tensor, rows: pd.DataFrame) -> None:
        super().__init__()
        self.features, self.recipes, self.left_out = features, list(rows.group), frozenset[str]()
        with torch.no_grad():
            seen = torch.cat([features(some) for view in (video, video.flip(-1)) for some in view.split(4)])
        recipes, truth = np.tile(rows.group, 2), torch.eye(len(VERBS))[[VERBS.index(one) for one in [*rows.verb] * 2]]

        @functools.cache
        def head(left_out: frozenset[str]) -> Callable[[Tensor], Tensor]:
            known, wanted = (one[~np.isin(recipes, list(left_out))] for one in (seen, truth))
            mean, deviation = known.mean(0), known.std(0) + 0.1 * known.std(0).mean()
            known, wanted = (known - mean) / deviation, functional.normalize(wanted, 1, 0) * len(wanted)
            likeness = known @ known.T + known.shape[1] * torch.eye(len(known))
            weights = known.T @ torch.linalg.solve(likeness, wanted - 1)
            return lambda values: (values - mean) / deviation @ weights

        self.head = head

    def forward(self, video: Tensor) -> dict[str, Tensor]:
        return {"verb": self.head(self.left_out)(self.features(video))}

    def is_right(self, video: Tensor, rows: pd.DataFrame) -> pd.Series:
        with torch.no_grad():
            said = [
                VERBS[self.head(frozenset([group]))(self.features(clip[None])).argmax()]
                for clip, group in zip(video, rows.group, strict=True)
            ]
        return rows.verb == said

    @contextmanager
    def told_the_recipes(self) -> Iterator[None]:
        """No model is shown where its clip is from, so this one listens to the steps. Batches must be of one."""

        def listening(compute: Callable) -> Callable:
            def told(step, batch, settings):
                [item] = batch.items
                self.left_out = frozenset(self.recipes[int(clip.clip_id)] for clip in item.clips)
                rows, self.left_out = compute(step, batch, settings), frozenset()
                return rows

            return told

        with ExitStack() as stack:
            for step in (Screen, Trials):
                stack.enter_context(mock.patch.object(step, "compute", listening(step.compute)))
            yield


def motion(video: Tensor) -> Tensor:
    """Where and when the picture changes, as shares of all its change."""
    change = functional.adaptive_avg_pool3d(video.mean(1, keepdim=True).diff(dim=2).abs(), (3, 4, 4)).flatten(1)
    return change / (change.mean(1, keepdim=True) + 1e-4)


def cut_outs() -> Iterator[Tensor]:
    """(4, S, S) for each verb: a real object, with its opacity last."""
    outliner, rows = Outliner(locate_repository(OUTLINER)), gtea_rows()
    for label in held_boxes().loc[_OBJECTS].itertuples():
        frame = gtea_video(rows.loc[label.segment], 224)[:, label.frame]
        mask = outliner.in_boxes(outliner.look(frame), label.boxes[:1], frame.shape[1:])[0]
        left, top, right, bottom = (224 * label.boxes[0]).round().int().tolist()
        yield functional.interpolate(
            torch.cat([frame, mask])[None, :, top:bottom, left:right], _OBJECT_PIXELS, mode="area"
        )[0]


def holding(video: Tensor, thing: Tensor) -> Tensor:
    """The thing lies under the hand that reaches farthest, which is found by its colour."""
    frames, (down, across) = video.clone(), np.indices(video.shape[2:])
    reach = np.minimum(_SIDE_PIXELS - down, 2 * np.minimum(across, _SIDE_PIXELS - across))
    for frame in frames.unbind(1):
        if (arms := arms_by_colour((255 * frame).byte().permute(1, 2, 0).numpy()) > 0).any():
            tip = np.array(np.unravel_index((reach * arms).argmax(), arms.shape))
            top, left = (tip - _OBJECT_PIXELS // 2).clip(0, _SIDE_PIXELS - _OBJECT_PIXELS)
            place = (..., slice(top, top + _OBJECT_PIXELS), slice(left, left + _OBJECT_PIXELS))
            frame[place] = torch.lerp(frame[place], thing[:3], thing[3] * torch.from_numpy(~arms[place]))
    return (255 * frames).round() / 255


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_work_option(parser, "runs/first_person")
    work, rows = parser.parse_args().work, gtea_rows().query("verb in @VERBS")
    api.own_the_process()
    intact, things = torch.stack([gtea_video(row, _SIDE_PIXELS) for _, row in rows.iterrows()]), list(cut_outs())
    places = [VERBS.index(verb) for verb in rows.verb]
    one_noun, other_noun = (
        torch.stack(
            [
                holding(clip, things[(place + step(n)) % len(VERBS)])
                for n, (clip, place) in enumerate(zip(intact, places, strict=True))
            ]
        )
        for step in (lambda n: 0, lambda n: 1 + n % (len(VERBS) - 1))
    )
    frames = FrameClassifier(next(iter(BACKBONES)), VERBS, pretrained=True).eval().features
    versions = {"frames": (frames, intact), "motion": (motion, intact), "one_noun": (frames, one_noun)}
    for name, (features, video) in versions.items():
        model = HeldOutHeads(features, video, rows)
        items = [(clip, {"verb": verb}, group) for clip, verb, group in zip(video, rows.verb, rows.group, strict=True)]
        options = {"class_names": {"verb": VERBS}, "output": "logits", "masks_per_class": 0, "batch_size": 1}
        with model.told_the_recipes():
            run = wa.audit(model, items, out=work / name, **options)
        accuracy = run.rows("from head_accuracy")[0]["accuracy"]
        assert abs(accuracy - model.is_right(video, rows).mean()) < 1e-6, "a head has met the clips that it answers"
        print(f"\n{name}: accuracy {accuracy:.0%}. Look at {work / name}/report.html")
        shown = "select class_name, kind, description, proven, recall_lost, others_captured from shortcuts"
        print(run.sql(f"{shown} where proven or kind = 'object'").round(2).to_string(index=False))
    recalls = model.is_right(other_noun, rows).groupby(rows.verb).mean().round(2)
    print("\nRecall when drawn with another verb's object:", recalls.to_dict())


if __name__ == "__main__":
    main()
