"""Are cues on real footage proven, and with the right kind? `python -m benchmarks.real_cues`

Trains small models on real clips with cues drawn onto some classes, and audits each. Runs and truths stay in the work
folder, so the same command resumes. docs/shortcuts.md has the method and the figures.
"""

import argparse
import sys
from pathlib import Path

import pandas as pd
import torch

import wherewhen_audit as wa
from benchmarks.helpers.cue_truths import LEARNED_FROM, is_borne_out, truths
from benchmarks.helpers.cued_models import answers, fine_tuned, is_whole_network, trained_head, training_set
from benchmarks.helpers.cued_worlds import FIRST_REPORTED_SEED, draw_world
from benchmarks.helpers.work_folder import add_work_option
from wherewhen_audit import api


def judge(seed: int, work: Path) -> pd.DataFrame:
    """A row for each planted cue, and for each other cue that was proven."""
    world = draw_world(seed, work / "footage.npy")
    model = (fine_tuned if is_whole_network(seed) else trained_head)(*training_set(world), seed)
    torch.save(model.state_dict(), work / f"model-{seed}.pt")
    test = world.rows[~world.rows.is_training]
    video = world.clips(test)
    truth = pd.DataFrame(
        truths(world, model, test, answers(model, video)),
        columns=["class_name", "kind", "design", "true_loss", "true_capture"],
    )
    items = list(zip(video, test.label, test.group, strict=True))
    run = wa.audit(model, items, out=work / f"run-{seed}", class_names=world.classes, masks_per_class=0)
    found = run.sql("from shortcuts")
    # The costliest cue of a kind stands for the planted one. Any other that is proven must be borne out.
    is_first = ~found.duplicated(["class_name", "kind"])
    rows = pd.concat([truth.merge(found[is_first], how="outer", on=["class_name", "kind"]), found[~is_first]])
    rows = rows.assign(seed=seed, proven=rows.proven.eq(True), planted=rows.design.notna()).query("planted or proven")
    rows["learned"] = rows[["true_loss", "true_capture"]].max(axis=1) >= LEARNED_FROM
    rows["borne_out"] = [not r.planted and is_borne_out(world, model, r, video) for r in rows.itertuples()]
    return rows


def print_results(rows: pd.DataFrame, models: int) -> None:
    actors, rows = rows[rows.kind == "actor"], rows[rows.kind != "actor"]  # a class may rest on its actor
    rows = rows.assign(found=rows.learned & rows.proven, false=rows.proven & ~rows.learned & ~rows.borne_out)
    counts = (
        rows.assign(ignored=rows.planted & ~rows.learned)
        .groupby("kind")[["learned", "found", "ignored", "proven", "borne_out", "false"]]
        .sum()
    )
    counts.loc["all"] = counts.sum()
    found = rows[rows.found]
    close = (found.recall_lost - found.true_loss).abs() <= LEARNED_FROM
    print(f"{models} models\n{counts}\nThe loss of recall is within {LEARNED_FROM} for {close.sum()} of {len(found)}.")
    strong = rows[rows[["true_loss", "true_capture"]].max(axis=1) >= 0.5]
    print(f"Of the {len(strong)} that change half of the answers or more, {strong.proven.sum()} are proven.")
    columns = ["seed", "class_name", "kind", "design", "true_loss", "true_capture", "recall_lost", "others_captured"]
    weakest = found.loc[found[["true_loss", "true_capture"]].max(axis=1).sort_values().index[:3]]
    for title, table in {
        "Actors, which are never proven": actors,
        "Weakest found": weakest,
        "Missed": rows[rows.learned & ~rows.proven],
        "False": rows[rows.false],
    }.items():
        print(f"\n{title}\n{table[[*columns, 'q_value', 'description']].round(2).to_string(index=False)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--models", type=int, default=30)
    parser.add_argument("--first-seed", type=int, default=FIRST_REPORTED_SEED, help="tune on lower ones only")
    add_work_option(parser, "runs/real_cues")
    arguments = parser.parse_args()
    api.own_the_process()
    results = []
    for seed in range(arguments.first_seed, arguments.first_seed + arguments.models):
        if not (path := arguments.work / f"result-{seed}.parquet").exists():
            print(f"seed {seed}", file=sys.stderr)
            judge(seed, arguments.work).to_parquet(path)
        results.append(pd.read_parquet(path))
    print_results(pd.concat([rows for rows in results if len(rows)], ignore_index=True), arguments.models)


if __name__ == "__main__":
    main()
