"""Faults that only another process can survive, on one shared, embedded Ray."""

import fcntl
import os
import shutil
import signal
import sys
from pathlib import Path

import pytest

from tests.pipeline.helpers import add_clip, add_grey_clip, audit, failures, stored, using
from wherewhen_audit import open_run
from wherewhen_audit.errors import RunStoppedError
from wherewhen_audit.pipeline.engine.ray import scheduler
from wherewhen_audit.pipeline.engine.ray.cluster import connected
from wherewhen_audit.pipeline.registry import run_folder

pytestmark = pytest.mark.slow


@pytest.fixture
def inputs(inputs):
    return inputs | {"workers": 1}


@pytest.fixture(scope="module", autouse=True)
def shared_ray():
    with connected(None):
        yield


def test_a_clip_that_kills_its_worker_fails_alone(inputs):
    add_grey_clip(inputs, "crash", 10)
    run = audit(using(inputs, "faulty"), batch_size=3)
    assert failures(run) == {"crash": "crashed"}
    assert len(run.sql("from predictions where label = predicted")) == 36


def test_a_silent_model_has_hung_and_a_slow_one_has_not(inputs, monkeypatch, tmp_path):
    monkeypatch.setattr(scheduler, "PATIENCE_SECONDS", 4)
    monkeypatch.setattr(scheduler, "PATIENCE_PASSES", 0)
    run = audit(using(inputs, "slow"), limit=1, out=str(tmp_path / "slow"))
    assert stored(run.folder, "screen")[0][2] > 4
    assert failures(run) == {}

    monkeypatch.setattr("wherewhen_audit.pipeline.engine.retries.STRIKES", 2)
    Path(inputs["annotations"]).write_text("clip_id,path,label,group\nmate,red/0.mp4,red,1\n")
    add_grey_clip(inputs, "hang", 30)
    assert failures(audit(using(inputs, "faulty"), clip_timeout_seconds=1.5)) == {"hang": "timed_out"}


@pytest.mark.skipif(sys.platform != "linux", reason="needs file leases")
def test_a_clip_that_hangs_the_decoder_fails_alone(inputs, monkeypatch):
    monkeypatch.setattr(scheduler, "DECODING_SECONDS", 1.0)
    videos = Path(inputs["annotations"]).parent
    add_clip(inputs, "stuck", shutil.copy(videos / "red/0.mp4", videos / "stuck.mp4"))
    with (videos / "stuck.mp4").open("r+b") as held:
        fcntl.fcntl(held, fcntl.F_SETSIG, signal.SIGURG)  # a signal that is ignored
        fcntl.fcntl(held, fcntl.F_SETLEASE, fcntl.F_WRLCK)  # now any other open() of the file blocks, for 45 s
        run = audit(inputs)
    assert failures(run) == {"stuck": "timed_out"}
    assert len(run.sql("from predictions")) == 36


def test_a_step_that_uses_no_model_loads_none(inputs):
    """The model cannot be loaded in a worker, and only the pictures of its cues are left to make."""
    inputs = using(inputs, "driver_only")
    before = audit(inputs, workers=0).rows("select cue_id, clip_id from cue_reels order by all")
    shutil.rmtree(Path(inputs["out"], "reels"))
    assert audit(inputs).rows("select cue_id, clip_id from cue_reels order by all") == before != []


def test_a_worker_that_cannot_load_the_model_blames_no_clip(inputs):
    with pytest.raises(RunStoppedError, match=r"cannot load the model.*module_that_only_the_driver_has"):
        audit(using(inputs, "driver_only"))
    assert stored(run_folder(inputs["out"]), "screen") == []


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_a_worker_that_cannot_see_the_videos_blames_no_clip(inputs, tmp_path):
    with (
        (tmp_path / "videos/red/0.mp4").open("rb") as video,
        os.fdopen(fcntl.fcntl(video, fcntl.F_DUPFD_CLOEXEC, 900)) as own,
    ):
        (tmp_path / "videos/private.mp4").symlink_to(f"/proc/self/fd/{own.fileno()}")  # which no other process has
        add_clip(inputs, "private", "private.mp4")
        with pytest.raises(RunStoppedError, match=r"cannot see .*private.mp4, which the driver can"):
            audit(inputs)
    assert failures(open_run(inputs["out"])) == {}
