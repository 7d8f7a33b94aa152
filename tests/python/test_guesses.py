"""What is assumed about a model is held against rivals on the first clips."""

import re

import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn

import wherewhen_audit as wa
from testbed.tensor_clips import COLOURS, ColourClips, ColourNet
from tests.python.helpers import accuracy
from wherewhen_audit.models.adapter import IMAGENET_MEAN, IMAGENET_STD
from wherewhen_audit.models.alignment import GuessedOrder
from wherewhen_audit.pipeline.guesses.class_order import class_order_fault
from wherewhen_audit.pipeline.inputs.plan import FIRST_CLIPS


class Net(nn.Module):
    num_frames, resize, input_size = 2, 16, 16

    def __init__(self, score):
        super().__init__()
        self.score = score

    def forward(self, video):
        return self.score(video)


def write_clips(folder, names, per_class, paint):
    for output, name in enumerate(names):
        for number in range(per_class):
            (clip := folder / name / f"clip{number}").mkdir(parents=True)
            for frame in (1, 2):
                Image.fromarray(np.uint8(paint(output) + number % 4)).save(clip / f"{frame}.png")


def grey(output):
    return np.full((16, 16, 3), 20 * output + 10)


def by_grey(count):
    return lambda video: -(255 * video.mean((1, 2, 3, 4))[:, None] - 10 - 20 * torch.arange(count)).abs()


def edge(output):
    """A centre crop loses the colour."""
    pixels = np.full((16, 48, 3), 60)
    pixels[:, :12, output] = 240
    return pixels


def colour(output):
    return np.full((16, 16, 3), 60) + 150 * np.eye(3)[output]


def normalised(video):
    return (video - torch.tensor(IMAGENET_MEAN).view(3, 1, 1, 1)) / torch.tensor(IMAGENET_STD).view(3, 1, 1, 1)


def test_a_wrong_order_stops_the_run_after_its_sample_and_the_line_that_it_names_settles_it(audit, tmp_path):
    write_clips(tmp_path / "clips", sorted(map(str, range(12))), 6, grey)
    with pytest.raises(wa.AuditError, match="sorted as text") as stop:
        audit(Net(by_grey(12)), "clips", skip_cues=True)
    sample = wa.open_run("run").rows("select clip_id, model_seconds from latest_screen order by all")
    assert len(sample) == FIRST_CLIPS
    run = audit(Net(by_grey(12)), "clips", skip_cues=True, class_names=str(stop.value).split()[-1])
    assert (accuracy(run), len(run.rows("from latest_screen"))) == (1, 72)
    assert all(row in run.rows("select clip_id, model_seconds from latest_screen") for row in sample)
    with pytest.raises(wa.AuditError, match="the name of the model's action class"):
        audit(Net(by_grey(12)), "clips", skip_cues=True)


@pytest.mark.slow
def test_numbered_folders_are_doubted_though_the_model_names_its_outputs(audit, tmp_path):
    write_clips(tmp_path / "clips", sorted(map(str, range(12))), 2, grey)
    with pytest.raises(wa.AuditError, match="--class-names 0,1,10,11,2"):
        audit(Net(by_grey(12)), "clips", class_names=list("abcdefghijkl"))


def test_a_datasets_order_is_doubted_unless_the_classes_are_named(audit):
    model = ColourNet(lambda score, video: score(video).roll(1, 1))
    with pytest.raises(wa.AuditError, match=r"in another order, it gets 18 of 18 clips right, against 0.* `classes`"):
        audit(model, ColourClips(18), skip_cues=True)
    assert accuracy(audit(model, ColourClips(18), skip_cues=True, class_names=COLOURS)) == 0
    named = ColourClips(18)
    named.classes = COLOURS
    assert accuracy(audit(model, named, skip_cues=True, class_names=["blue", "red", "green"], out="named")) == 1


def simulated(rng, classes, clips, skill, order):
    """A model that is right that often, and else mostly takes a class for one that it resembles."""
    labels, resembles = rng.permutation(np.arange(clips) % classes), rng.integers(0, classes, classes)
    mistakes = np.where(rng.random(clips) < 0.3, resembles[labels], rng.integers(0, classes, clips))
    answers = order[np.where(rng.random(clips) < skill, labels, mistakes)]
    guess = GuessedOrder([f"class {number:03}" for number in range(classes)])
    return class_order_fault("action", guess, [[label] for label in labels.tolist()], answers.tolist())


