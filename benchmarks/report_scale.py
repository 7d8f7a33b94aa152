"""How the report's time and size follow the classes shown, the classes and the clips.

python -m benchmarks.report_scale [--classes 400] [--clips-per-class 12]

The videos are noise, which compresses worse than any footage. Times leave out the ranking of scores, which the
verdicts do once for a run.
"""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from testbed import stored_runs
from testbed.videos import write_video
from wherewhen_audit import open_run
from wherewhen_audit.reports.html.document import build_report

_SIZE_PIXELS = 224
_MASKS_PER_CLASS = 20


def many_classes_run(folder: Path, *, classes: int, clips_per_class: int) -> str:
    """Every clip is one video of noise, and up to 20 clips of each class have masks."""
    rng = np.random.default_rng(0)
    video = write_video(
        folder / "noise.mp4", rng.integers(0, 256, (16, _SIZE_PIXELS, _SIZE_PIXELS, 3), np.uint8), fps=16
    )
    kinds = {f"class number {index}": ("appearance", "motion", "circular")[index % 3] for index in range(classes)}
    clips = [replace(clip, path=str(video)) for clip in stored_runs.make_clips(dict.fromkeys(kinds, clips_per_class))]
    logits = {"action": stored_runs.make_logits(clips, kinds)}
    run = stored_runs.store_run(folder / "run", clips, {"action": list(kinds)}, logits, size=_SIZE_PIXELS)
    rows = [
        stored_runs.explain_row(clip.clip_id, {"action": position // clips_per_class})
        for position, clip in enumerate(clips)
        if position % clips_per_class < _MASKS_PER_CLASS
    ]
    run.commit("explain", rows)
    return run.location


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--classes", type=int, default=400)
    parser.add_argument("--clips-per-class", type=int, default=12, help="The larger run has four times as many.")
    options = parser.parse_args()
    print("classes   clips  shown  seconds     MB  time ratio  size ratio")
    first = None
    for scale, shown_counts in ((1, (20, 5, 0)), (4, (20,))):
        with tempfile.TemporaryDirectory() as folder:
            clips_per_class = scale * options.clips_per_class
            location = many_classes_run(Path(folder), classes=options.classes, clips_per_class=clips_per_class)
            open_run(location).sql("from class_verdicts")
            for shown in shown_counts:
                started = time.perf_counter()
                report = build_report(open_run(location), examples=shown)
                seconds, megabytes = time.perf_counter() - started, len(report.html.encode()) / 1e6
                assert not report.missing_pictures, report.missing_pictures
                first = first or (seconds, megabytes)
                print(
                    f"{options.classes:7} {options.classes * clips_per_class:7} {shown:6} {seconds:8.1f} "
                    f"{megabytes:6.1f} {seconds / first[0]:11.2f} {megabytes / first[1]:11.2f}"
                )


if __name__ == "__main__":
    main()
