import pytest
import torch
from torch import nn

from wherewhen_audit.demo.network import demo_model
from wherewhen_audit.method.freeze import freeze_frames
from wherewhen_audit.method.masks.problem import Problem
from wherewhen_audit.method.probes import screen
from wherewhen_audit.models.families.tsm import Tsm
from wherewhen_audit.models.scorer import Scorer
from wherewhen_audit.models.speedups import tuning
from wherewhen_audit.models.speedups.winograd import WinogradConvolution
from wherewhen_audit.models.videos import take_frames


def tsm(depth, place):
    torch.manual_seed(0)
    blocks = [f"layer{stage}.{block}" for stage in (1, 2, 3, 4) for block in (0, 1)]
    counts, scale = {"verb": 5, "noun": 7}, {"mean": [0.4, 0.5, 0.3], "std": [0.2, 0.3, 0.25]}
    model = Tsm(depth=depth, class_counts=counts, shifted_blocks=blocks, shift_place=place, **scale)
    model(torch.rand(2, 3, 4, 45, 38))  # moves the batch norms off their defaults
    return model.eval()


def logits_and_gradient(model, video):
    logits = torch.cat(list(model(video).values()), 1)
    return logits, torch.autograd.grad(logits[:, 0].sum(), video)[0].flatten()


@pytest.mark.parametrize(
    ("depth", "place", "arithmetic", "tolerance", "cosine"),
    [
        (18, "blockres", "float32", 1e-5, 0.9999),
        (50, "block", "float32", 1e-5, 0.999),
        (18, "block", "Winograd", 1e-3, 0.999),
        (18, "blockres", "bfloat16", 0.05, 0.9),
        (18, "blockres", "float16", 0.05, 0.9),
    ],
)
def test_the_tuned_tsm_has_the_logits_and_gradient_of_the_plain_one(depth, place, arithmetic, tolerance, cosine):
    model, video = tsm(depth, place), torch.rand(2, 3, 4, 45, 38, requires_grad=True)
    expected, expected_gradient = logits_and_gradient(model, video)
    found, gradient = logits_and_gradient(model.tuned_for_audit(arithmetic), video)
    assert (found - expected).abs().max() < tolerance * expected.abs().max()
    assert torch.cosine_similarity(gradient, expected_gradient, dim=0) > cosine


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("shape", [(32, 16, 1, 1), (3, 16, 4, 4), (70, 16, 7, 5), (19, 16, 28, 28), (7, 16, 15, 23)])
def test_winograd_equals_the_convolution_at_any_size_and_thread_count(shape, threads, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    plain, maps, slope = nn.Conv2d(16, 16, 3, padding=1).requires_grad_(False), torch.randn(shape), torch.randn(shape)
    found, expected = (torch.autograd.functional.vjp(one, maps, slope) for one in (WinogradConvolution(plain), plain))
    torch.testing.assert_close(found, expected, atol=1e-3, rtol=0)


def test_encoding_each_used_frame_once_changes_nothing():
    model, video = tsm(18, "blockres"), torch.rand(2, 3, 4, 32, 32)
    source = torch.tensor([[1, 1, 3, 3], [0, 0, 0, 2]])
    exact = tuning.TunedModel(model, video).exact
    assert hasattr(exact.model, "run_framewise_layers")
    found = exact.reordering(video, used=torch.tensor([1, 3, 4, 6]))(source)
    torch.testing.assert_close(found, model(take_frames(video, source)), atol=1e-4, rtol=1e-4)


def test_a_users_model_gets_the_speed_ups_that_are_safe(video):
    assert {"batch norm folded", "channels last"} <= set(tuning.TunedModel(demo_model(), video).exact.speed_ups)


def test_a_speed_up_that_changes_the_output_is_left_out(video, monkeypatch):
    class NeedsPrecision(nn.Module):
        def forward(self, video):
            return nn.functional.linear(video.mean((2, 3, 4)) + 1000, torch.eye(3)).float() - 1000

    monkeypatch.setattr(tuning, "faster_precisions", lambda device: ["bfloat16"])
    assert "bfloat16" not in tuning.TunedModel(NeedsPrecision(), video).quick.speed_ups
    assert "bfloat16" in tuning.TunedModel(demo_model(), video).quick.speed_ups


class OverFrames(nn.Module):
    def __init__(self, between):
        super().__init__()
        self.backbone = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), between, nn.AdaptiveAvgPool2d(1))
        self.gru = nn.GRU(4, 3, batch_first=True)

    def forward(self, video):
        features = self.backbone(video.transpose(1, 2).flatten(0, 1)).relu_()
        return self.gru(features.view(len(video), -1, 4))[0][:, -1]


class LessTheLastFrame(nn.Module):
    def forward(self, maps):
        return (maps - maps.roll(1, 0)).abs()


@pytest.mark.parametrize(("between", "is_shared"), [(nn.ReLU(), True), (LessTheLastFrame(), False)])
def test_a_users_backbone_sees_each_frame_once_unless_it_mixes_them(between, is_shared):
    model, video = OverFrames(between).eval(), torch.rand(1, 3, 8, 16, 16)
    exact, seen = tuning.TunedModel(model, video).exact, []
    assert ("backbone once a frame" in exact.speed_ups) == is_shared
    first = next(layer for layer in exact.model.modules() if isinstance(layer, nn.Conv2d))
    first.register_forward_hook(lambda layer, given, output: seen.append(len(output)))
    torch.testing.assert_close(screen(exact, video), screen(Scorer(model), video))
    assert sum(seen) == (8 + 1 if is_shared else 8 * 8)


@pytest.mark.parametrize("build", [lambda: tsm(18, "blockres"), lambda: OverFrames(nn.ReLU()).eval()])
@torch.no_grad()
def test_a_clip_is_scored_once_under_a_keep_set(build):
    model, video = build(), torch.rand(3, 3, 4, 32, 32)
    problem, scored = Problem(tuning.TunedModel(model, video), video, seed=0), []
    exact = problem.model.exact
    last_layer = exact.model.fc if hasattr(exact.model, "fc") else exact.model.gru
    last_layer.register_forward_hook(lambda layer, given, output: scored.append(len(given[0])))
    for sets in ([0b0001, 0b0001, 0b0110], [0b0001, 0b0110, 0b0110], [0b0001, 0b0001, 0b0110]):
        keep = torch.tensor(sets)[:, None] & 2 ** torch.arange(4) > 0
        expected = Scorer(model)(freeze_frames(video, keep))
        torch.testing.assert_close(problem.freezing(exact)(keep), expected, atol=1e-3, rtol=1e-3)
    assert scored == [3, 1]
