import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import wherewhen_audit as wa
from testbed.mask_truth import evidence_mass, random_and_best_deletion, sees_a_change
from wherewhen_audit.demo.network import demo_model
from wherewhen_audit.method.masks.fast import FastSettings, optimise_fast
from wherewhen_audit.method.masks.frame_order import OrderSettings
from wherewhen_audit.method.masks.problem import Problem
from wherewhen_audit.method.measure import measure


def test_small_masks_on_the_true_evidence_keep_the_predictions(problem, fast_masks, scenes):
    columns = measure(problem, fast_masks).columns
    assert columns["prediction_kept"].all()
    assert columns["appearance_area"].mean() < 0.15
    assert evidence_mass(fast_masks.appearance, scenes).mean() > 0.6


@pytest.mark.slow
def test_the_frame_order_is_near_the_exact_optimum(problem, fast_masks):
    moving = slice(8, 22)
    found = measure(problem, fast_masks).columns["motion_deletion_auc"][moving]
    random, best = random_and_best_deletion(Problem(problem.model, problem.video[moving], seed=0))
    assert (found >= best - 1e-4).all()
    assert (random - found).sum() / (random - best).sum() > 0.75


def test_a_clip_gets_the_same_masks_beside_any_neighbours(problem, fast_masks, video):
    alone = optimise_fast(Problem(problem.model, video[9:10], seed=0), FastSettings())
    assert torch.equal(alone.keep[0], fast_masks.keep[9])
    assert torch.cosine_similarity(alone.appearance.flatten(), fast_masks.appearance[9].flatten(), dim=0) > 0.95


@pytest.mark.parametrize("frames", [2, 3, 5, 8, 12, 16, 32])
def test_the_top_frames_bracket_a_brief_event_in_a_clip_of_any_length(frames):
    event = max(1, frames // 3)
    video = torch.full((1, 3, frames, 20, 30), 0.2)
    video[:, :, event:] = 0.8
    masks = wa.explain(sees_a_change, video)
    assert masks.appearance.shape == (1, frames, 20, 30)
    assert masks.keep[0, :event].any()
    assert masks.keep[0, event:].any()
    assert masks.keep.sum() <= max(2, (frames + 7) // 8 * 2)
    assert torch.equal(masks.keep, masks.motion >= 0.5)


def test_more_steps_read_nothing_more_back_from_the_device(problem, video):
    class CountsReads(TorchDispatchMode):
        reads = 0

        def __torch_dispatch__(self, operation, types, arguments=(), keywords=None):
            self.reads += any(name in str(operation) for name in ("_local_scalar_dense", "nonzero", "equal"))
            return operation(*arguments, **(keywords or {}))

    def reads(rounds, scored_sets):
        one = Problem(problem.model, video[:1], seed=0)
        assert one.model.takes_soft_slopes
        with CountsReads() as counter:
            optimise_fast(one, FastSettings(rounds=rounds, order=OrderSettings(scored_sets=scored_sets)))
        return counter.reads

    assert 0 < reads(2, 5) == reads(4, 9)


def test_the_callers_model_is_left_as_it_was(video):
    model = demo_model().train()
    before = {name: value.clone() for name, value in model.state_dict().items()}
    with torch.inference_mode():
        wa.explain(model, video[:2])
    assert all(module.training for module in model.modules())
    assert all(weight.requires_grad and weight.grad is None for weight in model.parameters())
    assert all(torch.equal(value, before[name]) for name, value in model.state_dict().items())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda video: video * 255, "Scale it"),
        (lambda video: video[0], "shape"),
        (lambda video: video.numpy(), "torch tensor"),
        (lambda video: video * torch.nan, "values from"),
    ],
)
def test_a_video_in_another_form_is_refused(video, change, message):
    with pytest.raises(wa.AuditError, match=message):
        wa.explain(demo_model(), change(video[:1]))


def test_a_model_without_gradients_is_refused(video):
    with pytest.raises(wa.AuditError, match="No gradient reaches"):
        wa.explain(lambda clips: clips.detach().mean((2, 3, 4)), video[:1])
