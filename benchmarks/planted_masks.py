"""Do mean masks and `mask_shares` point at what a planted model rests on? `python -m benchmarks.planted_masks`

A class that rests on a mark should have its mean mask's peak there. One that rests on the object, or on its motion,
should have more of its masks on the object than chance would put there, by the whole of the interval.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.helpers.work_folder import add_work_option
from benchmarks.planted_verdicts import FIRST_REPORTED_SEED
from testbed.planted_runs import audit_case
from testbed.planted_worlds import Case, draw_case, trained_network, truth

_MARKS = {"patch": (8, 8), "sticker": (6, 42)}  # the row and the column of each centre
_NEAR_PIXELS = 5
_SHARES = "select class_name, clips, share, area, excess_low from mask_shares_by_class where region = 'object'"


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
        else row.excess_low > 0
        for row in classes.itertuples()
    ]
    return classes[classes.evidence.isin([*_MARKS, "object", "motion"])]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--models", type=int, default=4)
    add_work_option(parser, "runs/planted_masks")
    options = parser.parse_args()
    classes = pd.concat(judged(draw_case(FIRST_REPORTED_SEED + n), options.work) for n in range(options.models))
    totals = {"classes": ("is_found", "size"), "found": ("is_found", "sum"), "on_object": ("share", "mean")}
    print(classes.groupby("evidence").agg(**totals, chance=("area", "mean")).round(2).to_string())
    print(classes[~classes.is_found].round(2).to_string())


if __name__ == "__main__":
    main()
