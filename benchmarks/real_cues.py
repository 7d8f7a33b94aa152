"""Are cues on real footage proven, and harmless ones ruled out? `python -m benchmarks.real_cues`

Trains small models on real clips with cues drawn onto some classes, and audits each. Runs and truths stay in the work
folder, so the same command resumes. docs/accuracy.md has the method and the figures.
"""

import argparse
import sys
from pathlib import Path

import pandas as pd
import torch

import wherewhen_audit as wa
from benchmarks.helpers.cue_truths import LEARNED_FROM, effects_by_other_edits, scene_effects, truths
from benchmarks.helpers.cued_footage import FOOTAGE
from benchmarks.helpers.cued_models import answers, fine_tuned, is_whole_network, trained_head, training_set
from benchmarks.helpers.cued_worlds import FIRST_REPORTED_SEED, CuedWorld, draw_world
from benchmarks.helpers.work_folder import add_work_option
from wherewhen_audit import api

STRONG_FROM, HARMLESS_BELOW = 0.3, 0.1
_CUES = """
    select class_name, cue_id, kind, description, proven, recall_lost, others_captured, q_value, name,
        cue_findings.outcome as cue_outcome
    from shortcuts join (select cue_id, name, outcome from cue_findings) as cue_findings using (cue_id)
    where kind <> 'actor'
"""
_PLANTED = ["class_name", "kind", "name", "design", "true_loss", "true_capture"]


def judge(
    world: CuedWorld, model: torch.nn.Module, video: torch.Tensor, planted: list[dict], out: Path, *, has_groups: bool
) -> pd.DataFrame:
    """A row for each cue that was planted or tested, with its `truth`, and the `outcome` of its class and kind."""
    test = world.rows[~world.rows.is_training]
    items = list(zip(video, test.label, *[test.group] * has_groups, strict=True))
    run = wa.audit(model, items, out=out, class_names=world.classes, masks_per_class=0)
    rows = pd.DataFrame(planted, columns=_PLANTED).merge(run.sql(_CUES), "outer", ["class_name", "kind", "name"])
    rows = rows.merge(run.sql("select class_name, kind, outcome from cue_outcomes"), "left", ["class_name", "kind"])
    assert rows.outcome.notna().all(), "a planted cue is of no kind that the audit reports"
    drawn = rows[["true_loss", "true_capture"]].astype(float).max(axis=1)
    edited = rows.cue_id.map(effects_by_other_edits(run, model, video, test.label.to_numpy())).astype(float)
    edited = edited.where(rows.kind != "scene", rows.class_name.map(scene_effects(world, model, test)))
    rows = rows.assign(seed=world.seed, source=world.source, proven=rows.proven.eq(True), planted_truth=drawn)
    # A class may have by nature what was also planted and ignored. Of several marks, any may be the planted one.
    is_planted = (drawn >= LEARNED_FROM) & ~((rows.kind == "overlay") & rows.duplicated(["class_name", "kind"], False))
    return rows.assign(learned=drawn >= LEARNED_FROM, truth=drawn.where(is_planted, edited.fillna(drawn)))


def trained_and_judged(seed: int, sources: str, work: Path, *, has_groups: bool) -> pd.DataFrame:
    world = draw_world(seed, work, sources)
    model = (fine_tuned if is_whole_network(seed) else trained_head)(*training_set(world), seed)
    torch.save(model.state_dict(), work / f"model-{seed}.pt")
    test = world.rows[~world.rows.is_training]
    video = world.clips(test)
    planted = list(truths(world, model, test, answers(model, video)))
    return judge(world, model, video, planted, work / f"run-{seed}", has_groups=has_groups)


def print_results(rows: pd.DataFrame) -> None:
    print(f"Proven objects, for which there is no second edit: {rows.proven[rows.kind == 'object'].sum()}")
    rows = rows[~rows.kind.isin(["actor", "object"])]  # a class may rest on its actor
    is_found, is_cleared = rows.outcome == "proven", rows.outcome.isin(["ruled_out", "not_seen"])
    is_strong, is_weak = rows.planted_truth >= STRONG_FROM, rows.learned & (rows.planted_truth < STRONG_FROM)
    is_false, is_costly = rows.proven & (rows.truth < LEARNED_FROM), rows.truth >= STRONG_FROM
    is_harmless = rows.cue_id.notna() & (rows.truth < HARMLESS_BELOW)
    shares = {
        "strong, proven": (is_strong, is_found),
        "weak, proven": (is_weak, is_found),
        "proven, false": (rows.proven, is_false),
        "costly, cleared": (is_costly, is_cleared),
        "harmless, ruled out": (is_harmless, rows.cue_outcome == "ruled_out"),
    }
    parts = {"all": rows.kind.notna(), "all but scenes": rows.kind != "scene"}
    parts |= {value: rows[by] == value for by in ("source", "kind") for value in rows[by]}
    table = {
        part: {title: f"{(own & among & hit).sum()} of {(own & among).sum()}" for title, (among, hit) in shares.items()}
        for part, own in parts.items()
    }
    print(f"{rows.seed.nunique()} models\n{pd.DataFrame(table).T.to_string()}")
    columns = ["seed", "class_name", "name", "design", "true_loss", "true_capture", "truth", "recall_lost"]
    for title, chosen in {
        "Missed": is_strong & ~is_found,
        "False": is_false,
        "Cleared": is_costly & is_cleared,
    }.items():
        shown = rows[chosen][[*columns, "others_captured", "q_value", "outcome"]]
        print(f"\n{title}\n{shown.round(2).to_string(index=False)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--footage", choices=FOOTAGE, default="held_out")
    parser.add_argument("--models", type=int, default=40)
    parser.add_argument("--first-seed", type=int, default=FIRST_REPORTED_SEED, help="tune on lower ones only")
    parser.add_argument("--without-groups", action="store_true", help="the audit must find the recordings itself")
    add_work_option(parser, "runs/real_cues")
    arguments = parser.parse_args()
    api.own_the_process()
    work, results = arguments.work / (arguments.footage + "-without-groups" * arguments.without_groups), []
    for seed in range(arguments.first_seed, arguments.first_seed + arguments.models):
        if not (path := work / f"result-{seed}.parquet").exists():
            print(f"seed {seed}", file=sys.stderr)
            trained_and_judged(seed, arguments.footage, work, has_groups=not arguments.without_groups).to_parquet(path)
        results.append(pd.read_parquet(path))
    print_results(pd.concat(results, ignore_index=True))


if __name__ == "__main__":
    main()