@pytest.mark.parametrize(("classes", "clips"), [(3, 64), (12, 240), (100, 2000)])
def test_a_shuffled_order_is_stopped_and_a_weak_model_is_not(classes, clips):
    rng, right = np.random.default_rng(0), np.arange(classes)
    assert not any(simulated(rng, classes, clips, skill, right) for skill in (0.3, 0.5, 0.9) for _ in range(5))
    assert all(simulated(rng, classes, clips, 0.6, np.roll(right, 1)) for _ in range(5))
    assert all(simulated(rng, classes, clips, 0.9, np.r_[1, 0, right[2:]]) for _ in range(5))


SET_UPS = {
    "channels": (colour, lambda video: 10 * video.flip(1).mean((2, 3, 4)), "--channels bgr"),
    "fit": (edge, lambda video: 10 * video.mean((2, 3, 4)) + torch.tensor([0.2, 0, 0]), "--fit squash"),
    "mean": (
        lambda output: grey(4 * output),
        lambda video: -(video.mean((1, 2, 3, 4))[:, None] - torch.tensor([-1.8, -0.4, 1.0])).abs(),
        "--mean 0.4",
    ),
}


@pytest.mark.parametrize(
    "option", ["mean", *(pytest.param(one, marks=pytest.mark.slow) for one in ("channels", "fit"))]
)
def test_assumed_preprocessing_stops_the_run_and_either_value_settles_it(audit, tmp_path, option):
    paint, score, advice = SET_UPS[option]
    write_clips(tmp_path / "clips", COLOURS, 8, paint)
    options = {"class_names": COLOURS, "skip_cues": True}
    with pytest.raises(wa.AuditError, match=f"With {advice}") as stop:
        audit(Net(score), "clips", **options)
    better, assumed = (
        dict(re.findall(r"--(\w+) ([\w.,]*\w)", words)) for words in str(stop.value).split("the model gets")
    )
    assert accuracy(audit(Net(score), "clips", **options | better)) == 1
    assert accuracy(audit(Net(score), "clips", out="insisted", **options | assumed)) < 0.7


@pytest.mark.slow
def test_an_assumed_size_frame_count_and_pooling_are_doubted_too(audit, tmp_path):
    write_clips(tmp_path / "clips", COLOURS, 5, colour)

    def only_if(works):
        model = Net(lambda video: 10 * video.mean((2, 3, 4)) * (1 if works(video) else 0) + torch.tensor([2, 0, 0]))
        model.num_frames = model.resize = model.input_size = None
        return model

    with pytest.raises(wa.AuditError, match=r"With --size 112, .* with --size 224"):
        audit(only_if(lambda video: video.shape[3] == 112), "clips", class_names=COLOURS, num_frames=2)
    with pytest.raises(wa.AuditError, match=r"With --frames 16, .* with --frames 8"):
        audit(only_if(lambda video: video.shape[2] == 16), "clips", class_names=COLOURS, input_size=16)
    turning = torch.tensor([-1.0, -1, -1, 1]).view(1, 4, 1)
    by_frame = ColourNet(lambda _, video: 10 * turning * video.mean((3, 4)).transpose(1, 2))
    with pytest.raises(wa.AuditError, match="With --over-frames last"):
        audit(by_frame, ColourClips(15), class_names=COLOURS, out="frames")


@pytest.mark.slow
def test_a_model_that_is_simply_bad_is_audited(audit, tmp_path):
    write_clips(tmp_path / "clips", COLOURS, 24, colour)
    model, tried = Net(lambda video: 10 * video.mean((2, 3, 4)).roll(1, 1)), []
    for seed in (0, 1):  # other clips come first, and the rivals are not tried again
        run = audit(model, "clips", class_names=COLOURS, skip_cues=True, seed=seed)
        tried.append(len(run.rows("from latest_rivals")))
    assert (accuracy(run), tried[0] > 0, tried[1]) == (0, True, tried[0])
