"""This checkout's time, memory and results against a release's. `python -m benchmarks.against_release`

Each audits the real clips in turn, without Ray, and parts actors by their motion. `--also` adds a contender: the
checkout with more options, such as `--also="--cue-clips 24"`.
"""

import argparse
import statistics
import tempfile
from collections import defaultdict
from pathlib import Path

import pandas as pd

import wherewhen_audit as wa
from benchmarks.helpers.real_clips import REAL_OPTIONS
from benchmarks.helpers.release import PROJECT, measured_command, unpack

_ANSWERS = {
    "predictions": "select clip_id, predicted from predictions",
    "verdicts": "select class_name, verdict from class_verdicts",
}


def results(run: Path, released: Path) -> dict[str, object]:
    ours, theirs, found = wa.open_run(run), wa.open_run(released), {}
    for name, query in _ANSWERS.items():
        own, other = ({tuple(row.values()) for row in one.rows(query)} for one in (ours, theirs))
        found[f"same {name}"] = f"{len(own & other)} of {len(other)}"
    [row] = ours.rows(
        "select count(*) as trials, (select count(*) from shortcuts where proven) as proven from latest_trial"
    )
    return found | row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--release", default="3b39328", help="a commit; it runs on this Python")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--also", action="append", default=[], metavar="OPTIONS", help="run once, after the rounds")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        work, costs, rows = Path(scratch), defaultdict(list), {}
        release, pair = unpack(arguments.release, work / "release"), ["release", "checkout"]
        turns = [name for turn in range(arguments.rounds) for name in pair[:: (-1) ** turn]]  # each goes first in turn
        for name in (*turns, *arguments.also):
            own = [] if name == "release" else ["--segmenter", "motion", *name.split() * (name not in pair)]
            words = ["run", *REAL_OPTIONS, "--workers", 0, "--out", work / f"{name} {len(costs[name])}", *own]
            costs[name].append(measured_command(release if name == "release" else PROJECT, *words))
        mean_cpu_seconds = {name: statistics.mean(one.cpu_seconds for one in own) for name, own in costs.items()}
        for name, own in costs.items():
            rows[name] = {
                "CPU seconds": " ".join(f"{one.cpu_seconds:.0f}" for one in own),
                "of the release's": f"{mean_cpu_seconds[name] / mean_cpu_seconds['release']:.2f}",
                "seconds": " ".join(f"{one.seconds:.0f}" for one in own),
                "peak GB": " ".join(f"{one.peak_bytes / 1e9:.2f}" for one in own),
            } | results(work / f"{name} 0", work / "release 0")
    print(pd.DataFrame(rows).to_string())


if __name__ == "__main__":
    main()
