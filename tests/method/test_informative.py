import pytest
import torch

import wherewhen_audit as wa
from wherewhen_audit.method.masks.explain import explain_tensor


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
