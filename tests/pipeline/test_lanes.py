"""Without a GPU, a model that allows it takes several batches at once, each on a core of its own."""

import threading

import numpy as np
import pytest
import torch

from tests.models import published_files as files
from tests.pipeline.helpers import audit, wait_until
from wherewhen_audit.models.scorer import Scorer, abandoned
from wherewhen_audit.pipeline.engine.side_threads import side_threads
from wherewhen_audit.pipeline.steps.screen import Screen

PROBABILITIES = "select probability from predictions order by clip_id"


@pytest.fixture
def two_cores():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


@pytest.fixture
def screeners(monkeypatch):
    seen, compute = set(), Screen.compute

    def watched(*arguments):
        seen.add((threading.current_thread() is threading.main_thread(), torch.get_num_threads()))
        return compute(*arguments)

    monkeypatch.setattr(Screen, "compute", watched)
    return seen


def test_a_tsm_runs_in_lanes_and_gives_what_it_gives_in_one(inputs, tmp_path, two_cores, screeners):
    checkpoint = files.save_mit(tmp_path / "tsm.pth", files.MitTsm(18, 3).state_dict())
    inputs |= {"model": str(checkpoint), "class_names": "red,green,blue", "num_frames": 2, "resize": 32}
    inputs |= {"input_size": 32, "limit": 6, "batch_size": 2, "skip_cues": True}
    in_lanes = audit(inputs).sql(PROBABILITIES).probability
    assert (screeners, torch.get_num_threads()) == ({(False, 1)}, 2)
    torch.set_num_threads(1)
    np.testing.assert_allclose(in_lanes, audit(inputs, out=str(tmp_path / "one")).sql(PROBABILITIES).probability, 1e-4)
    assert (True, 1) in screeners


def test_a_users_model_stays_in_the_callers_thread(inputs, two_cores, screeners):
    assert audit(inputs).rows("select count(*) as tested from cue_coverage where tested") == [{"tested": 3}]
    assert screeners == {(True, 2)}


def test_a_lane_that_is_abandoned_ends_at_its_next_pass():
    def work():
        has_begun.set()
        wait_until(abandoned.get().is_set)
        Scorer(lambda video: video.mean((2, 3, 4)))(torch.rand(1, 3, 2, 4, 4))

    has_begun = threading.Event()
    with side_threads(1, 1) as threads:
        lane = threads.submit(work)
        has_begun.wait()
    assert isinstance(lane.exception(), KeyboardInterrupt)
