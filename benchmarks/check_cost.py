"""What the checks of a run's files, clips and guesses add to a command, as a share of that same command's time.

    python -m benchmarks.check_cost [--clips 10000] [--model light|tsm]

The clips are copies of the real ones. The commands only screen, and the light model costs next to nothing and is
wrong enough for every rival to be tried. So that is the hard case for a run of this size.
"""

import argparse
import atexit
import functools
import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from itertools import cycle
from pathlib import Path

from benchmarks.helpers.real_clips import REAL

_LIGHT_MODEL = """
import torch
class Net(torch.nn.Linear):
    def __init__(self):
        super().__init__(3, 12)
    def forward(self, video):
        return super().forward(video.mean((2, 3, 4)))
"""


def timed_command(words):
    """In the child. A check that runs beside the model, in the decoder's thread, counts in full."""
    from wherewhen_audit.cli.main import main
    from wherewhen_audit.datasets.readers import folder
    from wherewhen_audit.datasets.video import decode
    from wherewhen_audit.pipeline.engine import flow
    from wherewhen_audit.pipeline.inputs import identity
    from wherewhen_audit.storage.run_folder import RunFolder

    seconds, inside = Counter(), threading.local()

    def charge(account, owner, *names):
        def timed(function, *arguments, **keywords):
            if getattr(inside, "check", False):
                return function(*arguments, **keywords)
            inside.check, started = True, time.perf_counter()
            try:
                return function(*arguments, **keywords)
            finally:
                inside.check = False
                seconds[account] += time.perf_counter() - started

        for name in names:
            own = functools.partial(timed, getattr(owner, name))
            setattr(owner, name, lambda *arguments, own=own, **keywords: own(*arguments, **keywords))

    charge("content", decode, "content_hash", "video_stamp")
    charge("content", identity, "changed_video")
    charge("answers", identity, "witness_differences")
    charge("guesses", flow, "check_guesses")
    charge("links", folder, "found_on")
    charge("files", RunFolder, "take_over", "lacking_parts", "foreign_parts", "_write_inventory")
    atexit.register(lambda: Path("seconds.json").write_text(json.dumps(seconds)))
    sys.argv[1:] = words
    main()


def measure(title, words, work):
    command = [sys.executable, "-m", "benchmarks.check_cost", "--child", *map(str, words)]
    started, environment = time.perf_counter(), os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    subprocess.run(command, cwd=work, env=environment, check=True, capture_output=True)
    elapsed, seconds = time.perf_counter() - started, Counter(json.loads((work / "seconds.json").read_text()))
    parts = ", ".join(f"{account} {spent:.2f}" for account, spent in seconds.most_common())
    print(f"{title}: {seconds.total():.1f} of {elapsed:.1f} s, {seconds.total() / elapsed:.1%} ({parts})", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clips", type=int, default=10_000)
    parser.add_argument("--model", choices=["light", "tsm"], default="light")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        work, sources = Path(scratch), cycle(sorted((REAL / "clips").glob("*/*"), key=lambda path: path.name[::-1]))

        def add_clips(numbers):
            for number, source in zip(numbers, sources, strict=False):
                (folder := work / "clips" / source.parent.name).mkdir(parents=True, exist_ok=True)
                shutil.copy(source, folder / f"{number}{source.suffix}")

        add_clips(range(options.clips))
        (work / "model.py").write_text(_LIGHT_MODEL)
        model = "model.py:Net" if options.model == "light" else REAL / "tsm_resnet18.pth"
        words = [
            "run",
            "--dataset=folder",
            "--root=clips",
            "--model",
            model,
            "--frames=8",
            "--resize=128",
            "--size=112",
        ]
        words += ["--masks-per-class=0", "--skip-cues", "--workers=0", "--out=run"]
        measure("A run", words, work)
        measure("A resume with nothing to do", words, work)
        add_clips(range(options.clips, options.clips + options.clips // 10))
        measure("A resume with a tenth to do", words, work)
        for file in (work / "clips").glob("*/*"):
            file.touch()
        measure("The first resume after the videos were copied", words, work)
        measure("The next", words, work)


if __name__ == "__main__":
    timed_command(sys.argv[2:]) if sys.argv[1:2] == ["--child"] else main()
