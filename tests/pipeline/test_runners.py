"""`--workers 0` beside Ray."""

import os
import random
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from tests.pipeline.helpers import add_clip, audit, command_line, stored, using
from wherewhen_audit.models.speedups import allocator
from wherewhen_audit.pipeline.engine.ray.cluster import connected
from wherewhen_audit.pipeline.registry import run_folder

_TIMES = ["decode_seconds", "model_seconds"]


@pytest.mark.slow
def test_both_runners_store_the_same_rows(inputs, tmp_path):
    inputs = inputs | {"suspect_box": "0,0,0.5,0.5"}
    Path(inputs["annotations"]).with_name("broken.mp4").write_text("not a video")
    add_clip(inputs, "broken", "broken.mp4")
    add_clip(inputs, "gone", "gone.mp4")
    rows = []
    with connected(None):
        for workers in (0, 1):
            run = audit(inputs, workers=workers, out=str(tmp_path / str(workers)), masks_per_class=3, batch_size=4)
            tables = {name: run.folder.dataset(name).to_table().drop_columns(_TIMES) for name in run.folder.tables}
            rows.append({name: sorted(table.to_pylist(), key=repr) for name, table in tables.items() if len(table)})
    assert list(rows[0]) == ["screen", "segment", "propose", "trial", "reels", "explain", "shares"]
    assert rows[0] == rows[1]


def process_state():
    hooks = {
        name: dict(value)
        for name, value in vars(torch.nn.modules.module).items()
        if name.startswith("_global_") and isinstance(value, dict)
    }
    assert "_global_forward_pre_hooks" in hooks
    return {
        "torch threads": torch.get_num_threads(),
        "threads": set(threading.enumerate()),
        "hooks": hooks,
        "signals": {number: signal.getsignal(number) for number in signal.Signals},
        "alarm": signal.getitimer(signal.ITIMER_REAL),
        "folder": Path.cwd(),
        "environment": dict(os.environ),
        "gradients": (torch.is_grad_enabled(), torch.is_inference_mode_enabled()),
        "random": (random.getstate(), np.random.get_state()[1].tolist(), np.random.get_state()[2:]),
        "torch random": torch.get_rng_state().tolist(),
    }


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.no_grad, torch.inference_mode])
def test_a_run_in_this_process_leaves_it_as_it_was(inputs, tmp_path, monkeypatch, mode):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(allocator, "platform", None)  # so that tuning the allocator would fail
    previous = signal.signal(signal.SIGTERM, lambda *_: None)
    try:
        with mode():
            before = process_state()
            run = audit(using(inputs, "meddling"), out="here", masks_per_class=3)
            assert process_state() == before
    finally:
        signal.signal(signal.SIGTERM, previous)
    assert (tmp_path / "here/run.json").is_file()
    assert run.rows("select explained, failed from coverage") == [{"explained": 9, "failed": 0}]


@pytest.mark.parametrize(
    ("name", "ending", "exit_code"), [("SIGINT", KeyboardInterrupt, 130), ("SIGTERM", SystemExit, 143)]
)
def test_a_signal_ends_the_batch_in_flight_and_keeps_the_rest(inputs, monkeypatch, name, ending, exit_code):
    inputs = using(inputs, "signalled") | {"batch_size": 5}
    monkeypatch.setenv("SIGNAL", name)
    with pytest.raises(ending, match=f"Stopped by {name}") as stopped:
        audit(inputs)
    before = stored(run_folder(inputs["out"]), "screen")
    assert (stopped.value.exit_code, len(before)) == (exit_code, 10)

    monkeypatch.delenv("SIGNAL")
    rows = stored(audit(inputs).folder, "screen")
    assert (rows[:10], len(rows)) == (before, 36)


@pytest.mark.slow
def test_the_command_with_no_workers_never_imports_ray(inputs):
    command = command_line(inputs, masks_per_class=1)
    done = subprocess.run([sys.executable, "-X", "importtime", *command[1:]], capture_output=True, text=True)
    assert "36 screened, 3 explained" in done.stdout
    modules = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert modules & {"torch", "ray"} == {"torch"}


@pytest.mark.slow
def test_ray_segments_with_a_network_as_one_process_does(inputs, untrained_segmenter, tmp_path):
    options = {"segmenter": untrained_segmenter, "limit": 12}
    here, there = (audit(inputs, workers=n, out=str(tmp_path / str(n)), **options).sql("from segments") for n in (0, 1))
    pd.testing.assert_frame_equal(here, there, atol=0.01)
    assert (list(there.found_by), there.error.count()) == (["network"] * 12, 0)
