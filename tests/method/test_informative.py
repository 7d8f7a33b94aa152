import pytest
import torch

import wherewhen_audit as wa
from wherewhen_audit.method.masks.explain import explain_tensor
from wherewhen_audit.method.masks.informative import checked_masks
from wherewhen_audit.method.masks.problem import Problem
from wherewhen_audit.method.masks.registry import find_masks
from wherewhen_audit.method.measure import measure
from wherewhen_audit.models.speedups.tuning import TunedModel


def clip():
    video = 0.45 + 0.1 * torch.randn(1, 3, 4, 32, 32, generator=torch.Generator().manual_seed(0))
    video[:, 0, :, 4:10, 20:26] = 1
    return video.clamp(0, 1)


def against(threshold):
    """The redness of one place, of which a blur leaves about half."""

    def model(video):
        redness = (video[:, 0] - video[:, 1])[:, :, 4:10, 20:26].mean((1, 2, 3))
        return 20 * torch.stack([redness, torch.full_like(redness, threshold)], 1)

    return model


@pytest.mark.parametrize(("threshold", "is_against_grey"), [(0.42, False), (0.15, True)])
def test_evidence_that_a_blur_leaves_is_found_against_grey(threshold, is_against_grey):
    checked = explain_tensor(against(threshold), clip(), "fast", 0)
    assert (checked.is_informative.item(), checked.is_against_grey.item()) == (True, is_against_grey)
    assert checked.masks.appearance[0].amax(0)[5:9, 21:25].min() > 0.5
    assert checked.masks.stability.item() > 0.7


def test_the_mask_of_the_class_that_an_empty_clip_gets_is_uninformative():
    assert not wa.explain(against(-0.1), clip()).informative.item()


@pytest.mark.parametrize(("fear_of_speckle", "is_informative"), [(0, True), (1000, False)])
def test_a_mask_whose_deletion_costs_less_than_random_pixels_is_uninformative(fear_of_speckle, is_informative):
    video = clip()
    video[..., 16:, :] = torch.linspace(0, 1, 32).mul(12).sin() / 3 + 0.5  # waves, whose rows only speckle sets apart

    def model(clips):
        speckle = clips[..., 26:, :].diff(dim=-2).abs().mean((1, 2, 3, 4)).detach()
        return against(0.42)(clips) + torch.stack([0 * speckle, fear_of_speckle * speckle], 1)

    masks = wa.explain(model, video)
    problem = Problem(TunedModel(model, video), video, seed=0)
    own, random = (measure(problem, one).columns for one in (masks, find_masks(problem, "speckle")))
    assert (own["appearance_deletion_auc"] < random["appearance_deletion_auc"]).item() == is_informative
    assert masks.informative.item() == is_informative
    assert checked_masks(problem, lambda _: masks, tries_grey=False, speckle_areas=()).is_informative.item()
