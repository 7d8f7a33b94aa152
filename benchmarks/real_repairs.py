"""Does the augmentation remove the shortcuts of `real_cues`' models? `python -m benchmarks.real_repairs`

Run `real_cues --footage ucf` first, with the same work folder. docs/repair.md has the method and the figures.
"""

import argparse
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torchvision.transforms import v2

import wherewhen_audit as wa
from benchmarks.helpers.cued_models import answers, is_whole_network, trained_head, training_set
from benchmarks.helpers.cued_worlds import FIRST_REPORTED_SEED, CuedWorld, draw_world
from benchmarks.helpers.work_folder import add_work_option
from wherewhen_audit import api

_VIEWS = 6
_USUAL = v2.Compose([v2.ColorJitter(0.4, 0.4, 0.4, 0.1), v2.RandomErasing()])


def jittered(video: Tensor) -> Tensor:
    return torch.stack([_USUAL(clip.transpose(0, 1)).transpose(0, 1) for clip in video])


def blended_with_stills(video: Tensor) -> Tensor:
    """As StillMix does, in half of the clips. The batches are shuffled, so the next clip is a random one."""
    weights = torch.rand(len(video), 1, 1, 1, 1) * 0.5 * (torch.rand(len(video), 1, 1, 1, 1) < 0.5)
    return torch.lerp(video, video.roll(1, 0)[:, :, int(torch.randint(video.shape[2], ())), None], weights)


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
                {"kind": cue.kind, "proven": cue.proven, "training": name, "swapped": swapped, "clean": on_clean[name]}
            )
    return pd.DataFrame(rows)


def repair(seed: int, work: Path, learned: pd.DataFrame) -> None:
    world, first = draw_world(seed, work), wa.open_run(work / f"run-{seed}")
    training, test = training_set(world), world.rows[~world.rows.is_training]
    with warnings.catch_warnings(action="ignore"):  # where nothing is proven, it changes nothing
        augmentations = {
            "no repair": None,
            "ours": first.augmentation(),
            "jitter": jittered,
            "stills": blended_with_stills,
        }
    models = {name: trained_head(*training, seed, augment, _VIEWS) for name, augment in augmentations.items()}
    # Any augmentation gives more views of each clip, which helps by itself. So the reference gets the same ones.
    clean = training_set(world.without_cues)
    models["clean clips"] = trained_head(*clean, seed)
    models["clean clips, ours"] = trained_head(*clean, seed, augmentations["ours"], _VIEWS)
    items, changes = list(zip(world.clips(test), test.label, test.group, strict=True)), []
    for name, model in {"repaired": models["ours"], "reseeded": trained_head(*training, seed + 1000)}.items():
        options = {"class_names": world.classes, "masks_per_class": 0, "cues_from": first.folder.location}
        second = wa.audit(model, items, out=work / f"{name}-{seed}", **options)
        changes.append(wa.compare(first, second, shortcuts=True).assign(second=name))
    pd.concat(changes).to_parquet(work / f"changes-{seed}.parquet")
    accuracies(world, models, learned).assign(seed=seed).to_parquet(work / f"repair-{seed}.parquet")


def print_results(scores: pd.DataFrame, changes: pd.DataFrame) -> None:
    rows = pd.concat([scores, scores.assign(kind="all"), scores[scores.proven].assign(kind="all that are proven")])
    for measure in ("swapped", "clean"):
        table = 100 * rows.pivot_table(measure, "kind", "training")
        if measure == "swapped":
            table["cues"] = rows[rows.training == "ours"].kind.value_counts()
        print(f"Accuracy on {measure} clips, of {scores.seed.nunique()} models\n{table.round(1).to_string()}\n")
    for name, cues in changes.groupby("second"):
        proven = f"{cues.proven_a.sum()} proven before, {(cues.proven_a & cues.proven_b).sum()} of them after"
        print(f"{name}: {proven}; {cues.change.value_counts().to_dict()}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--models", type=int, default=8)
    parser.add_argument("--first-seed", type=int, default=FIRST_REPORTED_SEED)
    add_work_option(parser, "runs/real_cues")
    arguments = parser.parse_args()
    api.own_the_process()
    work, seeds = arguments.work / "ucf", []
    for path in sorted(work.glob("result-*.parquet")):
        seed, learned = (
            int(path.stem.removeprefix("result-")),
            pd.read_parquet(path).query("learned and kind != 'actor'"),
        )
        if (
            len(learned)
            and seed >= arguments.first_seed
            and not is_whole_network(seed)
            and len(seeds) < arguments.models
        ):
            seeds.append(seed)
            if not (work / f"repair-{seed}.parquet").exists():
                print(f"seed {seed}", file=sys.stderr)
                repair(seed, work, learned)
    print_results(
        *(
            pd.concat(pd.read_parquet(work / f"{name}-{seed}.parquet") for seed in seeds)
            for name in ("repair", "changes")
        )
    )


if __name__ == "__main__":
    main()
