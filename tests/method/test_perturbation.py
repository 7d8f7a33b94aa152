import itertools

import numpy as np
import pytest
import torch
from scipy.ndimage import gaussian_filter

import wherewhen_audit as wa
from wherewhen_audit.method.perturb import blur, perturb


def noise(*shape):
    return torch.rand(shape, generator=torch.Generator().manual_seed(0))


def test_every_keep_set_copies_the_nearest_kept_frame_and_ties_go_to_the_earlier():
    keep = torch.tensor(list(itertools.product([0.1, 0.9], repeat=6))[1:])
    video = noise(len(keep), 3, 6, 2, 2)
    frozen, source = wa.freeze_frames(video, keep.requires_grad_(), return_source=True)
    for clip, values in enumerate(keep.tolist()):
        kept = [frame for frame, value in enumerate(values) if value > 0.5]
        expected = [min((abs(frame - other), other) for other in kept)[1] for frame in range(6)]
        assert source[clip].tolist() == expected
        assert torch.equal(frozen[clip], video[clip][:, expected])


def test_with_no_frame_kept_the_highest_is():
    _, source = wa.freeze_frames(noise(1, 3, 4, 2, 2), torch.tensor([[0.1, 0.2, 0.4, 0.3]]), return_source=True)
    assert source.tolist() == [[2, 2, 2, 2]]


def test_the_gradient_asks_to_keep_the_frame_that_the_loss_misses():
    video = torch.zeros(1, 3, 5, 2, 2)
    video[:, :, 3] = 1
    keep = torch.tensor([[0.9, 0.3, 0.3, 0.3, 0.3]], requires_grad=True)
    (wa.freeze_frames(video, keep) - video).square().sum().backward()
    assert keep.grad.argmin() == 3
    assert keep.grad[0, 3] < 0


def test_a_keep_mask_of_another_length_is_refused():
    with pytest.raises(wa.AuditError, match=r"\(1, 5\)"):
        wa.freeze_frames(noise(1, 3, 4, 2, 2), noise(1, 5))


def test_the_blur_is_a_gaussian_that_replicates_the_border():
    image = noise(30, 41)
    expected = gaussian_filter(image.numpy(), sigma=3, mode="nearest")
    np.testing.assert_allclose(blur(image, 0.1), expected, atol=1e-4)


def test_appearance_on_a_frozen_frame_never_reaches_the_model():
    appearance = noise(1, 4, 16, 16).requires_grad_()
    perturb(noise(1, 3, 4, 16, 16), appearance, torch.tensor([[0.0, 1, 0, 1]])).square().sum().backward()
    assert (appearance.grad.abs().sum((0, 2, 3)) > 0).tolist() == [False, True, False, True]
