import pytest
import torch
from torch import nn

import wherewhen_audit as wa
from wherewhen_audit.models.diagnosis import Diagnosis


class Plain(nn.Module):
    num_frames, resize, input_size = 4, 12, 12

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.convolution, self.linear = nn.Conv3d(3, 4, 3, padding=1), nn.Linear(4 * 4 * 12 * 12, 3)
        self.mean = torch.full((1, 3, 1, 1, 1), 0.5)

    def forward(self, video):
        return self.linear(self.convolution(video - 0.5).relu().flatten(1))


class Views(Plain):
    def forward(self, video):
        features = self.convolution(video - 0.5).relu()
        return self.linear(features.view(features.size(0), -1))


class NormalisesInPlace(Plain):
    def forward(self, video):
        video -= 0.5
        return self.linear(self.convolution(video).relu().flatten(1))


class Double(Plain):
    def __init__(self):
        super().__init__()
        self.double()


class RoundedSoftmax(Plain):
    def forward(self, video):
        return super().forward(video).softmax(1).bfloat16()


class Random(Plain):
    def forward(self, video):
        return super().forward(nn.functional.dropout(video))


@pytest.mark.parametrize("kind", [Views, NormalisesInPlace, Double])
def test_a_model_written_another_way_gets_the_same_masks(kind):
    video = torch.rand(2, 3, 4, 12, 12, generator=torch.Generator().manual_seed(0))
    before = video.clone()
    expected, found = wa.explain(Plain(), video), wa.explain(kind(), video)
    assert torch.equal(video, before)
    assert torch.cosine_similarity(found.appearance.flatten(), expected.appearance.flatten(), dim=0) > 0.9


@pytest.mark.parametrize("kind", [NormalisesInPlace, Double, RoundedSoftmax, Random])
def test_diagnosis_finds_only_the_faults_that_a_model_has(kind):
    model = wa.load_model(f"{__file__}:{kind.__name__}")
    diagnosis = Diagnosis(model)
    assert diagnosis.gradient_fault is None
    assert (model.card.form.get("output") == "softmax") == (kind is RoundedSoftmax)
    assert diagnosis.is_repeatable == (kind is not Random)


def test_a_tensor_that_was_never_registered_moves_with_the_model():
    assert wa.load_model(f"{__file__}:Plain").moved_to(torch.device("meta")).network.mean.is_meta
