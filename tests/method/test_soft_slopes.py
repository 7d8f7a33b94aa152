import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from wherewhen_audit.method.masks.problem import Problem
from wherewhen_audit.method.masks.registry import find_masks
from wherewhen_audit.models.soft_slopes import SoftSlopes
from wherewhen_audit.models.speedups.tuning import TunedModel


def deep_network(relu):
    torch.manual_seed(0)
    weights = [nn.init.kaiming_normal_(torch.empty(16, 16, 3, 3)) for _ in range(12)]

    def network(maps):
        for weight in weights:
            maps = relu(functional.conv2d(maps, weight, padding=1))
            maps = (maps - maps.mean((2, 3), keepdim=True)) / maps.std((2, 3), keepdim=True).clamp(min=1e-3)
        return maps[:, 0, 4:8].sum()

    return network


def output_and_gradient(network, softness, noise=0.0):
    first, second = torch.randn(2, 1, 16, 12, 12, generator=torch.Generator().manual_seed(1))
    maps = (first + noise * second).requires_grad_()
    with SoftSlopes(softness):
        output = network(maps)
        return output, torch.autograd.grad(output, maps)[0].flatten()


def test_the_output_is_exact_and_the_gradient_withstands_noise():
    network = deep_network(torch.relu)
    assert torch.equal(output_and_gradient(network, 0.3)[0], output_and_gradient(network, 0)[0])
    soft, hard = (
        torch.cosine_similarity(*(output_and_gradient(network, softness, noise)[1] for noise in (0, 0.02)), dim=0)
        for softness in (0.3, 0)
    )
    assert soft > 0.95 > 0.85 > hard


def changed_in_place(maps):
    maps.relu_()
    return maps


def checkpointed(maps):
    return checkpoint(lambda inner: inner.relu() * torch.ones_like(inner), maps, use_reentrant=False)


@pytest.mark.parametrize("relu", [nn.ReLU(), nn.ReLU(inplace=True), torch.Tensor.relu, changed_in_place, checkpointed])
def test_every_way_to_write_a_relu_gives_the_same_gradient(relu):
    expected, found = (output_and_gradient(deep_network(one), 0.3)[1] for one in (torch.relu, relu))
    torch.testing.assert_close(found, expected)


def test_an_infinite_slope_is_dropped_at_a_dead_unit_and_shows_at_a_live_one():
    maps = torch.tensor([-1.0, 1.0, 1.0]).view(1, 3, 1, 1).requires_grad_()
    with SoftSlopes(0.3):
        (gradient,) = torch.autograd.grad(maps.relu(), maps, torch.tensor([torch.inf, torch.inf, 1]).view_as(maps))
    assert gradient.isfinite().flatten().tolist() == [True, False, True]


class Pooled(nn.Module):
    def __init__(self, between):
        super().__init__()
        torch.manual_seed(0)
        self.convolution, self.between, self.out = nn.Conv3d(3, 4, 3), between, nn.Linear(4, 3)

    def forward(self, video):
        return self.out(self.between(self.convolution(video - 0.5)).mean((2, 3, 4)))


def weighted_by_its_own_gradient(maps):
    with torch.enable_grad():
        maps = maps if maps.requires_grad else maps.clone().requires_grad_()
        active = maps.relu()
        return active * torch.autograd.grad(active.sum(), maps, retain_graph=True)[0]


@pytest.mark.parametrize(
    ("between", "is_softened"),
    [
        (lambda maps: maps.relu().sqrt(), True),
        (torch.compile(lambda maps: (2 * maps).relu_(), fullgraph=True, backend="eager"), True),
        (weighted_by_its_own_gradient, False),
    ],
)
def test_a_model_that_works_with_plain_slopes_gets_masks(between, is_softened):
    video = torch.rand(1, 3, 4, 16, 16)
    model = TunedModel(Pooled(between), video)
    assert find_masks(Problem(model, video, 0), "fast").motion.isfinite().all()
    assert model.takes_soft_slopes == is_softened
