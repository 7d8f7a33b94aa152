"""Does a challenge set give the stored scores? `python -m benchmarks.challenge_scores`

Run `real_cues --footage ucf` first, with the same work folder.
"""

import argparse
import tempfile
from pathlib import Path

import pandas as pd
import torch

import wherewhen_audit as wa
from benchmarks.helpers.cued_footage import FRAMES, SIDE_PIXELS
from benchmarks.helpers.cued_models import is_whole_network
from benchmarks.helpers.cued_worlds import draw_world
from benchmarks.helpers.frozen_features import FrozenFeatures
from benchmarks.helpers.work_folder import add_work_option
from wherewhen_audit import api
from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.datasets.video.decode import decode_clip
from wherewhen_audit.models.videos import as_video
from wherewhen_audit.schemas.model_card import Sampling


def challenge_scores(seed: int, run_folder: Path, out: Path) -> pd.DataFrame:
    """For each cue and edit, how often the class is the answer: in the files, and as stored, on the same clips."""
    world = draw_world(seed, run_folder.parent)
    test, model = world.rows[~world.rows.is_training], FrozenFeatures(len(world.classes)).eval()
    model.load_state_dict(torch.load(run_folder.with_name(f"model-{seed}.pt")))
    items = list(zip(world.clips(test), test.label, test.group, strict=True))  # x264 varies a little between processes
    run = wa.audit(model, items, out=f"{out}-run", class_names=world.classes, masks_per_class=0)
    files = run.challenge(out, items)
    stored = run.sql(
        "select cue_id, clip_id as source_clip_id, edited_lead > 0 as stored from cue_trials where draw = 0"
    )
    files, sampling = files.merge(stored), Sampling(FRAMES, SIDE_PIXELS, SIDE_PIXELS)
    with torch.no_grad():
        videos = (as_video(decode_clip(Clip(path, str(out / path), ""), sampling).frames) for path in files.path)
        files["read_back"] = [world.classes[int(model(video[None]).argmax())] for video in videos] == files.cue_class
    return files.assign(seed=seed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_work_option(parser, "runs/real_cues")
    runs = {int(path.name.removeprefix("run-")): path for path in sorted(parser.parse_args().work.glob("ucf/run-*"))}
    runs = {seed: path for seed, path in runs.items() if wa.open_run(path).rows("from shortcuts where proven")}
    api.own_the_process()
    with tempfile.TemporaryDirectory() as out:
        seeds = [seed for seed in runs if not is_whole_network(seed)][:6]
        rows = pd.concat(challenge_scores(seed, runs[seed], Path(out, str(seed))) for seed in seeds)
    print(rows.groupby("edit")[["stored", "read_back"]].agg(["mean", "size"]).round(3))
    by_cue = rows.groupby(["seed", "cue_id", "edit"])[["stored", "read_back"]].mean()
    gaps = (by_cue.stored - by_cue.read_back).abs()
    print(
        f"{(gaps <= 0.03).sum()} of {len(gaps)} cues and edits are within 3 points; the largest gap is {gaps.max():.0%}"
    )


if __name__ == "__main__":
    main()
