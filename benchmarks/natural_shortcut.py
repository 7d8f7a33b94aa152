"""A shortcut that nobody drew, found and repaired. `python -m benchmarks.natural_shortcut`

In untouched KTH clips, nearly all the walking that a model sees is indoors, and nearly all the running outdoors.
"""

import argparse

import pandas as pd
import torch

import wherewhen_audit as wa
from benchmarks.helpers.kth_runner import FORM, KTH, Kth, Runner, trained
from benchmarks.helpers.work_folder import add_work_option
from wherewhen_audit import api

_EPOCHS = 60


def accuracy(model: Runner, rows: pd.DataFrame) -> float:
    videos, labels, _ = next(iter(torch.utils.data.DataLoader(Kth(rows), len(rows))))
    with torch.no_grad():
        return float(((model(videos) > 0) == labels).float().mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_work_option(parser, "runs/natural_shortcut")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    api.own_the_process()
    rows = pd.read_csv(KTH / "clips.csv").query("scenario in ['d1', 'd4']")
    is_usual, is_held_out = (rows.scenario == "d4") == (rows.label == "walking"), rows.group > "person14"
    training = Kth(rows[~is_held_out & (is_usual | (rows.group == "person01"))])
    usual, swapped = rows[is_held_out & is_usual], rows[is_held_out & ~is_usual]
    for seed in range(arguments.seeds):
        before, options = trained(training, _EPOCHS, seed), {"masks_per_class": 0, **FORM}
        first = wa.audit(before, Kth(usual), out=arguments.work / f"before-{seed}", **options)
        after = trained(training, _EPOCHS, seed, first.augmentation())
        second = wa.audit(
            after, Kth(usual), out=arguments.work / f"after-{seed}", cues_from=first.folder.location, **options
        )
        print(wa.compare(first, second, shortcuts=True)[["class_name", "description", "others_captured_a", "change"]])
        for name, clips in {"usual": usual, "swapped": swapped}.items():
            then, now = (accuracy(model, clips) for model in (before, after))
            print(f"Seed {seed}, {len(clips)} {name} clips: {then:.0%} before, {now:.0%} after")


if __name__ == "__main__":
    main()
