"""Does a scan find leaks and copies in real clips, and nothing else? `python -m benchmarks.scan_quality`

The clips' groups are kept from the scan. Scans stay in the work folder, so the same command resumes.
"""

import argparse
from pathlib import Path

import av
import numpy as np
import pandas as pd

from benchmarks.helpers.real_clips import REAL
from benchmarks.helpers.work_folder import add_work_option
from testbed.videos import write_video
from wherewhen_audit import api
from wherewhen_audit.pipeline.run import Run
from wherewhen_audit.schemas.config import SCAN

TUNED_ON = ["BodyWeightSquats", "HandstandWalking", "JumpingJack", "PullUps", "TrampolineJumping"]
DARK = ["Sit", "Stand"]
COPIES = {
    "re-encoded": lambda frames: frames,
    "rescaled": lambda frames: frames[:, ::2, ::2],
    "cropped": lambda frames: frames[:, frames.shape[1] // 8 : -frames.shape[1] // 16, frames.shape[2] // 6 :],
    "flipped": lambda frames: frames[:, :, ::-1],
    "trimmed": lambda frames: frames[len(frames) // 4 : -len(frames) // 8],
}
_SPLITS = 20


def clip_sets() -> dict[str, pd.DataFrame]:
    real, kth = pd.read_csv(REAL / "clips.csv"), pd.read_csv(REAL.parent / "kth/clips.csv")
    real, kth = real.assign(path=f"{REAL}/clips/" + real.path), kth.assign(path=f"{REAL.parent}/kth/" + kth.path)
    ucf = real[~real.label.isin(TUNED_ON + DARK)]
    jhmdb = pd.read_csv(REAL.parent / "jhmdb/clips.csv")
    jhmdb = jhmdb.assign(path=f"{REAL.parent}/jhmdb/clips/" + jhmdb.path)
    return {"jhmdb": jhmdb, "ucf": ucf, "kth": kth, "dark": real[real.label.isin(DARK)]}


def frames_of(path: str) -> np.ndarray:
    with av.open(path) as video:
        return np.stack([one.to_ndarray(format="rgb24") for one in video.decode(video=0)][::2])


def wrapped(clips: pd.DataFrame, work: Path) -> pd.DataFrame:
    """Of the recordings, a fifth each are cut upright between bars, begin in black, and begin with one real picture."""
    card, paths = frames_of(clip_sets()["jhmdb"].path[0])[0], []
    for number, (path, turn) in enumerate(zip(clips.path, pd.factorize(clips.group)[0] % 5, strict=True)):
        paths.append(work / "wrapped" / f"{number}.mp4" if turn < 3 else path)
        if turn < 3 and not paths[-1].exists():
            frames = frames_of(path)
            if turn == 0:
                frames[:, :, :100], frames[:, :, -100:] = 0, 0
            else:
                frames[: turn * len(frames) // 6] = card * (turn == 2)
            write_video(paths[-1], frames)
    return clips.assign(path=paths)


def scanned(clips: pd.DataFrame, out: Path) -> Run:
    config = {"dataset": "manifest", "annotations": str(out.with_suffix(".csv")), "out": str(out), "workers": 0}
    clips[["clip_id", "path", "label", "split"]].to_csv(config["annotations"], index=False)
    return api.run_scan(api.read_config(None, config, SCAN))


def measure_leaks(name: str, clips: pd.DataFrame, work: Path) -> None:
    """A third of the groups are held out whole, and a third of the other clips. Links do not depend on the split."""
    clips = clips.assign(clip_id=[f"clip-{number}" for number in range(len(clips))]).reset_index(drop=True)
    run = scanned(clips.assign(split="train"), work / name)
    links, found, flagged = run.sql("from clip_links"), [], []
    for seed in range(_SPLITS):
        rng, groups = np.random.default_rng(seed), clips.group.unique()
        is_held_out = clips.group.isin(rng.choice(groups, len(groups) // 3, replace=False)) | (
            rng.random(len(clips)) < 1 / 3
        )
        held_out, training = clips[is_held_out], clips[~is_held_out]
        is_flagged = held_out.clip_id.isin(links.clip_id[links.other_clip_id.isin(training.clip_id)])
        has_leaked = held_out.group.isin(training.group)
        found, flagged = [*found, *is_flagged[has_leaked]], [*flagged, *is_flagged[~has_leaked]]
    groups = run.sql("from inferred_groups").inferred_group.nunique()
    print(
        f"{name}: {sum(found)} of {len(found)} leaked clips found, {sum(flagged)} of {len(flagged)} clean flagged; "
        f"{groups} inferred groups for {clips.group.nunique()} annotated"
    )


def measure_copies(name: str, clips: pd.DataFrame, work: Path) -> None:
    """Each copy's original is the only clip of its group in the training split."""
    originals = clips.drop_duplicates("group").assign(split="train", clip_id=lambda rows: rows.path)
    copies = []
    for number, row in enumerate(originals.itertuples()):
        for how in [list(COPIES)[(number + turn) % len(COPIES)] for turn in (0, 2)]:
            if not (path := work / "copies" / f"{name}-{number}-{how}.mp4").exists():
                frames = COPIES[how](frames_of(row.path))
                write_video(path, frames[:, : frames.shape[1] // 2 * 2, : frames.shape[2] // 2 * 2].copy())
            copies.append(
                {"clip_id": path.name, "path": path, "label": row.label, "split": "test", "how": how, "of": row.path}
            )
    rows = pd.DataFrame(copies)
    links = scanned(pd.concat([originals, rows]), work / f"{name}-copies").sql("from clip_links")
    pairs = set(zip(links.clip_id, links.other_clip_id, strict=True))
    rows["found"] = [pair in pairs for pair in zip(rows.clip_id, rows.of, strict=True)]
    by_kind = ", ".join(f"{how} {sum(one)}/{len(one)}" for how, one in rows.groupby("how").found)
    print(f"{name}: {rows.found.sum()} of {len(rows)} copies are linked to their own original ({by_kind})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_work_option(parser, "runs/scan_quality")
    work = parser.parse_args().work.resolve()
    work.mkdir(parents=True, exist_ok=True)
    api.own_the_process()
    for name, clips in clip_sets().items():
        measure_leaks(name, clips, work)
        measure_copies(name, clips.groupby("label").head(12) if name == "jhmdb" else clips, work)
        if name == "ucf":
            measure_leaks("ucf-wrapped", wrapped(clips, work), work)


if __name__ == "__main__":
    main()
