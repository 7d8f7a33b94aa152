"""Does the repair train out JHMDB's own backgrounds, and at what cost? `python -m benchmarks.repair_scenes`

It is judged on swaps by JHMDB's masks. The same command resumes. docs/accuracy.md has the method and the
figures. It needs `timm`.
"""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import torch

import wherewhen_audit as wa
from benchmarks.helpers.jhmdb import jhmdb_rows
from benchmarks.helpers.repair_arms import Arm, jittered, mixed_with_stills
from benchmarks.helpers.repaired_models import Classifier, answers, fine_tuned, frozen_head
from benchmarks.helpers.true_swaps import clip_and_mask, swap_pairs, swapped
from benchmarks.helpers.work_folder import add_work_option
from wherewhen_audit import api
from wherewhen_audit.models.videos import as_video
from wherewhen_audit.pipeline.run import Run

_PLAIN, _OURS = "no repair", "augmented"
_REFERENCES = ("augmented, with JHMDB's masks", "the benchmark's own swaps, in half of the views")


class Clips(torch.utils.data.Dataset):
    def __init__(self, rows: pd.DataFrame, *, with_masks: bool = False, swapped_share: float = 0) -> None:
        self._rows, self.classes = rows.reset_index(), sorted(set(rows.label))
        self._with_masks, self._swapped_share = with_masks, swapped_share

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: int) -> dict:
        row = self._rows.iloc[index]
        frames, mask = clip_and_mask(row.path)
        if self._swapped_share and torch.rand(()) < self._swapped_share:
            frames = swapped(row.path, self._rows.path[int(torch.randint(len(self), ()))])
        item = {"video": as_video(frames), "label": self.classes.index(row.label), "group": row.group}
        return item | ({"mask": torch.from_numpy(mask > 127)} if self._with_masks else {})


def arms(run: Run, rows: pd.DataFrame, cache: Path, *, with_trade: bool) -> dict[str, Callable[[], Arm]]:
    plain = Clips(rows)
    found = {
        _PLAIN: lambda: Arm(plain),
        _OURS: lambda: Arm(run.augmented(plain, cache=cache / "ours")),
        _REFERENCES[0]: lambda: Arm(run.augmented(Clips(rows, with_masks=True), cache=cache / "true")),
        _REFERENCES[1]: lambda: Arm(Clips(rows, swapped_share=0.5)),
    }
    others = {
        "augmentation": lambda: Arm(plain, run.augmentation()),
        "colour jitter": lambda: Arm(plain, jittered),
        "mixed with stills": lambda: Arm(plain, mixed_with_stills),
    }
    for strength in (0.1, 0.4, 0.6, 0.8, 1):
        others[f"strength {strength}"] = lambda s=strength: Arm(run.augmented(plain, strength=s, cache=cache / "ours"))
    return found | (others if with_trade else {})


def accuracies(model: Classifier, test: pd.DataFrame) -> dict[str, float]:
    pairs, names = swap_pairs(test).query("label != scene_label"), np.array(sorted(set(test.label)))
    intact = (clip_and_mask(path)[0] for path in test.path)
    sides = {"intact": (intact, test.label), "swapped": (map(swapped, pairs.person, pairs.background), pairs.label)}
    return {
        side: (names[[answers(model, as_video(one[None]))[0] for one in clips]] == labels).mean()
        for side, (clips, labels) in sides.items()
    }


def print_results(rows: pd.DataFrame) -> None:
    scores = 100 * rows.groupby("arm", sort=False)[["intact", "swapped"]].agg(["mean", "min", "max"])
    print(f"Accuracy over {rows.seed.nunique()} seeds, %\n{scores.round(1).to_string()}")
    change = scores.xs("mean", axis=1, level=1) - scores.loc[_PLAIN].xs("mean", level=1)
    for name in _REFERENCES:
        share, extra = change.swapped[_OURS] / change.swapped[name], change.intact[name] - change.intact[_OURS]
        print(f"Against {name}: {share:.0%} of the gain, for {extra:+.1f} points of intact accuracy beyond its cost")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--classes", choices=("held_out", "tuning"), default="held_out")
    parser.add_argument("--fine-tune", action="store_true", help="the whole network trains, and not only a head")
    parser.add_argument("--trade", action="store_true", help="also other strengths, and other augmentations")
    parser.add_argument("--seeds", type=int, default=3)
    add_work_option(parser, "runs/repair_scenes")
    arguments = parser.parse_args()
    api.own_the_process()
    rows = jhmdb_rows(for_tuning=arguments.classes == "tuning")
    training, test = (rows[rows.split == split] for split in ("train", "test"))
    work, count = arguments.work / f"{arguments.classes}{'-fine-tuned' * arguments.fine_tune}", rows.label.nunique()
    work.mkdir(parents=True, exist_ok=True)
    first = frozen_head(Arm(Clips(training)), count, 100)
    if not (work / "model.pt").exists():
        torch.save(fine_tuned(Arm(Clips(training)), first, 100) if arguments.fine_tune else first, work / "model.pt")
    first = torch.load(work / "model.pt", weights_only=False)
    run = wa.audit(first, Clips(test), out=work / "run", masks_per_class=0, output="logits", cue_clips=48)
    print(run.sql("select class_name, description, recall_lost, others_captured from shortcuts where proven").round(2))
    results = []
    for seed in range(arguments.seeds):
        for number, (name, arm) in enumerate(arms(run, training, work / "masks", with_trade=arguments.trade).items()):
            if not (path := work / f"result-{seed}-{number}.parquet").exists():
                model = fine_tuned(arm(), first, seed) if arguments.fine_tune else frozen_head(arm(), count, seed)
                pd.DataFrame([row := {"arm": name, "seed": seed} | accuracies(model, test)]).to_parquet(path)
                print(row, file=sys.stderr)
            results.append(pd.read_parquet(path))
    print_results(pd.concat(results))


if __name__ == "__main__":
    main()
