"""Are verdicts and proofs right where the truth is known? `python -m benchmarks.planted_verdicts`

Trains a small model in each of many planted worlds and audits it. Models and runs stay in the work folder, so the same
command resumes. docs/accuracy.md has the method and the figures.
"""

import argparse
import sys
from pathlib import Path

import pandas as pd
import torch

from benchmarks.helpers.work_folder import add_work_option
from testbed.cutoffs import best_cutoff
from testbed.planted_runs import audit_case
from testbed.planted_worlds import Case, draw_case, draw_contested_case, trained_network, truth
from wherewhen_audit import api

FIRST_REPORTED_SEED = 100  # rules and thresholds are tuned on lower seeds only

_FINDINGS = """
select class_name, verdict, suspected_shortcut as flagged, appearance_reliance, still.recall as still_recall,
    kept_frames, kinds is not null as proven, kinds
from class_verdicts
join (from class_separability where probe = 'still') as still using (head, class_name)
left join (
    select head, class_name, string_agg(distinct kind, ', ' order by kind) as kinds
    from shortcuts where proven group by all
) using (head, class_name)
left join masks_by_class using (head, class_name)
where head <> 'noun'
"""


def judge(case: Case, work: Path, *, masks_per_class: int, one_head: bool) -> pd.DataFrame:
    """A row for each verb: the truth, and what the audit found."""
    network = trained_network(case, work / "models")
    run = audit_case(case, network, work / "runs", masks_per_class=masks_per_class, one_head=one_head)
    return truth(case, network, work / "models").merge(run.sql(_FINDINGS), on="class_name", validate="one_to_one")


def detection_table(cases: pd.DataFrame) -> pd.DataFrame:
    rules = {
        "flagged": cases.flagged,
        "recall on a still frame >= 0.5": cases.still_recall >= 0.5,
    }
    cutoff = best_cutoff(cases.still_recall, cases.true_shortcut)
    rules[f"recall on a still frame >= {cutoff:.2f} (hindsight)"] = cases.still_recall >= cutoff
    if cases.kept_frames.notna().any():
        cutoff = -best_cutoff(-cases.kept_frames, cases.true_shortcut)
        rules[f"mean kept frames <= {cutoff:.2f} (hindsight)"] = cases.kept_frames <= cutoff
    rows = {
        name: {
            "true shortcuts flagged": _share(flagged[cases.true_shortcut]),
            "other classes flagged": _share(flagged[~cases.true_shortcut]),
        }
        for name, flagged in rules.items()
    }
    return pd.DataFrame.from_dict(rows, orient="index")


def print_results(cases: pd.DataFrame) -> None:
    print(f"{cases.seed.nunique()} models, {len(cases)} cases\n\n{detection_table(cases).to_string()}\n")
    rests_on_a_cue = cases.true_shortcut | (cases.moved_without_shelf >= 0.5)
    print(f"Proven, of those that rest on a cue or the shelf: {_share(cases.proven[rests_on_a_cue])}")
    print(f"Proven, of the others: {_share(cases.proven[~rests_on_a_cue])}\n")
    proven = cases[cases.proven & cases.true_shortcut]
    print(f"Of the planted kind and no other, of the proven shortcuts: {_share(proven.kinds == proven.true_kind)}")
    print(pd.crosstab(proven.cue, proven.kinds).to_string(), end="\n\n")
    shortcuts, others = cases[cases.true_shortcut], cases[~cases.true_shortcut]
    print("True shortcuts flagged")
    print(shortcuts.groupby(["cue", "strength"]).flagged.agg(_share).unstack(fill_value="").to_string(), end="\n\n")
    print(f"Verdicts of the other classes\n{pd.crosstab(others.class_name, others.verdict).to_string()}\n")
    wrong = cases[(cases.flagged != cases.true_shortcut) | (cases.true_shortcut & (cases.kinds != cases.true_kind))]
    columns = ["seed", "class_name", "cue", "strength", "moved_by_swap", "verdict", "appearance_reliance", "kinds"]
    print(f"Every error\n{wrong[columns].round(2).to_string(index=False) if len(wrong) else 'None.'}")


def _share(hits: pd.Series) -> str:
    return f"{hits.sum()}/{len(hits)} ({hits.mean():.1%})" if len(hits) else "0/0"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--models", type=int, default=8)
    parser.add_argument("--tuning", action="store_true", help="use the seeds that rules may be tuned on")
    parser.add_argument("--contested", action="store_true", help="give each cue to a verb that also has its own motion")
    parser.add_argument("--one-head", action="store_true", help="hide the noun head and the noun labels")
    parser.add_argument("--masks-per-class", type=int, default=6)
    add_work_option(parser, "runs/planted")
    arguments = parser.parse_args()
    api.own_the_process()
    torch.set_num_threads(1)  # the models are too small to gain from more

    first = 0 if arguments.tuning else FIRST_REPORTED_SEED
    draw = draw_contested_case if arguments.contested else draw_case
    options = {"masks_per_class": arguments.masks_per_class, "one_head": arguments.one_head}
    results = []
    for seed in range(first, first + arguments.models):
        print(f"seed {seed}", file=sys.stderr)
        results.append(judge(draw(seed), arguments.work, **options))
    print_results(pd.concat(results, ignore_index=True))


if __name__ == "__main__":
    main()
