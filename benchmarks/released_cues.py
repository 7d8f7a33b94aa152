"""What release 4ecd8ae's causes and `confirm` say of the models of `real_cues`. `python -m benchmarks.released_cues`"""

import argparse
import json
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.helpers import frozen_features
from benchmarks.helpers.cued_models import is_whole_network
from benchmarks.helpers.cued_worlds import FIRST_REPORTED_SEED, FRAMES, SIDE_PIXELS, draw_world
from benchmarks.helpers.release import command, unpack
from testbed.videos import write_video

_CAUSES = {"overlay": "fixed_region", "colour": "coarse_context", "quality": "coarse_context", "scene": "source"}
_FINDINGS = """
    select class_name, suspected_shortcut, cause, confirmation = 'confirmed' as confirmed
    from class_verdicts left join class_causes using (head, class_name)
    join class_confirmations using (head, class_name)
"""
_BUILD = """
def build():
    model = FrozenFeatures({count})
    model.load_state_dict(torch.load({weights!r}))
    model.class_names = {names!r}
    return model
"""


def released_findings(seed: int, work: Path, release: Path, folder: Path) -> pd.DataFrame:
    world = draw_world(seed, work / "footage.npy")
    test = world.rows[~world.rows.is_training].assign(path=lambda rows: rows.index.astype(str) + ".mkv")
    for path, video in zip(test.path, world.clips(test), strict=True):
        frames = (video * 255).round().byte().permute(1, 2, 3, 0).numpy()
        write_video(folder / path, frames, codec="ffv1", pixel_format="bgr0")
    test[["path", "label", "group"]].to_csv(folder / "clips.csv", index=False)
    build = _BUILD.format(count=len(world.classes), weights=str(work / f"model-{seed}.pt"), names=world.classes)
    (folder / "model.py").write_text(Path(frozen_features.__file__).read_text() + build)
    inputs = ["--dataset", "manifest", "--annotations", folder / "clips.csv", "--model", f"{folder}/model.py:build"]
    sampling = ["--frames", FRAMES, "--resize", SIDE_PIXELS, "--size", SIDE_PIXELS]
    command(release, "run", *inputs, *sampling, "--masks-per-class", 4, "--out", folder / "run")
    command(release, "confirm", folder / "run")
    return pd.DataFrame(json.loads(command(release, "sql", folder / "run", _FINDINGS, "--format", "json")))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=int, default=10)
    parser.add_argument("--work", type=Path, default=Path("runs/real_cues"))
    arguments = parser.parse_args()
    work, rows = arguments.work.resolve(), []
    seeds = [seed for seed in range(FIRST_REPORTED_SEED, 1000) if not is_whole_network(seed)][: arguments.models]
    with tempfile.TemporaryDirectory() as scratch:
        release = unpack("4ecd8ae", Path(scratch, "release"))
        for seed in seeds:
            if not (path := work / f"released-{seed}.parquet").exists():
                released_findings(seed, work, release, Path(scratch, str(seed))).to_parquet(path)
            ours = pd.read_parquet(work / f"result-{seed}.parquet").query("kind != 'actor'")
            rows.append(pd.read_parquet(path).merge(ours, how="left", on="class_name").assign(seed=seed))
    cues = pd.concat(rows, ignore_index=True)
    cues = cues.assign(is_real=cues.learned.eq(True) | cues.borne_out.eq(True), proven=cues.proven.eq(True))
    cues["learned"] = cues.learned.eq(True)
    learned = cues[cues.learned].assign(right_cause=lambda rows: rows.cause == rows.kind.map(_CAUSES))
    print(learned.groupby("kind")[["learned", "proven", "suspected_shortcut", "right_cause", "confirmed"]].sum())
    classes = cues.groupby(["seed", "class_name"])[["is_real", "proven", "suspected_shortcut", "confirmed"]].any()
    clean = classes[~classes.is_real]
    print(f"\nOf {len(clean)} classes with no cue that is known to be real:\n{clean.drop(columns='is_real').sum()}")


if __name__ == "__main__":
    main()
