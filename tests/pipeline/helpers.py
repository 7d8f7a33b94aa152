import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from testbed.videos import write_video
from wherewhen_audit import open_run
from wherewhen_audit.pipeline.audit import run_audit
from wherewhen_audit.pipeline.progress import Progress
from wherewhen_audit.schemas.config import RunConfig

PATIENCE_SECONDS = 600  # generous: only a broken test waits this long


class Recorder(Progress):
    def __init__(self):
        self.notes, self.clips = [], 0

    def note(self, text):
        self.notes.append(text)

    def advance(self, clips, failed):
        self.clips += clips


def audit(inputs, progress=None, **changes):
    return open_run(run_audit(RunConfig(**inputs | changes), progress or Progress()).location)


def using(inputs, factory):
    return inputs | {"model": inputs["model"].replace(":plain", f":{factory}")}


def command_line(inputs, **changes):
    options = [
        f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
        for name, value in (inputs | changes).items()
    ]
    return [sys.executable, "-m", "wherewhen_audit", "run", *options]


def start(command, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, start_new_session=True, **pipes, **options)


def stored(folder, stage):
    """One tuple a row. A row that was made again would have another `model_seconds`."""
    table = folder.dataset(stage).to_table(columns=["clip_id", "attempt", "model_seconds"])
    return [tuple(row.values()) for row in table.to_pylist()]


def wait_until(condition):
    give_up = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < give_up
        time.sleep(0.05)


def require(available, what):
    if not available:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def add_clip(inputs, name, path):
    with Path(inputs["annotations"]).open("a") as manifest:
        manifest.write(f"{name},{path},red,{name}\n")


def add_grey_clip(inputs, name, grey):
    write_video(Path(inputs["annotations"]).with_name(f"{name}.mp4"), [np.full((16, 16, 3), grey, np.uint8)] * 4)
    add_clip(inputs, name, f"{name}.mp4")


def failures(run):
    return {row["clip_id"]: row["error_kind"] for row in run.rows("from clips where status = 'failed'")}
