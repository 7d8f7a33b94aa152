"""What inferred groups do to a real run's intervals, and whether a scan's probes are fair.

python -m benchmarks.scan_groups RUN

RUN is a finished audit of the real clips, with their annotated groups. It is read, and not changed.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

import wherewhen_audit as wa
from benchmarks.helpers.cued_worlds import draw_world
from benchmarks.helpers.real_clips import REAL
from benchmarks.helpers.work_folder import add_work_option
from testbed import drawn_cues
from testbed.videos import write_video
from wherewhen_audit.pipeline.run import Run
from wherewhen_audit.queries.database import Database

_SHUFFLES = 3


def widths(run: Run, groups: pd.Series) -> pd.Series:
    plan = run.database.snapshot.plan
    column = pa.array(groups[plan["clip_id"].to_pylist()].tolist())
    snapshot = replace(
        run.database.snapshot, plan=plan.drop_columns("source_group").append_column("source_group", column)
    )
    verdicts = Database(snapshot, run.thresholds, (), saves_cache=False).arrow("from class_verdicts").to_pandas()
    return (verdicts.reliance_high - verdicts.reliance_low).set_axis(verdicts.class_name)


def measure_widths_and_shuffles(run: Run, work: Path) -> None:
    clips = pd.read_csv(REAL / "clips.csv").set_index("clip_id", drop=False).rename_axis(None)
    hidden, options = clips.drop(columns="group"), {"root": REAL / "clips", "out": work / "real"}
    inferred = wa.scan(hidden, **options).sql("from inferred_groups").set_index("clip_id").inferred_group
    by_groups = {"true": clips.group, "inferred": inferred, "none": clips.clip_id}
    table = pd.DataFrame({name: widths(run, groups) for name, groups in by_groups.items()})
    print(f"Interval widths\n{table.round(2)}\nMeans, where all have one:\n{table.dropna().mean().round(2)}")
    rows = []
    for seed in range(_SHUFFLES):
        shuffled = hidden.assign(label=np.random.default_rng(seed).permutation(hidden.label))
        rows.append(wa.scan(shuffled, **options).sql("from dataset_bias where skill_low is not null"))
    skills = pd.concat(rows)
    excluding = skills.query("skill_low > 0 or skill_high < 0")
    print(f"With shuffled labels, {len(excluding)} of {len(skills)} intervals exclude 0")


def measure_planted(work: Path) -> None:
    """Each class is a random third of some source groups. One has a higher frame rate, and one a striped wall."""
    rng, rows = np.random.default_rng(0), draw_world(0, work).rows.drop_duplicates("group")[:72]
    clips = rows.assign(
        label=np.resize(["fast", "striped", "plain"], len(rows)), path=[f"{n}.mp4" for n in range(len(rows))]
    )
    wall = drawn_cues.wallpaper(rng, 64)
    for clip in clips.itertuples():
        frames = wall.draw(clip.frames, rng) if clip.label == "striped" else clip.frames
        write_video(work / "planted" / clip.path, frames, fps=30 if clip.label == "fast" else 25)
    run = wa.scan(clips[["path", "label"]], root=work / "planted", out=work / "planted-scan")
    print(run.sql("select class_name, signal, skill, skill_low, skill_high from dataset_bias").round(2))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("run")
    add_work_option(parser, "runs/scan_groups")
    arguments = parser.parse_args()
    measure_widths_and_shuffles(wa.open_run(arguments.run), arguments.work)
    measure_planted(arguments.work)
