"""What do the repair and `why` cost in time? `python -m benchmarks.repair_speed RUN`

RUN is an audit of the real clips and their classifier, by the command in their README. Run nothing else meanwhile.
"""

import argparse
import subprocess
import sys
import time
from collections.abc import Callable

import pandas as pd
import torch

import wherewhen_audit as wa
from benchmarks.helpers import real_clips
from benchmarks.helpers.jhmdb import JHMDB
from benchmarks.helpers.work_folder import add_work_option
from wherewhen_audit import api
from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.datasets.video.decode import decode_clip
from wherewhen_audit.models.videos import as_video

_CLIPS, _ROUNDS = 64, 5


class Files(torch.utils.data.Dataset):
    def __init__(self, paths: pd.Series, labels: pd.Series) -> None:
        self._paths, self._labels = paths.tolist(), labels.tolist()

    def __len__(self) -> int:
        return len(self._paths)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, str]:
        clip = Clip("", self._paths[index], "")
        return as_video(decode_clip(clip, real_clips.SAMPLING).frames), self._labels[index]


def seconds_of(works: list[Callable[[], object]]) -> list[float]:
    """They take turns, so that a slow spell of the machine falls on all."""
    totals = [0.0] * len(works)
    for number, work in list(enumerate(works)) * _ROUNDS:
        started = time.perf_counter()
        work()
        totals[number] += (time.perf_counter() - started) / _ROUNDS
    return totals


def epoch(dataset: torch.utils.data.Dataset) -> Callable[[], object]:
    return lambda: list(map(len, torch.utils.data.DataLoader(dataset, 8, shuffle=True)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("run")
    add_work_option(parser, "runs/repair_speed")
    arguments = parser.parse_args()
    api.own_the_process()
    run, rows = wa.open_run(arguments.run), pd.read_csv(real_clips.REAL / "train.csv").sample(_CLIPS, random_state=0)
    print(f"Proven: {run.sql('from shortcuts where proven').kind.value_counts().to_dict()}")
    larger = pd.read_csv(JHMDB / "clips.csv").path.sample(_CLIPS, random_state=0)
    small = Files(f"{real_clips.REAL}/train/" + rows.path, rows.label)
    for name, plain in {"320x240": Files(f"{JHMDB}/clips/" + larger, rows.label), "128 px": small}.items():
        augmented = run.augmented(plain, cache=arguments.work)
        augmented.fill_cache()
        before, after = (1000 * one / _CLIPS for one in seconds_of([epoch(plain), epoch(augmented)]))
        print(
            f"Files of {name}: {before:.1f} ms a clip, and {after:.1f} ms augmented: {before / after:.0%} of the rate"
        )

    model, augment = real_clips.classifier().train().requires_grad_(), run.augmentation()
    video = torch.stack([small[index][0] for index in range(8)])
    step, edit = seconds_of([lambda: model(video)["action"].logsumexp(1).mean().backward(), lambda: augment(video)])
    print(f"augmentation() takes {edit / step:.0%} of a training step of {step:.1f} s on {len(video)} clips")

    for row in run.rows("from predictions where not correct order by md5(clip_id) limit 3"):
        started = time.perf_counter()
        words = ["why", arguments.run, row["clip_id"], "--no-masks", "--out", str(arguments.work / "why.html")]
        subprocess.run([sys.executable, "-m", "wherewhen_audit", *words], check=True, capture_output=True)
        print(f"why {row['clip_id']}: {time.perf_counter() - started:.1f} s")


if __name__ == "__main__":
    main()
