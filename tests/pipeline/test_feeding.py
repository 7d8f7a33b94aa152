"""Beside a GPU, the CPU's work is done elsewhere, and the masks fill the time that it leaves."""

import os
import threading
import time
from pathlib import Path

import pytest

import wherewhen_audit as wa
from testbed.simulated_gpus import simulated_gpus
from testbed.stand_in import declared_gpu
from tests.pipeline.helpers import audit, wait_until
from wherewhen_audit.pipeline.registry import run_folder
from wherewhen_audit.pipeline.steps.propose import Propose
from wherewhen_audit.pipeline.steps.screen import Screen
from wherewhen_audit.pipeline.steps.segment import Segment
from wherewhen_audit.pipeline.steps.trial import Trials

ANSWERS = "select cue_id, clip_id, edited_answer, control_answer from cue_trials"
BOX = {"suspect_box": "0,0,0.5,0.5", "masks_per_class": 2, "batch_size": 4}


def test_the_thread_that_drives_a_gpu_makes_masks_while_others_propose_and_edit(inputs, tmp_path, monkeypatch):
    expected, threads = audit(inputs, out=str(tmp_path / "cpu"), **BOX).rows(ANSWERS), {}

    def watch(step, method):
        def watched(*arguments):
            threads.setdefault(step.name, set()).add(threading.current_thread())
            if step is Propose:  # which ends only if the masks do not wait for it
                wait_until(lambda: run_folder(inputs["out"]).parts("explain"))
            return work(*arguments)

        work = getattr(step, method)
        monkeypatch.setattr(step, method, watched)

    for step, method in ((Screen, "feed"), (Segment, "compute"), (Propose, "compute"), (Trials, "feed")):
        watch(step, method)
    with simulated_gpus():
        run = audit(inputs, **BOX)
    assert list(threads) == ["screen", "segment", "propose", "trial"]
    assert threading.current_thread() not in set().union(*threads.values())
    assert (run.rows(ANSWERS), run.rows("from failures")) == (expected, [])
    assert run.folder.dataset("explain").count_rows() == 6


@pytest.mark.slow
def test_a_worker_that_holds_a_gpu_neither_proposes_nor_edits(inputs, tmp_path):
    log, out = tmp_path / "log", inputs["out"]

    def watch_in_worker():
        def watched(step, method):
            def call(*arguments):
                with Path(log).open("a") as file:
                    print(f"{step.name}.{method}={os.environ['CUDA_VISIBLE_DEVICES']}", file=file)
                while step is Propose and not list(Path(out).glob("explain/*.parquet")):
                    time.sleep(0.05)
                return work(*arguments)

            work = getattr(step, method)
            setattr(step, method, call)

        for step, method in ((Propose, "compute"), (Trials, "feed"), (Trials, "compute")):
            watched(step, method)

    expected = audit(inputs, out=str(tmp_path / "cpu"), **BOX).rows(ANSWERS)
    with declared_gpu(watch_in_worker):
        run = wa.audit(inputs["model"], inputs["annotations"], out=out, workers=1, **BOX)
    assert set(log.read_text().split()) == {"propose.compute=", "trial.feed=", "trial.compute=0"}
    assert (run.rows(ANSWERS), run.rows("from failures")) == (expected, [])
    assert (run.folder.dataset("explain").count_rows(), run.record.invocations[-1].clips_decoded_again) == (6, 0)
