from dataclasses import asdict, replace
from types import SimpleNamespace

import pytest
import torch

from testbed.mask_truth import random_and_best_deletion, sees_a_change, step_clips
from testbed.simulated_gpus import simulated_gpus
from wherewhen_audit.method.masks.motion_mask import DRAWN
from wherewhen_audit.method.masks.paper import LITERAL, JointSettings, optimise_jointly
from wherewhen_audit.method.masks.problem import Problem
from wherewhen_audit.method.masks.registry import find_masks
from wherewhen_audit.method.measure import measure
from wherewhen_audit.models.speedups.tuning import TunedModel


def toy(video):
    return Problem(TunedModel(sees_a_change, video), video, seed=0)


def share_of_the_way(problem, columns):
    random, best = random_and_best_deletion(problem)
    return (random - columns["motion_deletion_auc"]).sum() / (random - best).sum()


def test_the_toy_models_best_order_freezes_the_shorter_side_first():
    seen, unseen = torch.tensor([20 * 0.6 - 4, -4.0]).sigmoid()
    shorter_side = torch.tensor([1, 2, 3, 4, 3, 2, 1])
    expected = unseen + (seen - unseen) * (shorter_side - 0.5) / 7
    torch.testing.assert_close(random_and_best_deletion(toy(step_clips()))[1], expected)


def test_the_motion_mask_is_near_the_best_order_on_the_toy_model():
    problem = toy(step_clips()[::2])
    columns = measure(problem, find_masks(problem, "paper")).columns
    assert share_of_the_way(problem, columns) > 0.8
    assert columns["prediction_kept"].all()


@pytest.mark.slow
def test_the_motion_mask_is_over_halfway_to_the_best_order_on_planted_clips(problem):
    moving = Problem(problem.model, problem.video[8:22:3], seed=0)
    columns = measure(moving, find_masks(moving, "paper")).columns
    assert share_of_the_way(moving, columns) > 0.5
    assert columns["prediction_kept"].all()


@pytest.mark.parametrize(("frames", "event"), [(2, 1), (3, 1), (16, 3), (32, 4)])
@pytest.mark.slow
def test_the_kept_frames_bracket_an_event_in_a_clip_of_any_length(frames, event):
    masks = find_masks(toy(step_clips(frames)[event - 1 : event]), "paper")
    assert masks.keep[0, :event].any()
    assert masks.keep[0, event:].any()
    assert masks.keep.sum() <= max(2, frames // 4 + 1)
    assert set(range(event)) <= set(masks.motion[0].topk(event + 1).indices.tolist())


def test_a_clip_draws_the_same_orders_beside_any_neighbours():
    settings = JointSettings(steps=40, motion=replace(DRAWN, starting_frame_logit=1))
    together, alone = (optimise_jointly(toy(clips), settings) for clips in (step_clips()[:3], step_clips()[2:3]))
    torch.testing.assert_close(together.motion[2], alone.motion[0], atol=1e-3, rtol=0)


def test_orders_are_drawn_on_a_gpu_as_on_the_cpu(monkeypatch):
    monkeypatch.setattr(torch.accelerator, "current_stream", lambda: SimpleNamespace(is_capturing=bool))  # Adam asks
    settings, clips = JointSettings(steps=20, motion=replace(DRAWN, starting_frame_logit=1)), step_clips()[:2]
    with simulated_gpus():
        there = optimise_jointly(toy(clips.cuda()), settings).motion
        assert there.is_cuda
        there = there.cpu()
    torch.testing.assert_close(there, optimise_jointly(toy(clips), settings).motion)


def test_a_run_that_began_before_orders_were_drawn_goes_on_without_them():
    stored = asdict(replace(LITERAL, steps=30))
    del stored["closing_steps"], stored["motion"]["draws"]
    problem = toy(step_clips()[:1])
    resumed, literal = find_masks(problem, "paper", stored), optimise_jointly(problem, replace(LITERAL, steps=30))
    assert torch.equal(resumed.motion, literal.motion)
    assert torch.equal(resumed.levels, literal.levels)
