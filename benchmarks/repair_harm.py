"""What does the default repair cost on the real clips, and what is left of the cues? `python -m benchmarks.repair_harm`

The same command resumes. docs/accuracy.md has the method and the figures. It needs `timm`.
"""

import argparse
import functools
import sys

import numpy as np
import pandas as pd
import torch

import wherewhen_audit as wa
from benchmarks.helpers import real_clips
from benchmarks.helpers.cue_truths import effects_by_other_edits
from benchmarks.helpers.mask_cache import WORK
from benchmarks.helpers.repair_arms import Arm
from benchmarks.helpers.repaired_models import USUAL_PENALTY, Classifier, answers, frozen_head
from benchmarks.helpers.true_swaps import painted_out, put_on, swap_pairs, true_effects
from benchmarks.helpers.work_folder import add_work_option
from wherewhen_audit import api
from wherewhen_audit.models.segmenters.repositories import DETECTOR
from wherewhen_audit.models.segmenters.segmenter import locate_segmenter
from wherewhen_audit.models.videos import as_frames, as_video
from wherewhen_audit.pipeline.run import Run

_NEARLY_BLACK = 0.1  # a clip's mean brightness
_CLASSES = (real_clips.REAL / "classes.txt").read_text().split()


@functools.cache
def items(listing: str, folder: str) -> list[tuple[torch.Tensor, int, str]]:
    rows = pd.read_csv(real_clips.REAL / listing)
    return [
        (real_clips.videos([row.path], folder)[0], _CLASSES.index(row.label), row.group) for row in rows.itertuples()
    ]


@functools.cache
def outlined_people() -> pd.DataFrame:
    """A test clip of each recording, cut out by DETR and SAM 2, which neither the audit nor the repair has used."""
    if not (path := WORK / "outlined-people.pickle").exists():
        segmenter, rows = locate_segmenter(DETECTOR).load(torch.device("cpu")), []
        for video, label, group in {item[2]: item for item in items("clips.csv", "clips")}.values():
            if found := segmenter(video[:, ::2]):
                frames, masks = as_frames(video[:, ::2]), found.actor * np.uint8(255)
                rows.append((group, _CLASSES[label], frames, masks, painted_out(frames, masks)))
        WORK.mkdir(parents=True, exist_ok=True)
        pd.DataFrame(rows, columns=["group", "label", "frames", "masks", "background"]).to_pickle(path)
    return pd.read_pickle(path)


def independent_effect(run: Run, model: Classifier) -> float:
    """The mean over the run's proven cues, by edits that are not the product's."""
    people, proven = outlined_people(), run.sql("select cue_id, class_name, kind from shortcuts where proven")

    def said(pairs: pd.DataFrame) -> np.ndarray:
        shown = people.loc[pairs.person]
        clips = map(put_on, people.background[pairs.background], shown.frames, shown.masks)
        return np.array([_CLASSES[answers(model, as_video(one.repeat(2, 0)[None]))[0]] for one in clips])

    scenes = true_effects(swap_pairs(people.assign(path=people.index)), said).set_index("class_name").truth
    video, labels, _ = zip(*items("clips.csv", "clips"), strict=True)
    cue_ids = proven.cue_id[proven.kind != "scene"].tolist()
    others = effects_by_other_edits(run, model, torch.stack(video), np.array(_CLASSES)[list(labels)], cue_ids)
    return float(proven.cue_id.map(others).where(proven.kind != "scene", proven.class_name.map(scenes)).clip(0).mean())


def measured(first: Run, second: Run, model: Classifier, arm: Arm) -> dict[str, float]:
    changes = wa.compare(first, second, shortcuts=True).query("proven_a")
    classes = wa.compare(first, second)
    return {
        "accuracy": float(np.average(classes.accuracy_b, weights=classes.clips)),
        "lowest class": classes.accuracy_b.min(),
        "effect": changes[["recall_lost_b", "others_captured_b"]].max(axis=1).clip(0).mean(),
        "effect, by other edits": independent_effect(first, model),
        "nearly black": float(
            (torch.cat([one.mean((1, 2, 3, 4)) for one, _ in arm.batches(1)]) < _NEARLY_BLACK).double().mean()
        ),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--penalty", type=float, default=USUAL_PENALTY, help="on the head's squared weights")
    add_work_option(parser, "runs/repair_harm")
    arguments = parser.parse_args()
    api.own_the_process()
    training, test = items("train.csv", "train"), items("clips.csv", "clips")
    work, head = (
        arguments.work / str(arguments.penalty),
        functools.partial(frozen_head, classes=len(_CLASSES), penalty=arguments.penalty),
    )
    work.mkdir(parents=True, exist_ok=True)
    options = {"class_names": _CLASSES, "masks_per_class": 0, "output": "logits"}
    first = wa.audit(head(Arm(training), seed=100), test, out=work / "first", **options)
    print(
        first.sql("select class_name, description, recall_lost, others_captured from shortcuts where proven").round(2)
    )
    arms = {
        "no repair": Arm(training),
        "augmented": Arm(first.augmented(training, cache=work / "masks")),
        "augmentation": Arm(training, first.augmentation()),
    }
    results = []
    for seed in range(arguments.seeds):
        for name, arm in arms.items():
            if not (path := work / f"{name}-{seed}.parquet").exists():
                model = head(arm, seed=seed)
                again = {"out": path.with_suffix(""), "cues_from": first.folder.location, "skip_cues": True}
                row = {"arm": name, "seed": seed} | measured(
                    first, wa.audit(model, test, **again, **options), model, arm
                )
                pd.DataFrame([row]).to_parquet(path)
                print(row, file=sys.stderr)
            results.append(pd.read_parquet(path))
    rows = 100 * pd.concat(results).set_index(["arm", "seed"])
    print(f"{rows.round(1).to_string()}\n\nMeans, %\n{rows.groupby('arm', sort=False).mean().round(1).to_string()}")


if __name__ == "__main__":
    main()
