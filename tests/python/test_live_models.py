"""Models as people write them."""

from collections import namedtuple

import pytest
import torch
from torch import nn

import wherewhen_audit as wa
from testbed.tensor_clips import COLOURS, ColourClips, ColourNet
from tests.python.helpers import accuracy, notes, stored_logits

CLIPS = ColourClips(6, (4, 16, 24))
VIDEO = torch.stack([CLIPS.clip(index) for index in range(6)])
LOGITS = ColourNet()(VIDEO).detach()
Output = namedtuple("Output", ["hidden", "logits"])


def per_frame(score, video):
    return torch.stack([score(video[:, :, frame, None]) for frame in range(video.shape[2])], 1)


def only(size):
    return lambda score, video: score(video).view(size, 3)


FORMS = {
    "softmax": (lambda score, v: score(v).softmax(1), {}, "softmax"),
    "sigmoid": (lambda score, v: score(v).sigmoid(), {}, "sigmoid"),
    "named sigmoid": (lambda score, v: 1 / (1 + (-score(v)).exp()), {"output": "sigmoid"}, ""),
    "dict with features": (
        lambda score, v: {"features": v.mean((1, 2, 3)), "logits": score(v)},
        {},
        "ignoring features",
    ),
    "dict with anything": (lambda score, v: {"z": v.mean((1, 2, 3)), "action": score(v), "n": 3}, {}, "ignoring z"),
    "pair with features": (lambda score, v: (score(v), v.mean((1, 2, 3))), {}, "ignoring 1"),
    "named tuple": (lambda score, v: Output(v.mean((2, 3, 4)), score(v)), {}, "ignoring 0"),
    "named head": (lambda score, v: (-score(v), None, score(v)), {"heads": "2"}, ""),
    "trailing axes": (lambda score, v: score(v)[..., None, None, None], {}, ""),
    "squeezed": (lambda score, v: score(v).squeeze(), {}, ""),
    "frames, classes": (per_frame, {}, "each frame"),
    "classes, frames": (lambda score, v: per_frame(score, v).mT, {}, "each frame"),
    "a row a frame": (lambda score, v: per_frame(score, v).flatten(0, 1), {}, "each frame"),
    "last frame": (lambda score, v: torch.stack([score(v).flip(1), score(v)], 1), {"over_frames": "last"}, ""),
    "one clip": (only(1), {}, "batches of 1"),
    "four clips": (only(4), {}, "batches of 4"),
    "five clips": (only(5), {"batch_size": 5}, ""),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_output_gives_the_same_scores(audit, form):
    around, options, note = FORMS[form]
    run = audit(ColourNet(around), CLIPS, class_names=COLOURS, **options)
    torch.testing.assert_close(stored_logits(run).softmax(1), LOGITS.softmax(1), atol=1e-5, rtol=0)
    assert note in notes(run)
    assert list(run.record.model.class_names) == ["action"]


@pytest.mark.parametrize(
    ("around", "message"),
    [
        (lambda score, v: 1 / (1 + (-score(v)).exp()), "--output sigmoid or --output logits"),
        (lambda score, v: (score(v), -score(v)), "with --heads"),
        (lambda score, v: per_frame(score, v)[:, :3], "--frame-axis 1 or 2"),
        (lambda score, v: score(v) - score(v).mean(0), "beside another clip"),
        (lambda score, v: score(v).cumsum(0), "batch_first"),
        (lambda score, v: score(v).argmax(1), "must return floats"),
    ],
)
def test_what_is_in_doubt_is_asked_for(audit, around, message):
    with pytest.raises(wa.AuditError, match=message):
        audit(ColourNet(around), CLIPS, class_names=COLOURS)


def test_a_model_that_mixes_clips_can_be_given_one_at_a_time(audit):
    run = audit(ColourNet(lambda score, v: score(v).cumsum(0)), CLIPS, batch_size=1, masks_per_class=1)
    torch.testing.assert_close(stored_logits(run), LOGITS)
    assert run.rows("from coverage")[0]["explained"] == 3


def test_features_are_told_from_logits_without_class_names(audit):
    class WithFeatures(ColourNet):
        def forward(self, video):
            features = video.mean((2, 3, 4))
            return features, self.mix(features)

    torch.testing.assert_close(stored_logits(audit(WithFeatures(), CLIPS)), LOGITS)
    plain, found = (wa.explain(model, VIDEO[:1]).appearance for model in (ColourNet(), WithFeatures()))
    torch.testing.assert_close(found, plain)


@pytest.mark.parametrize("last", [lambda z: z, lambda z: z[:, None], lambda z: z.sigmoid(), lambda z: z.squeeze()])
def test_one_logit_scores_the_second_class(audit, last):
    clips = ColourClips(6, (4, 16, 24), lambda video, label, _: (video, torch.tensor([float(label == 0)])))
    run = audit(ColourNet(lambda score, v: last(score(v)[:, 0])), clips, class_names=["other", "red"])
    torch.testing.assert_close(stored_logits(run).softmax(1)[:, 1], LOGITS[:, 0].sigmoid(), atol=1e-5, rtol=0)
    assert accuracy(run) == 1


def test_small_logits_are_not_taken_for_probabilities(audit):
    run = audit(ColourNet(lambda score, v: v.mean((2, 3, 4))), CLIPS)
    torch.testing.assert_close(stored_logits(run), VIDEO.mean((2, 3, 4)))


@pytest.mark.parametrize("layout", ["TCHW", "THWC", "b,c,h,w,t"])
def test_layout_mean_and_std_hold_for_the_dataset_and_the_model_alike(audit, layout):
    axes = ["CTHW".index(axis) for axis in layout.upper() if axis in "CTHW"]
    mean, std = torch.tensor([0.1, 0.4, 0.3]), torch.tensor([0.2, 0.3, 0.5])

    def prepared(video):
        return ((video.flip(0) - mean.view(3, 1, 1, 1)) / std.view(3, 1, 1, 1)).permute(axes)

    model = ColourNet(lambda score, v: score(v.permute(0, *(1 + axes.index(axis) for axis in range(4)))))
    clips = ColourClips(6, (4, 16, 24), lambda video, label, _: (prepared(video), label))
    run = audit(model, clips, layout=layout, mean=mean, std=std, channels="bgr", masks_per_class=1)
    expected = model(torch.stack([prepared(video) for video in VIDEO])).detach()
    torch.testing.assert_close(stored_logits(run), expected, atol=1e-5, rtol=1e-6)
    assert run.masks(run.rows("from explanations")[0]["clip_id"]).appearance.shape == (4, 16, 24)


@pytest.mark.parametrize("slow", [[0, 4], [0, 7]])
def test_a_datasets_pathways_are_made_again_for_every_probe(audit, slow):
    clips = ColourClips(3, (8, 16, 16), lambda video, label, _: ([video[:, slow], video], label))
    model = ColourNet(
        lambda score, pathways: score(pathways[0]) + 100 * score(pathways[0][:, :, 1:]) + score(pathways[1])
    )
    expected = torch.cat([model([one[None] for one in clips[index][0]]) for index in range(3)]).detach()
    torch.testing.assert_close(stored_logits(audit(model, clips)), expected)


def test_the_callers_model_is_left_as_it_was(audit):
    model = nn.Sequential(nn.BatchNorm3d(3), nn.Dropout(), ColourNet()).double().train()
    model[2].eval().mix.bias.requires_grad_(False)
    model(VIDEO.double()).sum().backward()

    def state():
        tensors = [*model.parameters(), *model.buffers()]
        gradients = [None if one.grad is None else one.grad.tolist() for one in tensors]
        about = [(id(one), one.data_ptr(), one.dtype, one.requires_grad, one.tolist()) for one in tensors]
        return [module.training for module in model.modules()], about, gradients

    before = state()
    run = audit(model, CLIPS, masks_per_class=1)
    assert state() == before
    torch.testing.assert_close(stored_logits(run), model.eval()(VIDEO.double()).detach().float(), atol=1e-4, rtol=0)


def test_features_that_a_hook_collects_are_those_of_the_clip_at_hand(audit):
    class Hooked(ColourNet):
        def __init__(self):
            super().__init__()
            self.mix.register_forward_hook(lambda module, inputs, output: setattr(self, "seen", output))

        def forward(self, video):
            self.score(video)
            return self.seen

    with torch.no_grad():
        torch.testing.assert_close(stored_logits(audit(Hooked(), CLIPS, batch_size=2)), LOGITS)


def in_a_list(gain):
    member = ColourNet()
    member.mix.weight.data *= gain
    model = ColourNet(lambda score, video: member(video))
    model.members = [member]
    return model


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (nn.Sequential(ColourNet(), nn.ReLU()), nn.Sequential(ColourNet(), nn.Tanh())),
        (ColourNet(lambda score, v: score(v).relu()), ColourNet(lambda score, v: score(v).tanh())),
        (in_a_list(1), in_a_list(1.0001)),
    ],
    ids=["layer", "function", "list"],
)
def test_a_run_is_tied_to_what_its_model_computes(audit, first, second):
    audit(first, CLIPS)
    assert len(audit(first, CLIPS).record.invocations) == 2
    with pytest.raises(wa.AuditError, match="an audit of something else: the model"):
        audit(second, CLIPS)


def test_an_output_that_is_not_finite_on_a_probe_names_the_probe(audit):
    def normalised_motion(score, video):
        motion = video.diff(dim=2).abs().mean((2, 3, 4))
        return score(video) + motion / motion.sum(1, keepdim=True)

    with pytest.raises(wa.AuditError, match="under the probe still and blurred_still"):
        audit(ColourNet(normalised_motion), CLIPS)


def test_a_model_on_a_device_that_is_not_used_gets_a_note(audit, monkeypatch):
    monkeypatch.setattr("wherewhen_audit.pipeline.inputs.prepare.device_of", lambda model: torch.device("mps"))
    assert "The model is on mps, which an audit cannot use" in " ".join(audit(ColourNet(), ColourClips(3)).record.notes)
