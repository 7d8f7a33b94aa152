"""Do `mask_shares` hold up on real footage? `python -m benchmarks.mask_shares [--work DIR]`

Every clip of JHMDB and of the real clips gets a mask. On JHMDB, each class's share on the actor is set
against what that dataset's own masks give. On both, the share on the scene is set against the cue tests' findings.
"""

import argparse
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

import wherewhen_audit as wa
from benchmarks.helpers.jhmdb import TUNING_CLASSES, jhmdb_options
from benchmarks.helpers.real_clips import REAL_OPTIONS
from benchmarks.helpers.release import PROJECT, command
from benchmarks.helpers.true_swaps import clip_and_mask
from benchmarks.helpers.work_folder import add_work_option
from wherewhen_audit.pipeline.run import Run
from wherewhen_audit.storage.parts import parquet_bytes

_TOLERANCE = 0.1
_MASKS = """
    select clip_id, label, correct and informative as is_counted, share
    from explanation_targets join explanations using (clip_id)
    left join (from mask_shares where region = 'actor') using (clip_id)
"""
_SCENES = """
    select class_name, by_class.clips, share, area, excess, outcome, recall_lost
    from mask_shares_by_class as by_class join (from cue_outcomes where kind = 'scene') using (head, class_name)
    left join (select cue_id, recall_lost from shortcuts) using (cue_id)
    where region = 'scene' order by share desc
"""


def with_true_shares(run: Run) -> pd.DataFrame:
    """The truth also counts the clips in which the segmenter found nobody."""
    clips, truths = run.sql(_MASKS), []
    for clip_id, masks in zip(clips.clip_id, run.masks(clips.clip_id), strict=True):
        shown, actor = masks.appearance[masks.keep], clip_and_mask(clip_id)[1][masks.keep] > 127
        truths.append(shown[actor].sum() / shown.sum())
    return clips.assign(truth=truths)


def against_true_masks(name: str, clips: pd.DataFrame) -> None:
    for title, some in {"the masks that the report counts": clips[clips.is_counted], "all masks": clips}.items():
        table = some.groupby("label").agg(masks=("truth", "size"), share=("share", "mean"), truth=("truth", "mean"))
        table = table.reindex(sorted(set(clips.label))).assign(error=lambda rows: rows.share - rows.truth)
        print(f"\nThe share on the actor in {name}, over {title}\n{table.round(3).to_string()}")
        is_near, is_tuned = table.error.abs() <= _TOLERANCE, table.index.isin(TUNING_CLASSES)
        for which, near in {"all": is_near, "held out": is_near[~is_tuned]}.items():
            print(f"{which}: {near.sum()} of {len(near)} classes are within {_TOLERANCE}")
        print(f"Of {len(some)} masks, one is off by {(some.share - some.truth).abs().mean():.2f} on average.")


def against_findings(name: str, run: Run) -> None:
    table = run.sql(_SCENES)
    print(f"\nThe share on the scene, in {name}\n{table.round(2).to_string(index=False)}")
    proven = table.outcome == "proven"
    for measure in ("share", "excess"):
        pairs = np.subtract.outer(table[measure][proven].to_numpy(), table[measure][~proven].to_numpy())
        correlation = table[measure].corr(table.recall_lost, "spearman")
        print(
            f"{measure}: {table[measure][proven].mean():.2f} in {proven.sum()} proven classes and "
            f"{table[measure][~proven].mean():.2f} in {(~proven).sum()} others; higher in {(pairs > 0).sum()} of "
            f"{pairs.size} pairs; rank correlation with the recall lost {correlation:.2f}"
        )


def print_sizes(name: str, run: Run) -> None:
    """Against the same rows with the mask as a zlib stream, as formats 1 and 2 had it."""
    rows = run.folder.dataset("explain").to_table()
    streams = pa.array([zlib.compress(bytes(one), 9) for one in rows["appearance_levels"].to_pylist()])
    earlier = rows.drop_columns(["appearance_levels", "appearance_mask"]).append_column("appearance_mask", streams)
    then = len(parquet_bytes(earlier)) / len(rows)
    tables = (run.folder.dataset(step).to_table() for step in ("explain", "shares", "segment"))
    now, shares, segments = (len(parquet_bytes(table)) / len(table) for table in tables)
    print(f"{name}: {now:.0f} bytes a mask pair, {now / then:.2f} of {then:.0f} with zlib")
    print(f"{name}: {shares:.0f} for its shares, and {segments:.0f} for a clip's segments")


def audited(folder: Path, options: list[object]) -> Run:
    command(PROJECT, "run", *options, "--masks-per-class", "all", "--workers", 0, "--out", folder)
    return wa.open_run(folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_work_option(parser, "runs/mask_shares")
    work = parser.parse_args().work.absolute()
    work.mkdir(parents=True, exist_ok=True)
    pd.options.display.width = 200
    jhmdb = audited(work / "jhmdb", options := jhmdb_options(work))
    training = audited(work / "jhmdb_train", [*options, "--split", "train", "--skip-cues"])
    against_true_masks("JHMDB's test split", held_out := with_true_shares(jhmdb))
    against_true_masks("all of JHMDB", pd.concat([held_out, with_true_shares(training)]))
    for name, run in {"JHMDB": jhmdb, "the real clips": audited(work / "real", REAL_OPTIONS)}.items():
        against_findings(name, run)
        print_sizes(name, run)


if __name__ == "__main__":
    main()
