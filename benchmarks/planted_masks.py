"""Do mean masks and `mask_shares` point at what a planted model rests on? `python -m benchmarks.planted_masks`

A class that rests on a mark should have its mean mask's peak there. One that rests on the object, or on its motion,
should have more of its masks on the object than chance would put there, by the whole of the interval. One that rests
on its kitchen should have less. A colour cast has no place.
"""

import argparse
import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from benchmarks.helpers.work_folder import add_work_option
from benchmarks.planted_verdicts import FIRST_REPORTED_SEED
from testbed.planted_runs import audit_case
from testbed.planted_worlds import Case, draw_case, trained_network, truth
from wherewhen_audit.demo.render import object_pixels, render
from wherewhen_audit.method.masks.problem import Problem
from wherewhen_audit.method.masks.registry import find_masks
from wherewhen_audit.models.speedups.tuning import TunedModel
from wherewhen_audit.models.videos import as_video

_MARKS = {"patch": (8, 8), "sticker": (6, 42)}  # the row and the column of each centre
_NEAR_PIXELS = 5
_SHARES = (
    "select class_name, clips, share, area, excess_low, excess_high from mask_shares_by_class where region = 'object'"
)


def judged(case: Case, work: Path) -> pd.DataFrame:
    network = trained_network(case, work / "models")
    run = audit_case(case, network, work / "runs", masks_per_class=10, one_head=True, skip_cues=True)
    classes = truth(case, network, work / "models").merge(run.sql(_SHARES), "left", "class_name")
    peaks = {name: np.unravel_index(mask.argmax(), mask.shape) for name, mask in run.mean_masks().items()}
    classes["evidence"] = classes.cue.where(
        classes.true_shortcut, np.where(classes.strength == "", "motion", "unknown")
    )
    classes["is_found"] = [
        row.class_name in peaks and np.abs(np.subtract(peaks[row.class_name], _MARKS[row.cue])).max() <= _NEAR_PIXELS
        if row.evidence in _MARKS
        else (row.excess_high < 0 if row.evidence == "source" else row.excess_low > 0)
        for row in classes.itertuples()
    ]
    return classes[classes.evidence.isin([*_MARKS, "object", "motion", "source"])]


def searches_for_the_kitchen(case: Case, work: Path) -> list[dict[str, object]]:
    """Other searches and baselines, on the first clips of the class that rests on its kitchen."""
    scenes, [verb] = case.scenes(), [n for n, one in enumerate(case.world) if one.cue and one.cue.kind == "source"]
    scenes, network = scenes[np.flatnonzero(scenes.verb == verb)[:6]], trained_network(case, work / "models")
    video, scene, rows = as_video(render(scenes)), torch.from_numpy(~object_pixels(scenes)), []
    network.register_forward_hook(lambda _, __, logits: {"verb": logits["verb"]})
    for method, baseline in itertools.product(("fast", "paper", "gradient"), ("blur", "grey")):
        problem = Problem(TunedModel(network, video), video, seed=0)
        problem.baseline = torch.full_like(video, 0.5) if baseline == "grey" else problem.baseline
        masks = find_masks(problem, method)
        shown = masks.appearance * masks.keep[..., None, None]
        share = ((shown * scene).sum((1, 2, 3)) / shown.sum((1, 2, 3))).nanmean().item()
        rows.append({"method": method, "baseline": baseline, "on_scene": share, "chance": scene.float().mean().item()})
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--models", type=int, default=4)
    add_work_option(parser, "runs/planted_masks")
    options = parser.parse_args()
    cases = [draw_case(FIRST_REPORTED_SEED + n) for n in range(options.models)]
    classes = pd.concat(judged(case, options.work) for case in cases)
    totals = {"classes": ("is_found", "size"), "found": ("is_found", "sum"), "on_object": ("share", "mean")}
    print(classes.groupby("evidence").agg(**totals, chance=("area", "mean")).round(2).to_string())
    print(classes[~classes.is_found].round(2).to_string(), flush=True)
    searches = pd.DataFrame(row for case in cases for row in searches_for_the_kitchen(case, options.work))
    print(searches.groupby(["method", "baseline"]).agg(["mean", "max"]).round(2).to_string())


if __name__ == "__main__":
    main()
