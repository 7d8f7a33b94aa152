from dataclasses import replace

import pytest
import torch

from benchmarks.mask_truth import evidence_mass
from wherewhen_audit.method.masks import Problem
from wherewhen_audit.method.methods import METHODS

OPTIMISED = ["paper", "unified", "ep", "ep+mm", "step", "step+mm"]


@pytest.fixture
def two_clips(problem, video):
    return Problem(problem.model, video[8:10], seed=0)


@pytest.mark.parametrize("method", [*OPTIMISED, "gradient"])
def test_each_method_leans_to_the_object(two_clips, scenes, method):
    optimise, settings = METHODS[method]
    if method in OPTIMISED:  # a short run needs longer strides
        settings = replace(settings, steps=120, learning_rate=max(0.15, settings.learning_rate))
    masks = optimise(two_clips, settings)
    everywhere = evidence_mass(torch.ones_like(masks.appearance), scenes[8:10])
    assert (evidence_mass(masks.appearance, scenes[8:10]) > 1.5 * everywhere).all()
    assert masks.keep.all() == (method in ("ep", "step")) or method == "unified"


def test_the_random_control_follows_its_seed_and_has_the_common_area(two_clips):
    optimise, settings = METHODS["random"]
    first, again, other = (optimise(Problem(two_clips.model, two_clips.video, seed), settings) for seed in (0, 0, 1))
    assert torch.equal(first.levels, again.levels)
    assert not torch.equal(first.levels, other.levels)
    assert first.appearance.mean() == pytest.approx(settings.area, abs=0.01)
