"""Does this checkout give a release's results, and in no more time? `python -m benchmarks.against_release`

Runs one command on the real clips with the release, and with this checkout in turn. That release has no cue tests.
"""

import argparse
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import pandas as pd

import wherewhen_audit as wa
from benchmarks.helpers.release import PROJECT, command, unpack

_ANSWERS = {
    "predictions": "select clip_id, predicted from predictions order by clip_id",
    "verdicts": "select class_name, verdict from class_verdicts order by class_name",
}


def timed_run(python: str, source: Path, real: Path, out: Path, options: list[str]) -> float:
    words = [
        *("run", "--dataset", "folder", "--root", real / "clips"),
        *("--model", real / "tsm_resnet18.pth", "--classes", real / "classes.txt", "--out", out),
        *("--frames", "8", "--resize", "128", "--size", "112", "--masks-per-class", "2", *options),
    ]
    started = time.perf_counter()
    command(source, *words, python=python)
    return time.perf_counter() - started


def agreement(run: Path, released: Path) -> dict[str, str]:
    found = {}
    for name, query in _ANSWERS.items():
        ours, theirs = (wa.open_run(folder).rows(query) for folder in (run, released))
        found[f"same {name}"] = f"{sum(row in theirs for row in ours)} of {len(theirs)}"
    return found


def model_seconds(run: Path, stage: str) -> float:
    return wa.open_run(run).rows(f"select sum(model_seconds) as seconds from latest_{stage}")[0]["seconds"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--release", default="4ecd8ae", help="a commit; it runs on this Python")
    parser.add_argument("--python", action="append", default=[], help="also run this checkout on this Python")
    parser.add_argument("--also", action="append", default=[], help="more options, as --also='--workers 0'")
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--real", type=Path, default=PROJECT.parent / "shared/real")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        contenders = {arguments.release: (sys.executable, unpack(arguments.release, work / "release"), [])}
        for python in [sys.executable, *map(os.path.abspath, arguments.python)]:
            version = subprocess.run([python, "--version"], check=True, capture_output=True, text=True).stdout.strip()
            contenders[f"{version}, Ray"] = (python, PROJECT, [])
        contenders |= {more: (sys.executable, PROJECT, shlex.split(more)) for more in arguments.also}
        seconds, rows = defaultdict(list), {}
        for turn in range(arguments.rounds):
            for number, (name, (python, source, options)) in enumerate(contenders.items()):
                out = work / f"{turn}-{number}"
                seconds[name].append(timed_run(python, source, arguments.real.resolve(), out, options))
                rows[name] = {
                    "seconds": " ".join(f"{value:.1f}" for value in seconds[name]),
                    "of the release's": statistics.mean(seconds[name]) / statistics.mean(seconds[arguments.release]),
                    **{f"{stage} s": model_seconds(out, stage) for stage in ("screen", "explain", "cues")},
                    **agreement(out, work / f"{turn}-0"),
                }
    print(pd.DataFrame.from_dict(rows, orient="index").round(2).to_string())


if __name__ == "__main__":
    main()
