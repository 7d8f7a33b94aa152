"""Does this checkout give a release's results, and in no more time? `python -m benchmarks.against_release`

Runs one command on the real clips with the release and with this checkout in turn, on each runner.
"""

import argparse
import statistics
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import pandas as pd

import wherewhen_audit as wa
from benchmarks.helpers.real_clips import REAL
from benchmarks.helpers.release import PROJECT, command, unpack

_RUNNERS = {"Ray": [], "--workers 0": ["--workers", "0"]}
_ANSWERS = {
    "predictions": "select clip_id, predicted from predictions",
    "verdicts": "select class_name, verdict from class_verdicts",
    "proven cues": "select cue_id from shortcuts where proven",
    "cues' effects": "select cue_id, round(recall_lost, 6), round(others_captured, 6) from shortcuts",
}


def timed_run(source: Path, out: Path, options: list[str]) -> float:
    words = [
        *("run", "--dataset", "folder", "--root", REAL / "clips"),
        *("--model", REAL / "tsm_resnet18.pth", "--classes", REAL / "classes.txt", "--out", out),
        *("--frames", "8", "--resize", "128", "--size", "112", "--masks-per-class", "2", *options),
    ]
    started = time.perf_counter()
    command(source, *words)
    return time.perf_counter() - started


def agreement(run: Path, released: Path) -> dict[str, str]:
    found = {}
    for name, query in _ANSWERS.items():
        ours, theirs = ({tuple(row.values()) for row in wa.open_run(one).rows(query)} for one in (run, released))
        found[f"same {name}"] = f"{len(ours & theirs)} of {len(ours | theirs)}"
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--release", default="3b39328", help="a commit; it runs on this Python")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        work, rows = Path(scratch), {}
        sources = {"release": unpack(arguments.release, work / "release"), "checkout": PROJECT}
        for runner, options in _RUNNERS.items():
            seconds = defaultdict(list)
            for turn in range(arguments.rounds):
                for name in sorted(sources, reverse=bool(turn % 2)):  # each goes first in turn
                    seconds[name].append(timed_run(sources[name], work / f"{runner}-{name}-{turn}", options))
            rows[runner] = {f"{name} seconds": " ".join(f"{one:.0f}" for one in own) for name, own in seconds.items()}
            rows[runner]["ratio"] = f"{statistics.mean(seconds['checkout']) / statistics.mean(seconds['release']):.2f}"
            rows[runner] |= agreement(work / f"{runner}-checkout-0", work / f"{runner}-release-0")
    print(pd.DataFrame(rows).to_string())


if __name__ == "__main__":
    main()
