from dataclasses import replace

import pytest
import torch

from wherewhen_audit.method.masks.problem import Problem
from wherewhen_audit.method.masks.registry import METHODS, find_masks
from wherewhen_audit.models.speedups.tuning import TunedModel

PATCH = (..., slice(4, 10), slice(12, 18))


def sees_texture_in_one_patch(video):
    texture = video[PATCH].diff(dim=-1).abs().mean((1, 2, 3, 4))
    return torch.stack([30 * texture, torch.full_like(texture, 6)], 1)


def noise_problem(seed=0):
    video = torch.rand(1, 3, 4, 22, 22, generator=torch.Generator().manual_seed(1))
    return Problem(TunedModel(sees_texture_in_one_patch, video), video, seed)


@pytest.mark.parametrize("method", [name for name in METHODS if name != "random"])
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
