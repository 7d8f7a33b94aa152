import math
from dataclasses import replace

import pytest
import torch

from wherewhen_audit.method.curves import APPEARANCE_AREAS
from wherewhen_audit.method.masks.problem import Problem
from wherewhen_audit.method.masks.registry import METHODS, find_masks
from wherewhen_audit.method.measure import measure
from wherewhen_audit.models.speedups.tuning import TunedModel

PATCH = (..., slice(4, 10), slice(12, 18))


def sees_texture_in_one_patch(video):
    texture = video[PATCH].diff(dim=-1).abs().mean((1, 2, 3, 4))
    return torch.stack([30 * texture, torch.full_like(texture, 6)], 1)


def noise_problem(seed=0):
    video = torch.rand(1, 3, 4, 22, 22, generator=torch.Generator().manual_seed(1))
    return Problem(TunedModel(sees_texture_in_one_patch, video), video, seed)


@pytest.mark.parametrize("method", [name for name in METHODS if name not in ("random", "speckle")])
@pytest.mark.slow
def test_each_method_finds_the_patch_that_the_model_reads(method):
    optimise, settings = METHODS[method]
    masks = optimise(noise_problem(), replace(settings, steps=500) if hasattr(settings, "steps") else settings)
    visible = masks.appearance[masks.keep]
    assert visible[PATCH].mean() > 3 * visible.mean()
    if method != "unified":
        assert masks.keep.all() == (method in ("ep", "step"))


def test_the_random_control_follows_its_seed_and_has_the_common_area():
    first, again, other = (find_masks(noise_problem(seed), "random") for seed in (0, 0, 1))
    assert torch.equal(first.levels, again.levels)
    assert not torch.equal(first.levels, other.levels)
    assert first.appearance.mean() == pytest.approx(0.1, abs=0.01)


def test_the_paper_preset_orders_the_pixels_of_frozen_frames_too():
    def sees_a_mark_in_any_frame(video):
        contrast = video[..., 4:10, 20:26].diff().abs().mean((1, 3, 4)).logsumexp(1) - math.log(video.shape[2])
        return 40 * torch.stack([contrast, torch.full_like(contrast, 0.08)], 1)

    video = torch.rand(1, 3, 8, 32, 32, generator=torch.Generator().manual_seed(0))
    problem, (optimise, settings) = Problem(TunedModel(sees_a_mark_in_any_frame, video), video, 0), METHODS["paper"]
    settings = replace(settings, steps=100, learning_rate=0.1, time_smoothing=0)
    late, early = (
        measure(problem, optimise(problem, replace(settings, motion=motion))).columns
        for motion in (replace(settings.motion, learning_rate=0.25), replace(settings.motion, starting_frame_logit=-1))
    )
    assert late["kept_frames"] <= 2
    at_10_percent = APPEARANCE_AREAS.index(0.1)
    assert (
        late["appearance_deletion_curve"][0, at_10_percent] < early["appearance_deletion_curve"][0, at_10_percent] - 0.2
    )
