"""Does the repair train out cues that were drawn onto real footage? `python -m benchmarks.repair_planted`

The same command resumes. docs/accuracy.md has the method and the figures.
"""

import argparse
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor

import wherewhen_audit as wa
from benchmarks.helpers.cue_truths import LEARNED_FROM, truths
from benchmarks.helpers.cued_footage import FOOTAGE
from benchmarks.helpers.cued_models import answers, head_on, training_set
from benchmarks.helpers.cued_worlds import FIRST_REPORTED_SEED, CuedWorld, draw_world
from benchmarks.helpers.repair_arms import Arm, jittered, mixed_with_stills
from benchmarks.helpers.work_folder import add_work_option
from wherewhen_audit import api

_VIEWS, _MOST_SHIFT_PIXELS = 6, 2
_PLAIN, _CLEAN = "no repair", "clean clips"


def trained(arm: Arm, classes: int, seed: int) -> torch.nn.Module:
    """Every view is shifted a little, so that an arm gains nothing by its variety alone."""

    def shifted(video: Tensor) -> Tensor:
        return video.roll(torch.randint(-_MOST_SHIFT_PIXELS, _MOST_SHIFT_PIXELS + 1, (2,)).tolist(), (3, 4))

    return head_on(
        [((shifted(video), labels) for video, labels in arm.batches(1)) for _ in range(_VIEWS)], classes, seed
    )


def accuracies(world: CuedWorld, models: dict[str, torch.nn.Module], learned: pd.DataFrame) -> pd.DataFrame:
    """Swapped: the mean of the accuracies on the class's clips without its cue, and on the other clips with it."""
    test = world.rows[~world.rows.is_training]
    labels, rows = test.label.map(world.classes.index).to_numpy(), []
    clean = world.without_cues.clips(test)
    on_clean = {name: (answers(model, clean) == labels).mean() for name, model in models.items()}
    for cue in learned.itertuples():
        is_own = (test.label == cue.class_name).to_numpy()
        own, others = (
            world.clips(test[is_own], without=cue.class_name),
            world.clips(test[~is_own], onto_all=cue.class_name),
        )
        for name, model in models.items():
            swapped = np.mean(
                [(answers(model, one) == labels[side]).mean() for one, side in ((own, is_own), (others, ~is_own))]
            )
            rows.append(
                {"kind": cue.kind, "proven": cue.proven, "arm": name, "swapped": swapped, "clean": on_clean[name]}
            )
    return pd.DataFrame(rows)


def repaired(seed: int, sources: str, work: Path) -> pd.DataFrame:
    world = draw_world(seed, work, sources)
    test, count = world.rows[~world.rows.is_training], len(world.classes)
    training, clean = (list(zip(*training_set(one), strict=True)) for one in (world, world.without_cues))
    plain, video = trained(Arm(training), count, seed), world.clips(test)
    planted = pd.DataFrame(
        truths(world, plain, test, answers(plain, video)), columns=["class_name", "kind", "true_loss", "true_capture"]
    )
    learned = planted[(planted[["true_loss", "true_capture"]].max(axis=1) >= LEARNED_FROM) & (planted.kind != "actor")]
    if learned.empty:
        return pd.DataFrame()
    items, options = (
        list(zip(video, test.label, test.group, strict=True)),
        {"masks_per_class": 0, "segmenter": "motion"},
    )
    run = wa.audit(plain, items, out=work / f"run-{seed}", class_names=world.classes, **options)
    proven = {(row["class_name"], row["kind"]) for row in run.rows("from shortcuts where proven")}
    print(f"seed {seed}: learned {learned.to_numpy()[:, :2].tolist()}, proven {sorted(proven)}", file=sys.stderr)
    with warnings.catch_warnings(action="ignore"):  # where nothing is proven, they change nothing
        arms = {
            "colour jitter": Arm(training, jittered),
            "mixed with stills": Arm(training, mixed_with_stills),
            "augmented": Arm(run.augmented(training, cache=work / "masks")),
            _CLEAN: Arm(clean),
        }
    models = {_PLAIN: plain} | {name: trained(arm, count, seed) for name, arm in arms.items()}
    learned = learned.assign(proven=[pair in proven for pair in zip(learned.class_name, learned.kind, strict=True)])
    return accuracies(world, models, learned).assign(seed=seed)


def print_results(scores: pd.DataFrame) -> None:
    rows = pd.concat([scores, scores.assign(kind="all"), scores[scores.proven].assign(kind="all that are proven")])
    table = 100 * rows.pivot_table("swapped", "kind", "arm", sort=False)
    gap = table[_CLEAN] - table[_PLAIN]
    table["gap closed"] = 100 * (table.augmented - table[_PLAIN]) / gap.where(gap > 0)
    table["cues"] = rows[rows.arm == _PLAIN].kind.value_counts()
    table.loc["on clips with no cue"] = 100 * scores.drop_duplicates(["seed", "arm"]).groupby("arm").clean.mean()
    print(f"Accuracy with the cues swapped, of {scores.seed.nunique()} models, %\n{table.round(1).to_string()}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--footage", choices=FOOTAGE, default="ucf")
    parser.add_argument("--models", type=int, default=9, help="so many draw every design once")
    parser.add_argument("--first-seed", type=int, default=FIRST_REPORTED_SEED, help="tune on lower ones only")
    add_work_option(parser, "runs/repair_planted")
    arguments = parser.parse_args()
    api.own_the_process()
    work, results = arguments.work / arguments.footage, []
    for seed in range(arguments.first_seed, arguments.first_seed + arguments.models):
        if not (path := work / f"result-{seed}.parquet").exists():
            repaired(seed, arguments.footage, work).to_parquet(path)
        results.append(pd.read_parquet(path))
    print_results(pd.concat(results))


if __name__ == "__main__":
    main()
