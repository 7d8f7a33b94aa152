"""What a small video language model rests on, and what it costs to find out. `python -m benchmarks.language_model`

It audits examples/video_language_model.py on three sports of JHMDB. The same command resumes.
"""

import argparse

import pandas as pd

import wherewhen_audit as wa
from benchmarks.helpers.jhmdb import JHMDB
from benchmarks.helpers.release import PROJECT
from benchmarks.helpers.work_folder import add_work_option
from wherewhen_audit import api

_SPORTS = {"shoot_bow": "archery", "swing_baseball": "baseball", "kick_ball": "soccer"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_work_option(parser, "runs/language_model")
    parser.add_argument("--clips-a-class", type=int, default=24)
    arguments = parser.parse_args()
    api.own_the_process()
    rows = pd.read_csv(JHMDB / "clips.csv").drop(columns="split")
    rows = rows.assign(label=rows.label.map(_SPORTS)).dropna()
    model = f"{PROJECT / 'examples/video_language_model.py'}:build"
    run = wa.audit(model, rows, root=JHMDB / "clips", out=arguments.work, limit=3 * arguments.clips_a_class)
    print(run.sql("select class_name, clips, source_groups, accuracy from class_verdicts").to_string())
    print(run.sql("select class_name, kind, outcome, effect_high from cue_outcomes").to_string())
    print(*run.sql("select sentence from shortcuts where proven").sentence, sep="\n")
    calls = sum(one.calls for one in run.record.invocations)
    seconds = sum(one.seconds["elapsed"] for one in run.record.invocations)
    steps = run.rows(
        "select (select count(*) from latest_trial) as trials, (from latest_rivals select count(*)) as rivals"
    )
    print(f"{calls:,} calls in {seconds / 60:.0f} min on {run.record.invocations[0].hardware}. Items: {steps[0]}")


if __name__ == "__main__":
    main()
